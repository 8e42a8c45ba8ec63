//! Receives and handles in durable mode on Redis.

use std::fs::File;
use std::future::pending;
use std::io::Write;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use axum::Router;
use axum::routing::get;
use tokio::net::TcpListener;
use webhook_kit::store::Inbox;
use webhook_kit::{Event, FollowUp, Order, Receiver, RedisStore, RetryPolicy, Source, Worker};

use super::settings::{Settings, WrongClock};
use crate::entry::{self, Payload};
use crate::setup::LEASE;

pub(super) async fn serve(
    listener: TcpListener,
    mut source: Source,
    url: String,
    settings: Settings,
    replicas: u16,
) -> Result<()> {
    let store = RedisStore::builder().wait_for_replicas(replicas).connect(url).await?;
    if store.check_ordering().is_ok() {
        source = source.order(Order::by_pointers("/account", "/number").types(["*"]))?;
    }
    let journal = Arc::new(File::options().create(true).append(true).open(settings.journal)?);
    // One small append is atomic, and outlives the process.
    let note = move |number: u32| (&*journal).write_all(format!("{number}\n").as_bytes());
    let note_too = note.clone();
    let worker = Worker::new(store.clone())
        .include_stale("ledger")
        .on("ledger", async move |event: Event| {
            let Payload { number } = event.json()?;
            if entry::has_receipt(number) {
                event.follow_up(FollowUp::new("receipt", number))?;
            }
            Ok(note(number)?)
        })
        .on_follow_up("receipt", async move |_, number: u32| {
            Ok(note_too(entry::RECEIPTS + number)?)
        })
        .retry(RetryPolicy::exponential(Duration::from_millis(100), LEASE, 10_000))
        .lease(LEASE);

    let clock = WrongClock(settings.clock_error_hours);
    let receiver = Receiver::builder(store).source(source).clock(clock).build()?;
    let app = Router::new().route_service("/ledger", receiver).route("/ready", get(()));
    tokio::select! {
        ended = axum::serve(listener, app) => Ok(ended?),
        ended = worker.run(pending::<()>()) => Ok(ended?),
    }
}
