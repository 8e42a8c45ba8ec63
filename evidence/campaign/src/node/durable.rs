//! Publishes, dispatches, receives and handles, all on one store.

use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use axum::Router;
use axum::extract::{Path, Request};
use axum::http::StatusCode;
use axum::middleware::{self, Next};
use axum::routing::{get, post};
use tokio::net::TcpListener;
use tokio::sync::Mutex;
use tokio::time::sleep;
use webhook_kit::store::{Lease, Token, TransactionWork};
use webhook_kit::{
    DeliveryPolicy, Dispatcher, Event, FollowUp, HandlerError, HttpTransport, NewEvent, Order,
    Publisher, Receiver, RetryPolicy, Source, Verdict, Worker,
};

use super::settings::{Settings, WrongClock};
use crate::audit::Row;
use crate::entry::{self, Payload};
use crate::ledger::Ledger;
use crate::setup::{Flaw, LEASE, NODES, loopback, sealing_keys};

/// How long a planted mistake leaves its work exposed, so that a few faults are sure to hit it.
const EXPOSURE: Duration = Duration::from_millis(300);

pub(super) async fn serve<S: Ledger>(
    listener: TcpListener,
    source: Source,
    url: String,
    settings: Settings,
) -> Result<()> {
    let (store, clock) = (S::open(&url).await?, WrongClock(settings.clock_error_hours));
    // Quick and all but endless, so that no fault excuses an unfinished event.
    let retry = RetryPolicy::exponential(Duration::from_millis(100), LEASE, 10_000).jitter(0.5);

    let transport = HttpTransport::builder().addresses(loopback()?).build()?;
    let dispatcher = Dispatcher::new(store.clone(), transport)
        .sealing(sealing_keys()?)
        .policy(DeliveryPolicy::default().retry(retry.clone()).timeout(LEASE))
        .concurrency_per_endpoint(64)
        .lease(LEASE)
        .clock(clock);
    let worker = worker(store.clone(), url, settings.plant).retry(retry).lease(LEASE);

    let source = source.order(Order::by_pointers("/account", "/number").types(["*"]))?;
    let receiver = Receiver::builder(store.clone()).source(source).clock(clock).build()?;
    let mut app = Router::new().route_service("/ledger", receiver);
    if settings.plant == Some(Flaw::AcknowledgeBeforeCommit) {
        app = app.layer(middleware::from_fn(acknowledge_early));
    }
    let server = axum::serve(listener, app.merge(controls(store)));
    tokio::select! {
        ended = server => Ok(ended?),
        ended = worker.run(pending::<()>()) => Ok(ended?),
        ended = dispatcher.run(pending::<()>()) => Ok(ended?),
    }
}

/// The row that a handler writes. Some also leave a receipt.
fn row(event: &Event) -> Result<Row, HandlerError> {
    let Payload { number } = event.json()?;
    if entry::has_receipt(number) {
        event.follow_up(FollowUp::new("receipt", number))?;
    }
    Ok(Row { number, is_applied: event.verdict() != Verdict::Stale })
}

/// Stale events get a row too, so that the ledger alone shows whether any was lost.
fn worker<S: Ledger>(store: S, url: String, flaw: Option<Flaw>) -> Worker<S> {
    let worker = Worker::new(store).include_stale("ledger");
    let worker =
        worker.on_follow_up_in_transaction("receipt", async |_, number: u32, transaction| {
            Ok(S::write(transaction, Row { number: entry::RECEIPTS + number, is_applied: false })
                .await?)
        });
    let connection = Arc::new(Mutex::new(None));
    let write_apart = async move |row| -> Result<(), HandlerError> {
        let mut kept = connection.lock().await;
        let mut connection = match kept.take() {
            Some(connection) => connection,
            None => S::own_connection(&url).await?,
        };
        S::write(&mut connection, row).await?;
        *kept = Some(connection);
        Ok(())
    };
    match flaw {
        Some(Flaw::NoFencing) => worker.on("ledger", async move |event| {
            write_apart(row(&event)?).await?;
            sleep(EXPOSURE).await;
            Ok(())
        }),
        Some(Flaw::DoneBeforeEffect) => worker.on("ledger", async move |event| {
            let row = row(&event)?;
            tokio::spawn(async move {
                sleep(EXPOSURE).await;
                write_apart(row).await
            });
            Ok(())
        }),
        _ => worker.on_in_transaction("ledger", async |event, transaction| {
            Ok(S::write(transaction, row(&event)?).await?)
        }),
    }
}

async fn acknowledge_early(request: Request, next: Next) -> Result<(), StatusCode> {
    let (head, body) = request.into_parts();
    let body = axum::body::to_bytes(body, 1024).await.map_err(|_| StatusCode::BAD_REQUEST)?;
    tokio::spawn(async move {
        sleep(EXPOSURE).await;
        next.run(Request::from_parts(head, body.into())).await
    });
    Ok(())
}

/// The routes that the campaign drives a node by.
fn controls<S: Ledger>(store: S) -> Router {
    let publisher = Publisher::new(store.clone());
    let publish = async move |Path((first, end)): Path<(u32, u32)>| {
        let event = |number| {
            let event_type = entry::type_for(number as usize % NODES);
            NewEvent::new(&event_type, entry::payload(number)).id(entry::id(number).as_str())
        };
        let events: Vec<_> = (first..end).map(event).collect();
        let published = publisher.publish_all(events).await;
        published.map(drop).map_err(|error| (StatusCode::SERVICE_UNAVAILABLE, error.to_string()))
    };
    // SQLite's limit belongs to a connection, and a handler's is the one that writes.
    let limit_pages = async move |Path(pages): Path<u32>| {
        let pragma = format!("PRAGMA max_page_count = {pages}");
        let work: TransactionWork<S::Connection> =
            Box::new(|connection| Box::pin(async { Ok(S::execute(connection, pragma).await?) }));
        let ended = store.handle_in_transaction(Lease::new(0, Token::new([0; 16])), work).await;
        ended.map(drop).map_err(|_| StatusCode::SERVICE_UNAVAILABLE)
    };
    Router::new()
        .route("/ready", get(()))
        .route("/publish/{first}/{end}", post(publish))
        .route("/limit-pages/{pages}", post(limit_pages))
}
