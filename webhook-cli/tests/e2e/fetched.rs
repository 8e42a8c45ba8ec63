//! The providers whose keys are fetched or chained. Every source here has a file for its key or
//! calls a stand-in, so none reaches a real host.

#[path = "../../../webhook-http/tests/http/fetched/stand_in.rs"]
mod stand_in;

use self::stand_in::StandIn;
use crate::harness::{Setup, Target};

const TOPIC: &str = "arn:aws:sns:eu-west-1:123456789012:orders";

fn key(name: &str) -> String {
    let folder =
        concat!(env!("CARGO_MANIFEST_DIR"), "/../webhook-verify/tests/fetched-vectors/keys");
    std::fs::read_to_string(format!("{folder}/{name}")).unwrap()
}

/// Writes what `sign` printed as `headers.txt` and `signed.json`.
async fn sign(setup: &Setup, options: &str, body: &str) {
    let signed = setup.run(&format!("sign {options} --body body.json")).await;
    assert_eq!(signed.code, Some(0), "{signed:?}");
    let (headers, body) =
        signed.stdout.strip_prefix('\n').map_or((&*signed.stdout, body), |it| ("", it));
    setup.clone().file("headers.txt", format!("Accept: */*\n{headers}")).file("signed.json", body);
}

#[tokio::test]
async fn each_is_signed_inspected_verified_sent_and_forwarded() {
    let cases = [
        (
            "apple",
            "environment=sandbox bundle_id=com.example.app",
            "apple-private.pem",
            "apple-root.pem",
        ),
        (
            "google_pubsub",
            "audience=shop service_account=a@example.com",
            "rsa-private.pem",
            "sns.pem",
        ),
        (
            "paypal",
            "environment=live webhook_id=8PT597110X687430L",
            "rsa-private.pem",
            "paypal.pem",
        ),
        ("plaid", "environment=sandbox client_id=abc", "ec-private.pem", "plaid.pem"),
        ("sns", &*format!("topics={TOPIC}"), "rsa-private.pem", "sns.pem"),
    ];
    let (target, body) = (Target::start().await, r#"{"id":"one"}"#);
    let table = |(name, expect, _, public): &(&str, &str, &str, &str)| {
        let (expect, url) = (expect.replace('=', "=\"").replace(' ', "\", "), target.url());
        format!(
            "[sources.{name}]\nprovider = \"{name}\"\nexpect = {{ {expect}\" }}\n\
             keys = {{ file = \"{public}\" }}\nforward_to = \"{url}\"\n"
        )
    };
    let setup = Setup::new(&String::from_iter(cases.iter().map(table))).file("body.json", body);
    let setup = cases.iter().fold(setup, |setup, (.., public)| setup.file(public, key(public)));
    let node = setup.serve().await;

    for (count, (name, expect, private, public)) in (1..).zip(cases) {
        let setup = setup.clone().env("KEY", &key(private));
        let options = format!("--provider {name} --expect {}", expect.replace(' ', " --expect "));
        sign(&setup, &format!("{options} --secret-env KEY"), body).await;
        let request = "--headers headers.txt --body signed.json";
        let inspected = setup.run(&format!("inspect {request} --json")).await;
        assert!(inspected.stdout.contains(&format!("\"provider\":\"{name}\"")), "{inspected:?}");
        let verified = setup.run(&format!("verify {options} {request} --keys-file {public}")).await;
        assert_eq!(verified.code, Some(0), "{verified:?}");

        let url = format!("{}/in/{name}", node.url());
        let sent =
            setup.run(&format!("send {url} {options} --secret-env KEY --body body.json")).await;
        assert_eq!(sent.code, Some(0), "{sent:?}");
        assert_eq!(target.wait_for(count).await.len(), count);
    }
}

#[tokio::test]
async fn serve_and_verify_fetch_the_key_and_say_what_is_wrong() {
    let stand_in = StandIn::start().await;
    let paypal = "provider = \"paypal\"\nexpect = { environment = \"sandbox\", webhook_id = \"OURS\" }\n\
                  keys = { proxy_env = \"PROXY\", ca_file = \"ca.pem\" }\n";
    let setup = Setup::new(&format!("[sources.pay]\n{paypal}[sources.down]\n{paypal}"))
        .file("ca.pem", &stand_in.authority)
        .file("body.json", "{}")
        .env("PROXY", &stand_in.proxy)
        .env("KEY", &key("rsa-private.pem"));
    let mut node = setup.serve().await;
    let ours = "--provider paypal --expect environment=sandbox --expect webhook_id=OURS";
    sign(&setup, &format!("{ours} --secret-env KEY"), "{}").await;
    let url = node.url().to_owned();
    let send = async |source: &str| {
        setup.run(&format!("send {url}/in/{source} {ours} --secret-env KEY --body body.json")).await
    };
    let verify = async |options: &str| {
        let keys = format!("--keys-proxy {} --keys-ca-file ca.pem", stand_in.proxy);
        setup
            .run(&format!("verify {options} {keys} --headers headers.txt --body signed.json"))
            .await
    };

    stand_in.answer("502 Bad Gateway", "");
    let cause = "api.sandbox.paypal.com: it answered 502";
    assert!(send("down").await.stdout.contains("503"));
    node.process.logged(cause).await;
    assert!(verify(ours).await.stderr.contains(cause));
    assert_eq!(stand_in.take_calls().len(), 2);

    stand_in.serve(&key("paypal.pem"));
    assert_eq!([send("pay").await.code, send("pay").await.code], [Some(0); 2]);
    assert_eq!(stand_in.take_calls().len(), 1);
    assert_eq!(verify(ours).await.code, Some(0));
    assert!(verify(&ours.replace("OURS", "THEIRS")).await.stdout.contains("another webhook_id"));
    assert!(
        verify(&ours.replace("sandbox", "live")).await.stdout.contains("its environment is not")
    );

    let headers = std::fs::read_to_string(setup.path("headers.txt")).unwrap();
    let post = reqwest::Client::builder().no_proxy().build().unwrap().post(format!("{url}/in/pay"));
    let headers = headers.lines().filter_map(|line| line.split_once(": "));
    let post = headers.fold(post, |post, (name, value)| post.header(name, value));
    assert_eq!(post.body("{}\n").send().await.unwrap().status(), 401);
    node.process.logged("a proxy adds or removes a newline").await;
}

/// The token authorises any body until it expires, also where it was meant for another receiver.
#[tokio::test]
async fn the_token_of_pubsub_is_in_no_log_whether_it_is_taken_or_refused() {
    let target = Target::start().await;
    let setup = Setup::new(&format!(
        "[sources.push]\nprovider = \"google_pubsub\"\nkeys = {{ file = \"key.pem\" }}\n\
         expect = {{ audience = \"ours\", service_account = \"a@example.com\" }}\n\
         forward_to = \"{}\"\n",
        target.url()
    ));
    let setup = setup.file("key.pem", key("sns.pem")).file("body.json", "{}");
    let setup = setup.env("KEY", &key("rsa-private.pem")).env("RUST_LOG", "trace");
    let mut node = setup.serve().await;
    for (audience, status) in [("ours", "200"), ("theirs", "401")] {
        let command = format!(
            "send {}/in/push --provider google_pubsub --secret-env KEY --body body.json \
             --expect audience={audience} --expect service_account=a@example.com",
            node.url()
        );
        assert!(setup.run(&command).await.stdout.contains(status));
    }
    target.wait_for(1).await;
    node.process.logged("its audience is not the expected one").await;
    // Every token starts with the base64 of `{"alg`.
    assert!(!node.process.log().contains("eyJhbG"));
}

#[tokio::test]
async fn a_source_that_expects_nothing_or_too_much_does_not_start() {
    let sns = format!("provider = \"sns\"\nexpect = {{ topics = [\"{TOPIC}\"] }}");
    let stripe = "provider = \"stripe\"\nsecret_env = [\"CRM_SECRET\"]";
    let cases = [
        ("provider = \"paypal\"".into(), "expect: paypal signs for all its customers alike"),
        ("provider = \"sns\"".into(), "expect: topics must hold the whole ARN"),
        (
            "provider = \"google_pubsub\"\nexpect = { audience = \"a\" }".into(),
            "your service_account",
        ),
        (
            "provider = \"apple\"\nexpect = { environment = \"xcode\" }".into(),
            "production or sandbox",
        ),
        (
            "provider = \"plaid\"\nexpect = { environment = \"live\", client_id = \"a\" }".into(),
            "secret_env",
        ),
        (sns.replace("topics", "topic"), "unknown key; sns takes topics"),
        (format!("{sns}\nsecret_env = [\"CRM_SECRET\"]"), "sns takes no secret"),
        (format!("{sns}\nkeys = {{ proxy = \"squid\" }}"), "keys: the proxy must be an http"),
        (format!("{sns}\nkeys = {{ file = \"absent.pem\" }}"), "keys.file: cannot read"),
        (format!("{sns}\nkeys = {{ file = \"webhook.toml\" }}"), "keys.file: it must hold"),
        (format!("{stripe}\nkeys = {{ file = \"a.pem\" }}"), "keys.file: no key is fetched"),
    ];
    for (table, words) in cases {
        let ended =
            Setup::new(&format!("[sources.a]\n{table}\n")).run("serve --config webhook.toml").await;
        assert!(ended.code == Some(2) && ended.stderr.contains(words), "{table}\n{ended:?}");
    }
}
