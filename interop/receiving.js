// @ts-check
// Posts every event twice to `webhook serve`, and counts what reaches the forwarding target.

import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";

import { Webhook } from "standardwebhooks";

import { eventually, startServer, temporaryFolder } from "./processes.js";
import { newSecret, providers } from "./providers.js";

/** @import { Event, Provider } from "./providers.js" */
/** @typedef {{ headers: Record<string, string>, body: Buffer }} Call */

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

/** Posted after the rest. Events start in order, so any wrongly stored copy starts before it. */
const LAST = { id: "last", type: "ping", body: '{"id":"last"}' };

/**
 * @param {string} storeUrl
 * @returns {Promise<Counts[]>}
 */
export async function checkReceiving(storeUrl) {
  const target = await startTarget();
  const server = await serve(storeUrl, target.url);
  const callsFrom = (/** @type {Provider} */ { name }) =>
    target.calls.filter(({ headers }) => headers["webhook-source"] === name);
  const isLast = (/** @type {Call} */ call) => call.headers["webhook-event-id"] === LAST.id;

  const answered = await Promise.all(
    providers.map(async (provider) => {
      let successes = 0;
      for (const event of [...provider.events, ...provider.events]) {
        if ((await post(server.ready[1], provider, event)) === 200) successes += 1;
      }
      await post(server.ready[1], provider, LAST);
      await eventually(`${provider.name}'s last event`, () => callsFrom(provider).some(isLast));
      return successes;
    }),
  );
  await server.stop();
  target.close();

  return providers.map((provider, index) => {
    const calls = callsFrom(provider).filter((call) => !isLast(call));
    const bodies = new Map(calls.map(({ headers, body }) => [headers["webhook-event-id"], body]));
    const identical = provider.events.filter((e) => bodies.get(e.id)?.equals(Buffer.from(e.body)));
    return {
      provider: provider.name,
      events: provider.events.length,
      answered200: answered[index],
      forwarded: calls.length,
      identical: identical.length,
      verified: calls.filter(hasOurSignature).length,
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
  const response = await fetch(`${url}/in/${provider.name}`, request);
  await response.arrayBuffer();
  return response.status;
}

/**
 * @param {Call} call
 * @returns {boolean}
 */
function hasOurSignature({ headers, body }) {
  try {
    new Webhook(FORWARD_SECRET).verify(body, headers);
    return true;
  } catch {
    return false;
  }
}

/** @returns {Promise<{ url: string, calls: Call[], close: () => void }>} */
async function startTarget() {
  /** @type {Call[]} */
  const calls = [];
  const server = createServer(async (request, response) => {
    const headers = /** @type {Record<string, string>} */ (request.headers);
    calls.push({ headers, body: await buffer(request) });
    response.end();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());
  return { url: `http://127.0.0.1:${port}/events`, calls, close: () => server.close() };
}

/**
 * @param {string} storeUrl
 * @param {string} targetUrl
 * @returns {Promise<import("./processes.js").Running>} `ready[1]` is its URL.
 */
function serve(storeUrl, targetUrl) {
  const sources = providers.map(
    ({ name }) => `
[sources.${name}]
provider = "${name}"
secret_env = ["SECRET_${name}"]
forward_to = "${targetUrl}"
forward_secret_env = ["FORWARD_SECRET"]
`,
  );
  const config = join(temporaryFolder(), "webhook.toml");
  writeFileSync(config, `store_env = "STORE_URL"\nlisten = "127.0.0.1:0"\n${sources.join("")}`);

  const secrets = Object.fromEntries(providers.map((p) => [`SECRET_${p.name}`, p.secret]));
  const env = { ...secrets, FORWARD_SECRET, STORE_URL: storeUrl, PATH: process.env.PATH };
  const binary = process.env.WEBHOOK_BIN ?? "webhook";
  return startServer(binary, ["serve", "--config", config], { env }, /listening on (\S+)\n/);
}
