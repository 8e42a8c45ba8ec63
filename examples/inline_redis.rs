//! Inline mode with axum: your own handler, with verifying and deduplicating in front of it.
//!
//! ```text
//! export STRIPE_SECRET=whsec_example REDIS_URL=redis://127.0.0.1
//! cargo run --example inline_redis --features receive,redis
//! echo '{"id":"evt_1","type":"invoice.paid"}' |
//!     webhook send http://127.0.0.1:3000/stripe --provider stripe --secret-env STRIPE_SECRET --body -
//! ```

use axum::http::StatusCode;
use axum::routing::post;
use axum::{Extension, Router};
use tokio::net::TcpListener;
use tokio::signal::ctrl_c;
use webhook_kit::{BoxError, Event, RedisStore, Secret, Source, WebhookLayer, providers};

/// A 2xx marks the event done. After any other answer, Stripe sends it again.
async fn my_handler(Extension(event): Extension<Event>) -> StatusCode {
    println!("{:?} of type {:?}", event.event_id(), event.event_type());
    StatusCode::OK
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    tracing_subscriber::fmt().init();
    let source = Source::new("stripe", providers::stripe([Secret::from_env("STRIPE_SECRET")?])?)?;
    let url = std::env::var("REDIS_URL").map_err(|_| "set REDIS_URL")?;
    let layer = WebhookLayer::new(source, RedisStore::connect(url).await?)?;

    let app = Router::new().route("/stripe", post(my_handler).layer(layer.clone()));
    axum::serve(TcpListener::bind("127.0.0.1:3000").await?, app)
        .with_graceful_shutdown(async { drop(ctrl_c().await) })
        .await?;
    layer.flush().await;
    Ok(())
}
