//! Durable mode in one process: receiving and handling on SQLite.
//!
//! ```text
//! export STRIPE_SECRET=whsec_example
//! cargo run --example axum_inbox --features receive,sqlite
//! echo '{"id":"evt_1","type":"invoice.paid"}' |
//!     webhook send http://127.0.0.1:3000/in/stripe --provider stripe --secret-env STRIPE_SECRET --body -
//! ```

use axum::Router;
use tokio::net::TcpListener;
use webhook_kit::{BoxError, Secret, Source, SqliteStore, Webhooks, providers, shutdown_signal};

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    tracing_subscriber::fmt().init();
    let source = Source::new("stripe", providers::stripe([Secret::from_env("STRIPE_SECRET")?])?)?;
    let store = SqliteStore::open("webhooks.db").await?;
    store.migrate().await?;

    // The handler runs for each event until it succeeds, across restarts too.
    let webhooks = Webhooks::builder(store)
        .source(source)
        .on("stripe", async |event| {
            println!("{:?} of type {:?}", event.event_id(), event.event_type());
            Ok(())
        })
        .build()?;

    // The receiver answers 200 once the event is on disk.
    let app = Router::new().route_service("/in/{source}", webhooks.receiver());
    let server = axum::serve(TcpListener::bind("127.0.0.1:3000").await?, app);
    let server = server.with_graceful_shutdown(webhooks.stopping());
    Ok(webhooks.run_with(server, shutdown_signal()).await?)
}
