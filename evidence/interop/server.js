// @ts-check
// Runs `webhook serve`.

import { randomBytes } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";

import { startServer, temporaryFolder } from "./processes.js";

/** The checks share a store, and so its key. */
export const SEALING_KEY = randomBytes(32).toString("base64");

/** @typedef {{ url: string, adminUrl?: string, stop: () => Promise<void> }} Server */

/**
 * @param {string} storeUrl
 * @param {string} tables The configuration, but for the store and the address.
 * @param {Record<string, string>} secrets Its environment variables.
 * @returns {Promise<Server>}
 */
export async function serve(storeUrl, tables, secrets) {
  const config = join(temporaryFolder(), "webhook.toml");
  writeFileSync(config, `store_env = "STORE_URL"\nlisten = "127.0.0.1:0"\n${tables}`);
  const env = { ...secrets, STORE_URL: storeUrl, PATH: process.env.PATH };
  const binary = process.env.WEBHOOK_BIN ?? "webhook";
  const args = ["serve", "--config", config];
  const { ready, stop } = await startServer(binary, args, { env }, /listening on (\S+)\n/);
  return { url: ready[1], adminUrl: /admin at (\S+)/.exec(ready.input)?.[1], stop };
}
