use sea_orm::{ConnectionTrait, Database, DbBackend, Statement, TransactionTrait};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, url, id, end] = &Vec::from_iter(std::env::args())[..] else {
        return Err("usage: PROGRAM URL WEBHOOK_ID commit|rollback".into());
    };
    let db = Database::connect(url).await?;

    let tx = db.begin().await?;
    let sql = |text| Statement::from_sql_and_values(DbBackend::Postgres, text, [id.into()]);
    let claimed = tx.query_one_raw(sql("SELECT webhook_kit.claim($1)")).await?.ok_or("no row")?;
    if claimed.try_get_by_index(0)? {
        tx.execute_raw(sql("INSERT INTO ledger VALUES ($1)")).await?;
        tx.execute_raw(sql("SELECT webhook_kit.publish('order.paid', $1)")).await?;
    }
    Ok(if end == "commit" { tx.commit().await } else { tx.rollback().await }?)
}
