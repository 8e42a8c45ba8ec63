//! What one process's operator learns of another's sources, and how they recover.

use serde_json::{Value, json};
use webhook_kit::testkit::TestRequest;
use webhook_kit::{Secret, providers};

use crate::harness::*;

async fn source(admin: &Admin, name: &str) -> Value {
    admin.list("/sources").await.into_iter().find(|it| it["name"] == name).unwrap_or_default()
}

fn kinds(source: &Value) -> Vec<&str> {
    let troubles = source["troubles"].as_array().into_iter().flatten();
    troubles.map(|trouble| trouble["kind"].as_str().unwrap()).collect()
}

on_stores!(refusals_and_roles_are_seen_from_another_process: sqlite, postgres, redis_inbox);
async fn refusals_and_roles_are_seen_from_another_process(store: TestStore) {
    const OTHER: &str = "whsec_YW5vdGhlciBzZXJ2aWNlJ3Mgb3duIHNlY3JldA==";
    let watcher = Setup::on(&store, &format!("{ADMIN}{CRM}")).serve().await;
    let mut rival = Setup::on(&store, CRM).env("CRM_SECRET", OTHER).serve().await;
    let admin = watcher.admin();
    let is_seen = async || {
        (kinds(&source(&admin, "crm").await) == ["no_shared_secret", "no_worker"]).then_some(())
    };
    eventually("the rival to show", is_seen).await;

    let signer = providers::catalogue::standard().signer([Secret::new(OTHER)]).unwrap();
    rival.deliver(&TestRequest::new("{}").sign(&*signer).unwrap()).await;
    for id in 0..40 {
        assert_eq!(rival.post(&event(&id.to_string(), "{}")).await, 401);
    }
    assert_eq!(rival.request("crn", &event("a", "{}")).send().await.unwrap().status(), 404);
    assert!(rival.stop(Signal::TERM).await.stderr.contains("crn"));

    let crm = source(&admin, "crm").await;
    assert_eq!(kinds(&crm), ["refused", "no_worker"]);
    let refusals = &crm["refusals"][0];
    assert_eq!(
        json!([refusals["reason"], refusals["count"], crm["pending"]]),
        json!(["bad_signature", 40, 1])
    );
    assert!(refusals["last_at"].is_string() && crm["last_accepted_at"].is_string(), "{crm}");
    assert_eq!(source(&admin, "_unknown").await["refusals"][0]["count"], 1);
    assert!(!admin.page("/ui/overview").await.contains("All clear"));
}

on_stores!(a_retry_now_hurries_the_events_and_spares_their_schedule: sqlite, postgres, cluster_inbox);
async fn a_retry_now_hurries_the_events_and_spares_their_schedule(store: TestStore) {
    let target = Target::replying(&[Reply::Status(503); 3]).await;
    let config = format!("{ADMIN}[worker]\nretry = [\"1h\"]\n{}", crm_to(&target));
    let node = Setup::on(&store, &config).serve().await;
    let admin = node.admin();
    node.deliver(&event("a", "{}")).await;
    for _ in 0..3 {
        eventually("a retry", async || {
            (source(&admin, "crm").await["retrying"] == 1).then_some(())
        })
        .await;
        let waiting = &admin.list("/inbox").await[0];
        assert_eq!(waiting["last_error"], "the target answered 503: noted");
        assert!(waiting["next_attempt_at"].is_string() && waiting["finished_at"].is_null());
        assert_eq!(admin.post("/inbox/retry").await, json!({ "retried": 1 }));
    }
    assert_eq!(store.settled_events().await[0].attempts, 4);
    assert!(admin.list("/inbox").await[0]["finished_at"].is_string());
    assert!(!node.process.log().contains("noted"));
}
