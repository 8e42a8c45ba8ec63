use serde_json::{Value, json};
use webhook_core::{Answer, Reception, Request, Secret, Source};
use webhook_verify::providers;

use crate::support::{Sent, Vector, now, receive, secret, source};

fn answer(source: &Source, request: &Request<'_>) -> Result<Answer, u16> {
    match receive(source, request).map_err(|refusal| refusal.status())? {
        Reception::Handshake(answer) => Ok(answer),
        Reception::Events(events) => panic!("events: {events:?}"),
    }
}

fn json_of(answer: &Answer) -> Value {
    assert_eq!((answer.status(), answer.content_type()), (200, Some("application/json")));
    serde_json::from_slice(answer.body()).unwrap()
}

#[test]
fn slack_gets_its_challenge_back_only_when_signed() {
    let sent = Sent::signed("slack", r#"{"challenge":"a\"b","type":"url_verification"}"#);
    let reply = answer(&source("slack"), &sent.request()).unwrap();
    assert_eq!(json_of(&reply), json!({ "challenge": "a\"b" }));
    assert_eq!(answer(&source("slack"), &sent.replacing("a\\", "c\\").request()), Err(401));
}

#[test]
fn the_ssl_check_of_slack_is_answered_only_when_signed() {
    let sent = Sent::signed("slack", "ssl_check=1&token=t");
    assert_eq!(answer(&source("slack"), &sent.request()), Ok(Answer::empty(200)));
    assert_eq!(answer(&source("slack"), &sent.without("X-Slack-Signature").request()), Err(401));
}

#[test]
fn an_event_that_mentions_a_handshake_is_an_event() {
    let body =
        r#"{"type":"event_callback","event":{"type":"url_verification","text":"a&ssl_check=1&b"}}"#;
    assert_eq!(Sent::signed("slack", body).events(&source("slack")).len(), 1);
}

#[test]
fn zoom_is_answered_with_the_secret_that_signed() {
    let vector = Vector::named("zoom", "url_validation");
    let zoom = providers::zoom([secret("zoom", 9), vector.secrets().remove(0)]).unwrap();
    let zoom = Source::new("x", zoom).unwrap();
    let expected = json!({
        "plainToken": "FakePlainToken00000001",
        "encryptedToken": "a77667ba05d14bb8fb96f565ee71af24736f0dfcfa119610b97976428e47979c",
    });
    assert_eq!(json_of(&answer(&zoom, &vector.sent().request()).unwrap()), expected);
    assert_eq!(answer(&zoom, &vector.sent().replacing("FakePlain", "v0:1:").request()), Err(401));
}

#[test]
fn both_products_of_discord_get_their_ping_answered_and_keep_their_events() {
    for (name, success) in [("discord", 204), ("discord_interactions", 202)] {
        let source = source(name);
        let reply = |body| answer(&source, &Sent::signed(name, body).request()).unwrap();
        assert_eq!(json_of(&reply(r#"{"id":"1","type":1}"#)), json!({ "type": 1 }));
        assert_eq!(reply(r#"{"type":0}"#), Answer::empty(204));
        for event in [r#"{"type":1,"event":{"type":"ENTITLEMENT_CREATE"}}"#, r#"{"type":2}"#] {
            assert_eq!(Sent::signed(name, event).events(&source).len(), 1);
        }
        assert_eq!(source.provider().success(), &Answer::empty(success));
        let forged = Sent::signed(name, r#"{"type":2}"#).replacing("2", "1");
        assert_eq!(answer(&source, &forged.request()), Err(401));
    }
}

#[test]
fn meta_is_answered_only_with_its_verify_token() {
    let get = |source: &Source, query: &str| {
        let (headers, target) = ([("accept", "*/*")], format!("/in/x?{query}"));
        answer(source, &Request::new(&headers, b"").with_method("GET").with_target(&target))
    };
    let query =
        |token: &str| format!("hub.mode=subscribe&hub.verify_token={token}&hub.challenge=1158");
    let meta = source("meta").verify_token(Secret::new("tulip 42"));
    let reply = get(&meta, &query("tulip%2042")).unwrap();
    assert_eq!((reply.status(), &reply.body()[..]), (200, &b"1158"[..]));

    let wrong_mode = query("tulip+42").replace("subscribe", "other");
    for refused in
        [query("tulip"), query(""), query(secret("meta", 1).expose()), wrong_mode, "".into()]
    {
        assert_eq!(get(&meta, &refused), Err(401), "{refused}");
    }
    assert_eq!(get(&source("meta"), &query("")), Err(401));
    assert_eq!(get(&source("meta").verify_token(Secret::new("")), &query("")), Err(401));
    let expired = source("meta").verify_token(Secret::new("t").expires_at(now()));
    assert_eq!(get(&expired, &query("t")), Err(401));
    assert_eq!(get(&source("github"), &query("t")), Err(405));
}

#[test]
fn a_verify_token_that_can_do_nothing_is_refused() {
    assert!(source("meta").verify_token(Secret::new("t")).validate().is_ok());
    assert!(source("meta").verify_token(Secret::new(" ")).validate().is_err());
    assert!(source("github").verify_token(Secret::new("t")).validate().is_err());
}
