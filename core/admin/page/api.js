// Talks to the server, and keeps its latest word on the policies and the time.

const API = location.origin + location.pathname.replace(/\/*$/, "/api/");

export const server = { policies: [], clockSkew: 0 };

export const policyNamed = (name) => server.policies.find((p) => p.name === name);

// call rejects with an Error whose "answer" is the server's, if there was one.
export async function call(endpoint, body) {
  const request = body ? { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) } : {};
  const response = await fetch(API + endpoint, { ...request, signal: AbortSignal.timeout(15000) });
  const answer = await response.json().catch(() => null);
  if (response.ok && answer) return answer;
  throw Object.assign(new Error(answer?.error ?? `unexpected answer, with status ${response.status}`), { answer });
}

// poller runs load every so often, and hands the result to show, or the error to fail. It returns
// a function that has it run at once. An answer that a later one has overtaken is dropped.
export function poller(milliseconds, load, show, fail) {
  let latest = 0, timer;
  async function run() {
    clearTimeout(timer);
    const turn = ++latest;
    try {
      const result = await load();
      if (turn === latest) show(result);
    } catch (error) {
      if (turn === latest) fail(error);
    }
    if (turn === latest) timer = setTimeout(runIfVisible, milliseconds);
  }
  function runIfVisible() {
    if (!document.hidden) run();
  }
  document.addEventListener("visibilitychange", runIfVisible);
  return run;
}
