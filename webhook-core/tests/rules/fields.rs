use std::collections::HashMap;
use std::time::Duration;

use proptest::prelude::*;
use serde_json::{Value, json};
use webhook_core::{Field, Headers, Request, Text};

use crate::support::{arrival, at, provider, seeded, source_of};

const FORM: (&str, &str) = ("content-type", "application/x-www-form-urlencoded; charset=utf-8");

fn read(field: &Field, headers: &[(&str, &str)], body: &str) -> Option<String> {
    field
        .read(&Request::new(&headers.to_vec(), body.as_bytes()))
        .map(|text| text.as_str().to_owned())
}

fn document() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        (-1e9..1e9).prop_map(Value::from),
        "(?s).{0,4}".prop_map(Value::from),
    ];
    leaf.prop_recursive(3, 60, 5, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::vec(("a|0|1|01|/|~", inner), 0..8).prop_map(Value::from_iter),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1_000, ..seeded() })]

    #[test]
    fn one_pass_picks_what_a_parsed_tree_holds(
        document in document(),
        pointers in prop::array::uniform3("(/(a|0|1|01|\\+1|~1|~0)){1,2}"),
        is_pretty: bool,
    ) {
        let [id, kind, delivery] = pointers.clone().map(Field::json);
        let source = source_of(provider().event_id(id).event_type(kind).delivery_id(delivery));
        let body = if is_pretty { format!("{document:#}") } else { document.to_string() };
        let envelope = arrival(&source, &[], body).envelope;
        let expected = pointers.map(|pointer| match document.pointer(&pointer)? {
            Value::String(text) => (!text.is_empty()).then(|| Text::from(text.as_str())),
            scalar @ (Value::Bool(_) | Value::Number(_)) => Some(scalar.to_string().into()),
            _ => None,
        });
        prop_assert_eq!([envelope.event_id, envelope.event_type, envelope.delivery_id], expected);
    }
}

#[test]
fn an_index_has_one_spelling_and_a_repeated_name_its_first_value() {
    let element = |pointer| read(&Field::json(pointer), &[], "[7,8]");
    assert_eq!(["/0", "/1"].map(element), [Some("7".into()), Some("8".into())]);
    assert_eq!(["/01", "/+1", "/2"].map(element), [None, None, None]);
    let both = Field::dotted([Field::json("/a"), Field::json("/b")]);
    assert_eq!(read(&both, &[], r#"{"a":1,"a":2,"b":3}"#).as_deref(), Some("1.3"));
}

#[test]
fn fields_combine_and_say_where_they_look() {
    let topic = Field::header("X-Topic").beside_header("X-New").or(Field::form("topic"));
    let kind = Field::dotted([topic, Field::json("/action")]);
    let (old, new) = ([("x-topic", "issues")], [("x-topic", "issues"), ("x-new", "1")]);
    assert_eq!(read(&kind, &new, r#"{"action":"opened"}"#).as_deref(), Some("issues.opened"));
    assert_eq!(read(&kind, &old, "topic=orders").as_deref(), Some("orders"));
    assert_eq!(read(&kind, &old, "{}"), None);
    assert_eq!(kind.to_string(), "X-Topic or form field topic + /action");
}

#[test]
fn depth_does_not_hide_a_field() {
    for (open, close) in [("[", "]"), ("{\"a\":", "}")] {
        let deep = format!("{}0{}", open.repeat(100_000), close.repeat(100_000));
        let body = format!(r#"{{"a":{deep},"id":"e1"}}"#);
        let id = Field::json("/a").or(Field::json("/a/a/a")).or(Field::json("/id"));
        assert_eq!(read(&id, &[], &body).as_deref(), Some("e1"));
    }
}

#[test]
fn pointers_and_json_see_inside_a_form_as_github_sends_it() {
    let body = "payload=%7B%22action%22%3A%22opened+now%22%7D";
    let event = arrival(&source_of(provider().event_type(Field::json("/action"))), &[FORM], body);
    assert_eq!(event.payload, body);
    assert_eq!(event.envelope.event_type, Some("opened now".into()));
    assert_eq!(event.json(), Ok(json!({ "action": "opened now" })));
    assert_eq!(read(&Field::json("/a"), &[FORM], "\u{feff}{\"a\":1}").as_deref(), Some("1"));
}

#[test]
fn a_form_field_is_read_only_from_a_form() {
    let field = Field::form("a b");
    assert_eq!(read(&field, &[FORM], "x=1&a+b=%C3%A9&a+b=2").as_deref(), Some("é"));
    assert_eq!(read(&field, &[FORM], r#"{"text":"&a+b=1&"}"#), None);
    assert_eq!(read(&field, &[("content-type", "text/plain")], "a+b=1"), None);
}

#[test]
fn an_event_time_is_read_in_each_usual_form() {
    let source = source_of(provider().event_time(Field::json("/t")));
    let time = |json: &str| arrival(&source, &[], format!("{{\"t\":{json}}}")).envelope.event_time;
    let expected = Some(at(1_790_000_000) + Duration::from_millis(250));
    assert_eq!(
        ["1790000000250", "1790000000.25", "\"2026-09-21T16:13:20.25+02:00\""].map(time),
        [expected; 3]
    );
    assert_eq!(time("\"1790000000\""), Some(at(1_790_000_000)));
    assert_eq!(["-1", "1e300", "\"NaN\"", "\"soon\"", "9223372036854775807"].map(time), [None; 5]);
}

#[test]
fn any_collection_of_pairs_is_headers() {
    let mut map = http::HeaderMap::new();
    map.append("x-id", " a\t".parse().unwrap());
    map.append("x-id", "b".parse().unwrap());
    let hashed = HashMap::from([("X-ID".to_owned(), "a".to_owned())]);
    let all: [&dyn Headers; 3] = [&map, &hashed, &[("x-Id", b"a")]];
    for headers in all {
        let request = Request::new(headers, b"");
        assert_eq!([request.header("X-Id"), request.header("x-i")], [Some(&b"a"[..]), None]);
    }
}
