//! No secret, signature or payload shows in `Debug` or in an error.

use std::fmt::Debug;
use std::time::Duration;

use webhook_core::*;

use crate::support::{SECRET, at, endpoint, paid, provider, receive, source, source_of};

/// Each thing shows the words that identify it, and not the secret.
fn assert_discreet(things: &[(&dyn Debug, &str)]) {
    let as_bytes = format!("{:?}", &SECRET.as_bytes()[..3]).replace(['[', ']'], "");
    for (thing, words) in things {
        let shown = format!("{thing:?}");
        assert!(shown.contains(words), "{shown} lacks {words}");
        assert!(!shown.contains(SECRET) && !shown.contains(&as_bytes), "{shown}");
    }
}

#[test]
fn debug_output_shows_nothing_secret() {
    let (headers, body) = ([("x-proof", SECRET), ("x-kept", SECRET)], format!("\"{SECRET}\""));
    let url = format!("https://ann:{SECRET}@h.test/in?a={SECRET}");
    let request = Request::new(&headers, body.as_bytes()).with_public_url(&url);
    let source = source_of(provider().signs_url().keep_headers(&["x-kept"]));
    let source = source.public_url(&url).unwrap().verify_token(Secret::new(SECRET));
    let verifier = source.provider().verifier([Secret::new(SECRET)]).unwrap();
    let arrival = receive(&source, &request, 1000).unwrap();
    let event = Event::new(arrival.envelope.clone(), arrival.payload.clone(), at(0));
    let mut signed = Signed::new(vec![("x-proof".into(), SECRET.into())]);
    (signed.body, signed.url) = (Some(SECRET.into()), Some(url.clone()));

    assert_discreet(&[
        (&Secret::new(SECRET), "Secret"),
        (&TenantSecrets::new(Tenant::default(), [Secret::new(SECRET)]), "TenantSecrets"),
        (&request, "POST"),
        (&provider(), "ProviderBuilder(\"p\")"),
        (&source, "crm"),
        (&verifier, "Provider(\"p\")"),
        (&verifier.verify(&request, at(1000)).unwrap(), "signed_at"),
        (&arrival, "x-kept"),
        (&event, &event.key().to_string()),
        (&Order::by_pointers("/o", "/v"), "Order"),
        (&Message::new("e1", at(0), SECRET.as_bytes()), "e1"),
        (&signed, "x-proof"),
        (&Answer::new(200, "text/plain", SECRET), "200"),
    ]);
}

#[test]
fn debug_output_of_sending_shows_nothing_secret() {
    let mut endpoint = endpoint();
    endpoint.health.record(&paid(), Next::Gone, DisableRule::after(1), at(0));
    let notice =
        EndpointDisabled::notice(&endpoint, store::Lease::new(1, store::Token::new([1; 16])));
    let new = NewEvent::new("order.paid", SECRET);
    let event = new.clone().check(|| EventId::new("e1").unwrap()).unwrap();
    let secrets = [Secret::new(SECRET)];
    let mut attempt = Attempt::new(at(0), Duration::ZERO);
    (attempt.status, attempt.response_body) = (Some(503), SECRET.into());

    assert_discreet(&[
        (&endpoint, "event_types"),
        (&endpoint.settings.credentials, "Credentials"),
        (&notice.unwrap().json::<EndpointDisabled>().unwrap(), "ep_1"),
        (&new, "order.paid"),
        (&Call::new(&endpoint.settings.url, &event, &secrets, at(0), Duration::ZERO), "e1"),
        (&CustomHeader::new("x-key", SECRET).unwrap(), "x-key"),
        (&Reply::new(503, SECRET), "503"),
        (&attempt, "503"),
    ]);
}

#[test]
fn errors_quote_no_secret_and_no_payload() {
    let event = crate::support::arrival(&source(), &[], format!("\"{SECRET}\""));
    let errors = [
        event.json::<u32>().unwrap_err().to_string(),
        source().public_url(&format!("ann:{SECRET}@h.test")).unwrap_err().to_string(),
    ];
    assert!(errors.iter().all(|error| !error.contains("tulip")), "{errors:?}");
}

#[test]
fn outside_text_is_escaped_and_cut_when_shown() {
    assert_eq!(Text::from("a\n\u{1b}[2J").to_string(), "a\\n\\u{1b}[2J");
    assert_eq!(format!("{:?}", Text::from("\"")), r#""\"""#);
    for letter in ["a", "é"] {
        assert_eq!(Text::from(letter.repeat(201)).to_string(), letter.repeat(200) + "…");
    }
    assert_eq!(Text::from(&b"\xff"[..]).as_bytes(), b"\xff");
}
