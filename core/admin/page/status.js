// The state of the store, of reloads, and of the page's own connection.

import { $, el, keyed, notice, update } from "./dom.js";
import { ago } from "./time.js";
import { plural } from "./words.js";

function storeStatus(store) {
  if (!store.configured) return el("span", "Counting in memory");
  if (store.failing) return el("span.bad", "Store failing");
  return el("span.good", "Store answering", store.errors > 0 && `, ${plural(store.errors, "error")} so far`);
}

function reloadStatus(reloads) {
  if (!reloads.last) return el("span", "No reload yet");
  return reloads.last_error ? el("span.bad", `Reload failed ${ago(reloads.last)}`) : el("span.good", `Reloaded ${ago(reloads.last)}`);
}

// showStatus takes the latest state, and the error if a later one could not be had.
export function showStatus({ store, reloads }, failure) {
  update($("status"), [store && storeStatus(store), reloads && reloadStatus(reloads), failure ? el("span.bad", "Not live") : el("span.good", "Live")]);
  update($("alerts"), [
    failure && keyed("server", notice("bad", "The server does not answer, so these figures are old.", failure.message)),
    store?.failing && keyed("store", notice("bad", "The store is failing. The page shows and changes what this instance enforces.", store.last_error)),
    reloads?.last_error && keyed("reload", notice("warning", "The last reload failed. The policies from before it are in force.", reloads.last_error)),
  ]);
}
