// @ts-check
// Child processes and temporary folders, which all go when this process does.

import { spawn } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

const PATIENCE_MS = 120_000;

// Each folder and each child has an exit handler of its own.
process.setMaxListeners(Infinity);

/** @returns {string} */
export function temporaryFolder() {
  const folder = mkdtempSync(join(tmpdir(), "webhook-interop-"));
  process.on("exit", () => rmSync(folder, { recursive: true, force: true, maxRetries: 5 }));
  return folder;
}

/**
 * Polls until there is a value.
 * @template T
 * @param {string} what
 * @param {() => T | null | undefined | false | Promise<T | false>} look
 * @returns {Promise<T>}
 */
export async function eventually(what, look) {
  for (const deadline = Date.now() + PATIENCE_MS; Date.now() < deadline; await sleep(20)) {
    const value = await look();
    if (value) return value;
  }
  throw new Error(`gave up waiting for ${what}`);
}

/**
 * @typedef {object} Running
 * @property {RegExpExecArray} ready What matched in its log.
 * @property {() => Promise<void>} stop Fails unless the process ends cleanly.
 */

/**
 * Starts a server, and waits until its log matches `ready`.
 * @param {string} program
 * @param {string[]} args
 * @param {import("node:child_process").SpawnOptions} options
 * @param {RegExp} ready
 * @returns {Promise<Running>}
 */
export async function startServer(program, args, options, ready) {
  const child = spawn(program, args, { ...options, stdio: ["ignore", "ignore", "pipe"] });
  process.prependListener("exit", () => child.kill("SIGINT"));
  let log = "";
  let ended = false;
  child.stderr?.on("data", (chunk) => (log += chunk));
  child.on("close", () => (ended = true));

  const match = await eventually(`${program} to start`, () => {
    if (ended) throw new Error(`${program} did not start:\n${log}`);
    return ready.exec(log);
  });
  const stop = async () => {
    child.kill("SIGINT");
    await eventually(`${program} to stop`, () => ended);
    if (child.exitCode !== 0) throw new Error(`${program} did not stop cleanly:\n${log}`);
  };
  return { ready: match, stop };
}
