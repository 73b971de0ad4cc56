// Starts the page. The server joins this module and those that it imports into one script.

import { call, poller, server } from "./api.js";
import { $ } from "./dom.js";
import { refreshMeasures } from "./measures.js";
import { showPolicies } from "./policies.js";
import { showRefused } from "./refused.js";
import { showStatus } from "./status.js";
import { timeZone } from "./time.js";

let latestState = {};

function showState(state) {
  latestState = state;
  server.policies = state.policies;
  server.clockSkew = Date.parse(state.now) - Date.now();
  showStatus(state);
  showPolicies(state.policies);
  showRefused(state.refused_most);
}

const refreshState = poller(2000, () => call("state"), showState, (error) => showStatus(latestState, error));

$("zone").textContent = `Times are in ${timeZone()}.`;
await refreshState();
refreshMeasures();
