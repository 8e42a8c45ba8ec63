//! A POST that is repeated under its `Idempotency-Key`.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use futures_util::future::join_all;
use serde_json::{Value, json};
use webhook_core::Secret;
use webhook_core::store::Records;
use webhook_retry::{Endpoints, SealingKeys};
use webhook_testkit::{Fault, Gate, Operation, TestEvent};

use crate::support::{Admin, Answer, URL};

const PUBLISH: &str = "POST /events?type=order.paid&tenant=acme";

async fn keyed(admin: &Admin, line: &str, key: &str, body: Value) -> Answer {
    admin.send(admin.request(line).header("idempotency-key", key), body.to_string()).await
}

async fn create(admin: &Admin, key: &str) -> Answer {
    keyed(admin, "POST /webhooks", key, json!({ "url": URL, "tenant": "acme" })).await
}

#[tokio::test(start_paused = true)]
async fn copies_that_race_act_once_and_get_one_answer() {
    let admin = Admin::new();
    admin.store.inject(Operation::CreateEndpoint, Fault::Delay(Duration::from_secs(15)));
    let answers = join_all([(); 8].map(|()| create(&admin, "k"))).await;
    let created = answers[0].json(201);
    assert!(answers.iter().all(|answer| answer.json(201) == created));
    assert_eq!(admin.store.calls(Operation::CreateEndpoint), 1);

    let path = format!("/webhooks/{}", created["id"].as_str().unwrap());
    let mut secrets = Vec::new();
    for line in [format!("POST {path}/rotate-secret"), format!("POST {path}/test"), PUBLISH.into()]
    {
        let (first, again) = (
            keyed(&admin, &line, "k", json!({})).await,
            keyed(&admin, &line, "k", json!({})).await,
        );
        assert_eq!((first.status, &first.body), (again.status, &again.body), "{line}");
        assert_eq!(again.headers["idempotent-replayed"], "true");
        secrets
            .extend(serde_json::from_slice::<Value>(&first.body).unwrap().get("secret").cloned());
    }
    secrets.push(created["secret"].clone());
    let sent = admin.deliver().await;
    assert_eq!((sent.len(), json!(sent[0].live_secrets)), (2, json!(secrets)));
}

#[tokio::test]
async fn a_key_belongs_to_one_request_of_one_caller_for_a_day() {
    let admin = Admin::new();
    keyed(&admin, "POST /webhooks", "k", json!({ "url": "nonsense" })).await.refused(422, "URL");
    let first = create(&admin, "k").await.json(201);
    keyed(&admin, "POST /webhooks", "k", json!({ "url": URL }))
        .await
        .refused(422, "another request");
    assert_ne!(create(&admin.customer("acme"), "k").await.json(201)["id"], first["id"]);
    create(&admin.customer("globex"), "k").await.refused(403, "their own");
    for key in ["", &"k".repeat(257)] {
        create(&admin, key).await.refused(400, "1 to 256 bytes");
    }

    keyed(&admin, PUBLISH, "k", json!(1)).await.json(202);
    admin.clock.advance(Duration::from_hours(24));
    keyed(&admin, PUBLISH, "k", json!(1)).await.json(202);
    assert_eq!(admin.deliver().await.len(), 4, "two events for each of two endpoints");
}

#[tokio::test(start_paused = true)]
async fn a_repeat_after_a_crash_or_a_lost_reply_creates_nothing_twice() {
    let admin = Admin::new();
    // The first copy's process stops for good once it has created the endpoint.
    let never = Gate::new();
    admin.store.inject_next(Operation::CreateEndpoint, 1, Fault::StallReply(never.clone()));
    tokio::time::timeout(Duration::from_secs(1), create(&admin, "k")).await.err().unwrap();
    admin.store.inject_next(Operation::ChangeRecords, 1, Fault::Stall(never));
    tokio::time::sleep(Duration::from_secs(2)).await;
    let created = create(&admin, "k").await.json(201);

    admin.store.inject(Operation::Publish, Fault::LoseReply);
    keyed(&admin, PUBLISH, "k", json!(1)).await.refused(503, "may have been made");
    admin.store.heal_all();
    assert_eq!(keyed(&admin, PUBLISH, "k", json!(1)).await.json(202)["repeated"], false);
    let sent = admin.deliver().await;
    assert_eq!((sent.len(), json!(sent[0].live_secrets)), (1, json!([created["secret"]])));
}

#[tokio::test]
async fn a_kept_secret_is_sealed_and_goes_with_its_tenant() {
    let keys =
        SealingKeys::new([Secret::new("dGhlIGZpcnN0IGtleSwgd2hpY2ggaXMgMzIgbG9uZy4=")]).unwrap();
    let admin =
        Admin::with(|api, store| api.endpoints(Endpoints::new(store.clone()).sealing(keys)));
    assert_eq!(create(&admin, "k").await.json(201), create(&admin, "k").await.json(201));
    let [record] = &Vec::from_iter(admin.store.records("once/").await.unwrap().into_values())[..]
    else {
        panic!()
    };
    let record: Value = serde_json::from_str(record).unwrap();
    let kept =
        BASE64_STANDARD.decode(record["state"]["answered"]["answer"].as_str().unwrap()).unwrap();
    assert!(!String::from_utf8_lossy(&kept).contains("whsec_"));

    keyed(&admin, PUBLISH, "k", json!(1)).await.json(202);
    admin.call("DELETE /tenants/acme").await.json(200);
    assert_eq!(admin.store.records("once/").await.unwrap().len(), 0);
}

#[tokio::test]
async fn a_repeated_replay_leaves_the_events_that_the_first_has_run() {
    let admin = Admin::new();
    let path = admin.receive(TestEvent::new("crm", "a")).await;
    admin.work().await;
    admin.store.inject_next(Operation::ReplayEvents, 1, Fault::LoseReply);
    for status in [503, 202] {
        let answer = keyed(&admin, "POST /inbox/replay", "k", json!({ "state": "done" })).await;
        assert_eq!(answer.status, status);
        admin.clock.advance(Duration::from_secs(1));
        admin.work().await;
    }
    assert_eq!(admin.get(&path).await["attempts"], 2);
}
