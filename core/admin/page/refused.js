// The callers that this instance has refused most.

import { policyNamed, server } from "./api.js";
import { $, button, el, keyed, update } from "./dom.js";
import { liveList } from "./list.js";
import { inspect } from "./search.js";
import { ago } from "./time.js";
import { countOf, keyParts, reasonOf } from "./words.js";

const drawRefused = liveList("refused");
let refusedMost = [];

function refusedRow(r) {
  return keyed(r.row, el("li",
    el("div.who", keyParts(r.key)),
    el("div", r.policy, r.shadow && [" ", el("span.badge.warning", "shadow")], el("small", r.tier && `tier ${r.tier}, `, `cost ${r.cost}`)),
    el("div", el("b", countOf(r)), ` × ${reasonOf(r)}`, el("small", `last ${ago(r.last)}`)),
    el("div.buttons", button("button", "inspect", "Inspect", () => inspect(r)))));
}

function refusedRows() {
  const policy = $("refused-policy").value;
  return refusedMost.filter((r) => !policy || r.policy === policy).map(refusedRow);
}

export function showRefused(rows) {
  const select = $("refused-policy"), chosen = select.value;
  update(select, [new Option("All policies", ""), server.policies.map((p) => keyed(p.name, new Option(p.name, p.name)))]);
  const value = policyNamed(chosen) ? chosen : "";
  if (select.value !== value) select.value = value;
  refusedMost = rows;
  drawRefused(refusedRows);
}

$("refused-policy").onchange = () => drawRefused(refusedRows, true);
