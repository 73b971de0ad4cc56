// Puts numbers, keys and verdicts in words.

import { el, withAttributes } from "./dom.js";
import { clockTime } from "./time.js";

export const whole = (n) => n.toLocaleString("en");
export const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 }).format;
export const plural = (n, noun) => `${compact(n)} ${noun}${n === 1 ? "" : "s"}`;
export const sentence = (text) => text[0].toUpperCase() + text.slice(1).replace(/\.?$/, ".");

const REASONS = {
  limit_reached: "limit reached",
  never_fits: "cost over the whole limit",
  banned: "banned or blocked",
  queue_full: "queue full",
  queue_timeout: "wait too long",
  overloaded: "service overloaded",
  closed: "shutting down",
};

export const reasonOf = (refusal) => REASONS[refusal.reason] ?? refusal.reason;
export const countOf = (refusal) => (refusal.estimated ? "≈ " : "") + whole(refusal.count);

const STATUSES = {
  refused: ["bad", "Refused"],
  waiting: ["warning", "Queued"],
  unknown: ["warning", "Not known"],
  passing: ["good", "Passing"],
  exempt: ["good", "Exempt"],
  not_seen: ["neutral", "Not seen"],
};

export const toneOf = (verdict) => STATUSES[verdict.status][0];

export function verdictWords(verdict) {
  const headline = STATUSES[verdict.status][1] + (verdict.until ? ` until ${clockTime(verdict.until)}` : "");
  return [el("strong", headline), verdict.policy && [" under ", el("code", verdict.policy)], `, because ${visible(verdict.because)}.`];
}

// visible spells out control and direction characters, with which one caller could pass for another.
export const visible = (text) => text.replace(/\p{C}/gu, (c) => `\\u{${c.codePointAt(0).toString(16)}}`);

function partValue(part) {
  if (!part.masked) return el("code", visible(part.text) || "none");
  const title = part.elsewhere
    ? "Only other instances have seen this value, and the store does not hold it. Search for the value to see whether it is this one."
    : "This value may be a secret. The label has none of its characters.";
  return withAttributes(el("code.badge", `${part.elsewhere ? "seen elsewhere" : "masked"} #${part.text}`), { title });
}

export function keyParts(key) {
  if (key.length === 0) return el("div.key", el("div.part", el("code", "everyone")));
  return el("div.key", key.map((part) => el("div.part", el("span", part.source || "limiter key"), " ", partValue(part))));
}

// madeBy says who is behind a ban, a block or an override.
export function madeBy(measure) {
  if (measure.operator) return visible(measure.operator);
  if (!measure.since) return "another instance";
  return measure.kind === "ban" ? "the policy" : "the program or an unnamed operator";
}
