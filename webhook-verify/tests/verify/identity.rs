//! Which requests get one key. What the stores make of it is tested with the receiver.

use std::time::Duration;

use hmac::{Hmac, KeyInit, Mac};
use webhook_core::time::LONGEST_WAIT;
use webhook_core::{Arrival, Field, Key, Provider, ProviderBuilder, ReplayWindow, Secret, Source};
use webhook_verify::{HmacScheme, providers};

use crate::support::{Sent, URL, Vector, source};

fn first(sent: &Sent, source: &Source) -> Arrival {
    sent.events(source).remove(0)
}

fn key(name: &str, body: &str) -> Key {
    first(&Sent::signed(name, body), &source(name)).envelope.key
}

fn source_of(provider: &Provider) -> Source {
    Source::new("x", provider.verifier([Secret::new("s")]).unwrap()).unwrap()
}

fn custom(provider: ProviderBuilder) -> Source {
    source_of(&provider.build().unwrap())
}

/// A signer has no values for headers, so this signs `text` by hand.
fn by_hand(text: &str, body: &str) -> Sent {
    let mac = Hmac::<sha2::Sha256>::new_from_slice(b"s").unwrap().chain_update(text);
    let headers = vec![("X-Mac".into(), hex::encode(mac.finalize().into_bytes()))];
    Sent { method: "POST".into(), url: URL.into(), headers, body: body.into() }
}

