//! The admin listener: who gets in, what it offers on each store, and the metrics.

use reqwest::Method;
use serde_json::json;
use webhook_kit::testkit::TestRequest;

use crate::harness::*;

/// Waits until a scrape has all these lines, and answers with it.
async fn scrape_with(admin: &Admin, lines: &[&str]) -> String {
    for wanted in lines {
        let has_it = async || admin.metrics().await.lines().any(|l| l == *wanted).then_some(());
        eventually(wanted, has_it).await;
    }
    admin.metrics().await
}

#[tokio::test]
async fn only_the_token_gets_in_and_only_at_the_admin_address() {
    let node = Setup::new(&sender("")).serve().await;
    let admin = node.admin();

    for path in ["/webhooks", "/inbox", "/metrics", "/openapi.json"] {
        let stranger = || admin.anonymous(Method::GET, path);
        for request in [stranger(), stranger().bearer_auth(SECRET)] {
            assert_eq!(request.send().await.unwrap().status(), 401, "{path}");
        }
        assert_eq!(admin.status(Method::GET, path).await, 200, "{path}");
        assert_eq!(node.get(path).await.status(), 404, "{path}");
    }
    for (path, next) in [("/", "/ui"), ("/ui", "/ui/sign-in"), ("/ui/", "/ui/sign-in")] {
        let answer = admin.anonymous(Method::GET, path).send().await.unwrap();
        assert_eq!(answer.headers()["location"], next, "{path}");
    }
    assert!(admin.page("/ui/overview").await.contains("href=\"/ui/endpoints\""));
}

on_stores!(only_a_process_with_a_dispatcher_sends: sqlite, postgres);
async fn only_a_process_with_a_dispatcher_sends(store: TestStore) {
    let target = Target::start().await;
    let mut manager = Setup::on(&store, &sender("dispatch = false")).serve().await;
    let mut bare = Setup::on(&store, ADMIN).serve().await;
    let endpoint = manager.admin().endpoint(&target).await;

    manager.admin().publish("evt_1").await;
    bare.admin().publish("evt_2").await;
    bare.admin().post(&format!("{}/test", endpoint.path)).await;

    // A dispatcher registers these when it starts, and finishes its calls when it stops.
    for node in [&mut manager, &mut bare] {
        assert!(!node.admin().metrics().await.contains("webhook_delivery_attempts_total"));
        assert_eq!(node.stop(Signal::TERM).await.code, Some(0));
    }
    assert!(target.calls().is_empty());
    let _sender = Setup::on(&store, "[delivery]\nallow_networks = ['127.0.0.1']").serve().await;
    target.wait_for(3).await;
}

#[tokio::test]
async fn redis_has_metrics_and_says_why_it_has_no_more() {
    let (store, target) = (TestStore::redis(), Target::start().await);
    let node = Setup::on(&store, &(crm_to(&target) + ADMIN)).serve().await;
    let admin = node.admin();

    node.deliver(&event("evt_1", "{}")).await;

    scrape_with(&admin, &[r#"webhook_received_total{source="crm",result="new"} 1"#]).await;
    assert_eq!(admin.anonymous(Method::GET, "/metrics").send().await.unwrap().status(), 401);
    for path in ["/webhooks", "/inbox", "/ui"] {
        let (status, problem) = admin.call(Method::GET, path, json!({})).await;
        assert!(
            status == 404 && problem["detail"].as_str().unwrap().contains("durable"),
            "{problem}"
        );
    }
}

on_stores!(every_part_counts_in_the_metrics: sqlite, postgres);
async fn every_part_counts_in_the_metrics(store: TestStore) {
    let application = Target::replying(&[Reply::Abort]).await;
    let customer = Target::replying(&[Reply::Status(200), Reply::Status(500)]).await;
    let config = crm_to(&application) + &sender("retry = []\ndisable_after = 1");
    let node = Setup::on(&store, &config).serve().await;
    let (admin, endpoint) = (node.admin(), node.admin().endpoint(&customer).await);

    for id in ["evt_1", "evt_2"] {
        node.deliver(&event(id, "{}")).await;
        admin.publish(id).await;
        admin.settled(&endpoint).await;
    }
    node.deliver(&event("evt_1", "{}")).await;
    node.post(&signed(TestRequest::new("{}").header("webhook-signature", "v1,tulip45a"))).await;
    node.get("/in/tulip").await;

    let lines = [
        r#"webhook_answers_total{source="crm",status="200"} 3"#,
        r#"webhook_answers_total{source="crm",status="401"} 1"#,
        r#"webhook_received_total{source="crm",result="new"} 2"#,
        r#"webhook_received_total{source="crm",result="duplicate"} 1"#,
        r#"webhook_acknowledge_seconds_count{source="crm"} 3"#,
        r#"webhook_handled_total{source="crm",outcome="done"} 1"#,
        r#"webhook_handled_total{source="crm",outcome="dead"} 1"#,
        r#"webhook_processing_lag_seconds_count{source="crm"} 2"#,
        r#"webhook_delivery_attempts_total{outcome="delivered"} 1"#,
        r#"webhook_delivery_attempts_total{outcome="bad_status"} 1"#,
        "webhook_delivery_attempt_seconds_count 2",
        "webhook_deliveries_failed_total 1",
        "webhook_disabled_endpoints 1",
        "webhook_dead_events 1",
        r#"webhook_backlog{queue="inbox"} 1"#,
        r#"webhook_backlog{queue="outbox"} 0"#,
        "webhook_store_up 1",
    ];
    let scrape = scrape_with(&admin, &lines).await;
    for name in [
        "webhook_arrival_age_seconds histogram",
        "webhook_backlog_oldest_seconds gauge",
        "webhook_provider_retry_horizon_seconds gauge",
        "webhook_provider_retry_number histogram",
        "webhook_source_failing_since_timestamp_seconds gauge",
        "webhook_verification_failures_total counter",
    ] {
        assert!(scrape.contains(&format!("# TYPE {name}\n")), "{name} is not in:\n{scrape}");
    }
    let mut samples = scrape.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    assert!(samples.all(|line| line.starts_with("webhook_")), "{scrape}");
    assert!(!scrape.contains("tulip") && !scrape.contains("quantile"), "{scrape}");
}
