//! What the resolver keeps, and when it calls.

use std::time::Duration;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use futures_util::FutureExt;
use futures_util::future::join_all;
use webhook_core::{Fetch, KeyResolver};
use webhook_http::HttpKeyResolver;

use super::{StandIn, Vector, key, receiver, resolver, signed_anew, status};
use crate::support::until;

fn fetch(number: usize) -> Fetch {
    Fetch::get(format!("https://keys.test/{number}?token=hush"))
}

/// The clock runs while sockets are in use, since a paused one would jump to the next timeout.
async fn skip(span: Duration) {
    tokio::time::pause();
    tokio::time::advance(span).await;
    tokio::time::resume();
}

async fn failure(resolver: &HttpKeyResolver, number: usize) -> String {
    resolver.resolve(&fetch(number)).await.unwrap_err().to_string()
}

#[tokio::test]
async fn many_waiters_share_one_call_which_outlives_the_first_of_them() {
    let stand_in = StandIn::start().await;
    let (resolver, fetch) = (resolver(&stand_in), fetch(0));
    assert!(resolver.resolve(&fetch).now_or_never().is_none());
    let mut waiters = Box::pin(join_all((0..200).map(|_| resolver.resolve(&fetch))));
    assert!((&mut waiters).now_or_never().is_none());
    stand_in.serve("key");
    assert!(waiters.await.into_iter().all(|answer| answer.unwrap() == "key"));
    assert_eq!(stand_in.take_calls().len(), 1);
}

#[tokio::test]
async fn a_flood_of_unknown_keys_causes_few_calls_and_harms_no_known_key_or_other_host() {
    let stand_in = StandIn::start().await;
    let resolver = resolver(&stand_in);
    stand_in.serve("key");
    resolver.resolve(&fetch(0)).await.unwrap();
    skip(Duration::from_mins(61)).await;

    stand_in.answer("404 Not Found", "");
    let failures = join_all((1..1000).map(|number| failure(&resolver, number))).await;
    assert_eq!(stand_in.take_calls().len(), 1 + 10);
    assert_eq!(failures[998], "keys.test: too many requests have named unknown keys");

    stand_in.serve("renewed");
    assert_eq!(resolver.resolve(&fetch(0)).await.unwrap(), "renewed");
    assert!(resolver.resolve(&Fetch::get("https://other.test/")).await.is_ok());
    assert!(resolver.confirm(&fetch(1000)).await.is_ok());
    skip(Duration::from_secs(5)).await;
    assert!(resolver.resolve(&fetch(1001)).await.is_ok());
}

#[tokio::test]
async fn the_cache_is_bounded_and_failures_push_out_no_key() {
    let stand_in = StandIn::start().await;
    let resolver = resolver(&stand_in);
    stand_in.serve("key");
    resolver.resolve(&fetch(0)).await.unwrap();
    stand_in.answer("404 Not Found", "");
    for number in 1..=256 {
        resolver.confirm(&fetch(number)).await.unwrap_err();
    }
    assert_eq!(resolver.resolve(&fetch(0)).await.unwrap(), "key");
    stand_in.serve("later");
    for number in 300..300 + 256 {
        resolver.confirm(&fetch(number)).await.unwrap();
    }
    assert_eq!(resolver.resolve(&fetch(0)).await.unwrap(), "later");
}

#[tokio::test]
async fn a_key_outlasts_a_day_of_failed_renewals_and_no_more() {
    let stand_in = StandIn::start().await;
    let resolver = resolver(&stand_in);
    stand_in.serve("key");
    resolver.resolve(&fetch(0)).await.unwrap();
    stand_in.answer("500 Internal Server Error", "");
    skip(Duration::from_hours(2)).await;
    assert_eq!(resolver.resolve(&fetch(0)).await.unwrap(), "key");
    skip(Duration::from_hours(23)).await;
    assert_eq!(failure(&resolver, 0).await, "keys.test: it answered 500 Internal Server Error");

    stand_in.serve("back");
    skip(Duration::from_secs(10)).await;
    assert_eq!(resolver.resolve(&fetch(0)).await.unwrap(), "back");
    assert_eq!(stand_in.take_calls().len(), 4);
}

#[tokio::test]
async fn a_held_key_waits_for_no_provider_that_is_known_to_be_down() {
    let stand_in = StandIn::start().await;
    let resolver = resolver(&stand_in);
    stand_in.serve("key");
    resolver.resolve(&fetch(0)).await.unwrap();
    stand_in.answer("503 Service Unavailable", "");
    skip(Duration::from_hours(2)).await;
    resolver.resolve(&fetch(0)).await.unwrap();
    skip(Duration::from_mins(1)).await;
    assert_eq!(resolver.resolve(&fetch(0)).now_or_never().unwrap().unwrap(), "key");
}

