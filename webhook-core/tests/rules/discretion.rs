//! No secret, signature or payload shows in `Debug` or in an error.

use webhook_core::*;

use crate::support::{SECRET, at, provider, receive, source, source_of};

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

    let things: [&dyn std::fmt::Debug; 11] = [
        &Secret::new(SECRET),
        &TenantSecrets::new(Tenant::default(), [Secret::new(SECRET)]),
        &request,
        &source,
        &verifier,
        &verifier.verify(&request, at(1000)).unwrap(),
        &arrival,
        &event,
        &Message::new("id", at(0), SECRET.as_bytes()),
        &signed,
        &Answer::new(200, "text/plain", SECRET),
    ];
    let as_bytes = format!("{:?}", &SECRET.as_bytes()[..3]).replace(['[', ']'], "");
    for shown in things.map(|thing| format!("{thing:?}")) {
        assert!(!shown.contains(SECRET) && !shown.contains(&as_bytes), "{shown}");
    }
}

#[test]
fn errors_quote_no_secret_and_no_payload() {
    let event = crate::support::arrival(&source(), &[], format!("\"{SECRET}\""));
    let errors = [
        event.json::<u32>().unwrap_err().to_string(),
        source().public_url(&format!("ann:{SECRET}@h.test")).unwrap_err().to_string(),
        Secret::from_env(SECRET).unwrap_err().to_string(),
        Secret::from_env("whsec_tulip").unwrap_err().to_string(),
        Secret::from_env("tulip0123456789abcdef0123456789").unwrap_err().to_string(),
    ];
    assert!(errors.iter().all(|error| !error.contains("tulip")), "{errors:?}");
    let unset = Secret::from_env("WEBHOOK_KIT_TEST_NEVER_SET").unwrap_err();
    assert_eq!(unset.to_string(), "environment variable WEBHOOK_KIT_TEST_NEVER_SET is not set");
}

#[test]
fn outside_text_is_escaped_and_cut_when_shown() {
    assert_eq!(Text::from("a\n\u{1b}[2J").to_string(), "a\\n\\u{1b}[2J");
    assert_eq!(Text::from("é".repeat(500)).to_string(), "é".repeat(200) + "…");
    assert_eq!(Text::from(&b"\xff"[..]).as_bytes(), b"\xff");
}
