use std::sync::atomic::{AtomicUsize, Ordering};

use base64::prelude::*;
use webhook_core::{Headers, Request, Secret};
use webhook_verify::{HmacScheme, providers};

use crate::support::{Sent, URL, Vector, now, provider, secret, source};

#[test]
fn a_check_allocates_nothing() {
    // These must parse the body, a query or a token, count through headers, or work with large numbers.
    let parsers = [
        "adyen",
        "braintree",
        "docusign",
        "linear",
        "mailgun",
        "mercadopago",
        "netlify",
        "twilio",
        "wise",
    ];
    let mut checked = 0;
    for vector in Vector::all().iter().filter(|vector| !parsers.contains(&&*vector.provider)) {
        let verifier = provider(&vector.provider).verifier(vector.secrets()).unwrap();
        let sent = vector.sent();
        // The first use of a curve builds its tables.
        let first = verifier.verify(&sent.request(), now()).is_ok();
        let counted = allocation_counter::measure(|| {
            assert_eq!(verifier.verify(&sent.request(), now()).is_ok(), first);
        });
        assert_eq!(counted.count_total, 0, "{} {}", vector.provider, vector.name);
        checked += 1;
    }
    assert!(checked > 250);
}

/// Counts the reads of one header.
struct Counted(Vec<(String, String)>, AtomicUsize);

impl Headers for Counted {
    fn first(&self, name: &str) -> Option<&[u8]> {
        self.1.fetch_add(usize::from(name == "X-Signed"), Ordering::Relaxed);
        self.0.first(name)
    }
}

#[test]
fn a_header_packed_with_signatures_costs_one_pass_for_each_secret() {
    let scheme = HmacScheme::new("X-Mac", "{header:X-Signed}{body}").separator(",");
    let provider = scheme.provider("p").unwrap().build().unwrap();
    let passes = |secrets: u8, signatures: usize| {
        let packed = vec!["00".repeat(32); signatures].join(",");
        let pairs = vec![("X-Mac".into(), packed), ("X-Signed".into(), "1".into())];
        let headers = Counted(pairs, AtomicUsize::new(0));
        let verifier = provider.verifier((0..secrets).map(|seed| secret("p", seed))).unwrap();
        assert!(verifier.verify(&Request::new(&headers, b"{}"), now()).is_err());
        // Each pass reads the signed header, and one more read makes sure that it is there.
        headers.1.into_inner() - 1
    };
    assert_eq!([passes(1, 1), passes(1, 1_000), passes(3, 1_000)], [1, 1, 3]);
}

#[test]
fn a_good_mac_is_found_after_any_number_of_others() {
    let sent = Sent::signed("standard", "{}");
    let wrong = format!("v1,{} ", BASE64_STANDARD.encode([0; 32])).repeat(1_000);
    let packed = wrong + &sent.header("webhook-signature");
    assert_eq!(sent.with("webhook-signature", &packed).result("standard"), "ok");
}

#[test]
fn only_eleven_public_key_signatures_are_tried() {
    let standard = providers::catalogue::standard();
    let key = [Secret::new(format!("whsk_{}", BASE64_STANDARD.encode([1; 32])))];
    let sent = Sent::signed_by(&standard, key[0].clone(), URL, b"{}");
    let after = |wrong: usize| {
        let packed = format!("v1a,{} ", BASE64_STANDARD.encode([0; 64])).repeat(wrong);
        let packed = packed + &sent.header("webhook-signature");
        sent.clone().with("webhook-signature", &packed).result_with(&standard, &key)
    };
    assert_eq!([after(10), after(11)], ["ok", "bad_signature"]);
}

#[test]
fn a_form_past_the_limit_is_refused_before_it_is_sorted() {
    let form = Vec::from_iter((0..10_000).map(|n| format!("a{n}=1"))).join("&");
    let sent = Sent::signed("twilio", form);
    assert_eq!(sent.result("twilio"), "ok");
    assert_eq!(sent.replacing("a0=1", "b=1&a0=1").result("twilio"), "malformed_header");
}

#[test]
fn an_unsigned_array_of_tiny_items_takes_no_memory() {
    let body = format!(r#"{{"notificationItems":[{}{{}}]}}"#, "{},".repeat(100_000));
    let adyen = providers::adyen([secret("adyen", 1)]).unwrap();
    let counted = allocation_counter::measure(|| {
        assert!(adyen.verify(&Request::new(&[("a", "b")], body.as_bytes()), now()).is_err());
    });
    assert!(counted.bytes_max < 4_096, "{counted:?}");
}

#[test]
fn deep_nesting_is_received() {
    let deep = "[".repeat(100_000) + &"]".repeat(100_000);
    let item = format!(r#"{{"NotificationRequestItem":{{"pspReference":"P","deep":{deep}}}}}"#);
    let body = format!(r#"{{"deep":{deep},"notificationItems":[{item}]}}"#);
    for name in ["adyen", "hubspot", "linear", "mailgun", "slack", "stripe", "zoom"] {
        assert_eq!(Sent::signed(name, &body).events(&source(name)).len(), 1, "{name}");
    }
}