#[tokio::test]
async fn redirects_long_answers_silence_and_unknown_authorities_fail_and_name_no_token() {
    let stand_in = StandIn::start().await;
    let resolver = resolver(&stand_in);
    let clock = async {
        until(|| !stand_in.take_calls().is_empty()).await;
        skip(Duration::from_secs(5)).await;
    };
    let (silence, ()) = tokio::join!(failure(&resolver, 0), clock);
    assert!(silence.contains("timed out") && !silence.contains("hush"), "{silence}");

    stand_in.answer("302 Found\r\nlocation: https://keys.test/elsewhere", "");
    assert_eq!(failure(&resolver, 1).await, "keys.test: it answered 302 Found");
    stand_in.serve(&"x".repeat(65 << 10));
    assert!(failure(&resolver, 2).await.ends_with("too long"));
    assert!(resolver.resolve(&Fetch::get("http://keys.test/")).await.is_err());
    let distrustful = HttpKeyResolver::builder().proxy(&stand_in.proxy).build().unwrap();
    assert!(failure(&distrustful, 3).await.contains("certificate"));
    assert_eq!(stand_in.take_calls().len(), 2);
}

#[tokio::test]
async fn a_request_with_a_made_up_key_id_brings_googles_new_key_for_all() {
    let stand_in = StandIn::start().await;
    let [older, newer, unlisted] =
        ["older_key", "valid", "unlisted_key"].map(|name| Vector::named("google_pubsub", name));
    let (receiver, _) = receiver(&older, resolver(&stand_in));
    stand_in.serve(&key("google-before.json"));
    assert_eq!(status(&receiver, &older).await, 200);

    stand_in.serve(&key("error-page.html"));
    skip(Duration::from_secs(10)).await;
    assert_eq!([status(&receiver, &newer).await, status(&receiver, &older).await], [503, 200]);
    stand_in.serve(&key("google.json"));
    skip(Duration::from_secs(10)).await;
    for _ in 0..20 {
        assert_eq!(status(&receiver, &unlisted).await, 503);
    }
    assert_eq!(status(&receiver, &newer).await, 200);
    assert_eq!(stand_in.take_calls().len(), 3);
}

#[tokio::test]
async fn each_key_of_plaid_is_kept_under_its_own_id_and_unknown_ids_cause_few_calls() {
    let (stand_in, vector) = (StandIn::start().await, Vector::named("plaid", "valid"));
    let (receiver, _) = receiver(&vector, resolver(&stand_in));
    stand_in.serve(&key("plaid.json"));
    assert_eq!(status(&receiver, &vector).await, 200);

    // This token has the same key under another id, so a cache that ignored ids would pass it.
    let rotated = signed_anew(&vector, "", 0, &vector.body);
    stand_in.serve(&key("plaid.pem"));
    assert_eq!([status(&receiver, &rotated).await, status(&receiver, &vector).await], [200, 200]);
    assert_eq!(stand_in.take_calls().len(), 2);

    stand_in.answer("400 Bad Request", "");
    let (name, token) = rotated.headers[0].clone();
    let (_, rest) = token.split_once('.').unwrap();
    let made_up = Vec::from_iter((0..100).map(|id| {
        let header = BASE64_URL_SAFE_NO_PAD.encode(format!(r#"{{"alg":"ES256","kid":"k{id}"}}"#));
        Vector { headers: vec![(name.clone(), format!("{header}.{rest}"))], ..vector.clone() }
    }));
    assert_eq!(join_all(made_up.iter().map(|it| status(&receiver, it))).await, [503; 100]);
    assert!(stand_in.take_calls().len() <= 10);
    assert_eq!(status(&receiver, &vector).await, 200);
}

#[tokio::test]
async fn a_key_that_plaid_has_ended_stops_working_within_an_hour() {
    let (stand_in, vector) = (StandIn::start().await, Vector::named("plaid", "valid"));
    let (receiver, _) = receiver(&vector, resolver(&stand_in));
    stand_in.serve(&key("plaid.json"));
    assert_eq!(status(&receiver, &vector).await, 200);
    stand_in.serve(&key("plaid-expired.json"));
    skip(Duration::from_hours(1)).await;
    assert_eq!(status(&receiver, &vector).await, 401);
}

#[test]
fn the_builder_prints_no_pem_file() {
    let shown = format!("{:?}", HttpKeyResolver::builder().root_certificates("a private key"));
    assert_eq!(shown, "HttpKeyResolverBuilder { proxy: None, .. }");
}
