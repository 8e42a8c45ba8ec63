//! Choosing a source, and what it checks before anything is stored.

use std::time::{Duration, UNIX_EPOCH};

use webhook_core::{Clock, Secret, Source};
use webhook_http::{Limits, Receiver};
use webhook_testkit::{ManualClock, TestRequest};
use webhook_verify::providers::{self, catalogue};

use crate::support::*;

#[tokio::test]
async fn the_last_segment_of_the_path_names_the_source() {
    let (receiver, _) = limited(crm(), &Limits::default());
    let paths = [("/crm", 200), ("/a/in/crm?x=/y", 200), ("/in/crm/", 200)];
    for (path, expected) in paths.into_iter().chain([("/", 404), ("/crm/x", 404), ("/xcrm", 404)]) {
        let request = sign(TestRequest::new("{}").url(path));
        assert_eq!(status(&receiver, &request).await, expected, "{path}");
    }
}

#[tokio::test]
async fn an_id_is_a_duplicate_only_on_its_own_source() {
    let (store, standard) = (store(), catalogue::standard());
    let builder = Receiver::builder(store.clone()).source(source_of("alpha", &standard));
    let receiver = builder.source(source_of("beta", &standard)).build().unwrap();
    for (path, records) in [("/alpha", 1), ("/beta", 2), ("/alpha", 2)] {
        assert_eq!(status(&receiver, &sign(TestRequest::new("{}").id("d9").url(path))).await, 200);
        assert_eq!(entries(&store).await.len(), records);
    }
}

#[tokio::test]
async fn the_clock_judges_the_window_and_the_end_of_an_old_secret() {
    let clock = ManualClock::starting_at(UNIX_EPOCH + Duration::from_secs(1_000_000_000));
    let old = Secret::new(OTHER_SECRET).expires_at(clock.now() + Duration::from_secs(60));
    let source = Source::new("crm", providers::standard([Secret::new(SECRET), old]).unwrap());
    let builder = Receiver::builder(store()).source(source.unwrap());
    let receiver = builder.clock(clock.clone()).build().unwrap();
    let request = TestRequest::new("{}").url("/crm").time(clock.now());
    let (new, old) =
        (sign(request.clone()), sign_as(&catalogue::standard(), OTHER_SECRET, request));

    for (seconds, expected) in [(0, [200, 200]), (61, [200, 401]), (240, [401, 401])] {
        clock.advance(Duration::from_secs(seconds));
        assert_eq!([status(&receiver, &new).await, status(&receiver, &old).await], expected);
    }
}

#[tokio::test(start_paused = true)]
async fn a_lookup_names_the_tenant_and_any_failure_of_it_is_503() {
    let (receiver, store) =
        receiver(Source::with_lookup("crm", catalogue::standard(), ByQuery).unwrap());
    let failures = [("unknown", 401), ("fail", 503), ("hang", 503), ("panic", 503)];
    for (query, expected) in failures.into_iter().chain([("acme", 200), ("zeta", 200)]) {
        let request = sign(TestRequest::new("{}").id("d9").url(&format!("/?{query}")));
        assert_eq!(status(&receiver, &request).await, expected, "{query}");
    }
    let entries = entries(&store).await;
    let tenants: Vec<_> = entries.iter().map(|entry| entry.envelope.tenant.as_str()).collect();
    assert_eq!(tenants, ["zeta", "acme"]);
}

#[tokio::test]
async fn a_handshake_is_answered_only_after_its_check_and_is_not_stored() {
    let (receiver, store) = receiver(source_of("any", &custom().build().unwrap()));
    assert_eq!(call(&receiver, custom_request("/", "wrong", "ping")).await.status(), 401);
    assert_eq!(call(&receiver, custom_request("/", SECRET, "ping")).await.body(), "pong");
    assert!(entries(&store).await.is_empty());
}

#[tokio::test]
async fn a_signed_query_is_stored_raw_and_tells_equal_bodies_apart() {
    let source = source_of("sms", &custom().signs_url().build().unwrap());
    let (receiver, store) = receiver(source.public_url("https://hooks.example.test/sms").unwrap());
    for path in ["/x?inn=King's%20Head", "/x?inn=Bell"] {
        assert_eq!(call(&receiver, custom_request(path, SECRET, "")).await.status(), 200);
    }
    let oldest = entries(&store).await.swap_remove(1);
    assert_eq!(oldest.envelope.query.unwrap().as_str(), "inn=King's%20Head");
}

#[test]
fn building_names_what_is_wrong() {
    let unfinished = source_of("sms", &custom().signs_url().build().unwrap());
    let builder = || Receiver::builder(store()).source(crm());
    let refused = [
        (Receiver::new(unfinished.clone(), store()), "public_url"),
        (builder().source(unfinished).build(), "public_url"),
        (builder().source(crm()).build(), "two sources are named crm"),
        (builder().limits(Limits::default().max_buffered(0)).build(), "max_buffered"),
        (builder().limits(Limits::default().max_requests(0)).build(), "max_requests"),
        (builder().limits(Limits::default().body_timeout(Duration::MAX)).build(), "body_timeout"),
    ];
    for (built, cause) in refused {
        assert!(built.unwrap_err().to_string().contains(cause), "{cause}");
    }
}
