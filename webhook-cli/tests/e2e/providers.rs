//! What single providers need of `webhook serve`: handshakes, batches and signed URLs.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::PermissionsExt;

use reqwest::Response;
use serde_json::Value;

use crate::harness::*;
use crate::signatures::{body_of, headers_of, vectors};

fn vector(provider: &str, name: &str) -> Value {
    vectors().into_iter().find(|v| v["provider"] == provider && v["name"] == name).unwrap()
}

/// A source named after each vector's provider, with its secret and a window that reaches it.
fn setup_for(vectors: &[&Value], target: &Target) -> Setup {
    let table = |vector: &&Value| {
        let name = vector["provider"].as_str().unwrap();
        let signs_time = webhook_kit::providers::by_name(name).unwrap().coverage().time();
        let tolerance = if signs_time { "tolerance = \"36500d\"" } else { "" };
        format!(
            "[sources.{name}]\nprovider = \"{name}\"\nsecret_env = [\"{name}\"]\n\
             public_url = {}\nforward_to = \"{}\"\n{tolerance}\n",
            vector["url"],
            target.url()
        )
    };
    vectors.iter().fold(
        Setup::new(&String::from_iter(vectors.iter().map(table))),
        |setup, vector| {
            setup.env(vector["provider"].as_str().unwrap(), vector["secrets"][0].as_str().unwrap())
        },
    )
}

async fn post(node: &Node, vector: &Value, body: Vec<u8>) -> Response {
    let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
    let request =
        client.post(format!("{}/in/{}", node.url(), vector["provider"].as_str().unwrap()));
    let request = headers_of(vector)
        .into_iter()
        .fold(request, |request, (name, value)| request.header(name, value));
    request.body(body).send().await.unwrap()
}

async fn answer(response: Response) -> (u16, String) {
    (response.status().as_u16(), response.text().await.unwrap())
}

