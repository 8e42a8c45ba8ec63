//! What one process has set, beside another's defaults and settings.

use std::time::Duration;

use tokio::time::sleep;
use webhook_core::store::Accepted;
use webhook_core::{HandlerError, Secret, Source};
use webhook_retry::{Housekeeper, Intake, Worker};
use webhook_testkit::TokioClock;
use webhook_verify::providers;

use crate::sender::Sender;
use crate::support::*;

fn days(count: u64) -> Duration {
    secs(count * 24 * 60 * 60)
}

fn github() -> Source {
    Source::new(SOURCE, providers::github([Secret::new("s")]).unwrap()).unwrap()
}

async fn with_done_event() -> Store {
    let store = store();
    seed(&store, ["a"]).await;
    Worker::new(store.clone()).on(SOURCE, async |_| Ok(())).run_until_idle().await.unwrap();
    store
}

#[tokio::test(start_paused = true)]
async fn a_dead_event_goes_only_in_a_process_that_is_told_so() {
    let store = store();
    seed(&store, ["a"]).await;
    let worker = Worker::new(store.clone()).on(SOURCE, async |_| Err(HandlerError::reject("no")));
    worker.run_until_idle().await.unwrap();
    let keeper = Housekeeper::new(store.clone()).source(&github());
    assert_eq!(keeper.clone().keep_dead(days(90)).prune().await.unwrap(), 0);
    sleep(days(91)).await;
    assert_eq!(keeper.prune().await.unwrap(), 0);
    assert_eq!(keeper.keep_dead(days(90)).prune().await.unwrap(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_default_shortens_no_retention_of_payloads_or_of_a_source() {
    for (is_for_payloads, pruned_after_a_month) in [(true, 0), (false, 1)] {
        let store = with_done_event().await;
        let default = Housekeeper::new(store.clone()).source(&github());
        let set = match is_for_payloads {
            true => default.clone().keep_payloads(days(365)),
            false => default.clone().source(&github().retention(days(365))),
        };
        set.prune().await.unwrap();
        sleep(days(31)).await;
        assert_eq!(default.prune().await.unwrap(), pruned_after_a_month);
        assert_eq!(entry(&store, "a").await.has_payload, is_for_payloads);
        sleep(days(365)).await;
        default.prune().await.unwrap();
        assert_eq!(entries(&store).await, []);
    }
}

#[tokio::test(start_paused = true)]
async fn the_longer_of_two_settings_holds_while_its_process_runs() {
    let sender = Sender::new();
    sender.endpoint("200").await;
    sender.publish("200", 1).await;
    sender.dispatcher().run_until_idle().await.unwrap();
    let default = Housekeeper::new(sender.store.clone()).clock(TokioClock::new());
    let [long, short] = [365, 7].map(|count| default.clone().keep_deliveries(days(count)));
    long.prune().await.unwrap();
    sleep(days(31)).await;
    assert_eq!(default.prune().await.unwrap(), 0);

    long.prune().await.unwrap();
    sleep(secs(50 * 60)).await;
    assert_eq!(short.prune().await.unwrap(), 0);
    sleep(secs(11 * 60)).await;
    assert_eq!(short.prune().await.unwrap(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_signed_id_with_no_signed_time_is_a_duplicate_for_good() {
    let store = with_done_event().await;
    let source = Source::new(SOURCE, providers::pagerduty([Secret::new("s")]).unwrap()).unwrap();
    sleep(days(31)).await;
    assert_eq!(Housekeeper::new(store.clone()).source(&source).prune().await.unwrap(), 1);
    let again = Intake::new(store).accept(vec![arrival("a")]).await;
    assert_eq!(again.unwrap(), [Accepted::Duplicate]);
}

#[tokio::test(start_paused = true)]
async fn in_a_full_store_a_lowered_retention_holds_within_minutes_unless_the_longer_one_runs() {
    use webhook_core::store::StoreErrorKind;
    use webhook_testkit::{Fault, Operation};
    let store = with_done_event().await;
    sleep(days(2)).await;
    let keeper = Housekeeper::new(store.clone()).source(&github()).clock(TokioClock::new());
    let (long, short) = (keeper.clone().keep_payloads(days(9)), keeper.keep_payloads(days(1)));
    long.prune().await.unwrap();

    store.inject(Operation::Ping, Fault::Fail(StoreErrorKind::Full));
    for _ in 0..9 {
        long.prune().await.unwrap();
        sleep(secs(60)).await;
        assert_eq!(short.prune().await.unwrap(), 0);
    }
    sleep(secs(121)).await;
    assert_eq!(short.prune().await.unwrap(), 1);
}
