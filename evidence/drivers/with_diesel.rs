use diesel::prelude::*;
use diesel::result::Error::RollbackTransaction;
use diesel::sql_types::Text;

define_sql_function!(#[sql_name = "webhook_kit.claim"] fn claim(key: Text) -> Bool);
define_sql_function!(#[sql_name = "webhook_kit.publish"] fn publish(kind: Text, payload: Text) -> Text);

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, url, id, end] = &Vec::from_iter(std::env::args())[..] else {
        return Err("usage: PROGRAM URL WEBHOOK_ID commit|rollback".into());
    };
    let ended = PgConnection::establish(url)?.transaction(|tx| {
        if diesel::select(claim(id)).get_result(tx)? {
            diesel::sql_query("INSERT INTO ledger VALUES ($1)").bind::<Text, _>(id).execute(tx)?;
            diesel::select(publish("order.paid", id)).execute(tx)?;
        }
        if end == "commit" { Ok(()) } else { Err(RollbackTransaction) }
    });
    Ok(ended.or_else(|error| if error == RollbackTransaction { Ok(()) } else { Err(error) })?)
}
