// The bans, blocks and overrides that are in force.

import { act, letIn } from "./actions.js";
import { call, poller } from "./api.js";
import { $, button, el, keyed, notice, update } from "./dom.js";
import { liveList } from "./list.js";
import { inspect } from "./search.js";
import { ago, clockTime, fromNow } from "./time.js";
import { keyParts, madeBy, sentence, visible, whole } from "./words.js";

const KINDS = { ban: ["bad", "Ban"], block: ["bad", "Block"], override: ["admitted", "Override"] };

const drawMeasures = liveList("measures");
// offsets are those of the pages up to the one that is shown.
const offsets = [0];
let askedFor = false;

function lift({ kind, budget }) {
  const place = $("measures-outcome");
  if (kind === "ban" && budget.remedy) return letIn([budget], place);
  return act(kind === "override" ? "clear_override" : "unban", budget, place);
}

function measureRow(m) {
  const [tone, name] = KINDS[m.kind];
  return keyed(`${m.kind} ${m.budget.row}`, el("li",
    el("div.who", keyParts(m.budget.key), m.note && el("q", visible(m.note))),
    el("div", el("span.badge." + tone, name, m.kind === "override" && ` to ${whole(m.budget.limit)}`), " ", m.budget.policy,
      el("small", `by ${madeBy(m)}`, m.since && `, ${ago(m.since)}`)),
    el("div", `until ${clockTime(m.until)}`, el("small", fromNow(m.until))),
    el("div.buttons", button("button", "inspect", "Inspect", () => inspect(m.budget)), button("button", "lift", "Lift", () => lift(m)))));
}

function showMeasures({ measures, next, incomplete }) {
  drawMeasures(() => measures.map(measureRow), askedFor);
  askedFor = false;
  update($("measures-faults"), [incomplete && notice("warning", "This list may be incomplete.", sentence(incomplete))]);
  update($("measures-pages"), [
    offsets.length > 1 && button("button", "previous", "Previous", () => turnPage(() => offsets.pop())),
    next && button("button", "next", "Next", () => turnPage(() => offsets.at(-1) !== next && offsets.push(next))),
  ]);
}

export const refreshMeasures = poller(4000, () => call(`in_force?offset=${offsets.at(-1)}`), showMeasures,
  (error) => update($("measures-faults"), [notice("bad", "This list is not up to date.", error.message)]));

function turnPage(change) {
  change();
  askedFor = true;
  refreshMeasures();
}

document.addEventListener("budgetchange", () => turnPage(() => {}));
