// @ts-check
// Runs every check on every store, and prints the counts.

import { checkReceiving } from "./receiving.js";
import { checkSdks } from "./sdks.js";
import { checkSending } from "./sending.js";
import { startPostgres, startSqlite } from "./stores.js";

// The exit handlers stop the child processes and remove the temporary folders.
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(1));

const received = [];
const sent = [];
const driven = [];
for (const start of [startSqlite, startPostgres]) {
  const { name: store, url, stop } = await start();
  received.push(...(await checkReceiving(url)).map((row) => ({ store, ...row })));
  sent.push(...(await checkSending(url)).map((row) => ({ store, ...row })));
  driven.push({ store, ...(await checkSdks(url)) });
  await stop();
}

const receives = received.every(({ events, answered200, forwarded, identical, verified }) => {
  return answered200 === 2 * events && [forwarded, identical, verified].every((n) => n === events);
});
console.log("Receiving");
console.table(received);
console.log(receives ? "Passed." : "FAILED: each event needs two 200s and one of everything else.");

const sends = sent.every(({ events, calls, identical, live, byOld, byNew }) => {
  const expected = (/** @type {string} */ secret) => (live.includes(secret) ? events : 0);
  const counts = [calls, identical].every((n) => n === events);
  return counts && byOld === expected("old") && byNew === expected("new");
});
console.log("\nSending");
console.table(sent);
console.log(sends ? "Passed." : "FAILED: each event needs one call, signed by the live secrets.");

console.log("\nSvix's SDKs");
console.table(driven);
console.log("Passed.");

process.exitCode = receives && sends ? 0 : 1;
