use serde_json::{Value, json};
use webhook_core::{Answer, Reception, Request, Secret, Source};
use webhook_verify::providers;

use crate::support::{Sent, URL, Vector, now, receive, secret, source};

fn answer(source: &Source, request: &Request<'_>) -> Result<Answer, u16> {
    match receive(source, request).map_err(|refusal| refusal.status())? {
        Reception::Handshake(answer) => Ok(answer),
        Reception::Events(events) => panic!("events: {events:?}"),
    }
}

fn reply(name: &str, sent: &Sent) -> Result<(u16, String), u16> {
    let answer = answer(&source(name), &sent.request())?;
    Ok((answer.status(), String::from_utf8(answer.body().to_vec()).unwrap()))
}

fn unsigned(method: &str, query: &str, body: &str) -> Sent {
    Sent {
        method: method.into(),
        url: format!("{URL}{query}"),
        headers: Vec::new(),
        body: body.into(),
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
fn the_ssl_check_of_slack_is_answered_signed_or_not() {
    let sent = Sent::signed("slack", "ssl_check=1&token=t");
    assert_eq!(reply("slack", &sent), Ok((200, String::new())));
    let unsigned = sent.without("X-Slack-Signature");
    assert_eq!(reply("slack", &unsigned), Ok((200, String::new())));
    assert_eq!(reply("slack", &unsigned.replacing("check=1", "check=0")), Err(401));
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

#[test]
fn dropbox_and_woocommerce_are_answered_with_no_signature() {
    assert_eq!(reply("dropbox", &unsigned("GET", "?challenge=a%3Cb", "")), Ok((200, "a<b".into())));
    assert_eq!(reply("dropbox", &unsigned("POST", "?challenge=a", "{}")), Err(401));
    assert_eq!(reply("dropbox", &unsigned("GET", "", "")), Err(401));
    let ping =
        |body| unsigned("POST", "", body).with("Content-Type", "application/x-www-form-urlencoded");
    assert_eq!(reply("woocommerce", &ping("webhook_id=7")), Ok((200, String::new())));
    assert_eq!(reply("woocommerce", &ping("webhook_id=7&id=1")), Err(401));
}

#[test]
fn twitch_is_answered_by_its_signed_body_whatever_its_header_says() {
    let kind = "Twitch-Eventsub-Message-Type";
    let sent = Sent::signed("twitch", r#"{"challenge":"pog-1","subscription":{}}"#);
    assert_eq!(
        reply("twitch", &sent.clone().with(kind, "notification")),
        Ok((200, "pog-1".into()))
    );
    assert_eq!(reply("twitch", &sent.replacing("pog", "gop")), Err(401));
    let event = Sent::signed("twitch", r#"{"event":{"challenge":"a"}}"#);
    assert_eq!(
        event.with(kind, "webhook_callback_verification").events(&source("twitch")).len(),
        1
    );
}

#[test]
fn the_token_of_notion_reaches_the_operator_and_is_not_adopted() {
    let (saved, taken) = std::sync::mpsc::channel();
    let source = source("notion");
    let saving = source.clone().on_offered_secret(move |token| {
        saved.send(token.expose().to_owned()).map_err(std::io::Error::other)
    });
    let told = |source: &Source, token: &str| {
        let sent = unsigned("POST", "", &json!({ "verification_token": token }).to_string());
        answer(source, &sent.request()).unwrap().for_operator().map(str::to_owned)
    };
    for (source, words) in [(&source, "set verification_token_to"), (&saving, "it was saved")] {
        let message = told(source, "secret_abc").unwrap();
        assert!(message.contains(words) && !message.contains("secret_abc"), "{message}");
    }
    for token in ["a\nERROR b", secret("notion", 1).expose()] {
        assert_eq!(told(&saving, token), None);
    }
    assert_eq!(Vec::from_iter(taken.try_iter()), ["secret_abc"]);
    let by_token = Sent::signed_by(source.provider(), Secret::new("secret_abc"), URL, b"{}");
    assert_eq!(answer(&source, &by_token.request()), Err(401));
}

#[test]
fn the_answer_to_a_challenge_of_braintree_signs_no_event() {
    let ask =
        |text: &str| reply("braintree", &unsigned("GET", &format!("?bt_challenge={text}"), ""));
    let challenge = "20f9f8ed05f77439fe955c977e4c8a53";
    let (_, signature) = ask(challenge).unwrap();
    assert!(signature.starts_with("ann|") && signature.len() == 44, "{signature}");
    let forged = unsigned("POST", "", &format!("bt_signature={signature}&bt_payload={challenge}"));
    assert_eq!(forged.result("braintree"), "malformed_header");
    assert_eq!(ask("PG5vdGlmaWNhdGlvbi8+Cg00"), Err(401));
}

#[test]
fn a_bare_probe_is_answered_where_the_source_or_its_provider_says_so() {
    let status = |source: &Source, sent: Sent| {
        answer(source, &sent.request()).map_or_else(|status| status, |answer| answer.status())
    };
    let head = || unsigned("HEAD", "", "");
    let defaults = ["trello", "intercom", "stripe"].map(|name| status(&source(name), head()));
    assert_eq!(defaults, [200, 200, 405]);
    assert_eq!(status(&source("trello").answer_probes(false), head()), 405);

    for provider in providers::all() {
        let source = source(provider.name()).answer_probes(true);
        assert_eq!([head(), unsigned("GET", "", "")].map(|it| status(&source, it)), [200; 2]);
        assert_eq!(status(&source, unsigned("POST", "", "{}")), 401, "{provider:?}");
    }
    // Each of these may be an event, which a 200 would lose.
    let probed = |name| source(name).answer_probes(true);
    assert_eq!(status(&probed("twilio"), unsigned("GET", "?CallSid=1", "")), 401);
    assert_eq!(
        status(&probed("token"), Sent { method: "GET".into(), ..Sent::signed("token", "") }),
        405
    );
}
