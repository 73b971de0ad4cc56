"use strict";

const SAMPLES = 150;
const REASONS = {
  limit_reached: "limit reached",
  never_fits: "cost over the whole limit",
  banned: "banned or blocked",
  queue_full: "queue full",
  queue_timeout: "wait too long",
  closed: "shutting down",
};
const ACTIONS = {
  reset: { label: "Reset", done: "Reset.", text: "Forgets the use, debt and bans, so that the whole limit is back." },
  unban: { label: "Unban", done: "Unbanned.", text: "Ends the ban or block. The use stays, so a caller with nothing left may be banned again; Reset clears both." },
  block: { label: "Block", done: "Blocked.", text: "Refuses every request that this policy counts for this key, in place of any ban." },
};

const $ = (id) => document.getElementById(id);
const api = location.origin + location.pathname.replace(/\/*$/, "/api/");
let state = { policies: [], refused_most: [] };
let clockSkew = 0;

// Children that are strings become text nodes: nothing here parses markup.
function el(spec, ...children) {
  const [tag, ...classes] = spec.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  return fill(node, children);
}

function fill(node, children) {
  node.replaceChildren(...children.flat().filter(Boolean));
  return node;
}

// update leaves unchanged content alone, so that a selection or a screen reader is not disturbed.
function update(node, children) {
  const next = fill(node.cloneNode(), children);
  if (!node.isEqualNode(next)) fill(node, [...next.childNodes]);
}

function svg(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  return fill(node, children);
}

function button(spec, label, onclick) {
  return Object.assign(el(spec, label), { onclick });
}

const whole = (n) => n.toLocaleString("en");
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 }).format;
const plural = (n, noun) => `${compact(n)} ${noun}${n === 1 ? "" : "s"}`;

function span(time) {
  const seconds = Math.round(Math.abs(Date.parse(time) - Date.now() - clockSkew) / 1000);
  const [size, unit] = [[86400, "d"], [3600, "h"], [60, "min"]].find(([size]) => seconds >= 2 * size) ?? [1, "s"];
  return `${Math.round(seconds / size)} ${unit}`;
}

const moment = (time) => new Date(time).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "long" });
const notice = (tone, text, detail) => el("div.notice." + tone, text, detail && el("pre", detail));
const policyNamed = (name) => state.policies.find((p) => p.name === name);

async function call(endpoint, body) {
  const request = body ? { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) } : {};
  const response = await fetch(api + endpoint, { ...request, signal: AbortSignal.timeout(15000) });
  const answer = await response.json().catch(() => null);
  if (!response.ok || !answer) throw new Error(answer?.error ?? `unexpected answer, with status ${response.status}`);
  return answer;
}

// Status

function showStatus(failure) {
  const { store, reloads } = state;
  update($("status"), [
    store && (!store.configured ? el("span", "Counting in memory")
      : store.failing ? el("span.bad", "Store failing")
      : el("span.good", "Store answering", store.errors > 0 && `, ${plural(store.errors, "error")} so far`)),
    reloads && (!reloads.last ? el("span", "No reload yet")
      : reloads.last_error ? el("span.bad", `Reload failed ${span(reloads.last)} ago`)
      : el("span.good", `Reloaded ${span(reloads.last)} ago`)),
    failure ? el("span.bad", "Not live") : el("span.good", "Live"),
  ]);
  update($("alerts"), [
    failure && notice("bad", "The server does not answer, so these figures are old.", failure.message),
    store?.failing && notice("bad", "The store is failing. Each policy follows its on_store_error.", store.last_error),
    reloads?.last_error && notice("warning", "The last reload failed. The policies from before it are in force.", reloads.last_error),
  ]);
}

// Policies

function chart({ admitted, refused }, peak) {
  const series = (name, rates) => {
    if (!rates.some(Boolean)) return null;
    const first = SAMPLES - rates.length;
    const points = rates.map((rate, i) => `${first + i},${(50 - 48 * rate / peak).toFixed(1)}`).join(" ");
    return svg("g", { class: name }, svg("polygon", { points: `${first},50 ${points} ${SAMPLES - 1},50` }), svg("polyline", { points }));
  };
  const attributes = { class: "chart", viewBox: `0 0 ${SAMPLES - 1} 51`, preserveAspectRatio: "none", role: "img", "aria-label": "Admitted and refused requests" };
  return svg("svg", attributes, series("admitted", admitted), series("refused", refused));
}

function policyCard(p) {
  const peak = Math.max(0, ...p.rates.admitted, ...p.rates.refused);
  const rate = (name, label) => {
    const recent = p.rates[name].slice(-5);
    const mean = recent.reduce((sum, n) => sum + n / recent.length, 0);
    return el(mean > 0 ? "span." + name : "span", el("b", compact(mean)), el("small", label));
  };
  const facts = [
    p.in_store ? "in the store" : plural(p.keys, "key"),
    p.permits_in_use && `${compact(p.permits_in_use)} in use`,
    p.waiters && `${compact(p.waiters)} waiting`,
    p.bans && plural(p.bans, "ban"),
    p.evictions && `${compact(p.evictions)} evicted`,
    p.overflows && `${compact(p.overflows)} overflowed`,
    p.requests.unavailable && `${compact(p.requests.unavailable)} answered 503`,
  ];
  return el("article.panel.policy",
    el("div.title", el("h3", p.name), p.mode !== "enforce" && el("span.badge.warning", p.mode)),
    el("small", p.rule),
    el("code", p.key),
    el("div.rates", rate("admitted", "admitted"), rate("refused", p.mode === "shadow" ? "would refuse" : "refused")),
    chart(p.rates, peak),
    el("div.facts", el("small", facts.filter(Boolean).join(" · ")), el("small", `peak ${compact(peak)}`)));
}

// The callers refused most

// visible spells out control and direction characters, with which one caller could pass for another.
const visible = (text) => text.replace(/\p{C}/gu, (c) => `\\u{${c.codePointAt(0).toString(16)}}`);

function keyParts(key) {
  if (key.length === 0) return el("div.part", el("code", "everyone"));
  return key.map((part) => el("div.part",
    el("span", part.source || "limiter key"), " ",
    part.masked
      ? Object.assign(el("code.badge", `masked #${part.text}`), { title: "A fingerprint, with none of the value's characters" })
      : el("code", visible(part.text) || "none")));
}

const count = (refusal) => (refusal.estimated ? "≈ " : "") + whole(refusal.count);
const reason = (refusal) => REASONS[refusal.reason] ?? refusal.reason;

function refusedRow(r) {
  const row = el("tr",
    el("td", keyParts(r.key)),
    el("td", r.policy, r.shadow && [" ", el("span.badge.warning", "shadow")], r.tier && el("small", r.tier)),
    el("td", reason(r), el("small", `${span(r.last)} ago`)),
    el("td.number", count(r)),
    el("td", button("button", "Inspect", () => lookUp({ policy: r.policy, row: r.row }))));
  row.dataset.id = `${r.policy} ${r.row}`;
  return row;
}

let pointedAt = -Infinity;

function showRefused() {
  const body = $("refused"), policy = $("refused-policy").value;
  const rows = state.refused_most.filter((r) => !policy || r.policy === policy).map(refusedRow);
  // Rows keep their places, and their buttons, while the operator is about to choose one.
  if (body.matches(":has(:focus-visible)") || (body.matches(":hover") && Date.now() - pointedAt < 10000)) {
    for (const old of body.rows) {
      const fresh = rows.find((row) => row.dataset.id === old.dataset.id);
      if (fresh) for (const i of [2, 3]) update(old.cells[i], [...fresh.cells[i].childNodes]);
    }
    return;
  }
  fill(body, rows);
  $("nobody").hidden = rows.length > 0;
}

// Looking up

function showChoices(select) {
  const chosen = select.value;
  update(select, [new Option("All policies", ""), ...state.policies.map((p) => new Option(p.name, p.name))]);
  const value = policyNamed(chosen) ? chosen : "";
  if (select.value !== value) select.value = value;
}

const fields = () => [...$("inputs").querySelectorAll("input")];

function showInputs() {
  const chosen = $("lookup-policy").value;
  const inputs = state.policies.filter((p) => !chosen || p.name === chosen).flatMap((p) => p.inputs);
  const byName = Map.groupBy(inputs.toSorted((a, b) => b.in_key - a.in_key), (input) => input.name);
  const typed = new Map(fields().map((field) => [field.name, field.value]));
  update($("inputs"), [...byName].map(([name, [input]]) => {
    const field = Object.assign(el(input.masked ? "input.masked" : "input"), { name, value: typed.get(name) ?? "", spellcheck: false });
    return el("label", el("span", name, !input.in_key && ", for the tier"), field);
  }));
}

let lookUps = 0;

async function lookUp(query) {
  const turn = ++lookUps;
  let cards;
  try {
    const { budgets, skipped = {} } = await call("lookup", query);
    const urgency = (b) => 4 * Boolean(b.banned_until) + 2 * (b.available === 0) + Boolean(b.refused);
    cards = budgets.toSorted((a, b) => urgency(b) - urgency(a)).map((b) => budgetCard(b, narrow(query, b.policy)));
    const reasons = Object.entries(skipped).map(([policy, why]) => el("p", el("b", policy), ": ", why));
    if (reasons.length > 0) {
      cards.push(Object.assign(el("details.quiet", el("summary", `Not looked up: ${Object.keys(skipped).join(", ")}`), reasons), { open: cards.length === 0 }));
    }
  } catch (error) {
    cards = [notice("bad", error.message)];
  }
  if (turn !== lookUps) return;
  fill($("results"), cards).firstChild?.scrollIntoView({ block: "nearest" });
}

// narrow makes a look-up under all policies into a query for one.
function narrow(query, policy) {
  if (query.policy) return query;
  const reads = (name) => policyNamed(policy)?.inputs.some((input) => input.name === name);
  return { policy, values: Object.fromEntries(Object.entries(query.values).filter(([name]) => reads(name))) };
}

function budgetCard(b, query, outcome) {
  const policy = policyNamed(b.policy);
  const [tone, verdict] = b.banned_until ? ["bad", "banned"] : b.available === 0 ? ["warning", "nothing left"] : ["good", `${whole(b.available)} left`];
  const unknown = b.refused ? [] : (policy?.inputs ?? []).filter((input) => !input.in_key && !query.values?.[input.name]);
  const bar = el("div");
  bar.style.width = `${b.limit > 0 ? Math.min(100, 100 * b.used / b.limit) : 100}%`;

  const act = (name) => async () => {
    const extra = await confirmAction(name, b);
    if (!extra) return;
    try {
      card.replaceWith(budgetCard(await call(name, { ...query, ...extra }), query, notice("good", ACTIONS[name].done)));
    } catch (error) {
      card.replaceWith(budgetCard(b, query, notice("bad", error.message)));
    }
  };
  const actionButton = (name, enabled) =>
    Object.assign(button(name === "block" ? "button.bad" : "button", ACTIONS[name].label, act(name)), { name, disabled: !enabled });

  const card = el("article.panel.budget",
    el("div.title", el("h3", b.policy),
      policy && policy.mode !== "enforce" && el("span.badge.warning", policy.mode),
      b.tier && el("span.badge", b.tier), el("span.badge." + tone, verdict)),
    el("div", keyParts(b.key)),
    el("div.meter." + tone, bar),
    el("div.quiet",
      el("p", `${whole(b.used)} of ${whole(b.limit)} used`,
        b.queued > 0 && `, ${whole(b.queued)} queued`,
        b.used > 0 && b.reset_at && `, all back at ${moment(b.reset_at)}`),
      unknown.length > 0 && el("p", `The limit may differ with ${unknown.map((input) => input.name).join(", ")}`),
      b.banned_until && el("p", `Banned until ${moment(b.banned_until)}`),
      b.refused && el("p", `${b.refused.shadow ? "Would have refused" : "Refused"} ${count(b.refused)}, last at ${moment(b.refused.last)}: ${reason(b.refused)}`)),
    outcome,
    el("div.buttons", actionButton("reset", true), actionButton("unban", b.banned_until), actionButton("block", policy?.mode === "enforce")));
  return card;
}

// confirmAction resolves to what the action needs beyond the query, or to null if the operator declines.
function confirmAction(name, budget) {
  const dialog = $("confirm"), { label, text } = ACTIONS[name];
  $("confirm-title").textContent = `${label} under ${budget.policy}?`;
  fill($("confirm-key"), [keyParts(budget.key)]);
  fill($("confirm-text"), [text,
    budget.key.length === 0 && el("b", " All callers share this budget."),
    !policyNamed(budget.policy)?.in_store && " This policy is counted in memory, so other instances are not affected."]);
  $("confirm-duration").hidden = name !== "block";
  Object.assign($("confirm-yes"), { textContent: label, className: name === "block" ? "primary bad" : "primary" });
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      if (dialog.open) return; // a late event from the question before
      resolve(dialog.returnValue !== "yes" ? null : name === "block" ? { seconds: Number($("block-seconds").value) } : {});
    };
  });
}

$("confirm-yes").onclick = () => $("confirm").close("yes");
$("confirm-no").onclick = () => $("confirm").close();
$("refused").onpointermove = () => { pointedAt = Date.now(); };
$("refused-policy").onchange = showRefused;
$("lookup-policy").onchange = showInputs;
$("lookup").onsubmit = (event) => {
  event.preventDefault();
  const values = fields().map((field) => [field.name, field.value.trim()]).filter(([, value]) => value);
  lookUp({ policy: $("lookup-policy").value, values: Object.fromEntries(values) });
};

async function refresh() {
  try {
    state = await call("state");
    clockSkew = Date.parse(state.now) - Date.now();
    showStatus();
    update($("policies"), state.policies.map(policyCard));
    showChoices($("refused-policy"));
    showChoices($("lookup-policy"));
    showInputs();
    showRefused();
  } catch (error) {
    showStatus(error);
  }
  setTimeout(refresh, 1000 * (state.sample_seconds ?? 2));
}

refresh();
