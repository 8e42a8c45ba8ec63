// @ts-check
// Drives Svix's SDKs against `webhook serve`, and runs the manual's script between two servers.

import assert from "node:assert/strict";
import { execFile, execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

import { Svix, Webhook } from "svix-1";

import { eventually, temporaryFolder } from "./processes.js";
import { SEALING_KEY, serve } from "./server.js";
import { startSqlite } from "./stores.js";
import { startTarget } from "./target.js";
import { checkWithNpm } from "./with_svix.js";

const PYPI_VERSION = "2.9.1";
const TOKEN = randomBytes(32).toString("hex");
const SECRETS = { TOKEN, SEALING_KEY };

/** A delivery has one attempt, so that a failed one can be recovered at once. */
const TABLES = `
[admin]
listen = "127.0.0.1:0"
token_env = "TOKEN"

[svix]

[portal]
public_url = "http://127.0.0.1/portal"

[delivery]
preset = "svix"
retry = []
allow_networks = ["127.0.0.1"]
sealing_key_env = ["SEALING_KEY"]
`;

/** @type {(path: string) => string} */
const here = (path) => fileURLToPath(new URL(path, import.meta.url));

/** @type {string | undefined} */
let environment;

/**
 * Runs Python with PyPI's `svix`, and with no proxy of the caller's.
 * @param {string[]} args
 * @param {Record<string, string>} env
 * @returns {Promise<string>}
 */
async function python(args, env) {
  if (!environment) {
    environment = temporaryFolder();
    execFileSync("python3", ["-m", "venv", environment]);
    execFileSync(join(environment, "bin/pip"), ["install", "--quiet", `svix==${PYPI_VERSION}`]);
  }
  return (await promisify(execFile)(join(environment, "bin/python"), args, { env })).stdout;
}

/**
 * It throws at the first answer that is wrong.
 * @param {string} storeUrl
 * @returns {Promise<{ npm: number, pypi: number, copied: number }>} How many of each SDK's methods
 *   were called, and how many endpoints the script copied.
 */
export async function checkSdks(storeUrl) {
  const other = (await startSqlite()).url;
  // Like Svix, the second server takes some URLs that the first refuses.
  const lenient = TABLES.replace('["127.0.0.1"]', '["127.0.0.0/8"]');
  const [server, second] = [await serve(storeUrl, TABLES, SECRETS), await serve(other, lenient, SECRETS)];
  const [url, secondUrl] = [`${server.adminUrl}`, `${second.adminUrl}`];
  const npm = await checkWithNpm(url, TOKEN);
  const pypi = Number(await python([here("with_svix.py")], { URL: url, TOKEN }));
  const copied = await checkMoving(secondUrl, url);
  await Promise.all([server.stop(), second.stop()]);
  return { npm, pypi, copied };
}

/**
 * @param {string} fromUrl
 * @param {string} toUrl
 * @returns {Promise<number>}
 */
async function checkMoving(fromUrl, toUrl) {
  const [from, to] = [fromUrl, toUrl].map((serverUrl) => new Svix(TOKEN, { serverUrl }));
  const target = await startTarget();
  const schemas = { 1: { type: "object", examples: [{ n: 1 }] }, 2: { type: "object" } };
  await from.eventType.create({ name: "move.live", description: "Live", schemas, groupName: "g" });
  await from.eventType.create({ name: "move.old", description: "Old", featureFlags: ["beta"] });
  const stayer = await from.application.create({ name: "Stayer" });
  const refused = await from.endpoint.create(stayer.id, { url: "http://127.0.0.2/never-called" });
  // There are more of both than one page holds.
  const apps = [];
  for (let n = 0; n < 52; n++) {
    const uid = n % 2 ? undefined : `move-${n}`;
    apps.push(await from.application.create({ name: `Mover ${n}`, uid, metadata: { n: `${n}` } }));
  }
  const first = await from.endpoint.create(apps[1].id, {
    url: target.url,
    uid: "main",
    filterTypes: ["move.live", "move.old"],
    channels: ["eu"],
    throttleRate: 9,
    headers: { "x-team": "blue", authorization: "Bearer theirs" },
  });
  for (let n = 0; n < 52; n++) {
    await from.endpoint.create(apps[0].id, { url: `${target.url}/${n}`, disabled: n === 0 });
  }
  await from.eventType.delete("move.old");

  const manual = readFileSync(here("../../docs/moving-from-svix.md"), "utf8");
  const script = manual.split("```python")[1].split("```")[0];
  const env = { FROM_URL: fromUrl, FROM_TOKEN: TOKEN, TO_URL: toUrl, TO_TOKEN: TOKEN };
  const expected = await contents(from);
  for (const run of ["first", "second"]) {
    const printed = await python(["-c", script], env);
    assert.match(printed, /does not give out authorization/);
    assert.match(printed, new RegExp(`${refused.id}: not copied`));
    assert.deepEqual(await contents(to), expected, `after the ${run} run`);
  }

  await to.message.create(apps[1].id, { eventType: "move.live", channels: ["eu"], payload: {} });
  const { headers, body } = await eventually("the call after the move", () => target.calls[0]);
  new Webhook((await from.endpoint.getSecret(apps[1].id, first.id)).key).verify(body, headers);
  assert.equal(headers["x-team"], "blue");
  target.close();
  return expected.filter((record) => "url" in record).length;
}

/**
 * All that the script copies.
 * @param {Svix} svix
 * @returns {Promise<object[]>}
 */
async function contents(svix) {
  const types = await svix.eventType.list({ includeArchived: true, withContent: true });
  /** @type {object[]} */
  const all = types.data.filter(({ name }) => name.startsWith("move."));
  for (const app of (await svix.application.list({ limit: 250 })).data) {
    if (!app.name.startsWith("Mover")) continue;
    all.push(app);
    for (const endpoint of (await svix.endpoint.list(app.id, { limit: 250 })).data) {
      const { key } = await svix.endpoint.getSecret(app.id, endpoint.id);
      const { headers } = await svix.endpoint.getHeaders(app.id, endpoint.id);
      all.push({ ...endpoint, key, headers });
    }
  }
  return all.map((record) => ({ ...record, createdAt: null, updatedAt: null }));
}
