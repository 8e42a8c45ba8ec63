//! The providers whose keys are fetched or chained, through real TLS to a stand-in.

mod resolver;
mod stand_in;
#[path = "../../../../webhook-verify/tests/fetched-vectors/mod.rs"]
mod vectors;

use std::time::Duration;

use axum::body::Body;
use axum::routing::post;
use axum::{Extension, Router};
use tower::Layer;
use webhook_core::{Event, FixedKey, Message, Request, Secret, Source, Tenant, TenantSecrets};
use webhook_http::{HttpKeyResolver, Inline, Receiver, WebhookLayer};
use webhook_testkit::ManualClock;

use self::stand_in::StandIn;
use self::vectors::{Vector, key, provider, verifier};
use crate::support::{Store, call, entries, store};

fn resolver(stand_in: &StandIn) -> HttpKeyResolver {
    let builder = HttpKeyResolver::builder().proxy(&stand_in.proxy);
    builder.root_certificates(&stand_in.authority).build().unwrap()
}

fn source(vector: &Vector, resolver: HttpKeyResolver) -> Source {
    Source::new("in", verifier(vector.provider)).unwrap().key_resolver(resolver)
}

/// A receiver of this vector's provider, at this vector's time.
fn receiver(vector: &Vector, resolver: HttpKeyResolver) -> (Receiver, Store) {
    let store = store();
    let builder = Receiver::builder(store.clone()).source(source(vector, resolver));
    (builder.clock(ManualClock::starting_at(vector.now)).build().unwrap(), store)
}

fn request(vector: &Vector) -> http::Request<Body> {
    let head = http::Request::post("/in");
    let head = vector.headers.iter().fold(head, |head, (name, value)| head.header(name, value));
    head.body(vector.body.clone().into()).unwrap()
}

async fn status(receiver: &Receiver, vector: &Vector) -> u16 {
    call(receiver, request(vector)).await.status().as_u16()
}

/// The vector with the headers that the provider would send for this body, id and delay.
fn signed_anew(vector: &Vector, id: &str, delay: u64, body: &str) -> Vector {
    let private = if vector.provider == "plaid" { "ec-private.pem" } else { "rsa-private.pem" };
    let signer = provider(vector.provider).signer([Secret::new(key(private))]).unwrap();
    let message = Message::new(id, vector.now + Duration::from_secs(delay), body.as_bytes());
    Vector { headers: signer.sign(&message).unwrap().headers, body: body.into(), ..vector.clone() }
}

/// Such a receiver, whose key is fixed.
fn offline(vector: &Vector, public: &str) -> (Receiver, Store) {
    let source = Source::new("in", verifier(vector.provider)).unwrap();
    let (source, store) = (source.key_resolver(FixedKey::new(key(public))), store());
    let builder = Receiver::builder(store.clone()).source(source);
    (builder.clock(ManualClock::starting_at(vector.now)).build().unwrap(), store)
}

#[tokio::test]
async fn every_vector_gets_its_answer_in_each_receiver_and_causes_only_its_own_calls() {
    let stand_in = StandIn::start().await;
    for vector in Vector::all() {
        let case = (vector.provider, &vector.name);
        stand_in.serve(vector.document.as_deref().unwrap_or_default());
        let wanted = match vector.expect.as_str() {
            "ok" | "handshake" => 200,
            "fetch_failed" => 503,
            _ => 401,
        };
        let resolver = resolver(&stand_in);
        let (receiver, stored) = receiver(&vector, resolver.clone());
        for _copy in 0..2 {
            assert_eq!(status(&receiver, &vector).await, wanted, "{case:?}");
        }
        let envelopes = entries(&stored).await.into_iter().map(|entry| entry.envelope);
        let found = envelopes
            .map(|it| [it.event_id, it.event_type].map(|it| Some(it?.as_str().to_owned())));
        let event =
            (vector.expect == "ok").then(|| [vector.event_id.clone(), vector.event_type.clone()]);
        assert_eq!(Vec::from_iter(found), Vec::from_iter(event), "{case:?}");

        let inline = || {
            let inline = Inline::new(source(&vector, resolver.clone()), store()).unwrap();
            inline.clock(ManualClock::starting_at(vector.now))
        };
        let answer = inline().handle_http(request(&vector), async |_| Ok(())).await;
        assert_eq!(answer.status(), wanted, "{case:?}");

        let echo = async |Extension(event): Extension<Event>| event.payload().clone();
        let service = WebhookLayer::from(inline()).layer(Router::new().route("/in", post(echo)));
        let response = call(&service, request(&vector)).await;
        let is_handled = *response.body() == vector.body;
        assert_eq!(
            (response.status().as_u16(), is_handled),
            (wanted, vector.expect == "ok"),
            "{case:?}"
        );

        receiver.flush().await;
        assert_eq!(stand_in.take_calls(), vector.calls, "{case:?}");
    }
}

