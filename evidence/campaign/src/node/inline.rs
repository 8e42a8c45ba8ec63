use std::fs::File;
use std::io::Write;
use std::sync::Arc;

use anyhow::Result;
use axum::http::StatusCode;
use axum::routing::{get, post};
use axum::{Json, Router};
use tokio::net::TcpListener;
use webhook_kit::{ClaimPolicy, Inline, RedisStore, Source, WebhookLayer};

use super::settings::{Settings, WrongClock};
use crate::entry::Payload;
use crate::setup::LEASE;

pub(super) async fn serve(
    listener: TcpListener,
    source: Source,
    url: String,
    settings: Settings,
) -> Result<()> {
    let journal = Arc::new(File::options().create(true).append(true).open(settings.journal)?);
    // One small append is atomic, and outlives the process.
    let handler = async move |Json(Payload { number })| {
        let written = (&*journal).write_all(format!("{number}\n").as_bytes());
        if written.is_ok() { StatusCode::OK } else { StatusCode::INTERNAL_SERVER_ERROR }
    };
    let inline = Inline::new(source, RedisStore::connect(url).await?)?
        .claims(ClaimPolicy::default().lease(LEASE))?
        .clock(WrongClock(settings.clock_error_hours));
    let app = Router::new().route("/ledger", post(handler).layer(WebhookLayer::from(inline)));
    Ok(axum::serve(listener, app.route("/ready", get(()))).await?)
}
