//! With no inbox and no worker: claim the event in your own transaction, then send a receipt.
//!
//! ```text
//! export STRIPE_SECRET=whsec_example DATABASE_URL=postgres://localhost/shop
//! export MAIL_URL=http://127.0.0.1:4000/receipts      # your mail service
//! cargo run --example receipt_once --features retry,postgres
//! echo '{"id":"evt_1","type":"invoice.paid","data":{"object":{"id":"in_1"}}}' |
//!     webhook send http://127.0.0.1:3000/stripe --provider stripe --secret-env STRIPE_SECRET --body -
//! ```

use std::sync::Arc;
use std::time::SystemTime;

use axum::Router;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::routing::post;
use serde_json::Value;
use webhook_kit::sqlx::{self, PgPool};
use webhook_kit::{
    BoxError, Bytes, HandlerError, Key, PostgresStore, Request, Secret, Verified, Verifier, once,
    providers,
};

struct App {
    stripe: Verifier,
    store: PostgresStore,
    pool: PgPool,
    mail: reqwest::Client,
    mail_url: String,
}

async fn webhook(State(app): State<Arc<App>>, headers: HeaderMap, body: Bytes) -> StatusCode {
    let request = Request::new(&headers, &body);
    let Ok(verified) = app.stripe.verify(&request, SystemTime::now()) else {
        return StatusCode::UNAUTHORIZED;
    };
    match handle(&app, verified).await {
        Ok(()) => StatusCode::OK,
        Err(error) => {
            tracing::warn!(%error, "Stripe will send the event again");
            StatusCode::SERVICE_UNAVAILABLE
        }
    }
}

async fn handle(app: &App, verified: Verified<'_>) -> Result<(), HandlerError> {
    let event: Value = verified.json()?;
    if event["type"] != "invoice.paid" {
        return Ok(());
    }
    let key = Key::custom(["stripe", event["id"].as_str().ok_or("the event has no id")?]);
    let invoice = event["data"]["object"]["id"].as_str().ok_or("the invoice has no id")?;

    let mut tx = app.pool.begin().await?;
    if app.store.claim_in(&mut tx, key, app.stripe.provider().retention()).await? {
        sqlx::query("INSERT INTO paid VALUES ($1)").bind(invoice).execute(&mut *tx).await?;
    }
    tx.commit().await?;

    // Outside the `if`: an earlier try may have committed, and then failed to send.
    once(&app.store, key.effect("receipt"), async |key| {
        let request = app.mail.post(&app.mail_url).header("idempotency-key", key.to_string());
        request.body(invoice.to_owned()).send().await?.error_for_status()
    })
    .await?;
    Ok(())
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    tracing_subscriber::fmt().init();
    let url = std::env::var("DATABASE_URL").map_err(|_| "set DATABASE_URL")?;
    let app = App {
        stripe: providers::stripe([Secret::from_env("STRIPE_SECRET")?])?,
        store: PostgresStore::connect(&url).await?,
        pool: PgPool::connect(&url).await?,
        mail: reqwest::Client::new(),
        mail_url: std::env::var("MAIL_URL").map_err(|_| "set MAIL_URL")?,
    };
    app.store.migrate().await?;
    sqlx::query("CREATE TABLE IF NOT EXISTS paid (invoice text)").execute(&app.pool).await?;

    let router = Router::new().route("/stripe", post(webhook)).with_state(Arc::new(app));
    Ok(axum::serve(tokio::net::TcpListener::bind("127.0.0.1:3000").await?, router).await?)
}
