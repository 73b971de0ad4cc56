// A list that keeps its rows in their places while the operator is about to choose one.

import { $, isSelected, update } from "./dom.js";

const POINTER_REST = 10000;

// liveList returns the function that gives the list of an id new rows, each of which is keyed.
export function liveList(id) {
  const list = $(id);
  let rows = () => [], pointedAt = -Infinity;

  function pauseCause() {
    if (list.querySelector(":focus-visible")) return "the keyboard is in it";
    if (isSelected(list)) return "text in it is selected";
    return list.matches(":hover") && Date.now() - pointedAt < POINTER_REST ? "the pointer is over it" : "";
  }

  function draw(force) {
    const cause = list.hasChildNodes() && force !== true ? pauseCause() : "";
    update($(id + "-paused"), [cause && `Paused while ${cause}`]);
    const fresh = rows();
    if (cause) {
      const byKey = new Map(fresh.map((row) => [row.dataset.key, row]));
      for (const old of list.children) {
        const row = byKey.get(old.dataset.key);
        old.classList.toggle("gone", !row);
        if (row) update(old, [...row.childNodes]);
      }
      return;
    }
    update(list, fresh);
    $(id + "-empty").hidden = fresh.length > 0;
  }

  list.onpointermove = (event) => {
    if (event.pointerType === "mouse") pointedAt = Date.now();
  };
  list.onpointerleave = draw;
  list.addEventListener("focusin", draw);
  // force is for a change that the operator has asked for.
  return (makeRows, force) => {
    rows = makeRows;
    draw(force);
  };
}