/// The digests were computed apart from this code.
#[test]
fn scoped_keys_are_pinned() {
    let github = Sent::signed("github", "{}").with("X-GitHub-Delivery", "d1");
    let typed = custom(HmacScheme::new("X-Mac", "{header:X-Type}{body}").provider("p").unwrap());
    let keys = [
        first(&github.with("X-GitHub-Hook-ID", "1"), &source("github")).envelope.key,
        key("hubspot", r#"[{"eventId":1,"portalId":2,"associationRemoved":false}]"#),
        first(&by_hand("paid{}", "{}").with("X-Type", "paid"), &typed).envelope.key,
    ];
    let pinned = [
        "5189dd08d080e189e05483c851af0624e75d95d4dfc06b0ca06c7274adfa7c72",
        "36a447dfc3901f8d8ec74dd0f03c58fd1c569329d80edc4f98bad2c1fc6aa918",
        "37a805471ed6b2ea2efb3c547cc19180861b80d533583f89ac71dff54c380e9d",
    ];
    assert_eq!(keys.map(|key| key.to_string()), pinned);
}

#[test]
fn keys_change_only_for_providers_whose_ids_collide() {
    let valid = Vector::all().iter().filter(|vector| vector.name == "valid");
    let changed = valid.filter(|it| first(&it.sent(), &it.source()).former_key.is_some());
    let mut changed = Vec::from_iter(changed.map(|vector| &vector.provider));
    changed.sort();
    assert_eq!(
        changed,
        [
            "bitbucket",
            "docusign",
            "github",
            "hubspot",
            "netlify",
            "quickbooks",
            "sentry",
            "slack",
            "telegram",
            "trello",
            "woocommerce",
            "zendesk"
        ]
    );
}

#[test]
fn no_unsigned_header_changes_the_key_of_a_signed_id() {
    for vector in Vector::all().iter().filter(|vector| vector.name == "valid") {
        let (sent, source) = (vector.sent(), vector.source());
        if !source.provider().coverage().id() {
            continue;
        }
        let verifier = source.provider().verifier(vector.secrets()).unwrap();
        let original = first(&sent, &source).envelope.key;
        let mut copies = vec![sent.clone().without("Content-Type")];
        for label in source.provider().media_types() {
            copies.push(sent.clone().with("Content-Type", label));
        }
        for name in source.provider().known_headers() {
            copies.extend(["", "other"].map(|value| sent.clone().with(name, value)));
        }
        for copy in copies {
            if verifier.verify(&copy.request(), crate::support::now()).is_ok() {
                assert_eq!(first(&copy, &source).envelope.key, original, "{:?}", copy.headers);
            }
        }
    }
}

#[test]
fn another_content_type_does_not_hide_the_signed_id_of_a_form() {
    let source =
        custom(HmacScheme::new("X-Mac", "{body}").id_pointer("/id").provider("p").unwrap());
    let body = r#"payload={"id":"a"}"#;
    let labelled = |label| first(&by_hand(body, body).with("Content-Type", label), &source);
    let (honest, copy) = (labelled("application/x-www-form-urlencoded"), labelled("text/plain"));
    assert_eq!(copy.envelope.key, honest.envelope.key);
    assert_eq!(
        copy.former_key.unwrap().key().to_string(),
        "5e6feddfd7e11bfbadad64d7196ed55f0f21fc21e7c53b247af2ab320600a034"
    );
}

#[test]
fn the_id_of_svix_is_the_one_that_was_signed() {
    let sent = Sent::signed("svix", "{}").with("svix-id", "");
    assert_eq!(sent.clone().with("webhook-id", "id_1").result("svix"), "ok");
    assert_eq!(sent.with("webhook-id", "id_2").result("svix"), "bad_signature");
}

#[test]
fn a_retry_may_respell_what_an_event_says_and_not_change_it() {
    let hubspot = |more: &str| key("hubspot", &format!(r#"[{{"eventId":1,{more}}}]"#));
    let original = hubspot(r#""a":"é","b":{"c":1,"d":2},"attemptNumber":0"#);
    assert_eq!(hubspot(r#""attemptNumber":3, "b": { "d":2, "c":1 }, "a":"\u00e9""#), original);
    assert_ne!(hubspot(r#""a":"é","b":{"c":"1","d":2}"#), original);
    assert_ne!(hubspot(r#""a":9007199254740993.0"#), hubspot(r#""a":9007199254740992.0"#));
    let deep = |end| format!("{}{end}{}", r#""a":{"#.repeat(1000), "}".repeat(1000));
    assert_ne!(hubspot(&deep(r#""z":1"#)), hubspot(&deep(r#""z":2"#)));

    let without_id = |attempt| key("hubspot", &format!(r#"[{{"attemptNumber":{attempt}}}]"#));
    assert_eq!(without_id(0), without_id(1));
}

#[test]
fn what_is_signed_tells_events_with_no_id_apart_unless_a_retry_renews_it() {
    let scheme = HmacScheme::new("X-Mac", "{method}{timestamp}{header:A}{header:Try}{body}")
        .timestamp_header("X-Time")
        .type_header("X-Unsigned")
        .renewed_headers(&["try"]);
    let source = custom(scheme.provider("p").unwrap().methods(&["POST", "PUT"]));
    let key = |[method, time, a, attempt, unsigned]: [&str; 5]| {
        let sent = by_hand(&format!("{method}{time}{a}{attempt}{{}}"), "{}");
        let sent = sent.with("X-Time", time).with("A", a).with("Try", attempt);
        let sent = Sent { method: method.into(), ..sent.with("X-Unsigned", unsigned) };
        first(&sent, &source).envelope.key
    };
    let original = key(["POST", "1790000000", "a", "1", "x"]);
    assert_eq!(key(["POST", "1790000009", "a", "2", "y"]), original);
    assert_ne!(key(["POST", "1790000000", "b", "1", "x"]), original);
    assert_ne!(key(["PUT", "1790000000", "a", "1", "x"]), original);
}

#[test]
fn a_proof_lasts_as_long_as_its_signature_unless_the_source_chose_the_id() {
    let lifetime = |name: &str, source: Source| {
        let sent = Sent::signed(name, r#"{"created_at":1}"#).with("X-Mine", "1");
        first(&sent, &source).proof.map(|proof| proof.lifetime)
    };
    assert_eq!(lifetime("razorpay", source("razorpay")), Some(LONGEST_WAIT));
    assert_eq!(lifetime("razorpay", source("razorpay").id_header("X-Mine").unwrap()), None);
    let wide = source("mailgun").window(ReplayWindow::new(Duration::from_hours(1)));
    assert_eq!(lifetime("mailgun", wide), Some(Duration::from_mins(121)));
    for name in ["github", "gitlab", "lemonsqueezy", "shopify", "standard", "twilio"] {
        assert_eq!(lifetime(name, source(name)), None, "{name}");
    }
}

#[test]
fn keys_are_kept_for_good_where_requests_never_expire_and_keys_are_exact() {
    let all = providers::all();
    let keeping = all.iter().map(Provider::name).filter(|name| source(name).keeps_keys());
    assert_eq!(
        Vec::from_iter(keeping),
        [
            "adyen",
            "adyen_platform",
            "apple",
            "braintree",
            "checkout",
            "coinbase_commerce",
            "flutterwave",
            "gocardless",
            "intercom",
            "lemonsqueezy",
            "line",
            "meta",
            "mollie",
            "notion",
            "pagerduty",
            "quickbooks",
            "razorpay",
            "sns",
            "square",
            "trello",
            "typeform",
            "vercel",
            "wise",
            "xero"
        ]
    );
    assert!(!source("square").key_from([Field::json("/data/id")]).unwrap().keeps_keys());
    assert!(source("square").key_from_payload().unwrap().keeps_keys());
    assert!(source("stripe").window(ReplayWindow::new(LONGEST_WAIT)).keeps_keys());
}
