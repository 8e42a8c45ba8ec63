use webhook_core::{Arrival, Field, Provider, Reception, Request, Source};

use crate::support::{PROOF, arrival, provider, reception, source, source_of};

fn batched(pointer: &str) -> Source {
    source_of(provider().batch(pointer).unwrap())
}

fn events(pointer: &str, body: &str) -> Vec<Arrival> {
    match reception(&batched(pointer), &Request::new(&PROOF, body.as_bytes()), 1000).unwrap() {
        Reception::Events(events) => events,
        Reception::Handshake(answer) => panic!("a handshake: {answer:?}"),
    }
}

#[test]
fn each_element_is_an_event_with_its_own_bytes_and_id() {
    let events = events("/a/b", r#"{"id":0,"a":{"b":[ { "id": 1 } , 7 ]}}"#);
    let found = events.into_iter().map(|event| (event.payload, event.envelope.event_id));
    let expected = [(r#"{ "id": 1 }"#.into(), Some("1".into())), ("7".into(), None)];
    assert_eq!(Vec::from_iter(found), expected);
}

#[test]
fn what_cannot_be_split_stays_whole_and_says_why() {
    let too_long = format!("[{}0]", "0,".repeat(Provider::BATCH_LIMIT));
    for (pointer, body, defect) in [
        ("", r#"{"id":1}"#, None),
        ("", " ", None),
        ("/a", r#"{"a":1}"#, None),
        ("/a", "{}", None),
        ("", "[1,", Some("not valid JSON")),
        ("", "[1][2]", Some("not valid JSON")),
        ("/a", r#"{"a":[1]"#, Some("not valid JSON")),
        ("", &too_long, Some("over 10000 elements")),
    ] {
        let [whole] = &events(pointer, body)[..] else { panic!("{body} was split") };
        assert_eq!((&whole.payload[..], &whole.envelope.event_id), (body.as_bytes(), &None));
        assert_eq!(whole.envelope.defect().is_some(), defect.is_some(), "{body}");
        assert!(whole.envelope.defect().unwrap_or("").contains(defect.unwrap_or("")));
        assert_eq!(whole.envelope.headers.iter().count(), 0);
    }
    assert_eq!(events("", "[]"), []);
}

#[test]
fn no_header_can_pass_for_a_defect() {
    let source = source().keep_headers(["x-a"]).unwrap();
    assert_eq!(arrival(&source, &[("x-a", "a\nbroken\n")], "{}").envelope.defect(), None);
}

#[test]
fn a_key_in_a_batch_needs_a_part_of_the_element() {
    assert!(batched("").id_header("x-id").is_err());
    assert!(batched("").key_from([Field::header("x-id"), Field::json("/id")]).is_ok());
    assert!(batched("").key_from_payload().is_ok());
}

#[test]
fn only_a_batch_leaves_out_a_long_header() {
    let is_kept = |source: Source, length| {
        let source = source.keep_headers(["x-a"]).unwrap();
        let kept = arrival(&source, &[("x-a", &"a".repeat(length))], "[1]").envelope.headers;
        kept.get("x-a").is_some()
    };
    assert!(is_kept(batched(""), 1024) && !is_kept(batched(""), 1025) && is_kept(source(), 1025));
}
