//! What a handler can read, from a stored event or from a bare verifier.

use serde_json::{Value, json};
use webhook_core::{Coverage, Event, Failure, Field, Request, Secret, Verdict};

use crate::support::{PROOF, SECRET, arrival, at, provider, source, source_of};

const BODY: &str = r#"{"id":"e1","type":"paid"}"#;

#[test]
fn an_event_tells_what_arrived_and_how_it_has_fared() {
    let arrival = arrival(&source_of(provider().event_type(Field::json("/type"))), &[], BODY);
    let key = arrival.envelope.key;
    let event = Event::new(arrival.envelope, arrival.payload, at(7));
    assert_eq!((event.event_id(), event.event_type()), (Some("e1"), Some("paid")));
    assert_eq!((&event.payload()[..], event.received_at()), (BODY.as_bytes(), at(7)));
    assert_eq!((event.key(), event.effect_key("receipt")), (key, key.effect("receipt")));
    assert_eq!((event.attempt(), event.verdict()), (1, Verdict::Unordered));

    let failures = [Failure::new(1, at(8), "no")];
    let retry = event.with_attempt(2, failures.to_vec()).with_verdict(Verdict::Tied);
    assert_eq!((retry.attempt(), retry.failures()), (2, &failures[..]));
    assert_eq!(retry.verdict(), Verdict::Tied);
}

#[test]
fn a_verified_request_tells_what_was_signed_and_by_which_secret() {
    let provider = provider().event_type(Field::json("/type")).build().unwrap();
    let verifier = provider.verifier(["a", "b", SECRET].map(Secret::new)).unwrap();
    let verified = verifier.verify(&Request::new(&PROOF, BODY.as_bytes()), at(1001)).unwrap();
    assert_eq!(verified.payload(), BODY.as_bytes());
    assert_eq!(verified.json::<Value>(), Ok(json!({ "id": "e1", "type": "paid" })));
    assert_eq!(verified.event_id(), Some("e1".into()));
    assert_eq!(verified.event_type(), Some("paid".into()));
    assert_eq!((verified.signed_at(), verified.coverage()), (Some(at(1000)), Coverage::ALL));
    assert_eq!(verified.secret_index(), 2);
}

#[test]
fn json_that_does_not_fit_says_why() {
    #[derive(Debug, serde::Deserialize)]
    struct Paid {
        amount: u32,
    }
    let parse = |body| arrival(&source(), &[], body).json::<Paid>();
    assert_eq!(parse(r#"{"amount":5}"#).unwrap().amount, 5);
    for (body, cause) in [
        ("{}", "missing field `amount`"),
        (r#"{"amount":"x"}"#, "does not fit the expected type at line 1"),
        ("{", "EOF"),
    ] {
        let error = parse(body).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}
