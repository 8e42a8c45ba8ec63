use std::time::SystemTime;

use metrics_exporter_prometheus::PrometheusBuilder;
use tokio::time::sleep;
use webhook_core::store::{Accepted, Happening, Inbox, Store, Unsaved};
use webhook_core::{RefusalReason, Secret, Source, SourceName};
use webhook_retry::{Housekeeper, Intake, SourceReport, Worker};
use webhook_testkit::{Fault, Operation};
use webhook_verify::providers;

use crate::sender::Sender;
use crate::support::*;

const DAY: u64 = 24 * 60 * 60;

#[tokio::test(start_paused = true)]
async fn payloads_go_before_keys_and_unfinished_work_stays() {
    let store = store();
    seed(&store, 0..1_200).await;
    Worker::new(store.clone()).on(SOURCE, async |_| Ok(())).run_until_idle().await.unwrap();
    seed(&store, ["waiting"]).await;
    let source = Source::new(SOURCE, providers::github([Secret::new("s")]).unwrap()).unwrap();
    let housekeeper = Housekeeper::new(store.clone()).keep_payloads(secs(DAY));
    let housekeeper = housekeeper.source(&source.retention(secs(3 * DAY)));
    let intake = Intake::new(store.clone());
    let send_again = async || intake.accept(vec![arrival("1199")]).await.unwrap()[0];

    assert_eq!(housekeeper.prune().await.unwrap(), 0);
    sleep(secs(2 * DAY)).await;
    assert_eq!(housekeeper.prune().await.unwrap(), 1_200);
    assert!(!entry(&store, "1199").await.has_payload);
    assert_eq!(send_again().await, Accepted::Duplicate);

    sleep(secs(2 * DAY)).await;
    assert_eq!(housekeeper.prune().await.unwrap(), 1_200);
    assert!(entry(&store, "waiting").await.has_payload);
    assert_eq!(send_again().await, Accepted::Stored);
}

#[tokio::test(start_paused = true)]
async fn a_kind_that_cannot_be_pruned_holds_up_no_other() {
    let sender = Sender::new();
    let endpoint = sender.endpoint("200").await;
    sender.publish("200", 1).await;
    sender.dispatcher().run_until_idle().await.unwrap();
    sleep(secs(31 * DAY)).await;

    // The claims come first.
    sender.store.inject_next(Operation::Prune, 1, Fault::DOWN);
    Housekeeper::new(sender.store.clone()).prune().await.unwrap_err();
    assert_eq!(sender.deliveries(&endpoint).await, []);
}

#[tokio::test(start_paused = true)]
async fn counts_are_saved_once_through_faults_and_at_shutdown() {
    let sender = Sender::new();
    let (store, intake) = (&sender.store, Intake::new(sender.store.clone()));
    store.inject_next(Operation::SaveTallies, 1, Fault::DOWN);
    store.inject_next(Operation::SaveTallies, 1, Fault::LoseReply);
    let housekeeper = Housekeeper::new(store.clone()).clock(sender.clock);
    let running = Running::new(|stop| housekeeper.run(stop));
    for id in ["a", "a", "b"] {
        intake.accept(vec![arrival(id)]).await.unwrap();
        sleep(secs(50)).await;
    }
    sender.endpoint("200").await;
    sender.publish("200", 4).await;
    sender.dispatcher().run_until_idle().await.unwrap();
    running.shut_down().await;

    let tallies =
        store.read_tallies(None, SystemTime::UNIX_EPOCH, secs(36_500 * DAY)).await.unwrap();
    let counts = tallies[0].counts;
    assert_eq!((counts.accepted, counts.duplicate, counts.delivered), (2, 1, 4));
}

#[tokio::test(start_paused = true)]
async fn the_metrics_tell_of_backlogs_attempts_and_disabled_endpoints() {
    let recorder = PrometheusBuilder::new().build_recorder();
    let _recording = metrics::set_default_local_recorder(&recorder);
    let sender = Sender::new();
    seed(&sender.store, ["a", "b"]).await;
    sender.endpoint("500").await;
    sender.publish("500", 1).await;
    let policy = webhook_core::DeliveryPolicy::default().retry(schedule(&[])).disable_after(1);
    sender.dispatcher().policy(policy).run_until_idle().await.unwrap();
    sleep(secs(90)).await;
    Housekeeper::new(sender.store.clone()).set_gauges().await.unwrap();

    let text = recorder.handle().render();
    for line in [
        r#"webhook_backlog{queue="inbox"} 3"#,
        r#"webhook_backlog_oldest_seconds{queue="inbox"} 90"#,
        r#"webhook_delivery_attempts_total{outcome="bad_status"} 1"#,
        "webhook_deliveries_failed_total 1",
        "webhook_disabled_endpoints 1",
    ] {
        assert!(text.contains(line), "no {line} in\n{text}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_flood_costs_the_same_few_writes_and_no_fault_loses_its_news() {
    let (store, source) = (Sender::new().store, SourceName::new("pay").unwrap());
    store.inject_next(Operation::ChangeRecords, 1, Fault::DOWN);
    let housekeeper = Housekeeper::new(store.clone());
    let running = Running::new(|stop| housekeeper.run(stop));
    for _ in 0..6_000 {
        store.activity().unwrap().count(
            &source,
            Happening::Refused(RefusalReason::BadSignature),
            1,
        );
        sleep(secs(1) / 100).await;
    }
    running.shut_down().await;
    assert!(store.calls(Operation::ChangeRecords) + store.calls(Operation::SaveTallies) <= 12);
    assert_eq!(store.activity().unwrap().peek(), Unsaved::default());
    let report =
        SourceReport::read_all(&store, 1, store.now().await.unwrap()).await.unwrap().remove(0);
    let reason = &RefusalReason::BadSignature;
    assert_eq!([report.refusals[reason], report.health.refusals[reason].count], [6_000; 2]);
}

#[tokio::test(start_paused = true)]
async fn pending_events_with_no_worker_show_in_a_gauge() {
    let recorder = PrometheusBuilder::new().build_recorder();
    let _recording = metrics::set_default_local_recorder(&recorder);
    let store = Sender::new().store;
    seed(&store, ["a"]).await;
    let misspelt = Worker::new(store.clone()).on("nobody", async |_| Ok(()));
    let running = Running::new(|stop| misspelt.run(stop));
    Housekeeper::new(store).set_gauges().await.unwrap();
    assert!(recorder.handle().render().contains("webhook_sources_without_worker 1"));
    running.shut_down().await;
}
