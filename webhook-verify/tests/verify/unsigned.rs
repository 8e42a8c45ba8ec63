//! Senders that cannot sign, and sources that do not deduplicate.

use std::collections::HashSet;

use futures_util::FutureExt;
use webhook_core::{Coverage, Key, Reception, RequestId, Secret, Source};
use webhook_verify::providers::catalogue;

use crate::support::{Sent, URL, now, provider, source};

#[test]
fn a_token_or_password_must_be_whole_and_under_its_scheme() {
    let cases = [
        ("token", "tulip-42", "Bearer tulip-42", "ok"),
        ("token", "Bearer tulip-42", "bearer  tulip-42", "ok"),
        ("token", "tulip-42", "Bearer tulip-4", "bad_signature"),
        ("token", "tulip-42", "Bearer TULIP-42", "bad_signature"),
        ("token", "tulip-42", "tulip-42", "malformed_header"),
        ("token", "tulip-42", "Bearer ", "malformed_header"),
        // This pair is the example in RFC 7617.
        ("basic", "Aladdin:open sesame", "BASIC QWxhZGRpbjpvcGVuIHNlc2FtZQ==", "ok"),
        ("basic", "Aladdin:open", "Basic QWxhZGRpbjpvcGVuIHNlc2FtZQ==", "bad_signature"),
        ("basic", "a:b", "Bearer YTpi", "malformed_header"),
    ];
    for (name, secret, header, expected) in cases {
        let sent = Sent::signed(name, "{}").with("Authorization", header);
        assert_eq!(sent.result_with(&provider(name), &[Secret::new(secret)]), expected, "{header}");
        assert_eq!(provider(name).coverage(), Coverage::NOTHING);
    }
}

#[test]
fn a_token_in_a_header_of_its_own_is_bare_and_never_stored() {
    let (provider, secrets) = (catalogue::token_in("X-Api-Key").unwrap(), [Secret::new("tulip")]);
    let sent = Sent::signed_by(&provider, secrets[0].clone(), URL, b"{}");
    assert_eq!(
        (&*sent.header("x-api-key"), sent.result_with(&provider, &secrets)),
        ("tulip", "ok")
    );
    let source = Source::new("x", provider.verifier(secrets).unwrap()).unwrap();
    assert!(source.clone().keep_headers(["x-api-key"]).is_err());
    assert!(source.id_header("x-api-key").is_err());
    assert!(catalogue::token_in("X-Api-Key:").is_err());
}

/// How many keys two requests with this body get.
fn keys(source: &Source, body: &str) -> usize {
    let sent = Sent::signed(source.provider().name(), body);
    let keys = ["first", "second"].into_iter().flat_map(|id| {
        let (request, id) = (sent.request(), RequestId::new(id).unwrap());
        let Some(Ok(Reception::Events(events))) =
            source.receive(&request, &id, now()).now_or_never()
        else {
            panic!("{source:?}")
        };
        events.into_iter().map(|event| event.envelope.key)
    });
    HashSet::<Key>::from_iter(keys).len()
}

#[test]
fn without_deduplication_every_request_and_element_is_new() {
    assert_eq!([keys(&source("token"), "{}"), keys(&source("dropbox"), "{}")], [1, 2]);
    assert_eq!(keys(&source("dropbox").deduplicate(true), "{}"), 1);
    assert_eq!(keys(&source("dropbox").key_from_payload().unwrap(), "{}"), 1);
    assert_eq!(keys(&source("stripe").deduplicate(false), r#"{"id":"a"}"#), 2);
    assert_eq!(keys(&source("hubspot").deduplicate(false), "[{},{}]"), 4);

    let razorpay = source("razorpay").deduplicate(false);
    let event = Sent::signed("razorpay", r#"{"created_at":1}"#).events(&razorpay).remove(0);
    assert!(event.proof.is_none() && !razorpay.keeps_keys());
}
