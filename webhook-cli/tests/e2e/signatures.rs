//! The terminal tools: `providers`, `verify`, `inspect`, `sign` and `send`.

use std::io::Write;
use std::process::Stdio;

use axum::response::Redirect;
use base64::prelude::*;
use serde_json::{Value, json};
use webhook_kit::verify::Trust;

use crate::harness::*;

const STRIPE: &str = "--provider stripe --secret-env CRM_SECRET";

pub(crate) fn vectors() -> Vec<Value> {
    let folder =
        std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../webhook-verify/tests/vectors"));
    let paths = folder.unwrap().map(|entry| entry.unwrap().path());
    let files = paths.filter(|path| path.extension().is_some_and(|end| end == "jsonl"));
    let lines = String::from_iter(files.map(|path| std::fs::read_to_string(path).unwrap()));
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

pub(crate) fn body_of(vector: &Value) -> Vec<u8> {
    BASE64_STANDARD.decode(vector["body_base64"].as_str().unwrap()).unwrap()
}

pub(crate) fn headers_of(vector: &Value) -> Vec<(String, String)> {
    serde_json::from_value(vector["headers"].clone()).unwrap()
}

fn json_of(finished: &Finished) -> Value {
    serde_json::from_str(&finished.stdout).unwrap_or_else(|_| panic!("{finished:?}"))
}

#[test]
fn every_vector_gets_its_verdict_its_id_and_its_exit_status() {
    let (setup, vectors) = (Setup::exactly(""), vectors());
    assert!(vectors.len() >= 580);
    for vector in vectors {
        let mut command = setup.command("verify --json --tolerance 300s --body -");
        for option in ["provider", "url", "method"] {
            command.args([&format!("--{option}"), vector[option].as_str().unwrap()]);
        }
        command.args(["--now", &vector["now"].to_string()]);
        for (index, secret) in vector["secrets"].as_array().unwrap().iter().enumerate() {
            let name = format!("SECRET_{index}");
            command.env(&name, secret.as_str().unwrap()).args(["--secret-env", &name]);
        }
        for (name, value) in headers_of(&vector) {
            command.args(["-H", &format!("{name}: {value}")]);
        }
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(&body_of(&vector)).unwrap();
        let output = child.wait_with_output().unwrap();

        let case = format!("{} {}", vector["provider"], vector["name"]);
        let printed: Value = serde_json::from_slice(&output.stdout).expect(&case);
        assert_eq!(
            [&printed["result"], &printed["event_id"]],
            [&vector["expect"], &vector["event_id"]],
            "{case}"
        );
        assert_eq!(output.status.code(), Some(i32::from(vector["expect"] != "ok")), "{case}");
        assert_eq!(printed["hint"].is_null(), vector["expect"] == "ok", "{case}");
    }
}

#[tokio::test]
async fn what_sign_prints_verifies_for_every_provider_with_a_shared_secret() {
    let body = r#"{"notificationItems":[{"NotificationRequestItem":{"pspReference":"é\u007f"}}]}"#;
    let setup = Setup::exactly("")
        .env("HEX", &"ab".repeat(32))
        .env("PAIR", "ann:pw")
        .file("json", body)
        .file("form", "a=1");
    let providers = json_of(&setup.run("providers --json").await);
    let names =
        Vec::from_iter(providers.as_array().unwrap().iter().map(|p| p["name"].as_str().unwrap()));
    assert!(names.len() >= 65);
    let table = setup.run("providers").await.stdout;
    for name in names {
        assert!(table.contains(&format!("\n{name} ")));
        if webhook_kit::providers::by_name(name).unwrap().trust() != Trust::Secret {
            continue;
        }
        let secret =
            if ["basic", "braintree", "chargebee"].contains(&name) { "PAIR" } else { "HEX" };
        let options = format!("--provider {name} --secret-env {secret} --url https://h.test/a?b=1");
        let file = if name == "twilio" { "form" } else { "json" };
        let signed = setup.run(&format!("sign {options} --body {file}")).await;
        if name.starts_with("discord") || ["sendgrid", "wise"].contains(&name) {
            assert!(signed.code == Some(2) && signed.stderr.contains("cannot sign"), "{signed:?}");
            continue;
        }
        let printed = format!("\n{}", signed.stdout);
        let (headers, new_body) = printed.split_once("\n\n").unwrap_or((&printed, ""));
        let setup = setup.clone().file("headers", headers).file("signed", new_body);
        let file = if new_body.is_empty() { file } else { "signed" };
        let checked = setup.run(&format!("verify {options} --headers headers --body {file}")).await;
        assert_eq!(checked.code, Some(0), "{name}: {checked:?}");
    }
}

#[tokio::test]
async fn verify_names_the_mistake_and_still_refuses() {
    let setup = Setup::exactly("").file("body", "{}").file("saved", "{}\n");
    let signed = setup.run(&format!("sign {STRIPE} --body body --now 1000")).await.stdout;
    let pasted = format!("\u{feff}> POST /in/x HTTP/1.1\r\n> {}\r\n> \r\n", signed.trim());
    let setup = setup.file("headers", pasted).file("other", r#"{"a":1}"#);
    let cases = [
        ("--body body --now 1000", 0, "ok"),
        ("--body body --now 5000 --tolerance 2h", 0, "ok"),
        ("--body saved --now 1000", 1, "a newline was added"),
        ("--body body --now 1600", 1, "600 s"),
        ("--now 1000", 1, "--body"),
        ("--body other -H Content-Length:2", 1, "has 7 bytes, but Content-Length says 2"),
    ];
    for (options, code, words) in cases {
        let finished = setup.run(&format!("verify {STRIPE} --headers headers {options}")).await;
        assert!(finished.code == Some(code) && finished.stdout.contains(words), "{finished:?}");
    }
}

#[tokio::test]
async fn a_usage_or_secret_error_exits_with_2_and_names_the_cause() {
    let setup = Setup::exactly("")
        .env("PASTED", "v1,whsec_tulip")
        .env("BLANK", " ")
        .file("headers", "A: b\ntulip");
    let cases = [
        ("verify --provider unheard --secret-env CRM_SECRET", "must be one of adyen"),
        ("verify --provider stripe", "--secret-env"),
        ("verify --provider stripe --secret-env UNSET", "is not set"),
        ("verify --provider stripe --secret-env BLANK", "BLANK is blank"),
        ("verify --provider stripe --secret-env whsec_tulip", "its value"),
        ("verify --provider svix --secret-env PASTED", "starts with \"v1,\""),
        ("verify --provider square --secret-env CRM_SECRET", "--url"),
        ("verify --provider custom --secret-env CRM_SECRET", "--scheme"),
        (&format!("verify {STRIPE} --headers headers"), "line 2"),
        (&format!("verify {STRIPE} -H tulip"), "no colon"),
        (&format!("verify {STRIPE} --body absent"), "--body"),
        (&format!("verify {STRIPE} --now 1790000000000"), "milliseconds"),
        (&format!("verify {STRIPE} --tolerance 300"), "unit"),
        ("sign --provider mailgun --secret-env CRM_SECRET", "JSON object"),
        (&format!("send localhost:1/in {STRIPE}"), "http://"),
        ("inspect", "no headers"),
    ];
    for (arguments, words) in cases {
        let finished = setup.run(arguments).await;
        assert!(
            finished.code == Some(2) && finished.stderr.contains(words),
            "{arguments}: {finished:?}"
        );
        assert!(finished.stdout.is_empty() && !finished.stderr.contains("tulip"), "{finished:?}");
    }
}

#[tokio::test]
async fn inspect_shows_the_facts_and_hides_signatures_and_credentials() {
    let signature = "ab".repeat(32);
    let slack = format!(
        "Authorization: Bearer tulip\nX-Slack-Signature: v0={signature}\n\
         X-Slack-Request-Timestamp: 1790000000\nX-Slack-Retry-Num: 2\n"
    );
    let setup = Setup::exactly("")
        .file("slack", slack)
        .file("body", r#"{"event_id":"Ev\u001b[2J","event":{"type":"message"},"token":"tulip"}"#)
        .file("gitlab", "X-Gitlab-Token: tulip\nX-Gitlab-Event: Push Hook")
        .file("broken", "svix-id: msg_1\nsvix-signature: tulip");

    let arguments = "inspect --headers slack --body body --now 1790000042";
    let expected = json!({
        "provider": "slack", "event_id": "Ev\u{1b}[2J", "delivery_id": null, "event_type": "message",
        "signed_at": "2026-09-21T14:13:20Z", "age_seconds": 42, "retry_number": 2, "problems": [],
        "headers": { "x-slack-retry-num": "2" },
    });
    assert_eq!(json_of(&setup.run(&format!("{arguments} --json")).await), expected);

    let cases = [
        (arguments, ["Ev\\u{1b}[2J", "42 s ago"]),
        ("inspect --headers gitlab", ["gitlab\n", "Push Hook"]),
        ("inspect --headers broken", ["svix-timestamp is missing", "svix-signature is malformed"]),
        ("inspect -H Cookie:tulip", ["provider", "unknown"]),
        (
            "inspect -H X-Kwill-Event-Id:e1 -H X-Kwill-Signature:tulip -H X-Api-Key:tulip",
            ["x-kwill-event-id: e1", "x-kwill-signature: (hidden)"],
        ),
        (
            "inspect -H X-Shopify-Hmac-Sha256:tulip -H X-Shopify-Event-Id:e1",
            ["shopify\n", "x-shopify-event-id: e1"],
        ),
    ];
    for (arguments, words) in cases {
        let shown = setup.run(arguments).await.stdout;
        assert!(words.iter().all(|words| shown.contains(words)), "{shown}");
        assert!(!shown.contains("tulip") && !shown.contains(&signature), "{shown}");
    }
}

#[tokio::test]
async fn send_posts_the_exact_bytes_and_follows_no_redirect() {
    let target = Target::replying(&[Reply::Status(200), Reply::Status(500)]).await;
    let setup = Setup::exactly("").file("body", b"{ \"a\":\xff}\r\n");
    let send = async |url: &str| {
        let options = "--provider github --secret-env CRM_SECRET --id d1 -H X-GitHub-Event:push";
        setup.run(&format!("send {url} {options} --body body")).await
    };
    assert_eq!([send(target.url()).await.code, send(target.url()).await.code], [Some(0), Some(1)]);
    let call = target.calls().remove(0);
    assert_eq!(call.body, &b"{ \"a\":\xff}\r\n"[..]);
    let headers =
        ["x-github-delivery", "x-github-event", "content-type"].map(|name| call.header(name));
    assert_eq!(headers, ["d1", "push", "application/json"]);

    let redirect = Redirect::temporary(target.url());
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    tokio::spawn(
        axum::serve(listener, axum::Router::new().fallback(async || redirect)).into_future(),
    );
    let redirected = send(&url).await;
    assert!(redirected.code == Some(1) && redirected.stdout.contains("307"), "{redirected:?}");
    assert_eq!(target.calls().len(), 2);
}

#[tokio::test]
async fn send_keeps_the_id_of_a_captured_request_and_drops_its_signatures() {
    let target = Target::start().await;
    let captured = "X-Shopify-Webhook-Id: w1\nShopify-Hmac-Sha256: old\nX-Shopify-Topic: a/b";
    let setup = Setup::exactly("").file("headers", captured);
    for more in ["", "--id w2"] {
        let options = "--provider shopify --secret-env CRM_SECRET --headers headers";
        let sent = setup.run(&format!("send {} {options} {more}", target.url())).await;
        assert_eq!(sent.code, Some(0), "{sent:?}");
    }
    let calls = target.calls();
    let ids = Vec::from_iter(calls.iter().map(|call| call.header("x-shopify-webhook-id")));
    assert_eq!(ids, ["w1", "w2"]);
    assert!(!calls[0].headers.contains_key("shopify-hmac-sha256"));
    assert_eq!(calls[0].header("x-shopify-topic"), "a/b");
}

#[tokio::test]
async fn a_refusal_that_no_mistake_explains_points_at_what_is_signed() {
    let setup = Setup::exactly("");
    let twilio = "--provider twilio --url https://h.test/a --method GET \
                  -H X-Twilio-Signature:AAAAAAAAAAAAAAAAAAAAAAAAAAA=";
    for (options, words) in
        [(twilio, "--url"), ("--provider gitlab -H X-Gitlab-Token:x", "another secret")]
    {
        let shown = setup.run(&format!("verify --secret-env CRM_SECRET {options}")).await.stdout;
        assert!(shown.contains(words) && !shown.contains("--body"), "{shown}");
    }
}

#[tokio::test]
async fn verify_names_the_way_to_use_a_secret_that_the_sender_takes_as_text() {
    let setup =
        Setup::exactly("").env("TYPED", "my secret!").env("WRONG", "not mine!").file("body", "{}");
    let signed = setup.run("sign --provider polar --secret-env TYPED --body body").await.stdout;
    let setup = setup.file("headers", signed);
    let verify = "verify --provider standard --headers headers --body body --secret-env";
    let refused = setup.run(&format!("{verify} TYPED")).await;
    assert!(refused.code == Some(1) && refused.stdout.contains("as plain text"), "{refused:?}");
    let unusable = setup.run(&format!("{verify} WRONG")).await;
    assert!(unusable.code == Some(2) && unusable.stderr.contains("not base64"), "{unusable:?}");
}

#[tokio::test]
async fn the_configuration_that_is_printed_for_each_provider_loads() {
    let shown = Setup::exactly("").run("providers PagerDuty").await.stdout;
    assert!(shown.contains("after 3 dropped events") && shown.contains("\n[sources.pagerduty]\n"));

    let (all, vectors) = (json_of(&Setup::exactly("").run("providers --json").await), vectors());
    let all = all.as_array().unwrap();
    let tables = String::from_iter(all.iter().map(|it| it["configuration"].as_str().unwrap()));
    let mut setup = Setup::new(&tables).env("META_VERIFY_TOKEN", "tulip");
    for name in all.iter().map(|it| it["name"].as_str().unwrap()) {
        let like = name.replace("_interactions", "").replace("basic", "chargebee");
        let vector = vectors.iter().find(|it| it["provider"] == like && it["name"] == "valid");
        let secret = vector
            .map_or("00112233445566778899aabbccddeeff", |it| it["secrets"][0].as_str().unwrap());
        setup = setup.env(&format!("{}_SECRET", name.to_uppercase()), secret);
    }
    let checked = setup.run("serve --config webhook.toml --check").await;
    assert_eq!(checked.code, Some(0), "{checked:?}");
}
