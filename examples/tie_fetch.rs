//! Ordering: keep a copy of each subscription's status, whatever order the events come in.
//!
//! Stripe's times are whole seconds, so two updates can tie. The handler then asks Stripe.
//!
//! ```text
//! export STRIPE_SECRET=whsec_example STRIPE_API=https://api.stripe.com STRIPE_KEY=sk_test_example
//! cargo run --example tie_fetch --features receive,sqlite
//! echo '{"id":"evt_1","type":"customer.subscription.updated","created":1700000000,
//!        "data":{"object":{"id":"sub_1","status":"active"}}}' |
//!     webhook send http://127.0.0.1:3000/stripe --provider stripe --secret-env STRIPE_SECRET --body -
//! ```

use axum::Router;
use serde_json::Value;
use tokio::net::TcpListener;
use tokio::signal::ctrl_c;
use webhook_kit::{
    BoxError, Event, HandlerError, Receiver, Secret, Source, SqliteStore, Verdict, Worker, orders,
    providers,
};

#[derive(Clone)]
struct Stripe {
    client: reqwest::Client,
    api: String,
    key: Secret,
}

impl Stripe {
    async fn subscription(&self, id: &str) -> Result<Value, HandlerError> {
        let request = self.client.get(format!("{}/v1/subscriptions/{id}", self.api));
        let response = request.bearer_auth(self.key.expose()).send().await?.error_for_status()?;
        Ok(serde_json::from_slice(&response.bytes().await?)?)
    }
}

/// One subscription's snapshots run one at a time, and those that were overtaken are skipped. All
/// other events get here too, as `Unordered`.
async fn copy_status(stripe: Stripe, event: Event) -> Result<(), HandlerError> {
    if !event.event_type().is_some_and(|name| name.starts_with("customer.subscription.")) {
        return Ok(());
    }
    let snapshot = event.json::<Value>()?["data"]["object"].take();
    let subscription = match event.verdict() {
        Verdict::Newer => snapshot,
        _ => stripe.subscription(snapshot["id"].as_str().ok_or("no subscription id")?).await?,
    };
    println!("{} is now {}", subscription["id"], subscription["status"]);
    Ok(())
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    tracing_subscriber::fmt().init();
    let source = Source::new("stripe", providers::stripe([Secret::from_env("STRIPE_SECRET")?])?)?
        .order(orders::stripe_subscriptions())?;
    let stripe = Stripe {
        client: reqwest::Client::new(),
        api: std::env::var("STRIPE_API").map_err(|_| "set STRIPE_API")?,
        key: Secret::from_env("STRIPE_KEY")?,
    };
    let store = SqliteStore::open("webhooks.db").await?;
    store.migrate().await?;

    let receiver = Receiver::new(source, store.clone())?;
    let app = Router::new().route_service("/stripe", receiver.clone());
    let server = axum::serve(TcpListener::bind("127.0.0.1:3000").await?, app)
        .with_graceful_shutdown(async { drop(ctrl_c().await) });
    let worker = Worker::new(store).on("stripe", move |event| copy_status(stripe, event));

    let serving = tokio::spawn(server.into_future());
    worker.run(ctrl_c()).await?;
    serving.await??;
    receiver.flush().await;
    Ok(())
}
