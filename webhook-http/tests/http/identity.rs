//! Different events are not merged, and one is not made two, in either mode.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, SystemTime};

use serde_json::json;
use webhook_core::store::{DedupStore, Inbox, Token};
use webhook_core::{Arrival, Key, Provider, Reception, RequestId, Source};
use webhook_http::Inline;
use webhook_testkit::{SignedRequest, TestRequest};
use webhook_verify::HmacScheme;
use webhook_verify::providers::catalogue;

use crate::support::*;

const URL: &str = "https://hooks.example.test/x";
const FORM: &str = "application/x-www-form-urlencoded";

fn source(provider: &Provider) -> Source {
    source_of("x", provider).public_url(URL).unwrap()
}

fn post(body: impl ToString) -> TestRequest {
    TestRequest::new(body.to_string()).url(URL)
}

/// Whether each request was stored as a new event.
async fn durable(source: &Source, store: &Store, requests: &[&SignedRequest]) -> Vec<bool> {
    let receiver = webhook_http::Receiver::new(source.clone(), store.clone()).unwrap();
    let mut are_new = Vec::new();
    for request in requests {
        let before = entries(store).await.len();
        assert_eq!(status(&receiver, request).await, 200);
        are_new.push(entries(store).await.len() > before);
    }
    are_new
}

/// Whether each request ran the handler.
async fn inline(source: &Source, store: &Store, requests: &[&SignedRequest]) -> Vec<bool> {
    let inline = Inline::new(source.clone(), store.clone()).unwrap();
    let mut are_new = Vec::new();
    for request in requests {
        let has_run = Arc::new(AtomicBool::new(false));
        let seen = Arc::clone(&has_run);
        let handling = inline.handle(request.request(), async move |_| {
            seen.store(true, Ordering::SeqCst);
            Ok(())
        });
        assert_eq!(handling.await.status(), 200);
        are_new.push(has_run.load(Ordering::SeqCst));
    }
    are_new
}

async fn assert_new(provider: &Provider, requests: &[&SignedRequest], expected: &[bool]) {
    let source = source(provider);
    assert_eq!(durable(&source, &store(), requests).await, expected, "durable");
    if !provider.is_batched() {
        assert_eq!(inline(&source, &store(), requests).await, expected, "inline");
    }
}

/// An event, a retry of it, and another event that format 1 took for it.
struct Collision {
    provider: Provider,
    requests: [SignedRequest; 3],
    /// The key that format 1 gave all three. It was computed apart from this code.
    former_key: &'static str,
}

impl Collision {
    fn of(provider: Provider, requests: [TestRequest; 3], former_key: &'static str) -> Self {
        let requests = requests.map(|request| sign_as(&provider, SECRET, request));
        Self { provider, requests, former_key }
    }

    async fn check(&self) {
        let ([event, retry, other], source) = (&self.requests, source(&self.provider));
        let all = [event, other, retry, other];
        assert_new(&self.provider, &all, &[true, true, false, false]).await;

        let former_key: Key = self.former_key.parse().unwrap();
        let upgraded = store();
        let stored = upgraded.accept(&[self.in_format_1(&source, former_key).await]).await;
        assert_eq!(stored.unwrap().len(), 1);
        assert_eq!(durable(&source, &upgraded, &all).await, [false, true, false, false]);

        // A claim holds nothing that could tell the two events apart. Under a placeholder id, it
        // would otherwise shut out every test event.
        let is_new = [self.provider.name() == "stripe"];
        let claimed = async || {
            let (claimed, token, day) = (store(), Token::new([1; 16]), Duration::from_hours(24));
            let _ = claimed.claim(former_key, token, day).await.unwrap();
            let _ = claimed.complete(former_key, token, day).await.unwrap();
            claimed
        };
        assert_eq!(durable(&source, &claimed().await, &[retry]).await, is_new);
        if !self.provider.is_batched() {
            assert_eq!(inline(&source, &claimed().await, &[retry]).await, is_new);
            assert_eq!(inline(&source, &upgraded, &[retry]).await, is_new);
        }
    }

    async fn in_format_1(&self, source: &Source, key: Key) -> Arrival {
        let (request, id) = (self.requests[0].request(), RequestId::new("old").unwrap());
        let received = source.receive(&request, &id, SystemTime::now()).await.unwrap();
        let Reception::Events(mut events) = received else { panic!("{received:?}") };
        let mut event = events.remove(0);
        assert_eq!(event.former_key.take().unwrap().key(), key);
        event.envelope.key = key;
        event
    }
}

#[tokio::test]
async fn two_github_apps_that_share_a_delivery_id_have_two_events() {
    let to_hook = |hook: &str| {
        post(json!({ "installation": { "id": hook } })).id("d1").header("X-GitHub-Hook-ID", hook)
    };
    let former_key = "40dc98d77a0365a02b7c24aa3ca5bbd4055cf30f376d44fce781d60c1da04fd8";
    Collision::of(catalogue::github(), ["1", "1", "2"].map(to_hook), former_key).check().await;
}

