//! What is published through the admin API, and what customers get.

use reqwest::Method;
use serde_json::{Value, json};

use crate::harness::*;

/// The state of each delivery, with the status of each attempt.
fn summary(deliveries: &[Value]) -> Value {
    let one = |delivery: &Value| {
        let attempts = delivery["attempts"].as_array().unwrap().iter();
        json!([delivery["state"], Value::from_iter(attempts.map(|a| a["status"].clone()))])
    };
    deliveries.iter().map(one).collect()
}

on_stores!(an_event_reaches_its_subscribers_signed_and_unchanged: sqlite, postgres);
async fn an_event_reaches_its_subscribers_signed_and_unchanged(store: TestStore) {
    let (target, bystander) =
        (Target::replying(&[Reply::Status(500)]).await, Target::start().await);
    let config = sender("retry = ['10ms']\nevent_id_header = 'X-Acme-Event-Id'");
    let node = Setup::on(&store, &config).serve().await;
    let admin = node.admin();
    let new = json!({ "url": target.url(), "tenant": "acme", "headers": { "X-Region": "eu" } });
    let endpoint = admin.create(new).await;
    admin.create(json!({ "url": bystander.url(), "tenant": "globex" })).await;
    admin.create(json!({ "url": bystander.url(), "tenant": "acme", "event_types": ["b"] })).await;

    for body in [&b"\xff\0 not text"[..], b"a repeat of the id"] {
        let publish = admin.request(Method::POST, "/events?type=a&tenant=acme&id=evt_1");
        let publish = publish.header("content-type", "application/octet-stream").body(body);
        assert_eq!(publish.send().await.unwrap().status(), 202);
    }

    let deliveries = admin.settled(&endpoint).await;
    assert_eq!(summary(&deliveries), json!([["delivered", [500, 200]]]));
    assert_eq!(deliveries[0]["attempts"][0]["response_body"], "noted");
    assert_eq!(admin.list("/events/evt_1/deliveries").await, deliveries);
    assert_eq!((target.calls().len(), bystander.calls().len()), (2, 0));
    for call in target.calls() {
        let headers = ["webhook-id", "x-acme-event-id", "x-region", "content-type"];
        let expected = ["evt_1", "evt_1", "eu", "application/octet-stream"];
        assert_eq!(headers.map(|name| call.header(name)), expected);
        assert_eq!(call.body, &b"\xff\0 not text"[..]);
        assert!(call.is_signed_with(&endpoint.secret));
    }
}

on_stores!(a_dead_endpoint_is_disabled_with_one_notice: sqlite, postgres);
async fn a_dead_endpoint_is_disabled_with_one_notice(store: TestStore) {
    let customer = Target::replying(&[Reply::Status(500); 5]).await;
    let application = Target::replying(&[Reply::Status(503)]).await;
    let config = sender(&format!(
        "retry = ['10ms']\ndisable_after = 2\n\
         notices = {{ forward_to = '{}', forward_secret_env = ['FORWARD_SECRET'] }}\n\
         [worker]\nretry = ['10ms']",
        application.url()
    ));
    let node = Setup::on(&store, &config).serve().await;
    let admin = node.admin();
    let endpoint = admin.endpoint(&customer).await;
    let act = async |action| admin.post(&format!("{}/{action}", endpoint.path)).await;

    for (id, is_enabled) in [("evt_1", true), ("evt_2", false), ("evt_3", false)] {
        admin.publish(id).await;
        admin.settled(&endpoint).await;
        assert_eq!(admin.get(&endpoint.path).await["enabled"], is_enabled, "{id}");
    }
    act("test").await;

    let failed = json!(["failed", [500, 500]]);
    let history = json!([failed, failed, ["skipped", []], ["failed", [500]]]);
    assert_eq!(summary(&admin.settled(&endpoint).await), history);
    assert_eq!(store.settled_events().await.len(), 1);
    let [refused, notice] = &application.calls()[..] else { panic!("one notice, retried once") };
    assert_eq!(refused.header("webhook-id"), notice.header("webhook-id"));
    assert_eq!(notice.header("webhook-source"), "_notices");
    assert_eq!(notice.header("webhook-event-type"), "endpoint.disabled");
    assert!(notice.is_signed_with(FORWARD_SECRET));
    let origin = reqwest::Url::parse(customer.url()).unwrap().origin().ascii_serialization();
    let expected = json!({
        "endpoint_id": endpoint.id, "tenant": null, "url": origin,
        "reason": "too_many_failures", "consecutive_failures": 2,
    });
    assert_eq!(serde_json::from_slice::<Value>(&notice.body).unwrap(), expected);

    assert_eq!(act("enable").await["consecutive_failures"], 0);
    assert_eq!(act("replay").await["replayed"], 3);
    let recovered = json!(["delivered", [500, 500, 200]]);
    let history = json!([recovered, recovered, ["delivered", [200]], ["failed", [500]]]);
    assert_eq!(summary(&admin.settled(&endpoint).await), history);
}

#[tokio::test]
async fn a_notice_that_is_only_logged_leaves_the_backlog() {
    let (store, customer) = (TestStore::sqlite(), Target::always(Reply::Status(500)).await);
    let config = sender("retry = []\ndisable_after = 1\nnotices = { log_only = true }");
    let node = Setup::on(&store, &config).serve().await;
    let (admin, endpoint) = (node.admin(), node.admin().endpoint(&customer).await);

    admin.publish("evt_1").await;
    admin.settled(&endpoint).await;
    store.settled_events().await;

    let [notice] = &admin.list("/inbox").await[..] else { panic!("not one notice") };
    assert_eq!([&notice["source"], &notice["state"]], ["_notices", "done"]);
}

