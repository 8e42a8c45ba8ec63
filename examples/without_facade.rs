//! Verifies and deduplicates with three crates, and no facade, worker or HTTP stack.
//!
//! Run it with `cargo run --example without_facade --features sqlite`.

use std::time::{Duration, SystemTime};

use webhook_core::store::{Claim, DedupStore, Fenced, Token};
use webhook_core::{Arrival, BoxError, Message, Reception, Request, RequestId, Secret, Source};
use webhook_store_sqlite::SqliteStore;
use webhook_verify::providers;

/// Returns the status to answer with. Answer an error with 503, so that the provider tries again.
async fn receive(
    source: &Source,
    store: &impl DedupStore,
    request: &Request<'_>,
) -> Result<u16, BoxError> {
    let request_id = RequestId::new(&uuid::Uuid::new_v4().to_string())?;
    let arrivals = match source.receive(request, &request_id, SystemTime::now()).await {
        Ok(Reception::Events(arrivals)) => arrivals,
        Ok(Reception::Handshake(answer)) => return Ok(answer.status()),
        Err(refusal) => return Ok(refusal.status()),
    };
    for arrival in arrivals {
        let (key, token) = (arrival.envelope.key, Token::random());
        match store.claim(key, token, Duration::from_secs(30)).await? {
            Claim::Claimed => {}
            Claim::Done => continue,
            // The other holder may yet fail, so this copy must not be acknowledged.
            Claim::InFlight => return Ok(503),
        }
        if let Err(error) = handle(&arrival).await {
            store.release(key, token).await?;
            return Err(error);
        }
        if store.complete(key, token, source.get_retention()).await? == Fenced::Lost {
            eprintln!("the handler outlasted its claim, so {key} may be handled again");
        }
    }
    Ok(source.provider().success().status())
}

async fn handle(arrival: &Arrival) -> Result<(), BoxError> {
    let event: serde_json::Value = arrival.json()?;
    println!("handling a payment of {}", event["amount"]);
    Ok(())
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let secret = Secret::new("whsec_example");
    let source = Source::new("stripe", providers::stripe([secret.clone()])?)?;
    let folder = tempfile::tempdir()?;
    let store = SqliteStore::open(folder.path().join("webhooks.db")).await?;
    store.migrate().await?;

    // Stripe's side. In a service, the headers and the raw body come from your web framework.
    let body = br#"{"id":"evt_1","type":"invoice.paid","amount":100}"#;
    let message = Message::new("evt_1", SystemTime::now(), body);
    let headers = source.provider().signer([secret])?.sign(&message)?.headers;

    let request = Request::new(&headers, body);
    let forged = request.with_body(br#"{"id":"evt_2"}"#);
    for (what, request) in [("the event", request), ("its copy", request), ("a forgery", forged)] {
        println!("{what} gets {}", receive(&source, &store, &request).await?);
    }
    Ok(())
}
