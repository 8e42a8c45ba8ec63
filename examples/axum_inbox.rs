//! Durable mode in one process: a receiver and a worker on SQLite.
//!
//! ```text
//! export STRIPE_SECRET=whsec_example
//! cargo run --example axum_inbox --features receive,sqlite
//! echo '{"id":"evt_1","type":"invoice.paid"}' |
//!     webhook send http://127.0.0.1:3000/stripe --provider stripe --secret-env STRIPE_SECRET --body -
//! ```

use axum::Router;
use tokio::net::TcpListener;
use tokio::signal::ctrl_c;
use webhook_kit::{BoxError, Receiver, Secret, Source, SqliteStore, Worker, providers};

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    tracing_subscriber::fmt().init();
    let source = Source::new("stripe", providers::stripe([Secret::from_env("STRIPE_SECRET")?])?)?;
    let store = SqliteStore::open("webhooks.db").await?;
    store.migrate().await?;

    // Answers 200 once the event is on disk.
    let receiver = Receiver::new(source, store.clone())?;
    let app = Router::new().route_service("/stripe", receiver.clone());
    let server = axum::serve(TcpListener::bind("127.0.0.1:3000").await?, app)
        .with_graceful_shutdown(async { drop(ctrl_c().await) });

    // Runs each event until it succeeds, across restarts too.
    let worker = Worker::new(store).on("stripe", async |event| {
        println!("{:?} of type {:?}", event.event_id(), event.event_type());
        Ok(())
    });

    let serving = tokio::spawn(server.into_future());
    worker.run(ctrl_c()).await?;
    serving.await??;
    receiver.flush().await;
    Ok(())
}
