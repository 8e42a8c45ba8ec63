//! The corners of single providers' rules that the vectors leave out.

use base64::prelude::*;
use webhook_core::{Field, Reception, Request, Secret, Source};
use webhook_verify::providers;

use crate::support::{Sent, URL, Vector, mac, provider, receive, secret, source, text};

fn signed_for(name: &str, url: &str, body: &str) -> Sent {
    Sent::signed_by(&provider(name), secret(name, 1), url, body.as_bytes())
}

#[test]
fn a_signed_url_verifies_behind_a_proxy_from_the_public_url_and_the_raw_query() {
    for name in ["twilio", "square", "hubspot"] {
        let sent = signed_for(name, "https://hooks.example.test/sms?inn=King's", "a=1");
        let arrived = Request::new(&sent.headers, &sent.body).with_target("/in/x?inn=King's");
        let bare = Source::new("x", provider(name).verifier([secret(name, 1)]).unwrap()).unwrap();
        assert!(bare.validate().unwrap_err().to_string().contains("public_url"));
        assert!(receive(&bare, &arrived).unwrap_err().to_string().contains("public_url"));

        let source = bare.public_url("https://hooks.example.test/sms").unwrap();
        source.validate().unwrap();
        let Ok(Reception::Events(events)) = receive(&source, &arrived) else { panic!("{name}") };
        assert_eq!(text(&events[0].envelope.query), Some("inn=King's"));
        assert!(receive(&source, &arrived.with_target("/in/x?inn=Queen's")).is_err());
    }
}

#[test]
fn a_signed_query_is_in_the_key_of_an_event_without_an_id_and_an_unsigned_one_is_dropped() {
    let envelope = |name: &str, query: &str| {
        let sent = signed_for(name, &format!("{URL}?{query}"), "");
        sent.without("I-Twilio-Idempotency-Token").events(&source(name)).remove(0).envelope
    };
    assert_eq!(envelope("twilio", "CallSid=1").key, envelope("twilio", "CallSid=1").key);
    assert_ne!(envelope("twilio", "CallSid=1").key, envelope("twilio", "CallSid=2").key);
    assert_eq!(envelope("zoom", "a=1").key, envelope("zoom", "a=2").key);
    assert_eq!(envelope("zoom", "a=1").query, None);
}

#[test]
fn twilio_leaves_out_the_user_and_the_fragment_and_may_add_or_drop_the_port() {
    let cases = [
        ("https://h.test/a", "https://ann:pw@h.test/a#rc=3", "ok"),
        ("http://h.test:80/a", "http://h.test/a", "ok"),
        ("https://[::1]:443/a", "https://[::1]/a", "ok"),
        ("https://h.test:8443/a", "https://h.test:8443/a", "ok"),
        ("https://h.test:443/a", "https://h.test:8443/a", "bad_signature"),
        ("https://h.test:8443/a", "https://h.test/a", "bad_signature"),
    ];
    for (signed, public, expected) in cases {
        let sent = Sent { url: public.into(), ..signed_for("twilio", signed, "a=1") };
        assert_eq!(sent.result("twilio"), expected, "{signed} at {public}");
    }
}

