//! A Stripe payment adds a ledger row exactly once: the row commits with the event's "done" mark.
//!
//! ```text
//! export STRIPE_SECRET=whsec_example DATABASE_URL=postgres://localhost/shop
//! cargo run --example stripe_ledger --features receive,postgres
//! echo '{"id":"evt_1","type":"payment_intent.succeeded",
//!        "data":{"object":{"id":"pi_1","amount_received":1200,"currency":"eur"}}}' |
//!     webhook send http://127.0.0.1:3000/stripe --provider stripe --secret-env STRIPE_SECRET --body -
//! ```

use axum::Router;
use serde::Deserialize;
use tokio::net::TcpListener;
use tokio::signal::ctrl_c;
use webhook_kit::sqlx::{self, Connection, PgConnection};
use webhook_kit::{
    BoxError, Event, HandlerError, PostgresStore, Receiver, Secret, Source, Worker, providers,
};

const SCHEMA: &str = "CREATE TABLE IF NOT EXISTS ledger (
    payment text NOT NULL, amount bigint NOT NULL, currency text NOT NULL)";

#[derive(Deserialize)]
struct StripeEvent {
    data: Data,
}

#[derive(Deserialize)]
struct Data {
    object: Payment,
}

#[derive(Deserialize)]
struct Payment {
    id: String,
    amount_received: i64,
    currency: String,
}

/// An error, a panic or a crash rolls the row back, and the event runs again.
async fn record_payment(event: Event, tx: &mut PgConnection) -> Result<(), HandlerError> {
    if event.event_type() != Some("payment_intent.succeeded") {
        return Ok(());
    }
    // No retry will make a payload fit, so such an event is dead at once.
    let payment = event.json::<StripeEvent>().map_err(HandlerError::reject)?.data.object;
    sqlx::query("INSERT INTO ledger VALUES ($1, $2, $3)")
        .bind(payment.id)
        .bind(payment.amount_received)
        .bind(payment.currency)
        .execute(tx)
        .await?;
    Ok(())
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    tracing_subscriber::fmt().init();
    let source = Source::new("stripe", providers::stripe([Secret::from_env("STRIPE_SECRET")?])?)?;
    let url = std::env::var("DATABASE_URL").map_err(|_| "set DATABASE_URL")?;
    let store = PostgresStore::connect(&url).await?;
    store.migrate().await?;
    sqlx::query(SCHEMA).execute(&mut PgConnection::connect(&url).await?).await?;

    let receiver = Receiver::new(source, store.clone())?;
    let app = Router::new().route_service("/stripe", receiver.clone());
    let server = axum::serve(TcpListener::bind("127.0.0.1:3000").await?, app)
        .with_graceful_shutdown(async { drop(ctrl_c().await) });
    let worker = Worker::new(store).on_in_transaction("stripe", record_payment);

    let serving = tokio::spawn(server.into_future());
    worker.run(ctrl_c()).await?;
    serving.await??;
    receiver.flush().await;
    Ok(())
}
