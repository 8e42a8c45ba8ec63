#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, url, id, end] = &Vec::from_iter(std::env::args())[..] else {
        return Err("usage: PROGRAM URL WEBHOOK_ID commit|rollback".into());
    };
    let (mut client, connection) = tokio_postgres::connect(url, tokio_postgres::NoTls).await?;
    tokio::spawn(connection);

    let tx = client.transaction().await?;
    if tx.query_one("SELECT webhook_kit.claim($1)", &[id]).await?.get(0) {
        tx.execute("INSERT INTO ledger VALUES ($1)", &[id]).await?;
        tx.execute("SELECT webhook_kit.publish('order.paid', $1)", &[id]).await?;
    }
    Ok(if end == "commit" { tx.commit().await } else { tx.rollback().await }?)
}
