// Asks the operator to confirm an action, and for what it needs.

import { $, fill } from "./dom.js";
import { clockTime, LONGEST_SECONDS, parseSeconds, serverNow } from "./time.js";

function checkDuration() {
  const field = $("duration"), seconds = parseSeconds(field.value);
  const fault = Number.isNaN(seconds) ? "Write a duration such as 45m, 2h or 3 days." : seconds > LONGEST_SECONDS ? "At most 400 days." : "";
  field.setCustomValidity(fault);
  $("duration-hint").textContent = fault || `Until ${clockTime(new Date(serverNow() + 1000 * seconds).toISOString())}`;
}

// ask resolves to the form's values, or to null if the operator declines. Each question starts with empty fields.
export function ask({ title, content, confirm, danger = false, fields = [] }) {
  const dialog = $("confirm"), form = $("confirm-form");
  form.reset();
  $("confirm-title").textContent = title;
  fill($("confirm-content"), content);
  for (const name of ["limit", "duration", "note"]) {
    $(name).disabled = !fields.includes(name);
    $(name).closest("label").hidden = !fields.includes(name);
  }
  checkDuration();
  Object.assign($("confirm-yes"), { textContent: confirm, className: danger ? "primary bad" : "primary" });
  dialog.returnValue = "";
  dialog.showModal();
  $(fields[0] ?? "confirm-no").focus();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      if (dialog.open) return; // a late event from the question before
      resolve(dialog.returnValue === "yes" ? new FormData(form) : null);
    };
  });
}

$("duration").oninput = checkDuration;
$("confirm-no").onclick = () => $("confirm").close();
$("confirm-form").onsubmit = (event) => {
  event.preventDefault();
  $("confirm").close("yes");
};
