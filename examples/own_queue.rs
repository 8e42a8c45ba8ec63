//! Sends by `DeliveryPolicy` and `Health` from a queue of your own, with no store or dispatcher.
//!
//! Run it with `cargo run --example own_queue --features send`. The endpoint is a stand-in that
//! fails twice.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, SystemTime};

use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use tokio::net::TcpListener;
use tokio::time::{Instant, sleep_until};
use webhook_kit::send::{EventId, EventType, Next, PublishedEvent, Step};
use webhook_kit::{
    AddressPolicy, BoxError, Call, DeliveryPolicy, Health, HttpTransport, RetryPolicy, Secret,
    Tenant, Transport,
};

/// One event on its way to one endpoint, as your queue keeps it.
#[derive(Serialize, Deserialize)]
struct Job {
    id: EventId,
    event_type: EventType,
    payload: String,
    step: Step,
}

/// A row of your table of endpoints.
struct Customer {
    url: String,
    secrets: Vec<Secret>,
    health: Health,
}

/// Makes one attempt. If there is to be another, it returns that job and the wait before it.
async fn attempt(
    transport: &HttpTransport,
    policy: &DeliveryPolicy,
    customer: &mut Customer,
    job: Job,
) -> Option<(Job, Duration)> {
    if !customer.health.admits(&job.event_type) {
        return None;
    }
    let (id, event_type, payload) = (job.id.clone(), job.event_type.clone(), job.payload.clone());
    let json = "application/json".to_owned();
    let event = PublishedEvent::new(Tenant::default(), id, event_type, json, payload.into());
    let (url, secrets) = (&customer.url, &customer.secrets);
    let call = Call::new(url, &event, secrets, SystemTime::now(), policy.get_timeout());
    let reply = transport.send(&call).await.ok();

    let now = SystemTime::now();
    let next = policy.next(&job.event_type, job.step, reply.as_ref(), now, fastrand::f64());
    println!("{} at step {}: {next:?}", job.id, job.step.get());
    if customer.health.record(&job.event_type, next, policy.disable_rule(), now) {
        println!("the endpoint is disabled, so tell its owner");
    }
    match next {
        Next::Retry(wait) => Some((Job { step: job.step.next(), ..job }, wait)),
        Next::Delivered | Next::Failed | Next::Gone => None,
    }
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let addresses = AddressPolicy::default().allow("127.0.0.1")?;
    let transport = HttpTransport::builder().addresses(addresses).build()?;
    let waits = [100, 200, 400].map(Duration::from_millis);
    let policy = DeliveryPolicy::default().retry(RetryPolicy::schedule(waits));
    let secrets = vec![Secret::from_key(b"a key that only examples trust")];
    let mut customer = Customer { url: stand_in().await?, secrets, health: Health::default() };

    let job = Job {
        id: EventId::new("order-7-paid")?,
        event_type: EventType::new("order.paid")?,
        payload: r#"{"order":7}"#.into(),
        step: Step::FIRST,
    };
    // JSON documents in the order of their due times stand in for your queue.
    let mut queue = BTreeSet::from([(Instant::now(), serde_json::to_string(&job)?)]);
    while let Some((due, document)) = queue.pop_first() {
        sleep_until(due).await;
        let job = serde_json::from_str(&document)?;
        if let Some((job, wait)) = attempt(&transport, &policy, &mut customer, job).await {
            queue.insert((Instant::now() + wait, serde_json::to_string(&job)?));
        }
    }
    println!("the health to save: {}", serde_json::to_string(&customer.health)?);
    Ok(())
}

/// Starts the customer's server, and returns its URL.
async fn stand_in() -> Result<String, BoxError> {
    static CALLS: AtomicU32 = AtomicU32::new(0);
    let app = axum::Router::new().fallback(async || match CALLS.fetch_add(1, Ordering::Relaxed) {
        0 | 1 => StatusCode::SERVICE_UNAVAILABLE,
        _ => StatusCode::OK,
    });
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}/hooks", listener.local_addr()?);
    tokio::spawn(axum::serve(listener, app).into_future());
    Ok(url)
}
