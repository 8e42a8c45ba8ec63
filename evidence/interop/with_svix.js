// @ts-check
// Every supported operation through npm's `svix` 1.x. `with_svix.py` plays the same story.

import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";

import { Svix, Webhook, messageInRaw } from "svix-1";

import { eventually } from "./processes.js";
import { startTarget } from "./target.js";

const { deepEqual: same, equal } = assert;
const [APP, PAID, LOST] = ["npm-shop", "npm.paid", "npm.lost"];
const newSecret = () => `whsec_${randomBytes(24).toString("base64")}`;
/** @type {(page: { data: { id?: string, name?: string }[] }) => (string | undefined)[]} */
const ids = (page) => page.data.map((row) => row.id ?? row.name);
/** @type {(status: number, call: Promise<unknown>) => Promise<void>} */
const refused = (code, call) => assert.rejects(call, { code });

/**
 * Whether the SDK's verifier takes the call, given only the three `svix-*` headers.
 * @param {string} secret
 * @param {import("./target.js").Call} call
 */
function verifies(secret, { headers, body }) {
  const own = Object.entries(headers).filter(([name]) => name.startsWith("svix-"));
  equal(own.length, 3);
  try {
    new Webhook(secret).verify(body, Object.fromEntries(own));
    return true;
  } catch {
    return false;
  }
}

/**
 * Pages to the end two rows at a time, and back again. It answers with the rows' ids.
 * @param {(options: { limit: number, iterator?: string | null }) => Promise<any>} list
 */
async function bothWays(list) {
  let page = await list({ limit: 2 });
  const forwards = ids(page);
  while (!page.done) {
    page = await list({ limit: 2, iterator: page.iterator });
    forwards.push(...ids(page));
  }
  equal(page.iterator, forwards.at(-1));
  const backwards = ids(page);
  do {
    page = await list({ limit: 2, iterator: page.prevIterator });
    backwards.unshift(...ids(page));
  } while (!page.done);
  same(backwards, forwards);
  return forwards;
}

/**
 * @param {string} serverUrl
 * @param {string} token
 * @returns {Promise<number>} How many of the SDK's methods it called.
 */
