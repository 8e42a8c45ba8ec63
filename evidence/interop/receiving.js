// @ts-check
// Posts every event twice to `webhook serve`, and counts what reaches the forwarding target.

import { eventually } from "./processes.js";
import { PUBLIC_URL, newSecret, providers } from "./providers.js";
import { serve } from "./server.js";
import { isSignedWith, startTarget } from "./target.js";

/** @import { Event, Provider } from "./providers.js" */
/** @import { Call } from "./target.js" */

/**
 * @typedef {object} Counts
 * @property {string} provider
 * @property {number} events
 * @property {number} answered200 Posts that got a 200.
 * @property {number} forwarded Calls to the target.
 * @property {number} identical Events that reached the target byte for byte.
 * @property {number} verified Calls whose signature `standardwebhooks` accepts.
 */

const FORWARD_SECRET = newSecret();

/**
 * @param {string} storeUrl
 * @returns {Promise<Counts[]>}
 */
export async function checkReceiving(storeUrl) {
  const target = await startTarget();
  const server = await serveSources(storeUrl, target.url);
  const callsFrom = (/** @type {Provider} */ { name }) =>
    target.calls.filter(({ headers }) => headers["webhook-source"] === name);

  const answered = await Promise.all(
    providers.map(async (provider) => {
      let successes = 0;
      // The last event follows all copies of the others. Events start in order, so any wrongly
      // stored copy starts before it.
      const [others, last] = [provider.events.slice(0, -1), provider.events.slice(-1)];
      for (const event of [...others, ...others, ...last, ...last]) {
        if ((await post(server.url, provider, event)) === 200) successes += 1;
      }
      const isLast = (/** @type {Call} */ { body }) => body.equals(Buffer.from(last[0].body));
      await eventually(`${provider.name}'s last event`, () => callsFrom(provider).some(isLast));
      return successes;
    }),
  );
  await server.stop();
  target.close();

  return providers.map((provider, index) => {
    const calls = callsFrom(provider);
    const bodies = new Set(calls.map(({ body }) => body.toString("latin1")));
    const identical = provider.events.filter((e) => bodies.has(Buffer.from(e.body).toString("latin1")));
    return {
      provider: provider.name,
      events: provider.events.length,
      answered200: answered[index],
      forwarded: calls.length,
      identical: identical.length,
      verified: calls.filter((call) => isSignedWith(FORWARD_SECRET, call)).length,
    };
  });
}

/**
 * @param {string} url
 * @param {Provider} provider
 * @param {Event} event
 * @returns {Promise<number>} The status.
 */
async function post(url, provider, event) {
  const headers = { "content-type": "application/json", ...(await provider.sign(event)) };
  const request = { method: "POST", headers, body: event.body };
  const response = await fetch(`${url}/in/${provider.name}${provider.query ?? ""}`, request);
  await response.arrayBuffer();
  return response.status;
}

/**
 * @param {string} storeUrl
 * @param {string} targetUrl
 * @returns {Promise<import("./server.js").Server>}
 */
function serveSources(storeUrl, targetUrl) {
  const sources = providers.map(
    ({ name }) => `
[sources.${name}]
provider = "${name}"
secret_env = ["SECRET_${name}"]
public_url = "${PUBLIC_URL}"
forward_to = "${targetUrl}"
forward_secret_env = ["FORWARD_SECRET"]
`,
  );
  const secrets = Object.fromEntries(providers.map((p) => [`SECRET_${p.name}`, p.secret]));
  return serve(storeUrl, sources.join(""), { ...secrets, FORWARD_SECRET });
}
