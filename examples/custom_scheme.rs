//! Receives from a sender that is not in the catalogue, and deduplicates on `X-Kwill-Event-Id`.
//!
//! **The signing rule here is made up**, because that sender documents none. Take the real one
//! from your sender's documentation.
//!
//! Run it with `cargo run --example custom_scheme`.

use std::collections::HashSet;
use std::time::{Duration, SystemTime};

use webhook_kit::{BoxError, HmacScheme, Message, Reception, Request, RequestId, Secret, Source};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), BoxError> {
    let kwill = HmacScheme::new("X-Kwill-Signature", "{timestamp}.{body}")
        .prefix("sha256=")
        .timestamp_header("X-Kwill-Timestamp")
        .id_header("X-Kwill-Event-Id")
        .deadline(Duration::from_secs(10))
        .retry_horizon(Duration::from_mins(32 * 60 + 36))
        .provider("kwill")?
        .build()?;
    let secret = Secret::new("example-secret");
    let source = Source::new("kwill", kwill.verifier([secret.clone()])?)?;

    // A service gives the source to a `Receiver` or a `WebhookLayer`, which keep keys in a store.
    let mut seen = HashSet::new();
    let sender = kwill.signer([secret])?;
    for (number, id) in ["evt_1", "evt_1", "evt_2"].into_iter().enumerate() {
        let (now, body) = (SystemTime::now(), format!(r#"{{"delivery":{number}}}"#));
        let headers = sender.sign(&Message::new(id, now, body.as_bytes()))?.headers;

        let request = Request::new(&headers, body.as_bytes());
        let request_id = RequestId::new(&format!("request-{number}"))?;
        if let Reception::Events(events) = source.receive(&request, &request_id, now).await? {
            for event in events {
                println!(
                    "{id}: {}",
                    if seen.insert(event.envelope.key) { "new" } else { "duplicate" }
                );
            }
        }
    }
    Ok(())
}
