// @ts-check
// Runs every check on every store, and prints the counts.

import { checkReceiving } from "./receiving.js";
import { startPostgres, startSqlite } from "./stores.js";

// The exit handlers stop the child processes and remove the temporary folders.
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(1));

const rows = [];
for (const start of [startSqlite, startPostgres]) {
  const store = await start();
  rows.push(...(await checkReceiving(store.url)).map((row) => ({ store: store.name, ...row })));
  await store.stop();
}
console.table(rows);

const passed = rows.every(({ events, answered200, forwarded, identical, verified }) => {
  return answered200 === 2 * events && [forwarded, identical, verified].every((n) => n === events);
});
console.log(passed ? "Passed." : "FAILED: each event needs two 200s and one of everything else.");
process.exitCode = passed ? 0 : 1;
