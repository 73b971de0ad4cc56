// Changes budgets, and reports what came of it.

import { call } from "./api.js";
import { ask } from "./dialog.js";
import { el, fill, withAttributes } from "./dom.js";
import { parseSeconds } from "./time.js";
import { keyParts, sentence, verdictWords } from "./words.js";

export const ACTIONS = {
  reset: { label: "Reset", done: "Reset.", text: "Forgets the use, debt and bans, so that the whole limit is back." },
  unban: { label: "Lift", done: "Lifted.", text: "Ends the ban or block. The use stays." },
  block: {
    label: "Block", done: "Blocked.", fields: ["duration", "note"], danger: true,
    text: "Refuses every request that this policy counts for this key, in place of any ban.",
  },
  override: {
    label: "Override", done: "Overridden.", fields: ["limit", "duration", "note"],
    text: "Gives this key another limit for a time, whatever its tier.",
  },
  clear_override: { label: "End override", done: "Override ended.", text: "Gives this key its ordinary limit again." },
};

function reachOf(budget) {
  return [
    budget.key.length === 0 && el("b", " All callers share this budget."),
    budget.scope === "instance" && " The policy is counted in memory, so other instances are not affected.",
    budget.scope === "fallback" && el("b", " The store is failing, so this reaches only this instance."),
  ];
}

// perform returns a notice of the outcome. search is the text that found the budget, if any did.
async function perform(name, budget, search, details) {
  const outcome = (tone, ...words) => el("div.notice." + tone, el("code", budget.policy), ": ", words);
  try {
    const after = await call(name, { policy: budget.policy, row: budget.row, search, ...details });
    if (after.warning) return outcome("warning", `${ACTIONS[name].done} But ${after.warning}.`);
    return outcome("good", ACTIONS[name].done, " ", verdictWords(after.verdict));
  } catch (error) {
    if (error.answer?.budget) return outcome("warning", sentence(error.message));
    return outcome("bad", error.answer ? "Not done: " : "No answer, so look whether it was done: ", error.message);
  }
}

function report(place, notices) {
  fill(place, notices).focus({ preventScroll: true });
  place.scrollIntoView({ block: "nearest" });
  document.dispatchEvent(new Event("budgetchange"));
}

// act asks about one action on one budget, carries it out, and reports in the element place.
export async function act(name, budget, place, search) {
  const { label, text, fields, danger } = ACTIONS[name];
  const form = await ask({
    title: `${label} under ${budget.policy}?`, content: [keyParts(budget.key), el("p", text, reachOf(budget))], confirm: label, danger, fields,
  });
  if (!form) return;
  const details = fields && { seconds: parseSeconds(form.get("duration")), note: form.get("note") };
  if (form.has("limit")) details.limit = Number(form.get("limit"));
  report(place, [await perform(name, budget, search, details)]);
}

// letIn gives each budget its remedy. A search may have found several callers, so the operator can leave some out.
export async function letIn(budgets, place, search) {
  const choices = budgets.map((budget, i) => el("label.choice",
    budgets.length > 1 && withAttributes(el("input"), { type: "checkbox", name: "chosen", value: i, checked: "" }),
    el("div", el("b", budget.policy), keyParts(budget.key), el("p", ACTIONS[budget.remedy].text, reachOf(budget)))));
  const form = await ask({ title: "Let them in?", content: choices, confirm: "Let them in" });
  if (!form) return;
  const chosen = budgets.length > 1 ? form.getAll("chosen").map((i) => budgets[i]) : budgets;
  report(place, await Promise.all(chosen.map((budget) => perform(budget.remedy, budget, search))));
}