#[test]
fn twilio_covers_a_body_that_is_no_form_only_by_its_digest() {
    let json = signed_for("twilio", "https://h.test/a?b=1", r#"{"a":1}"#);
    assert!(json.url.starts_with("https://h.test/a?b=1&bodySHA256="));
    assert_eq!(json.result("twilio"), "ok");
    let relabelled = Sent::signed("twilio", "a=1").with("Content-Type", "application/json");
    assert_eq!(relabelled.result("twilio"), "bad_signature");
    let get = Sent { method: "GET".into(), body: "a=1".into(), ..Sent::signed("twilio", "") };
    assert_eq!(get.result("twilio"), "bad_signature");
}

#[test]
fn hubspot_decodes_exactly_the_listed_escapes() {
    let sent = "https://h.test/%3A%2F?a=%3F%40%21%24%27%28%29%2A%2C%3B&b=%20%3a%253A%26%é%";
    let signed = "https://h.test/:/?a=?@!$'()*,;&b=%20%3a%253A%26%é%";
    let expected = BASE64_STANDARD.encode(mac("hubspot", &format!("POST{signed}[]1790000000000")));
    assert_eq!(signed_for("hubspot", sent, "[]").header("X-HubSpot-Signature-v3"), expected);
}

#[test]
fn adyen_refuses_a_body_in_which_a_handler_could_read_an_unchecked_value() {
    let vector = Vector::named("adyen", "valid");
    let result = |old, new| {
        vector.sent().replacing(old, new).result_with(&provider("adyen"), &vector.secrets())
    };
    let end = r#""success":"true"}}]"#;
    assert_eq!(result(end, r#""success":true,"originalReference":null}}]"#), "ok");
    for ambiguous in [
        r#""success":"true","success":"false"}}]"#,
        r#""success":"false","success":"true"}}]"#,
        r#""success":"true","ſuccess":"false"}}]"#,
        r#""Success":"false","success":"true"}}]"#,
        r#""success":"true","succ\u0065ss":"false"}}]"#,
        r#""success":"true","originalReference":["X"]}}]"#,
        r#""success":"true"},"NotificationRequestItem":{}}]"#,
        r#""success":"true"}},7]"#,
    ] {
        assert_eq!(result(end, ambiguous), "malformed_header", "{ambiguous}");
    }
    for unsigned in [
        r#""success":"true"}},{"NotificationRequestItem":{}}]"#,
        r#""success":"true"}}],"notificationItems":[]"#,
    ] {
        assert_eq!(result(end, unsigned), "missing_header", "{unsigned}");
    }
    let empty = Sent { body: r#"{"notificationItems":[]}"#.into(), ..vector.sent() };
    assert_eq!(empty.result("adyen"), "missing_header");
}

#[test]
fn mailgun_says_that_its_event_is_unsigned_and_keeps_a_reused_id_apart() {
    let coverage = provider("mailgun").coverage();
    assert_eq!((coverage.body(), coverage.id(), coverage.time()), (false, false, true));
    let key = |source: &Source, time: &str| {
        let sent =
            Sent::signed("mailgun", format!(r#"{{"event-data":{{"id":"a","timestamp":{time}}}}}"#));
        sent.events(source).remove(0).envelope.key
    };
    assert_ne!(key(&source("mailgun"), "1.5"), key(&source("mailgun"), "90000.5"));
    let by_token = source("mailgun").key_from([Field::json("/signature/token")]).unwrap();
    assert_eq!(key(&by_token, "1.5"), key(&by_token, "90000.5"));
}

#[test]
fn a_signature_of_mailgun_without_its_time_or_token_is_malformed() {
    let result = |old, new| Sent::signed("mailgun", "{}").replacing(old, new).result("mailgun");
    assert_eq!([result("timestamp", "x"), result("token", "x")], ["malformed_header"; 2]);
    assert_eq!(result(r#""signature":""#, r#""x":""#), "missing_header");
    assert_eq!(result(r#""signature":""#, r#""parent-signature":""#), "ok");
}

#[test]
fn a_byte_order_mark_hides_nothing_that_a_body_holds() {
    let body = r#"{"notificationItems":[{"NotificationRequestItem":{"pspReference":"P"}}]}"#;
    for name in ["adyen", "mailgun"] {
        let mut sent = Sent::signed(name, format!("\u{feff}{body}"));
        sent.body.splice(..0, "\u{feff}".bytes());
        assert_eq!(sent.result(name), "ok", "{name}");
    }
    let linear = Sent::signed("linear", "\u{feff}{\"webhookTimestamp\":1790000000000}");
    assert_eq!((linear.body[0], linear.result("linear")), (0xef, "ok"));
}

#[test]
fn mailgun_may_post_a_form() {
    let signature = hex::encode(mac("mailgun", "1790000000abc"));
    let body = format!("timestamp=1790000000&token=abc&signature={signature}&event=opened");
    let sent = Sent { body: body.into(), ..Sent::signed("mailgun", "{}") };
    assert_eq!(text(&sent.events(&source("mailgun"))[0].envelope.event_type), Some("opened"));
}

#[test]
fn the_time_of_linear_must_be_a_number() {
    let result = |time: &str| {
        let body = format!(r#"{{"webhookTimestamp":{time}}}"#);
        let signature = hex::encode(mac("linear", &body));
        let sent = Sent { body: body.into(), ..Sent::signed("linear", "{}") };
        sent.with("Linear-Signature", &signature).result("linear")
    };
    assert_eq!(
        ["1790000060000", "1790000060001", "1790000000"].map(result),
        ["ok", "too_new", "too_old"]
    );
    assert_eq!(["\"1790000000000\"", "null", "true"].map(result), ["malformed_header"; 3]);
}

#[test]
fn the_newer_headers_of_shopify_win_when_their_signature_is_present() {
    let old = Sent::signed("shopify", "{}").with("shopify-webhook-id", "new");
    let id = |sent: &Sent| sent.events(&source("shopify")).remove(0).envelope.event_id;
    assert_eq!(text(&id(&old)), Some("id_1"));
    let both = old.clone().with("shopify-hmac-sha256", &old.header("X-Shopify-Hmac-Sha256"));
    assert_eq!(text(&id(&both)), Some("new"));
    let wrong = old.with("shopify-hmac-sha256", &BASE64_STANDARD.encode([0; 32]));
    assert_eq!(wrong.result("shopify"), "bad_signature");
}

#[test]
fn the_token_of_gitlab_is_never_stored() {
    let gitlab = Source::new("x", providers::gitlab([Secret::new("tulip\n-42")]).unwrap()).unwrap();
    let sent = Sent::signed("gitlab", "{}").with("X-Gitlab-Token", "tulip-42");
    assert_eq!(sent.events(&gitlab)[0].envelope.headers.as_bytes(), b"");
    assert!(gitlab.keep_headers(["x-gitlab-token"]).is_err());
}

#[test]
fn a_time_beyond_any_calendar_is_refused_by_the_window() {
    for (time, expected) in [(i64::MAX, "too_new"), (i64::MIN, "too_old"), (-1, "too_old")] {
        let header = format!("t={time},v1={}", hex::encode(mac("stripe", &format!("{time}.{{}}"))));
        assert_eq!(
            Sent::signed("stripe", "{}").with("Stripe-Signature", &header).result("stripe"),
            expected
        );
    }
}
