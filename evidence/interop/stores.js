// @ts-check
// Throwaway stores.

import { execFileSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { chownSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";

import { startServer, temporaryFolder } from "./processes.js";

/** @typedef {{ name: string, url: string, stop: () => Promise<void> }} Store */

/** @returns {Promise<Store>} */
export async function startSqlite() {
  const url = `sqlite://${encodeURIComponent(temporaryFolder())}/webhooks.db`;
  return { name: "sqlite", url, stop: async () => {} };
}

/** @returns {Promise<Store>} */
export async function startPostgres() {
  const [cwd, password, port] = [temporaryFolder(), randomUUID(), await freePort()];
  writeFileSync(join(cwd, "password"), password, { mode: 0o644 });
  // Postgres refuses to run as root.
  const user = process.getuid?.() === 0 ? { uid: nobody("-u"), gid: nobody("-g") } : undefined;
  if (user) chownSync(cwd, user.uid, user.gid);
  const options = { cwd, ...user, env: { PATH: process.env.PATH, LC_ALL: "C" } };

  const initialise = "-D data -U postgres -A password --pwfile=password -E UTF8 --no-sync";
  execFileSync("initdb", initialise.split(" "), options);
  const serve = `-D data -h 127.0.0.1 -p ${port} -c unix_socket_directories=`;
  const { stop } = await startServer("postgres", serve.split(" "), options, /ready to accept/);
  const url = `postgres://postgres:${password}@127.0.0.1:${port}/postgres`;
  return { name: "postgres", url, stop };
}

/**
 * @param {"-u" | "-g"} which
 * @returns {number}
 */
function nobody(which) {
  return Number(execFileSync("id", [which, "nobody"], { encoding: "utf8" }));
}

/** @returns {Promise<number>} */
async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());
  await once(server.close(), "close");
  return port;
}
