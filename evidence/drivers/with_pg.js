// @ts-check
import pg from "pg";

const [connectionString, id, end] = process.argv.slice(2);
const client = new pg.Client({ connectionString });
await client.connect();

await client.query("BEGIN");
const { rows } = await client.query("SELECT webhook_kit.claim($1) AS is_new", [id]);
if (rows[0].is_new) {
  await client.query("INSERT INTO ledger VALUES ($1)", [id]);
  await client.query("SELECT webhook_kit.publish('order.paid', $1)", [id]);
}
await client.query(end === "commit" ? "COMMIT" : "ROLLBACK");
await client.end();
