//! Verifies a Stripe webhook, with no runtime and no store.
//!
//! Run it with `cargo run --example verify_only`.

use std::time::{Duration, SystemTime};

use webhook_kit::{BoxError, Message, Request, Secret, providers};

fn main() -> Result<(), BoxError> {
    // A service reads its secret with `Secret::from_env("STRIPE_SECRET")?`.
    let secret = Secret::new("whsec_example");
    let stripe = providers::stripe([secret.clone()])?;

    // Stripe's side. In a service, the headers and the raw body come from your web framework.
    let now = SystemTime::now();
    let body = br#"{"id":"evt_1","type":"invoice.paid","amount":100}"#;
    let headers =
        stripe.provider().signer([secret])?.sign(&Message::new("evt_1", now, body))?.headers;

    let request = Request::new(&headers, body);
    let verified = stripe.verify(&request, now)?;
    println!("verified {:?}, of type {:?}", verified.event_id(), verified.event_type());

    let forged = request.with_body(br#"{"id":"evt_1","type":"invoice.paid","amount":999}"#);
    let an_hour_later = now + Duration::from_secs(3600);
    for (what, request, now) in
        [("a changed body", forged, now), ("a replay", request, an_hour_later)]
    {
        let refusal = stripe.verify(&request, now).err().ok_or("it should have been refused")?;
        println!("refused {what}: {refusal}");
    }
    Ok(())
}