#[tokio::test]
async fn a_captured_paypal_request_vouches_for_no_other_body_with_its_crc() {
    // Adding CRC-32's own polynomial to a text leaves its checksum as it was.
    const POLYNOMIAL: [u8; 5] = [0x41, 0x06, 0x71, 0xdb, 0x01];
    let vector = Vector::named("paypal", "valid");
    let real = signed_anew(&vector, "first", 0, r#"{"id":"WH-0A01"}"#);
    let mut forged = real.body.clone().into_bytes();
    forged[9..].iter_mut().zip(POLYNOMIAL).for_each(|(byte, change)| *byte ^= change);
    let (receiver, store) = offline(&vector, "paypal.pem");
    assert_eq!(status(&receiver, &real).await, 200);

    let replay = call(&receiver, request(&real).map(|_| Body::from(forged))).await;
    assert_eq!((replay.status().as_u16(), entries(&store).await.len()), (200, 1));
    for (id, body, stored) in [("retry", &*real.body, 1), ("next", r#"{"id":"WH-2"}"#, 2)] {
        assert_eq!(status(&receiver, &signed_anew(&vector, id, 1, body)).await, 200);
        assert_eq!(entries(&store).await.len(), stored);
    }
}

#[tokio::test]
async fn pubsub_messages_are_told_apart_by_id_and_subscription_and_not_by_token() {
    let vector = Vector::named("google_pubsub", "valid");
    let (receiver, store) = offline(&vector, "google.json");
    let next = Vector { body: vector.body.replace("2070", "2071"), ..vector.clone() };
    let other_topic = Vector { body: vector.body.replace("/orders", "/refunds"), ..vector.clone() };
    let new_token = Vector::named("google_pubsub", "older_key");
    for (sent, stored) in [(&vector, 1), (&next, 2), (&other_topic, 3), (&new_token, 3)] {
        assert_eq!(status(&receiver, sent).await, 200);
        assert_eq!(entries(&store).await.len(), stored);
    }
    let kept = entries(&store).await;
    assert!(kept.iter().all(|entry| entry.envelope.headers.get("authorization").is_none()));
}

#[tokio::test]
async fn plaid_events_with_the_same_bytes_are_told_apart_by_their_signed_time() {
    let vector = Vector::named("plaid", "valid");
    let (receiver, store) = offline(&vector, "plaid.pem");
    // ECDSA signs the same claims differently each time, as a forger can make it seem to have done.
    for (delay, stored) in [(0, 1), (0, 1), (60, 2)] {
        assert_eq!(status(&receiver, &signed_anew(&vector, "", delay, &vector.body)).await, 200);
        assert_eq!(entries(&store).await.len(), stored);
    }
}

#[tokio::test]
async fn a_subscription_that_cannot_be_confirmed_gets_503() {
    let (stand_in, vector) = (StandIn::start().await, Vector::named("sns", "subscription"));
    let (receiver, _) = receiver(&vector, resolver(&stand_in));
    stand_in.serve(&key("sns.pem"));
    assert_eq!(status(&receiver, &Vector::named("sns", "valid")).await, 200);
    stand_in.answer("403 Forbidden", "");
    assert_eq!(status(&receiver, &vector).await, 503);
    assert_eq!(stand_in.take_calls(), vector.calls);
    assert_eq!(status(&offline(&vector, "sns.pem").0, &vector).await, 503);
}

#[tokio::test]
async fn a_source_with_no_resolver_or_with_a_lookup_is_refused_at_the_start() {
    let refusal = |source| Receiver::new(source, store()).unwrap_err().to_string();
    assert!(refusal(Source::new("in", verifier("sns")).unwrap()).contains("needs a key_resolver"));
    let lookup = async |_: Request<'_>| Ok(Some(TenantSecrets::new(Tenant::default(), [])));
    let source = Source::with_lookup("in", provider("apple"), lookup).unwrap();
    assert!(refusal(source).contains("give each tenant a source"));
}
