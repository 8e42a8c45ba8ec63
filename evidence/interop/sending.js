// @ts-check
// Publishes through `webhook serve` around a rotation, and counts which secrets verify the calls.

import { randomBytes } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";

import { eventually } from "./processes.js";
import { providers } from "./providers.js";
import { SEALING_KEY, serve } from "./server.js";
import { isSignedWith, startTarget } from "./target.js";

/**
 * @typedef {object} Counts
 * @property {string} phase
 * @property {string} live The secrets that should verify.
 * @property {number} events
 * @property {number} calls
 * @property {number} identical Events that reached the endpoint byte for byte.
 * @property {number} byOld Calls that `standardwebhooks` accepts with the old secret.
 * @property {number} byNew The same with the new one.
 */

const TOKEN = randomBytes(32).toString("hex");
const EVENTS = providers.flatMap(({ name, events }) => (name === "standard" ? events : []));

const TABLES = `
[admin]
listen = "127.0.0.1:0"
token_env = "TOKEN"

[delivery]
allow_networks = ["127.0.0.1"]
sealing_key_env = ["SEALING_KEY"]
`;

/** Each phase has an endpoint of its own. The default overlap outlasts the check. */
const PHASES = [
  { phase: "before", live: "old", rotatesFirst: false },
  { phase: "during", live: "old and new", rotatesFirst: true },
  { phase: "after", live: "new", rotatesFirst: true, overlapSeconds: 1 },
];

/**
 * @param {string} storeUrl
 * @returns {Promise<Counts[]>}
 */
export async function checkSending(storeUrl) {
  const server = await serve(storeUrl, TABLES, { TOKEN, SEALING_KEY });
  const counts = await Promise.all(PHASES.map((phase) => play(`${server.adminUrl}`, phase)));
  await server.stop();
  return counts;
}

/**
 * @param {string} api
 * @param {(typeof PHASES)[number]} phase
 * @returns {Promise<Counts>}
 */
async function play(api, { phase, live, rotatesFirst, overlapSeconds }) {
  const target = await startTarget();
  const settings = JSON.stringify({ url: target.url, tenant: phase });
  const endpoint = await post(`${api}/webhooks`, settings);
  const rotate = async () => {
    const overlap = JSON.stringify({ overlap_seconds: overlapSeconds });
    const { secret } = await post(`${api}/webhooks/${endpoint.id}/rotate-secret`, overlap);
    if (overlapSeconds) await sleep(overlapSeconds * 1000);
    return secret;
  };

  const rotated = rotatesFirst ? await rotate() : undefined;
  for (const { id, type, body } of EVENTS) {
    await post(`${api}/events?${new URLSearchParams({ id, type, tenant: phase })}`, body);
  }
  await eventually(`the calls ${phase} the rotation`, () => target.calls.length >= EVENTS.length);
  const newSecret = rotated ?? (await rotate());
  target.close();

  const { calls } = target;
  const bodies = new Map(calls.map(({ headers, body }) => [headers["webhook-id"], body]));
  return {
    phase,
    live,
    events: EVENTS.length,
    calls: calls.length,
    identical: EVENTS.filter(({ id, body }) => bodies.get(id)?.equals(Buffer.from(body))).length,
    byOld: calls.filter((call) => isSignedWith(endpoint.secret, call)).length,
    byNew: calls.filter((call) => isSignedWith(newSecret, call)).length,
  };
}

/**
 * @param {string} url
 * @param {string} body
 * @returns {Promise<Record<string, string>>}
 */
async function post(url, body) {
  const headers = { authorization: `Bearer ${TOKEN}`, "content-type": "application/json" };
  const response = await fetch(url, { method: "POST", headers, body });
  const answer = await response.text();
  if (!response.ok) throw new Error(`${url} answered ${response.status}: ${answer}`);
  return JSON.parse(answer);
}
