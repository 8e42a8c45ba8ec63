// @ts-check
// Runs Schemathesis against the admin API on every store.

import { execFileSync, spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

import { temporaryFolder } from "./processes.js";
import { serve } from "./server.js";
import { startPostgres, startSqlite } from "./stores.js";

const SCHEMATHESIS = "schemathesis==4.32.5";
const SETTINGS = fileURLToPath(new URL("openapi.toml", import.meta.url));
const WEBHOOK = process.env.WEBHOOK_BIN ?? "webhook";
// The children get no other variables, so no proxy can come between them.
const env = {
  PATH: process.env.PATH ?? "",
  SCHEMATHESIS_HOOKS: fileURLToPath(new URL("openapi_hooks.py", import.meta.url)),
  PYTHONDONTWRITEBYTECODE: "1",
  ADMIN_TOKEN: randomBytes(32).toString("hex"),
  WEBHOOK_SEALING_KEY: randomBytes(32).toString("base64"),
  CRM_SECRET: `whsec_${randomBytes(32).toString("base64")}`,
};

// Never add [delivery]: with no dispatcher, no URL that Schemathesis invents is resolved or called.
const TABLES = `
[sources.crm]
provider = "standard"
secret_env = ["CRM_SECRET"]

[admin]
listen = "127.0.0.1:0"
token_env = "ADMIN_TOKEN"

[portal]
public_url = "http://127.0.0.1/portal"
`;

/** @returns {string} The program, in a virtual environment that goes when this process does. */
function install() {
  const folder = temporaryFolder();
  execFileSync("python3", ["-m", "venv", folder], { stdio: "inherit" });
  const pip = ["install", "--quiet", "--disable-pip-version-check", SCHEMATHESIS];
  execFileSync(join(folder, "bin/pip"), pip, { stdio: "inherit" });
  return join(folder, "bin/schemathesis");
}

/**
 * Gives the inbox routes something to find, which the API itself cannot make.
 * @param {string} url
 */
function fillInbox(url) {
  const send = ["send", `${url}/in/crm`, "--provider", "standard", "--secret-env", "CRM_SECRET"];
  for (let number = 0; number < 60; number += 1) {
    const input = JSON.stringify({ type: "contact.created", number });
    execFileSync(WEBHOOK, [...send, "--body", "-"], { env, input });
  }
}

/**
 * @param {string} schemathesis
 * @param {string} storeUrl
 * @returns {Promise<boolean>} Whether it found nothing.
 */
async function check(schemathesis, storeUrl) {
  const server = await serve(storeUrl, TABLES, env);
  fillInbox(server.url);

  const document = `${server.adminUrl}/openapi.json`;
  const run = ["--config-file", SETTINGS, "run", document, ...process.argv.slice(2)];
  const child = spawn(schemathesis, run, { cwd: temporaryFolder(), env, stdio: "inherit" });
  process.prependListener("exit", () => child.kill());
  const [status] = await once(child, "exit");
  await server.stop();
  return status === 0;
}

// The exit handlers stop the child processes and remove the temporary folders.
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(1));

const schemathesis = install();
for (const start of [startSqlite, startPostgres]) {
  const store = await start();
  const passed = await check(schemathesis, store.url);
  await store.stop();
  console.log(`${store.name}: ${passed ? "passed" : "FAILED"}`);
  if (!passed) process.exitCode = 1;
}