#[tokio::test]
async fn handshakes_are_answered_after_their_check_and_never_stored() {
    let target = Target::start().await;
    let cases = [
        (vector("slack", "url_verification"), 200, "testExampleChallenge0001"),
        (vector("zoom", "url_validation"), 200, "a77667ba05d14bb8fb96f565ee71af24"),
        (vector("discord", "interaction_ping"), 200, r#"{"type":1}"#),
        (vector("discord", "webhook_event_ping"), 204, ""),
    ];
    let node = setup_for(&[&cases[0].0, &cases[1].0, &cases[2].0], &target).serve().await;
    for (vector, status, words) in &cases {
        let (answered, text) = answer(post(&node, vector, body_of(vector)).await).await;
        assert!(answered == *status && text.contains(words), "{answered} {text}");
        let (refused, text) =
            answer(post(&node, vector, [body_of(vector), b" ".into()].concat()).await).await;
        assert!(refused == 401 && (words.is_empty() || !text.contains(words)), "{refused} {text}");
    }

    let event = vector("discord", "webhook_event_has_no_id");
    assert_eq!(post(&node, &event, body_of(&event)).await.status(), 204);
    let calls = target.wait_for(1).await;
    assert_eq!(Vec::from_iter(calls.iter().map(|call| &call.body)), [&body_of(&event)]);
}

#[tokio::test]
async fn the_handshake_of_meta_needs_the_verify_token() {
    let meta = "[sources.meta]\nprovider = \"meta\"\nsecret_env = [\"CRM_SECRET\"]\nverify_token_env = \"TOKEN\"";
    let node = Setup::new(meta).env("TOKEN", "tulip-42\n").serve().await;
    let get = async |token| {
        let query = format!("hub.mode=subscribe&hub.challenge=1158&hub.verify_token={token}");
        answer(node.get(&format!("/in/meta?{query}")).await).await
    };
    assert_eq!(get("tulip-42").await, (200, "1158".into()));
    assert_eq!(get("tulip-43").await.0, 401);
    assert!(!node.process.log().contains("tulip"));
}

#[tokio::test]
async fn each_event_of_a_batch_is_forwarded_once_and_alone() {
    let target = Target::start().await;
    let batches = [vector("sendgrid", "batch_of_three"), vector("hubspot", "batch_of_three")];
    let last = vector("adyen", "valid");
    let node = setup_for(&[&batches[0], &batches[1], &last], &target).serve().await;
    for batch in batches.iter().chain(&batches) {
        assert_eq!(post(&node, batch, body_of(batch)).await.status(), 200);
    }
    assert_eq!(answer(post(&node, &last, body_of(&last)).await).await, (200, "[accepted]".into()));

    let calls = target.wait_for(7).await;
    assert_eq!(
        BTreeSet::from_iter(calls.iter().map(|call| call.header("webhook-id"))).len(),
        calls.len()
    );
    assert_eq!(calls.len(), 7);
    let sent = [body_of(&batches[0]), body_of(&batches[1]), body_of(&last)].concat();
    for call in calls {
        assert!(serde_json::from_slice::<Value>(&call.body).unwrap().is_object());
        assert!(sent.windows(call.body.len()).any(|part| part == call.body));
    }
}

#[tokio::test]
async fn a_signed_url_verifies_behind_a_proxy() {
    let target = Target::start().await;
    let public = "https://hooks.example.test/sms";
    let twilio = "[sources.sms]\nprovider = \"twilio\"\nsecret_env = [\"CRM_SECRET\"]\n";
    let refused = Setup::new(twilio).run("serve --config webhook.toml").await;
    assert!(refused.code == Some(2) && refused.stderr.contains("public_url"), "{refused:?}");

    let setup = Setup::new(&format!(
        "{twilio}public_url = \"{public}\"\nforward_to = \"{}\"",
        target.url()
    ));
    let setup = setup.file("form", "Body=hi&From=1").file("json", "{}");
    let node = setup.serve().await;
    let send = async |options: &str| {
        let to =
            format!("{}/in/sms?inn=King's --provider twilio --secret-env CRM_SECRET", node.url());
        setup.run(&format!("send {to} {options}")).await.stdout
    };
    assert!(send("--body form").await.contains("401"));
    assert!(send(&format!("--body form --url {public}")).await.contains("200 OK"));
    assert_eq!(target.wait_for(1).await[0].header("webhook-query"), "inn=King%27s");
    assert!(send(&format!("--body json --url {public}")).await.contains("200 OK"));

    // A provider sends the query unescaped, which an HTTP client will not do.
    let options = format!("--provider twilio --secret-env CRM_SECRET --url {public}?inn=King's");
    let headers = setup.run(&format!("sign {options}")).await.stdout.replace('\n', "\r\n");
    let mut raw = tokio::net::TcpStream::connect(node.address()).await.unwrap();
    let request = format!("GET /in/sms?inn=King's HTTP/1.1\r\nhost: x\r\n{headers}\r\n");
    tokio::io::AsyncWriteExt::write_all(&mut raw, request.as_bytes()).await.unwrap();
    let calls = target.wait_for(3).await;
    assert!(calls.iter().any(|call| call.header("webhook-query") == "inn=King's"));
}

#[tokio::test]
async fn a_custom_scheme_serves_in_the_file_and_at_the_terminal() {
    let target = Target::start().await;
    let scheme = "signature_header = \"X-Kwill-Signature\"\nsigned_content = \"{timestamp}.{body}\"\n\
                  timestamp_header = \"X-Kwill-Timestamp\"\nid_header = \"X-Kwill-Event-Id\"\n";
    let source = CRM.replace("standard", "custom");
    let setup = Setup::new(&format!(
        "{source}forward_to = \"{}\"\n[sources.crm.scheme]\n{scheme}",
        target.url()
    ));
    let setup = setup.file("scheme.toml", scheme);
    let node = setup.serve().await;
    for id in ["e1", "e1", "e2"] {
        let options =
            format!("--provider custom --scheme scheme.toml --secret-env CRM_SECRET --id {id}");
        assert_eq!(setup.run(&format!("send {}/in/crm {options}", node.url())).await.code, Some(0));
    }
    let calls = target.wait_for(2).await;
    let mut ids = Vec::from_iter(calls.iter().map(|call| call.event_id()));
    ids.sort();
    assert_eq!(ids, ["e1", "e2"]);

    let unsigned_body = format!("{source}[sources.crm.scheme]\n{}", scheme.replace("{body}", ""));
    for (config, key) in [(source, "sources.crm.scheme"), (unsigned_body, "signed_content")] {
        let refused = Setup::new(&config).run("serve --config webhook.toml").await;
        assert!(refused.code == Some(2) && refused.stderr.contains(key), "{refused:?}");
    }
}

#[tokio::test]
async fn a_sender_that_cannot_sign_is_probed_and_each_of_its_requests_is_an_event() {
    let target = Target::start().await;
    let setup = Setup::new(&format!(
        "[sources.alerts]\nprovider = \"token\"\ntoken_header = \"X-Api-Key\"\n\
         secret_env = [\"CRM_SECRET\"]\ndeduplicate = false\nanswer_probes = true\n\
         forward_to = \"{}\"\n[sources.old]\nprovider = \"basic\"\nsecret_env = [\"PAIR\"]",
        target.url()
    ));
    let setup = setup.env("PAIR", "ann:pw").file("body", "{}");
    let node = setup.serve().await;
    assert_eq!(answer(node.get("/in/alerts").await).await, (200, String::new()));
    let send = format!(
        "send {}/in/alerts --provider token --secret-env CRM_SECRET --body body",
        node.url()
    );
    assert_eq!(setup.run(&send).await.code, Some(1));
    for _ in 0..2 {
        assert_eq!(setup.run(&format!("{send} --token-header x-api-key")).await.code, Some(0));
    }
    let calls = target.wait_for(2).await;
    assert_eq!(Vec::from_iter(calls.iter().map(|call| &call.body[..])), [b"{}", b"{}"]);

    let bare = serde_json::json!({ "provider": "old", "headers": [] });
    let refused = post(&node, &bare, Vec::new()).await;
    assert_eq!(refused.status(), 401);
    assert_eq!(refused.headers()["www-authenticate"], "Basic realm=\"webhooks\"");
}

#[tokio::test]
async fn xero_dropbox_and_notion_get_their_exact_answers() {
    let target = Target::start().await;
    let xero = vector("xero", "intent_to_receive");
    let (dropbox, notion) = (vector("dropbox", "valid"), vector("notion", "valid"));
    let node = setup_for(&[&xero, &dropbox, &notion], &target).serve().await;
    let accepted = post(&node, &xero, body_of(&xero)).await;
    assert!(!accepted.headers().contains_key("set-cookie"));
    assert_eq!(answer(accepted).await, (200, String::new()));
    assert_eq!(answer(post(&node, &xero, b"{}".into()).await).await, (401, String::new()));

    let echo = node.get("/in/dropbox?challenge=%3Cb%3E").await;
    let labels =
        ["content-type", "x-content-type-options"].map(|name| echo.headers()[name].clone());
    assert_eq!(labels, ["text/plain", "nosniff"]);
    assert_eq!(answer(echo).await, (200, "<b>".into()));

    let set_up = post(&node, &notion, br#"{"verification_token":"secret_abc"}"#.into()).await;
    assert_eq!(answer(set_up).await, (200, String::new()));
    for _ in 0..2 {
        assert_eq!(post(&node, &dropbox, body_of(&dropbox)).await.status(), 200);
    }
    assert!(target.wait_for(2).await.iter().all(|call| call.body == body_of(&dropbox)));
    let log = node.process.log();
    assert!(log.contains("set verification_token_to") && !log.contains("secret_abc"), "{log}");
}

#[tokio::test]
async fn the_token_of_notion_goes_to_a_private_file_and_not_to_the_log() {
    let setup = Setup::new(
        "[sources.notion]\nprovider = \"notion\"\nsecret_env = [\"CRM_SECRET\"]\n\
         verification_token_to = \"token\"",
    );
    let node = setup.serve().await;
    let body = br#"{"verification_token":"secret_abc"}"#.into();
    assert_eq!(post(&node, &vector("notion", "valid"), body).await.status(), 200);
    assert_eq!(fs::read_to_string(setup.path("token")).unwrap(), "secret_abc");
    assert_eq!(fs::metadata(setup.path("token")).unwrap().permissions().mode() & 0o777, 0o600);
    assert!(!node.process.log().contains("secret_abc"));
}

#[tokio::test]
async fn a_source_of_wise_does_not_start_without_require() {
    let setup = Setup::new("[sources.wise]\nprovider = \"wise\"\nsecret_env = [\"KEY\"]");
    let setup = setup.env("KEY", vector("wise", "valid")["secrets"][0].as_str().unwrap());
    let refused = setup.run("serve --config webhook.toml --check").await;
    assert!(refused.code == Some(2) && refused.stderr.contains("wise.require"), "{refused:?}");
}
