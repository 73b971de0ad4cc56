// The card of one caller's budget under one policy.

import { act, ACTIONS, letIn } from "./actions.js";
import { policyNamed } from "./api.js";
import { $, button, el, keyed, svg } from "./dom.js";
import { ago, clockTime, fromNow } from "./time.js";
import { countOf, keyParts, madeBy, reasonOf, toneOf, verdictWords, visible, whole } from "./words.js";

const isCounted = (b) => !["exempt", "not_seen"].includes(b.verdict.status);

function meter(b) {
  const share = b.limit > 0 ? Math.min(100, 100 * b.used / b.limit) : 100;
  return svg("svg", { class: "meter", "aria-hidden": "true" }, svg("rect", { width: `${share}%`, height: "100%" }));
}

function tierWords(tier) {
  const limit = tier.limit === null ? "a limit from the request" : `limit ${whole(tier.limit)}`;
  return el("li", `${tier.name || "no tier"}: ${limit}`, tier.passes !== null && (tier.passes ? ", would pass" : ", would be refused"));
}

function useWords(b) {
  if (b.limit_unknown) return [el("p", `${whole(b.used)} used. Their tier and limit are unknown:`), el("ul", b.tiers.map(tierWords))];
  return el("p", `${whole(b.used)} of ${whole(b.limit)} used`,
    b.queued > 0 && `, ${whole(b.queued)} queued`,
    b.used > 0 && b.reset_at && `, all back at ${clockTime(b.reset_at)}`);
}

function measureWords(measure, verb) {
  return keyed(measure.kind, el("p", `${verb} by ${madeBy(measure)}, ends ${fromNow(measure.until)}`,
    measure.note && [": ", el("q", visible(measure.note))]));
}

function refusalWords(refusal) {
  const verb = refusal.shadow ? "Would have been refused" : "Last refused";
  return keyed("refused", el("p", `${verb} ${ago(refusal.last)}: ${reasonOf(refusal)}`,
    refusal.count > 1 && `. ${countOf(refusal)} times at this instance`));
}

function details(b) {
  return el("div.quiet",
    isCounted(b) && useWords(b),
    b.last_request && keyed("request", el("p", `Latest request ${ago(b.last_request)}`, isCounted(b) && `, cost ${whole(b.cost)}`)),
    b.ban && measureWords(b.ban, b.ban.kind === "ban" ? "Banned" : "Blocked"),
    b.override && measureWords(b.override, "Limit overridden"),
    b.refused && refusalWords(b.refused),
    b.related && keyed("related", el("p", "Found because it is a part of another key here.")),
    b.scope === "fallback" && keyed("fallback", el("p", "The store is failing. This is what this instance enforces.")));
}

function buttons(b, search) {
  // Lifting a ban is offered only as the remedy: alone it may leave the caller refused.
  const hidden = (name) => name === b.remedy || (name === "unban" && b.remedy && b.ban.kind === "ban");
  const label = (name) => (name === "unban" ? `Lift ${b.ban.kind}` : ACTIONS[name].label);
  return el("div.buttons",
    b.remedy && button("button.primary", "let_in", "Let them in", () => letIn([b], $("outcome"), search)),
    b.actions.filter((name) => !hidden(name)).map((name) =>
      button(name === "block" ? "button.danger" : "button", name, label(name), () => act(name, b, $("outcome"), search))));
}

export function budgetCard(b, search) {
  const mode = policyNamed(b.policy)?.mode ?? "enforce";
  return keyed(b.row, el("article.panel.budget." + toneOf(b.verdict),
    el("p.verdict", verdictWords(b.verdict)),
    el("div.title", el("h3", b.policy),
      mode !== "enforce" && el("span.badge.warning", mode),
      b.tier && isCounted(b) && !b.limit_unknown && el("span.badge.neutral", `tier ${b.tier}`)),
    keyParts(b.key),
    isCounted(b) && !b.limit_unknown && meter(b),
    details(b),
    buttons(b, search)));
}