#[tokio::test]
async fn a_call_ends_at_the_timeout() {
    let target = Target::always(Reply::Held).await;
    let node = Setup::new(&sender("timeout = '50ms'\nretry = []")).serve().await;
    let (admin, endpoint) = (node.admin(), node.admin().endpoint(&target).await);

    admin.publish("evt_1").await;

    let deliveries = admin.settled(&endpoint).await;
    assert_eq!(summary(&deliveries), json!([["failed", [null]]]));
    assert!(deliveries[0]["attempts"][0]["error"].as_str().unwrap().contains("timed out"));
}

#[tokio::test]
async fn the_rules_of_the_table_reach_the_api() {
    let target = Target::start().await;
    let strict = Setup::new(&format!("{ADMIN}[delivery]")).serve().await;
    let new = json!({ "url": target.url() });
    assert_eq!(strict.admin().call(Method::POST, "/webhooks", new).await.0, 422);

    let keys = "event_id_header = 'X-Id'\nmax_payload = 8\nrotation_overlap = '0s'";
    let node = Setup::new(&sender(keys)).serve().await;
    let admin = node.admin();
    let clash = json!({ "url": target.url(), "headers": { "x-id": "mine" } });
    assert_eq!(admin.call(Method::POST, "/webhooks", clash).await.0, 422);
    assert_eq!(admin.call(Method::POST, "/events?type=a", json!("7 bytes")).await.0, 413);

    let endpoint = admin.endpoint(&target).await;
    let rotated = admin.post(&format!("{}/rotate-secret", endpoint.path)).await;
    admin.publish("evt_1").await;
    let call = target.wait_for(1).await.remove(0);
    assert!(call.is_signed_with(rotated["secret"].as_str().unwrap()));
    assert!(!call.is_signed_with(&endpoint.secret));
}

#[tokio::test]
async fn our_own_receiver_takes_deliveries_over_tls() {
    let (application, unused) = (Target::start().await, Target::start().await);
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
    let sending = Setup::new(&sender("ca_file = ['ca.pem']")).file("ca.pem", made.cert.pem());
    let sending = sending.serve().await;
    let (admin, endpoint) = (sending.admin(), sending.admin().endpoint(&unused).await);
    let config = format!("tls = {{ cert = 'cert', key = 'key' }}\n{}", crm_to(&application));
    let receiving = Setup::new(&config)
        .file("cert", made.cert.pem())
        .file("key", made.signing_key.serialize_pem())
        .env("CRM_SECRET", &endpoint.secret);
    let receiving = receiving.serve().await;
    let change = json!({ "url": format!("{}/in/crm", receiving.url()) });
    assert_eq!(admin.call(Method::PATCH, &endpoint.path, change).await.0, 200);

    admin.publish("evt_1").await;

    let call = application.wait_for(1).await.remove(0);
    assert_eq!((call.event_id(), &call.body[..]), ("evt_1", &b"evt_1"[..]));
}

on_stores!(trace_logs_hold_no_token_secret_or_payload: sqlite, postgres);
async fn trace_logs_hold_no_token_secret_or_payload(store: TestStore) {
    let target = Target::replying(&[Reply::Status(500)]).await;
    let setup = Setup::on(&store, &sender("retry = ['0s']\nsealing_key_env = ['KEY']"));
    let mut node = setup.env("KEY", SEALING_KEYS[0]).env("RUST_LOG", "trace").serve().await;
    let (admin, url) = (node.admin(), target.url().replace("://", "://ann:tulip-42@"));
    let endpoint = admin.create(json!({ "url": url, "headers": { "X-Key": "tulip-43" } })).await;

    admin.call(Method::POST, "/events?type=a", json!("tulip-44")).await;
    let call = target.wait_for(2).await.remove(1);
    admin.page("/ui/endpoints").await;

    let output = admin.metrics().await + &node.stop(Signal::TERM).await.stderr;
    let signature = &call.header("webhook-signature")[3..];
    for secret in ["tulip", TOKEN, SEALING_KEYS[0], &endpoint.secret[6..], signature] {
        assert!(!output.contains(secret), "{secret} is in the log or the metrics");
    }
}

on_stores!(an_imported_customer_fails_and_recovers_and_the_application_is_told: sqlite, postgres);
async fn an_imported_customer_fails_and_recovers_and_the_application_is_told(store: TestStore) {
    let (customer, application) =
        (Target::replying(&[Reply::Status(500)]).await, Target::start().await);
    let config = sender(&format!(
        "retry = []\nheader_prefixes = ['webhook', 'svix']\n\
         notices = {{ forward_to = '{}', types = ['endpoint.*', 'delivery.failed'], failing_after = '100ms' }}",
        application.url()
    ));
    let node = Setup::on(&store, &config).serve().await;
    let (admin, secret) = (node.admin(), "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw");
    admin.create(json!({ "url": customer.url(), "secret": secret, "uid": "shop" })).await;
    admin.publish("a").await;
    application.wait_for(2).await;

    let id = admin.get("/webhooks?uid=shop").await["items"][0]["id"].take();
    let resend = format!("/webhooks/{}/resend", id.as_str().unwrap());
    assert_eq!(admin.call(Method::POST, &resend, json!({ "event_id": "a" })).await.0, 202);
    let told = application.wait_for(3).await;
    let mut told = Vec::from_iter(told.iter().map(|call| call.header("webhook-event-type")));
    told.sort_unstable();
    assert_eq!(told, ["delivery.failed", "endpoint.failing", "endpoint.recovered"]);
    assert!(
        customer.calls().iter().all(|it| it.is_signed_with(secret) && it.header("svix-id") == "a")
    );
    assert_eq!(admin.list("/events/a/deliveries").await[0]["state"], "delivered");
}
