//! A shop tells its merchants of paid orders. The event commits with the order, or not at all.
//!
//! ```text
//! export ADMIN_TOKEN=a-token-for-this-example
//! export WEBHOOK_SEALING_KEY=$(openssl rand -base64 32)   # keep it for as long as shop.db
//! export ALLOW_NETWORK=127.0.0.1                          # so that a local endpoint is allowed
//! cargo run --example publish_in_transaction --features send,admin,sqlite
//! admin() { curl -H "Authorization: Bearer $ADMIN_TOKEN" "127.0.0.1:3000/admin$1" "${@:2}"; }
//! admin /webhooks -d '{"url": "http://127.0.0.1:4000/hooks", "tenant": "acme"}'
//! curl 127.0.0.1:3000/payments --json '{"order": 1, "merchant": "acme", "cents": 1200}'
//! admin /events/paid-1/deliveries
//! ```

use std::sync::Arc;

use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::post;
use axum::{Json, Router};
use serde::{Deserialize, Serialize};
use tokio::net::TcpListener;
use tokio::signal::ctrl_c;
use webhook_kit::sqlx::{self, SqlitePool};
use webhook_kit::{
    AddressPolicy, AdminApi, BearerToken, BoxError, Dispatcher, Endpoints, HttpTransport, NewEvent,
    Publisher, SealingKeys, Secret, SqliteStore,
};

const DATABASE: &str = "sqlite://shop.db";
const SCHEMA: &str = "CREATE TABLE IF NOT EXISTS payments (
    order_id integer PRIMARY KEY, merchant text NOT NULL, cents integer NOT NULL)";

struct Shop {
    pool: SqlitePool,
    outbox: Publisher<SqliteStore>,
}

#[derive(Deserialize, Serialize)]
struct Payment {
    order: u32,
    merchant: String,
    cents: u32,
}

/// Answers whether the order was unpaid. An error or a crash leaves neither the row nor the event.
async fn record(shop: &Shop, payment: &Payment) -> Result<bool, BoxError> {
    let mut tx = shop.pool.begin_with("BEGIN IMMEDIATE").await?;
    let inserted = sqlx::query("INSERT INTO payments VALUES (?, ?, ?) ON CONFLICT DO NOTHING")
        .bind(payment.order)
        .bind(&payment.merchant)
        .bind(payment.cents)
        .execute(&mut *tx)
        .await?;
    if inserted.rows_affected() == 0 {
        return Ok(false);
    }
    let event = NewEvent::json("order.paid", payment)?
        .tenant(payment.merchant.as_str())
        .id(format!("paid-{}", payment.order));
    shop.outbox.publish_in(&mut tx, event).await?;
    tx.commit().await?;
    Ok(true)
}

async fn pay(State(shop): State<Arc<Shop>>, Json(payment): Json<Payment>) -> StatusCode {
    match record(&shop, &payment).await {
        Ok(true) => StatusCode::CREATED,
        Ok(false) => StatusCode::CONFLICT,
        Err(error) => {
            tracing::error!(%error, "the payment was not recorded");
            StatusCode::INTERNAL_SERVER_ERROR
        }
    }
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    tracing_subscriber::fmt().init();
    let token = BearerToken::new(&Secret::from_env("ADMIN_TOKEN")?)?;
    let keys = SealingKeys::new([Secret::from_env("WEBHOOK_SEALING_KEY")?])?;
    let mut addresses = AddressPolicy::default();
    if let Ok(network) = std::env::var("ALLOW_NETWORK") {
        addresses = addresses.allow(&network)?;
    }
    // One database holds the shop's table and the outbox, so one transaction covers both.
    let store = SqliteStore::connect(DATABASE).await?;
    store.migrate().await?;
    let pool = SqlitePool::connect(DATABASE).await?;
    sqlx::query(SCHEMA).execute(&pool).await?;

    let endpoints =
        Endpoints::new(store.clone()).sealing(keys.clone()).addresses(addresses.clone());
    let app = Router::new()
        .route("/payments", post(pay))
        .nest("/admin", AdminApi::new(store.clone(), token).endpoints(endpoints).router())
        .with_state(Arc::new(Shop { pool, outbox: Publisher::new(store.clone()) }));
    let server = axum::serve(TcpListener::bind("127.0.0.1:3000").await?, app)
        .with_graceful_shutdown(async { drop(ctrl_c().await) });
    let transport = HttpTransport::builder().addresses(addresses).build()?;
    let dispatcher = Dispatcher::new(store, transport).sealing(keys);

    let serving = tokio::spawn(server.into_future());
    dispatcher.run(ctrl_c()).await?;
    serving.await??;
    Ok(())
}
