// Writes times, and reads durations. A wait is rounded up, so that nobody is told to come back too early.

import { server } from "./api.js";

const SECOND = 1000, MINUTE = 60 * SECOND, HOUR = 60 * MINUTE, DAY = 24 * HOUR;
export const LONGEST_SECONDS = 400 * DAY / SECOND;

export const serverNow = () => Date.now() + server.clockSkew;

const roundUp = (value, step) => Math.ceil(value / step) * step;

// Date.parse drops what is finer than a millisecond.
const parseUp = (time) => Date.parse(time) + (/\.\d{3}\d*[1-9]/.test(time) ? 1 : 0);

// lengthOf writes a duration in its two largest units, as in "2 h 5 min".
export function lengthOf(milliseconds) {
  const step = milliseconds > DAY ? HOUR : milliseconds > 2 * MINUTE ? MINUTE : SECOND;
  let rest = Math.max(roundUp(milliseconds, step), SECOND);
  return [[DAY, "d"], [HOUR, "h"], [MINUTE, "min"], [SECOND, "s"]].flatMap(([size, unit]) => {
    const count = Math.floor(rest / size);
    rest -= count * size;
    return count > 0 ? [`${count} ${unit}`] : [];
  }).join(" ");
}

export const ago = (time) => `${lengthOf(serverNow() - Date.parse(time))} ago`;

export const fromNow = (time) => `in ${lengthOf(parseUp(time) - serverNow())}`;

// clockTime writes when something ends, by the operator's clock. It has the date unless that is today.
export function clockTime(time) {
  const soon = parseUp(time) - serverNow() <= 2 * MINUTE;
  const end = new Date(roundUp(parseUp(time), soon ? SECOND : MINUTE));
  const clock = end.toLocaleTimeString("en-GB", { timeStyle: soon ? "medium" : "short" });
  const today = end.toDateString() === new Date(serverNow()).toDateString();
  return today ? clock : `${end.toLocaleDateString("en-GB", { dateStyle: "medium" })}, ${clock}`;
}

export const timeZone = () => Intl.DateTimeFormat().resolvedOptions().timeZone;

const UNITS = [
  [/^(s|secs?|seconds?)$/, SECOND], [/^(m|mins?|minutes?)$/, MINUTE], [/^(h|hrs?|hours?)$/, HOUR],
  [/^(d|days?)$/, DAY], [/^(w|weeks?)$/, 7 * DAY],
];

// parseSeconds reads a duration such as "90m", "1.5 hours" or "2d 12h". It returns NaN for anything else.
export function parseSeconds(text) {
  let milliseconds = 0;
  const rest = text.toLowerCase().replace(/(\d+(?:\.\d+)?)\s*([a-z]+)/g, (_, count, unit) => {
    milliseconds += count * (UNITS.find(([name]) => name.test(unit))?.[1] ?? NaN);
    return "";
  });
  return rest.trim() === "" && milliseconds > 0 ? Math.ceil(Math.round(milliseconds) / SECOND) : NaN;
}
