// The search box, and its results, which stay up to date.

import { letIn } from "./actions.js";
import { call, poller } from "./api.js";
import { budgetCard } from "./budget.js";
import { $, button, el, fill, keyed, notice, update } from "./dom.js";
import { plural, sentence, toneOf, verdictWords } from "./words.js";

// asked is the body of a search, or of the look-up of a row.
let asked = null;

function unmatchedWords(names) {
  const shown = names.slice(0, 5).join(", ") + (names.length > 5 ? ` and ${names.length - 5} more` : "");
  return el("small", `No key was found under ${shown}. If the caller is refused all the same, add their IP address or API key.`);
}

function lead({ verdict, budgets, unmatched }) {
  const refusing = budgets.filter((b) => b.verdict.status === "refused");
  // A budget that all callers share is not reset for the sake of one.
  const remedied = refusing.filter((b) => b.remedy && b.key.length > 0);
  return el("div.lead." + toneOf(verdict),
    el("p", verdictWords(verdict), refusing.length > 1 && ` ${refusing.length} keys are refused in all.`,
      refusing.length === 0 && unmatched && unmatchedWords(unmatched)),
    remedied.length > 0 && button("button.primary", "let_in", "Let them in", () => letIn(remedied, $("outcome"), asked.search)));
}

function showFindings(found) {
  update($("verdict"), [found?.verdict && lead(found)]);
  update($("search-faults"), found ? [
    found.incomplete && notice("warning", "Bans and refusals at other instances may be missing.", sentence(found.incomplete)),
    Object.entries(found.skipped ?? {}).map(([policy, why]) => notice("bad", `The budget under ${policy} could not be read.`, why)),
    found.more && notice("warning", `${plural(found.more, "more key")} matched. Type more of the key, such as both the address and the account.`),
  ] : []);
  update($("results"), [found?.budgets.map((b) => budgetCard(b, asked.search))]);
}

function showSearchError(error) {
  const old = $("results").hasChildNodes();
  update($("search-faults"), [keyed("error", notice("bad", old ? "These results are no longer up to date." : "The search failed.", error.message))]);
}

const refreshFindings = poller(2000, async () => asked && call(asked.row ? "lookup" : "search", asked), showFindings, showSearchError);

function start(query) {
  asked = query;
  fill($("outcome"), []);
  showFindings(null);
  return refreshFindings();
}

// inspect shows the budget of a row in a list.
export async function inspect({ policy, row }) {
  $("search").value = "";
  await start({ policy, row });
  $("results").focus({ preventScroll: true });
  $("find").scrollIntoView();
}

$("search-form").onsubmit = (event) => {
  event.preventDefault();
  const search = $("search").value.trim();
  start(search ? { search } : null);
};
document.addEventListener("budgetchange", refreshFindings);
