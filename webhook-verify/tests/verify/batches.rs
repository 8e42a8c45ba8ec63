use serde_json::{Value, json};
use webhook_core::{Field, Key, Order, Provider};

use crate::support::{Sent, Vector, source, text};

fn key(name: &str, body: &Value) -> Key {
    Sent::signed(name, body.to_string()).events(&source(name)).remove(0).envelope.key
}

#[test]
fn each_element_keeps_its_bytes_and_gets_its_own_fields() {
    let elements = [
        "{ \"sg_event_id\" : \"a\",\r\n\"n\":1.50 }",
        r#"{"sg_event_id":"\u0062","event":"open"}"#,
        "7",
    ];
    let body = format!("\u{feff} [ {} ]\r\n", elements.join(" ,\n"));
    let source =
        source("sendgrid").order(Order::by_pointers("/sg_event_id", "/n").types(["*"])).unwrap();
    let events = Sent::signed("sendgrid", body).events(&source);
    assert_eq!(Vec::from_iter(events.iter().map(|event| &event.payload)), elements);
    let ids = Vec::from_iter(events.iter().map(|event| text(&event.envelope.event_id)));
    assert_eq!(ids, [Some("a"), Some("b"), None]);
    assert_eq!(text(&events[1].envelope.event_type), Some("open"));
    assert_ne!(events[0].position.unwrap().object, events[1].position.unwrap().object);
}

#[test]
fn a_long_header_is_not_copied_into_every_element() {
    let source = source("hubspot").keep_headers(["X-Short", "X-Long"]).unwrap();
    let sent = Sent::signed("hubspot", r#"[{"eventId":1},{"eventId":2}]"#)
        .with("X-Short", &"x".repeat(1024))
        .with("X-Long", &"x".repeat(1025))
        .with("Content-Type", &format!("application/json; padding={}", "x".repeat(1024)));
    let kept = sent.events(&source).into_iter().map(|event| {
        let lengths = event.envelope.headers.iter().map(|(_, value)| value.len());
        (Vec::from_iter(lengths), event.envelope.content_type)
    });
    assert_eq!(Vec::from_iter(kept), [(vec![1024], None), (vec![1024], None)]);
}

#[test]
fn an_event_has_one_key_in_whatever_batch_it_comes() {
    let keys = |body: &str| {
        let events = Sent::signed("sendgrid", body).events(&source("sendgrid"));
        Vec::from_iter(events.iter().map(|event| event.envelope.key))
    };
    let first = keys(r#"[{"sg_event_id":"a"},{"no":"id"}]"#);
    let second = keys(r#"[{"no":"id"},{"no":"id2"},{"sg_event_id":"a"}]"#);
    assert_eq!(first, [second[2], second[0]]);
    assert_ne!(second[0], second[1]);
}

#[test]
fn a_batch_that_cannot_be_split_is_stored_whole_under_its_bytes() {
    let of =
        |count| json!(Vec::from_iter((0..count).map(|id| json!({ "eventId": id })))).to_string();
    let full = Sent::signed("hubspot", of(Provider::BATCH_LIMIT));
    assert_eq!(full.events(&source("hubspot")).len(), Provider::BATCH_LIMIT);

    let too_long = of(Provider::BATCH_LIMIT + 1);
    let bodies: [&[u8]; 6] = [
        too_long.as_bytes(),
        b"",
        br#"{"eventId":1}"#,
        br#"[{"eventId":1},"#,
        br#"[{"eventId":1}][{"eventId":2}]"#,
        b"[{\"eventId\":1,\"a\":\"\xff\"}]",
    ];
    let mut keys = std::collections::HashSet::new();
    for body in bodies {
        let events = Sent::signed("hubspot", body).events(&source("hubspot"));
        assert_eq!((events.len(), &events[0].payload[..]), (1, body));
        assert_eq!(events[0].envelope.event_id, None);
        assert!(keys.insert(events[0].envelope.key));
    }
}

#[test]
fn hubspot_tells_events_with_one_id_apart_and_knows_a_retry() {
    let event =
        json!({ "eventId": 1, "portalId": 2, "subscriptionId": 3, "objectId": 4, "occurredAt": 5 });
    let key_with = |name: &str| {
        let mut other = event.clone();
        other[name] = json!(9);
        key("hubspot", &json!([other]))
    };
    let first = key("hubspot", &json!([event]));
    assert_eq!(key_with("attemptNumber"), first);
    for name in ["eventId", "portalId", "subscriptionId", "objectId", "occurredAt", "propertyName"]
    {
        assert_ne!(key_with(name), first, "{name}");
    }
}

#[test]
fn the_key_of_adyen_covers_the_eight_signed_fields_and_no_other() {
    let key_with = |change: Value| {
        let mut item = json!({ "pspReference": "P", "eventCode": "CAPTURE", "success": "false" });
        item.as_object_mut().unwrap().extend(change.as_object().unwrap().clone());
        key("adyen", &json!({ "notificationItems": [{ "NotificationRequestItem": item }] }))
    };
    let first = key_with(json!({}));
    assert_eq!(key_with(json!({ "eventDate": "2026-01-01T00:00:00Z", "reason": "x" })), first);
    assert_eq!(key_with(json!({ "originalReference": "" })), first);
    let names = [
        "pspReference",
        "originalReference",
        "merchantAccountCode",
        "merchantReference",
        "eventCode",
        "success",
    ];
    let amounts =
        [json!({ "amount": { "value": 0 } }), json!({ "amount": { "currency": "true" } })];
    let changes = names.map(|name| json!({ name: "true" })).into_iter().chain(amounts);
    let keys = std::collections::HashSet::<Key>::from_iter(changes.map(key_with).chain([first]));
    assert_eq!(keys.len(), 9);
}

#[test]
fn adyen_is_split_and_meta_is_not() {
    let item =
        |id| json!({ "NotificationRequestItem": { "pspReference": id, "eventCode": "REFUND" } });
    let sent =
        Sent::signed("adyen", json!({ "notificationItems": [item("A"), item("B")] }).to_string());
    let events = sent.events(&source("adyen"));
    assert_eq!(events.len(), 2);
    assert_eq!(events[1].json::<Value>().unwrap()["NotificationRequestItem"]["pspReference"], "B");

    let meta = Vector::named("meta", "batch_of_two_entries");
    assert_eq!(meta.sent().events(&meta.source()).len(), 1);
}

#[test]
fn a_header_cannot_be_the_key_of_a_batch() {
    assert!(
        source("sendgrid").id_header("X-Id").unwrap_err().to_string().contains("several events")
    );
    assert!(source("hubspot").key_from([Field::header("X-Id")]).is_err());
    assert!(source("hubspot").key_from([Field::header("X-Id"), Field::json("/eventId")]).is_ok());
}
