// A card for each policy, with its rule and its rates.

import { $, el, keyed, svg, update } from "./dom.js";
import { compact, plural, whole } from "./words.js";

const SAMPLES = 150;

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

function recentRate(p, name, label) {
  const recent = p.rates[name].slice(-5);
  const mean = recent.reduce((sum, n) => sum + n / recent.length, 0);
  return el(mean > 0 ? "span." + name : "span", el("b", compact(mean)), el("small", label));
}

function facts(p) {
  return [
    p.in_store ? "in the store" : plural(p.keys, "key"),
    p.permits_in_use && `${compact(p.permits_in_use)} in use`,
    p.waiters && `${compact(p.waiters)} waiting`,
    p.bans && plural(p.bans, "ban"),
    p.evictions && `${compact(p.evictions)} evicted`,
    p.overflows && `${compact(p.overflows)} overflowed`,
    p.requests.unavailable && `${compact(p.requests.unavailable)} answered 503`,
  ].filter(Boolean).join(" · ");
}

function policyCard(p) {
  const peak = Math.max(0, ...p.rates.admitted, ...p.rates.refused);
  return keyed(p.name, el("article.panel.policy",
    el("div.title", el("h3", p.name), p.mode !== "enforce" && el("span.badge.warning", p.mode)),
    el("p.rule", p.rule, p.adaptive_limit && [". Adaptive: ", el("b", whole(p.adaptive_limit)), " now"]),
    el("ul.quiet",
      p.tiers.map((tier) => el("li", "tier ", el("b", tier.name), `: ${tier.rule}`)),
      p.costs.map((cost) => el("li", cost))),
    el("code", `key = ${p.key}`),
    el("div.rates", recentRate(p, "admitted", "admitted"), recentRate(p, "refused", p.mode === "shadow" ? "would refuse" : "refused")),
    chart(p.rates, peak),
    el("div.facts", el("small", facts(p)), el("small", `peak ${compact(peak)}`))));
}

export const showPolicies = (policies) => update($("policies"), policies.map(policyCard));
