use webhook_core::{Answer, Reception, Request, Secret, Source, VerifyError};

use crate::support::{PING, SECRET, at, provider, reception, source, source_of};

fn echo(_: &Request<'_>, token: &Secret) -> Result<Answer, VerifyError> {
    Ok(Answer::new(200, "text/plain", token.expose().to_owned()))
}

fn challenged() -> Source {
    source_of(provider().methods(&["GET", "POST"]).challenge(echo))
}

fn answer(source: &Source, request: &Request<'_>) -> Result<Answer, u16> {
    match reception(source, request, 1000).map_err(|refusal| refusal.status())? {
        Reception::Handshake(answer) => Ok(answer),
        Reception::Events(events) => panic!("events: {events:?}"),
    }
}

#[test]
fn a_ping_is_answered_only_after_its_check() {
    let ping = |proof| answer(&source(), &Request::new(&[("x-proof", proof)], PING));
    assert_eq!([ping(SECRET), ping("wrong")], [Ok(Answer::empty(204)), Err(401)]);
}

#[test]
fn a_challenge_is_a_get_and_needs_a_live_token() {
    let send = |method, token| {
        let request = Request::new(&[("accept", "*/*")], b"").with_method(method);
        answer(&challenged().verify_token(token), &request).map(|answer| answer.body().clone())
    };
    let until = |end| Secret::new("t").expires_at(at(end));
    assert_eq!(send("GET", until(1001)), Ok("t".into()));
    assert_eq!(send("POST", until(1001)), Err(401));
    for token in [until(1000), until(999), Secret::new("")] {
        assert_eq!(send("GET", token), Err(401));
    }
}

#[test]
fn a_verify_token_that_can_do_nothing_is_refused() {
    let is_valid =
        |source: Source, token| source.verify_token(Secret::new(token)).validate().is_ok();
    assert!(is_valid(challenged(), "t"));
    assert!(!is_valid(challenged(), " ") && !is_valid(source(), "t"));
}