export async function checkWithNpm(serverUrl, token) {
  const [sdk, called] = [new Svix(token, { serverUrl }), new Set()];
  /** @type {<K extends keyof Svix>(group: K) => Svix[K]} */
  const noting = (group) =>
    new Proxy(/** @type {any} */ (sdk[group]), {
      get: (api, method) => (called.add(`${group}.${String(method)}`), api[method].bind(api)),
    });
  const [application, eventType, endpoint] = [noting("application"), noting("eventType"), noting("endpoint")];
  const [message, attempt, auth] = [noting("message"), noting("messageAttempt"), noting("authentication")];
  const target = await startTarget();
  const call = (/** @type {number} */ n) => eventually(`call ${n}`, () => target.calls[n - 1]);
  await noting("health").get();

  // Applications.
  const app = await application.create({ name: "Shop", uid: APP }, { idempotencyKey: "npm-app" });
  same(await application.create({ name: "Shop", uid: APP }, { idempotencyKey: "npm-app" }), app);
  await refused(409, application.create({ name: "Other", uid: APP }));
  same(await application.getOrCreate({ name: "Other", uid: APP }), app);
  same((await application.patch(APP, { metadata: { plan: "gold" } })).metadata, { plan: "gold" });
  same((await application.update(app.id, { name: "Shop 2", uid: APP })).metadata, {});
  equal((await application.get(APP)).name, "Shop 2");
  const apps = [app.id];
  for (const name of "abcd") apps.push((await application.create({ name })).id);
  same((await bothWays((page) => application.list(page))).slice(-5), apps);
  await application.delete(apps[4]);
  await refused(404, application.get(apps[4]));

  // Event types.
  const schemas = { 1: { type: "object", examples: [{ order: 0 }] } };
  await eventType.create({ name: PAID, description: "Paid", schemas });
  await refused(409, eventType.create({ name: PAID, description: "Again" }));
  for (const name of [LOST, "npm.a", "npm.b"]) await eventType.update(name, { description: name });
  equal((await eventType.patch(PAID, { deprecated: true })).deprecated, true);
  same((await eventType.get(PAID)).schemas, schemas);
  same(await bothWays((page) => eventType.list(page)), ["npm.a", "npm.b", LOST, PAID]);
  await eventType.delete("npm.a");
  await eventType.delete("npm.b", { expunge: true });
  same(ids(await eventType.list({ includeArchived: true })), ["npm.a", LOST, PAID]);

  // Endpoints.
  const secret = newSecret();
  const fields = { url: target.url, uid: "main", filterTypes: [PAID, LOST] };
  const main = await endpoint.create(APP, { ...fields, secret, rateLimit: 500, headers: { "x-a": "1" } });
  same([main.filterTypes, main.rateLimit, main.throttleRate], [[PAID, LOST], 500, 500]);
  await refused(422, endpoint.create(APP, { url: target.url, filterTypes: ["npm.a"] }));
  equal((await endpoint.patch(APP, "main", { description: "Main" })).throttleRate, 500);
  equal((await endpoint.update(APP, main.id, fields)).throttleRate, null);
  equal((await endpoint.get(APP, "main")).id, main.id);
  const endpoints = [main.id];
  for (let n = 0; n < 4; n++) endpoints.unshift((await endpoint.create(APP, { url: target.url, disabled: true })).id);
  same(await bothWays((page) => endpoint.list(APP, page)), endpoints);
  await endpoint.delete(APP, endpoints[0]);
  await endpoint.updateHeaders(APP, "main", { headers: { "x-a": "2", "x-b": "3", authorization: "Bearer t" } });
  await endpoint.patchHeaders(APP, "main", { headers: { "x-c": "4" }, deleteHeaders: ["x-b"] });
  same(await endpoint.getHeaders(APP, "main"), { headers: { "x-a": "2", "x-c": "4" }, sensitive: ["authorization"] });
  equal((await endpoint.getSecret(APP, "main")).key, secret);

  // Messages, and real deliveries.
  const sent = [];
  for (let order = 1; order <= 5; order++) {
    const body = { eventType: PAID, eventId: `order.${order}`, channels: ["eu"], payload: { order } };
    sent.unshift(await message.create(APP, body, { idempotencyKey: `npm-${order}` }));
    same(await message.create(APP, body, { idempotencyKey: `npm-${order}` }), sent[0]);
    const got = await call(order);
    same([verifies(secret, got), verifies(newSecret(), got)], [true, false]);
    same([got.headers["svix-id"], got.headers["x-c"], `${got.body}`], [sent[0].id, "4", `{"order":${order}}`]);
  }
  await refused(409, message.create(APP, { eventType: PAID, eventId: "order.1", payload: {} }));
  await refused(422, message.create(APP, { eventType: PAID, payload: {}, deliverAt: new Date(Date.now() + 9e6) }));
  same(await message.get(APP, "order.5"), sent[0]);
  const messages = ids({ data: sent });
  same(await bothWays((page) => message.list(APP, { ...page, channel: "eu", eventTypes: [PAID, LOST] })), messages);
  same(ids(await message.list(APP, { after: sent[3].timestamp, limit: 2 })), messages.slice(1, 3));
  same(ids(await message.list(APP, { before: sent[2].timestamp })), messages.slice(3));

  // Attempts.
  /** @type {(id: string, count: number) => Promise<import("svix-1").MessageAttemptOut[]>} */
  const attempts = (id, count) =>
    eventually(`${count} attempts`, async () => {
      const { data } = await attempt.listByMsg(APP, id, { endpointId: "main" });
      return data.length === count && data;
    });
  for (const { id } of sent) await attempts(id, 1);
  same(await bothWays((page) => attempt.listAttemptedMessages(APP, "main", page)), messages);
  await attempt.resend(APP, sent[0].id, "main");
  equal((await call(6)).headers["svix-id"], sent[0].id);
  const [manual, scheduled] = await attempts(sent[0].id, 2);
  same([manual.triggerType, scheduled.triggerType, manual.url, manual.response], [1, 0, target.url, "seen"]);
  equal((await bothWays((page) => attempt.listByEndpoint(APP, "main", page))).length, 6);
  await attempt.expungeContent(APP, sent[0].id, manual.id);
  equal((await attempt.get(APP, sent[0].id, manual.id)).response, "EXPUNGED");
  const destinations = (await attempt.listAttemptedDestinations(APP, sent[0].id)).data;
  same(destinations.map(({ id, statusText }) => [id, statusText]), [[main.id, "success"]]);
  await message.expungeContent(APP, sent[1].id);
  same((await message.get(APP, sent[1].id)).payload, { expired: true });
  await refused(400, attempt.resend(APP, sent[1].id, "main"));

  // An outage, and recovery.
  target.answer.status = 500;
  const lost = await message.create(APP, messageInRaw(LOST, "a,b", "text/csv"));
  same([(await attempts(lost.id, 1))[0].responseStatusCode, (await call(7)).headers["content-type"]], [500, "text/csv"]);
  same(ids(await attempt.listAttemptedMessages(APP, "main", { status: 2 })), [lost.id]);
  equal((await attempt.listByEndpoint(APP, "main", { statusCodeClass: 500 })).data.length, 1);
  target.answer.status = 200;
  equal((await endpoint.recover(APP, "main", { since: sent[4].timestamp })).task, "endpoint.recover");
  same([(await attempts(lost.id, 2))[0].statusText, `${(await call(8)).body}`], ["success", "a,b"]);
  const { success, fail } = await endpoint.getStats(APP, "main");
  same([success, fail], [7, 1]);

  // Rotation.
  await endpoint.rotateSecret(APP, "main", {});
  const [{ key }, last] = [await endpoint.getSecret(APP, "main"), newSecret()];
  await endpoint.sendExample(APP, "main", { eventType: PAID });
  const example = await call(9);
  same([verifies(secret, example), verifies(key, example), `${example.body}`], [true, true, '{"order":0}']);
  await endpoint.rotateSecret(APP, "main", { key: last, gracePeriodSeconds: 0 });
  await message.create(APP, { eventType: PAID, payload: {} });
  const after = await call(10);
  same([secret, key, last].map((one) => verifies(one, after)), [false, false, true]);

  // An application's token.
  const customer = new Svix((await auth.appPortalAccess(APP, { expiry: 3600 })).token, { serverUrl });
  const viewer = new Svix((await auth.appPortalAccess(APP, { readOnly: true })).token, { serverUrl });
  equal((await customer.endpoint.getSecret(APP, "main")).key, last);
  equal((await viewer.endpoint.get(APP, "main")).id, main.id);
  await refused(403, viewer.endpoint.getSecret(APP, "main"));
  await refused(403, viewer.endpoint.delete(APP, "main"));
  await refused(403, customer.message.create(APP, { eventType: PAID, payload: {} }));
  await refused(404, customer.endpoint.list(apps[1]));
  await auth.expireAll(APP, {});
  await refused(401, customer.endpoint.list(APP));

  await refused(501, sdk.endpoint.transformationGet(APP, "main"));
  equal(target.calls.length, 10);
  target.close();
  return called.size;
}
