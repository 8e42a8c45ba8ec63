// @ts-check
// A server that records its calls, as an application or a customer's endpoint.

import { once } from "node:events";
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";

import { Webhook } from "standardwebhooks";

/** @typedef {{ headers: Record<string, string>, body: Buffer }} Call */

/**
 * Setting `answer.status` changes what later calls get.
 * @returns {Promise<{ url: string, calls: Call[], answer: { status: number }, close: () => void }>}
 */
export async function startTarget() {
  /** @type {Call[]} */
  const calls = [];
  const answer = { status: 200 };
  const server = createServer(async (request, response) => {
    const headers = /** @type {Record<string, string>} */ (request.headers);
    calls.push({ headers, body: await buffer(request) });
    response.writeHead(answer.status).end("seen");
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());
  return { url: `http://127.0.0.1:${port}/events`, calls, answer, close: () => server.close() };
}

/**
 * Whether `standardwebhooks` accepts the call with this secret.
 * @param {string} secret
 * @param {Call} call
 * @returns {boolean}
 */
export function isSignedWith(secret, { headers, body }) {
  try {
    new Webhook(secret).verify(body, headers, { jsonParse: false });
    return true;
  } catch {
    return false;
  }
}
