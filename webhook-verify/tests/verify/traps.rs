//! The places where a provider's rules are easily got wrong, beyond what its vectors show.

use base64::prelude::*;
use webhook_core::{Field, Key, Reception, Refusal, Secret, Source};

use crate::support::{Sent, URL, Vector, mac, provider, receive, secret, source, text};

fn key(name: &str, sent: &Sent) -> Key {
    sent.events(&source(name)).remove(0).envelope.key
}

#[test]
fn a_retry_is_the_same_event_and_a_neighbour_is_not() {
    // Each is a provider, a body, what a retry changes in it, and what makes it another event.
    let cases = [
        ("coinbase_commerce", r#"{"id":"d1","event":{"id":"e1"}}"#, ("d1", "d2"), ("e1", "e2")),
        ("docusign", r#"{"retryCount":0,"event":"sent"}"#, (":0", ":1"), ("sent", "voided")),
        (
            "intercom",
            r#"{"id":null,"delivery_attempts":1,"created_at":7}"#,
            (":1", ":2"),
            ("7", "8"),
        ),
        (
            "line",
            r#"{"events":[{"webhookEventId":"e1","r":false}]}"#,
            ("false", "true"),
            ("e1", "e2"),
        ),
        ("quickbooks", r#"[{"id":"1","source":"s1"}]"#, ("[", "[ "), ("s1", "s2")),
        ("telegram", r#"{"update_id":1,"message":{"text":"hi"}}"#, (",", ", "), ("hi", "ho")),
        (
            "trello",
            r#"{"model":{"id":"m1","name":"n1"},"action":{"id":"a"}}"#,
            ("n1", "n2"),
            ("m1", "m2"),
        ),
        (
            "xero",
            r#"{"entropy":"A","events":[{"eventDateUtc":"1","tenantId":"t1"}]}"#,
            ("A", "B"),
            ("t1", "t2"),
        ),
    ];
    for (name, body, retry, other) in cases {
        let keyed = |(old, new)| key(name, &Sent::signed(name, body.replace(old, new)));
        assert_eq!(keyed(retry), keyed(("", "")), "{name}");
        assert_ne!(keyed(other), keyed(("", "")), "{name}");
    }
}

#[test]
fn headers_tell_apart_events_with_the_same_bytes_unless_a_retry_renews_them() {
    for (name, header, is_telling) in [
        ("woocommerce", "X-WC-Webhook-Topic", true),
        ("woocommerce", "X-WC-Webhook-Delivery-ID", true),
        ("netlify", "X-Netlify-Event", true),
        ("sentry", "Sentry-Hook-Resource", true),
        ("sentry", "Request-ID", false),
        ("sentry", "Sentry-Hook-Timestamp", false),
    ] {
        let [a, b] =
            ["a", "b"].map(|value| key(name, &Sent::signed(name, "{}").with(header, value)));
        assert_eq!(a != b, is_telling, "{header}");
    }
    let in_one_second =
        |body| Sent::signed("woocommerce", body).with("X-WC-Webhook-Delivery-ID", "d");
    let [a, b] =
        [r#"{"id":1}"#, r#"{"id":2}"#].map(|body| key("woocommerce", &in_one_second(body)));
    assert_ne!(a, b);
}

#[test]
fn each_batch_is_split_and_an_empty_one_has_no_event() {
    let count = |name, case| {
        let vector = Vector::named(name, case);
        let events = vector.sent().events(&vector.source());
        std::collections::HashSet::<Key>::from_iter(events.iter().map(|it| it.envelope.key)).len()
    };
    let batches =
        ["gocardless", "line", "quickbooks", "xero"].map(|it| count(it, "batch_of_three"));
    assert_eq!(batches, [3; 4]);
    assert_eq!([count("xero", "intent_to_receive"), count("line", "empty_events")], [0, 0]);
    assert_eq!(count("quickbooks", "legacy_envelope"), 1);
}

#[test]
fn braintree_is_known_by_its_xml_and_refuses_a_second_payload() {
    let xml =
        "<notification><subject><kind>inner</kind></subject><kind>check</kind></notification>";
    let sent = Sent::signed("braintree", xml);
    let event = sent.events(&source("braintree")).remove(0);
    assert_eq!(text(&event.envelope.event_type), Some("check"));
    for respelt in [sent.clone().replacing("%0A", ""), sent.clone().replacing("&", "&x=1&")] {
        assert_eq!(key("braintree", &respelt), event.envelope.key);
    }
    for name in ["bt_payload", "bt.payload", "BT_PAYLOAD[]"] {
        let twice = sent.clone().replacing("%0A", &format!("%0A&{name}=AAAA"));
        assert_eq!(twice.result("braintree"), "malformed_header", "{name}");
    }
}

#[test]
fn gitea_signs_the_json_inside_a_form_or_a_query() {
    let sent = Sent::signed("gitea", r#"{"action":"a b"}"#);
    let form = "payload=%7B%22action%22%3A%22a+b%22%7D";
    let posted = Sent { body: form.into(), ..sent.clone() };
    assert_eq!(text(&posted.events(&source("gitea"))[0].envelope.event_type), Some("a b"));
    assert_eq!(posted.replacing("%7D", "%7D&payload=1").result("gitea"), "bad_signature");
    let get = Sent { method: "GET".into(), url: format!("{URL}?{form}"), body: Vec::new(), ..sent };
    assert_eq!(text(&get.events(&source("gitea"))[0].envelope.query), Some(form));
}

#[test]
fn mercado_pago_signs_one_resource_in_either_case_and_leaves_out_what_is_absent() {
    let result = |signed: &str, query: &str, request_id: &str| {
        let signature = hex::encode(mac("mercadopago", &format!("{signed}ts:1790000000;")));
        let sent = Sent { url: format!("{URL}?{query}"), ..Sent::signed("mercadopago", "{}") };
        let sent = sent.with("x-signature", &format!("ts=1790000000,v1={signature}"));
        sent.with("x-request-id", request_id).result("mercadopago")
    };
    assert_eq!(result("id:AB;request-id:r;", "data.id=AB", "r"), "ok");
    assert_eq!(result("id:ab;request-id:r;", "data.id=AB", "r"), "ok");
    assert_eq!([result("request-id:r;", "", "r"), result("id:1;", "data.id=1", "")], ["ok"; 2]);
    assert_eq!(result("id:1;", "data.id=1&data.id=2", ""), "bad_signature");
    assert_eq!(result("id:1;request-id:r;", "data.id=1;request-id:r", ""), "bad_signature");

    let vector = Vector::named("mercadopago", "valid");
    let [event, forged] = [vector.sent(), vector.sent().replacing("updated", "created")]
        .map(|sent| sent.events(&vector.source()).remove(0));
    assert!(text(&event.envelope.query).unwrap().starts_with("data.id="));
    assert_eq!(event.proof.unwrap().key, forged.proof.unwrap().key);
}

#[test]
fn a_token_of_netlify_cannot_choose_its_algorithm() {
    let sent = Sent::signed("netlify", "{}");
    let token = sent.header("X-Webhook-Signature");
    let result = |algorithm: &str, is_signed: bool| {
        let head = BASE64_URL_SAFE_NO_PAD.encode(format!(r#"{{ "alg": "{algorithm}" }}"#));
        let signed = format!("{head}.{}", token.split('.').nth(1).unwrap());
        let signature = if is_signed { mac("netlify", &signed) } else { Vec::new() };
        let token = format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature));
        sent.clone().with("X-Webhook-Signature", &token).result("netlify")
    };
    assert_eq!(result("HS256", true), "ok");
    assert_eq!([result("none", false), result("none", true)], ["bad_signature"; 2]);
}

#[test]
fn any_of_the_hundred_signatures_of_docusign_may_match_and_none_is_stored() {
    let mut sent = Sent::signed("docusign", "{}");
    sent = sent.clone().with("x-docusign-signature-100", &sent.header("X-DocuSign-Signature-1"));
    for number in 1..100 {
        sent =
            sent.with(&format!("x-docusign-signature-{number}"), &BASE64_STANDARD.encode([0; 32]));
    }
    assert_eq!(sent.result("docusign"), "ok");
    assert!(source("docusign").keep_headers(["X-DocuSign-Signature-2"]).is_err());
}

#[test]
fn supabase_has_a_version_before_its_secret_and_a_comma_between_its_signatures() {
    let shown = [Secret::new(format!("v1,{}", secret("standard", 1).expose()))];
    let sent = Sent::signed("standard", "{}");
    let both =
        format!("v1,{}, {}", BASE64_STANDARD.encode([0; 32]), sent.header("webhook-signature"));
    assert_eq!(
        sent.with("webhook-signature", &both).result_with(&provider("supabase"), &shown),
        "ok"
    );
    let anthropic = Sent::signed("anthropic", r#"{"type":"event","data":{"type":"a.b"}}"#);
    assert_eq!(text(&anthropic.events(&source("anthropic"))[0].envelope.event_type), Some("a.b"));
}

#[test]
fn an_event_of_wise_can_be_tied_to_a_subscription() {
    let sent = Sent::signed("wise", r#"{"subscription_id":"s1"}"#);
    assert_eq!(sent.result_with(&provider("wise"), &[secret("wise", 2)]), "bad_signature");
    let tied =
        |pointer, values: &[&str]| source("wise").require(Field::json(pointer), values.to_vec());
    assert_eq!(sent.events(&tied("/subscription_id", &["s0", "s1"]).unwrap()).len(), 1);
    for source in [tied("/subscription_id", &["s2"]), tied("/profile", &["s1"])] {
        let refusal: Refusal = receive(&source.unwrap(), &sent.request()).unwrap_err();
        assert_eq!(refusal.status(), 401);
    }
    assert!(tied("subscription_id", &["s1"]).is_err() && tied("/subscription_id", &[]).is_err());
    assert!(source("xero").require(Field::json("/tenantId"), ["t"]).is_err());
}

#[test]
fn a_source_of_wise_must_be_tied_by_its_body_and_still_passes_the_test_of_its_url() {
    let tied = |field| source("wise").require(field, ["s1"]).unwrap();
    for untied in [source("wise"), tied(Field::header("X-Delivery-Id"))] {
        assert!(untied.validate().unwrap_err().to_string().contains("must require"));
    }
    let source = tied(Field::json("/subscription_id"));
    source.validate().unwrap();
    let test =
        Sent::signed("wise", r#"{"subscription_id":"0"}"#).with("X-Test-Notification", "true");
    let answered = receive(&source, &test.request());
    assert!(matches!(answered, Ok(Reception::Handshake(answer)) if answer.status() == 200));
    assert_eq!(receive(&source, &test.replacing("0", "1").request()).unwrap_err().status(), 401);
}

/// A request of HubSpot's under the signature of `text`, which follows the method and the URL.
fn from_hubspot(method: &str, text: &str, [query, body, time]: [&str; 3]) -> Sent {
    let signature = BASE64_STANDARD.encode(mac("hubspot", &format!("{method}{URL}{text}")));
    let sent = Sent::signed("hubspot", body).with("X-HubSpot-Signature-v3", &signature);
    let sent = sent.with("X-HubSpot-Request-Timestamp", time);
    Sent { method: method.into(), url: format!("{URL}{query}"), ..sent }
}

#[test]
fn the_signed_text_of_hubspot_cannot_be_cut_elsewhere() {
    let result = |parts| from_hubspot("GET", "?id=701790000000000", parts).result("hubspot");
    assert_eq!(result(["?id=70", "", "1790000000000"]), "ok");
    assert_eq!(result(["?id=7", "", "01790000000000"]), "bad_signature");
    assert_eq!(result(["?id=7", "0", "1790000000000"]), "bad_signature");
}

#[test]
fn a_workflow_of_hubspot_may_send_the_same_bytes_again() {
    let is_one_event = |source: &Source, body: &str| {
        let [first, copy, later] =
            ["1790000000000", "1790000000000", "1790000000001"].map(|time| {
                let sent = from_hubspot("POST", &format!("{body}{time}"), ["", body, time]);
                sent.events(source).remove(0).envelope.key
            });
        assert_eq!(first, copy);
        first == later
    };
    let usual = source("hubspot");
    assert!(!is_one_event(&usual, r#"{"vid":1}"#));
    assert!(is_one_event(&source("hubspot").deduplicate(true), r#"{"vid":1}"#));
    for body in [r#"{"callbackId":"ap-1"}"#, r#"[{"vid":1}]"#, r#"[{"eventId":1}]"#] {
        assert!(is_one_event(&usual, body), "{body}");
    }
    let lone = Sent::signed("hubspot", "{}");
    let by_bytes = lone.events(&usual.clone().key_from_payload().unwrap()).remove(0).envelope.key;
    assert_eq!(lone.events(&usual).remove(0).former_key.unwrap().key(), by_bytes);
}