#[tokio::test]
async fn two_slack_apps_that_share_an_event_id_have_two_events() {
    let to_app = |app| post(json!({ "event_id": "Ev1", "api_app_id": app }));
    let former_key = "606586b3092aefa466cdf71e93789b7ac9c91351fc191ef581e67f36f189cf96";
    Collision::of(catalogue::slack(), ["A1", "A1", "A2"].map(to_app), former_key).check().await;
}

#[tokio::test]
async fn test_events_of_stripe_with_the_placeholder_id_are_two_events() {
    let event = |(object, pending)| {
        post(json!({
            "id": "evt_00000000000000", "type": "charge.succeeded",
            "data": { "object": { "id": object } }, "pending_webhooks": pending,
        }))
    };
    let requests = [("ch_1", 2), ("ch_1", 1), ("ch_2", 2)].map(event);
    let former_key = "9e2d1472ae77824a2276a771f1e8c9c8a01903bdcbb5021aeb8efe3b43f2ed0f";
    Collision::of(catalogue::stripe(), requests, former_key).check().await;
}

#[tokio::test]
async fn only_the_attempt_may_differ_in_a_duplicate_from_hubspot() {
    let event = |(is_removed, attempt)| {
        post(json!([{
            "eventId": 1, "portalId": 2, "associationRemoved": is_removed, "attemptNumber": attempt,
        }]))
    };
    let requests = [(false, 0), (false, 1), (true, 0)].map(event);
    let former_key = "2b95e340af38fd52914704353f5ce7f36ad9121d762084135bc1ce64feab8154";
    Collision::of(catalogue::hubspot(), requests, former_key).check().await;
}

#[tokio::test]
async fn one_body_under_two_signed_type_headers_is_two_events() {
    let build = |content: &str| {
        let scheme = HmacScheme::new("X-Mac", content).timestamp_header("X-Time");
        scheme.type_header("X-Type").provider("custom").unwrap().build().unwrap()
    };
    // A signer has no values for headers, so the type is written into its template.
    let of_type = |(kind, age): (&str, u64)| {
        let time = SystemTime::now() - Duration::from_secs(age);
        let request = post("{}").header("X-Type", kind).time(time);
        sign_as(&build(&format!("{{timestamp}}.{kind}.{{body}}")), SECRET, request)
    };
    let collision = Collision {
        provider: build("{timestamp}.{header:X-Type}.{body}"),
        requests: [("paid", 9), ("paid", 0), ("refunded", 9)].map(of_type),
        former_key: "4ecc4a4b63c54dbb7d8fd6b59825b08423776041227de1246f5a432e503dd947",
    };
    collision.check().await;
}

#[tokio::test]
async fn bytes_that_hold_their_own_time_are_a_duplicate_under_another_id() {
    let now = SystemTime::now();
    for (provider, is_new) in
        [(catalogue::razorpay(), false), (catalogue::linear(), false), (catalogue::github(), true)]
    {
        let [event, copy, later] = [("a", 1), ("b", 1), ("c", 2)].map(|(id, time)| {
            sign_as(&provider, SECRET, post(json!({ "created_at": time })).id(id).time(now))
        });
        assert_new(&provider, &[&event, &copy, &later, &event], &[true, is_new, true, false]).await;
    }
}

#[tokio::test]
async fn a_mailgun_token_carries_only_its_first_event() {
    let (mailgun, now) = (catalogue::mailgun(), SystemTime::now());
    // The signer derives the token from the message's id and time.
    let [event, forged, retry, forged_on_retry, other] =
        [("t1", "a"), ("t1", "b"), ("t2", "a"), ("t2", "b"), ("t3", "b")].map(|(token, id)| {
            sign_as(
                &mailgun,
                SECRET,
                post(json!({ "event-data": { "id": id } })).id(token).time(now),
            )
        });
    let all = [&event, &forged, &retry, &forged_on_retry, &other];
    assert_new(&mailgun, &all, &[true, false, false, false, true]).await;

    let as_form = |signed: &SignedRequest, kind: &str| {
        let body: serde_json::Value = serde_json::from_slice(signed.body()).unwrap();
        let pair = |name| format!("{name}={}&", body["signature"][name].as_str().unwrap());
        let form = ["timestamp", "token", "signature"].map(pair).concat() + "event=" + kind;
        // This signer only adds a header that Mailgun's rule ignores, and leaves the body alone.
        sign_as(&catalogue::github(), SECRET, post(form).header("content-type", FORM))
    };
    let forms = [as_form(&event, "opened"), as_form(&event, "failed"), as_form(&other, "failed")];
    let all = [&forms[0], &forms[1], &forged, &forms[2]];
    assert_new(&mailgun, &all, &[true, false, false, true]).await;
}
