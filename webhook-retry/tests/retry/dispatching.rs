use tokio::time::{Instant, sleep};
use webhook_core::store::Tenants;
use webhook_core::{DeliveryPolicy, DeliveryState, DisabledReason, EndpointDisabled, SourceName};
use webhook_retry::{EndpointChange, SendError, Worker};
use webhook_testkit::conformance::MemoryFixture;
use webhook_testkit::{Fault, Operation};

use crate::sender::{Sender, url};
use crate::support::*;

fn one_attempt() -> DeliveryPolicy {
    DeliveryPolicy::default().retry(schedule(&[]))
}

#[tokio::test(start_paused = true)]
async fn a_running_dispatcher_keeps_the_default_schedule() {
    let sender = Sender::new();
    let endpoint = sender.endpoint("500").await;
    // Every wait is a whole number of these polls.
    let dispatcher = sender.dispatcher().poll_interval(secs(10));
    let (began, running) = (Instant::now(), Running::new(|stopped| dispatcher.run(stopped)));
    sender.publish("500", 1).await;
    sleep(secs(40 * 3_600)).await;
    running.shut_down().await;

    let calls = sender.wire.calls.all();
    let minutes: Vec<_> = calls.iter().map(|call| (call.at - began).as_secs() / 60).collect();
    assert_eq!(minutes, [0, 1, 6, 36, 156, 516, 32 * 60 + 36]);
    assert!(
        calls.iter().all(|call| (&call.id, &call.payload) == (&calls[0].id, &calls[0].payload))
    );
    assert!(calls.is_sorted_by(|a, b| a.time < b.time));

    let delivery = sender.deliveries(&endpoint).await.remove(0);
    assert_eq!((delivery.state, delivery.attempts.len()), (DeliveryState::Failed, 7));
    assert!(delivery.attempts.iter().all(|a| a.status == Some(500)));
    assert!(delivery.attempts.iter().all(|a| a.response_body.len() == 16 * 1024));
}

#[tokio::test(start_paused = true)]
async fn the_tenth_failure_in_a_row_disables_the_endpoint_and_tells_the_application_once() {
    let sender = Sender::new();
    let (endpoint, dispatcher) = (sender.endpoint("500").await, sender.dispatcher());
    let dispatcher = dispatcher.policy(one_attempt());
    for (events, failures, enabled) in [(9, 9, true), (1, 10, false), (3, 10, false)] {
        sender.publish("500", events).await;
        dispatcher.run_until_idle().await.unwrap();
        let health = sender.get(&endpoint).await.health;
        assert_eq!((health.consecutive_failures, health.is_enabled()), (failures, enabled));
    }
    assert_eq!(sender.wire.calls.all().len(), 10);
    assert_eq!(sender.deliveries(&endpoint).await[0].state, DeliveryState::Skipped);

    let notices = Seen::new();
    let seen = notices.clone();
    let worker = Worker::new(sender.store.clone()).on(SourceName::NOTICES, async move |event| {
        seen.push(event.json::<EndpointDisabled>()?.endpoint_id);
        Ok(())
    });
    worker.run_until_idle().await.unwrap();
    assert_eq!(notices.all(), [endpoint.as_str()]);
}

#[tokio::test(start_paused = true)]
async fn replay_needs_an_enabled_endpoint_and_counts_the_attempts_on() {
    let sender = Sender::new();
    let (endpoint, all) = (sender.endpoint("500").await, &Tenants::All);
    let dispatcher = sender.dispatcher().policy(one_attempt().disable_after(1));
    sender.publish("500", 1).await;
    dispatcher.run_until_idle().await.unwrap();
    sender.publish("500", 1).await;

    let refused = sender.endpoints.replay(all, &endpoint, None).await;
    assert!(matches!(refused, Err(SendError::Disabled)));
    let repaired = EndpointChange::default().url(&url("204"));
    sender.endpoints.update(all, &endpoint, repaired).await.unwrap();
    sender.endpoints.enable(all, &endpoint).await.unwrap();
    assert_eq!(sender.endpoints.replay(all, &endpoint, None).await.unwrap(), 2);
    dispatcher.run_until_idle().await.unwrap();

    let statuses = |d: &webhook_core::Delivery| d.attempts.iter().flat_map(|a| a.status).collect();
    let statuses: Vec<Vec<_>> = sender.deliveries(&endpoint).await.iter().map(statuses).collect();
    assert_eq!(statuses, [vec![204], vec![500, 204]]);
}

#[tokio::test(start_paused = true)]
async fn a_test_event_gets_one_attempt_even_when_disabled_and_is_never_counted() {
    let sender = Sender::new();
    let (endpoint, running) = (sender.endpoint("500").await, sender.start());
    sender.endpoints.send_test(&Tenants::All, &endpoint).await.unwrap();
    sender.finished(&endpoint).await;
    sender.endpoints.disable(&Tenants::All, &endpoint).await.unwrap();
    sender.endpoints.send_test(&Tenants::All, &endpoint).await.unwrap();

    for delivery in sender.finished(&endpoint).await {
        assert_eq!((delivery.state, delivery.attempts.len()), (DeliveryState::Failed, 1));
    }
    assert_eq!(sender.wire.calls.all().len(), 2);
    assert_eq!(sender.get(&endpoint).await.health.consecutive_failures, 0);
    running.shut_down().await;
}

#[tokio::test(start_paused = true)]
async fn only_the_second_preset_disables_on_410() {
    for (policy, reason) in [
        (DeliveryPolicy::default(), None),
        (DeliveryPolicy::standard_webhooks(), Some(DisabledReason::Gone)),
    ] {
        let sender = Sender::new();
        let endpoint = sender.endpoint("410").await;
        sender.publish("410", 1).await;
        sender.dispatcher().policy(policy).run_until_idle().await.unwrap();
        assert_eq!(sender.get(&endpoint).await.health.disabled.map(|d| d.reason), reason);
    }
}

#[tokio::test(start_paused = true)]
async fn a_transport_that_panics_or_never_ends_costs_one_attempt() {
    for (behaviour, cause) in [("panic", "panicked"), ("stuck", "timed out")] {
        let sender = Sender::new();
        let endpoint = sender.endpoint(behaviour).await;
        sender.publish(behaviour, 1).await;
        sender.dispatcher().run_until_idle().await.unwrap();

        let delivery = sender.deliveries(&endpoint).await.remove(0);
        let [attempt] = &delivery.attempts[..] else { panic!("{delivery:?}") };
        assert!(attempt.error.as_ref().unwrap().contains(cause), "{attempt:?}");
        assert_eq!((attempt.status, delivery.state), (None, DeliveryState::Pending));
    }
}

#[tokio::test(start_paused = true)]
async fn a_call_cut_short_by_a_crash_or_a_shutdown_is_repeated_and_not_charged() {
    for crashes in [true, false] {
        let sender = Sender::new();
        let endpoint = sender.endpoint("hang").await;
        sender.publish("hang", 1).await;
        let first = Running::new(|stop| sender.dispatcher().shutdown_grace(secs(1)).run(stop));
        until(async || sender.wire.hanging() == 1).await;
        if crashes {
            first.crash().await
        } else {
            first.shut_down().await
        }
        assert_eq!(sender.get(&endpoint).await.health.failing_since, None);

        let repaired = EndpointChange::default().url(&url("200"));
        sender.endpoints.update(&Tenants::All, &endpoint, repaired).await.unwrap();
        let second = sender.start();
        let delivery = sender.finished(&endpoint).await.remove(0);
        assert_eq!((delivery.state, delivery.attempts.len()), (DeliveryState::Delivered, 1));
        let [cut, repeated] = &sender.wire.calls.all()[..] else { panic!("not two calls") };
        assert_eq!((&cut.id, &cut.payload), (&repeated.id, &repeated.payload));
        second.shut_down().await;
    }
}

#[tokio::test(start_paused = true)]
async fn lost_replies_and_a_short_outage_repeat_no_call() {
    let sender = Sender::new();
    let endpoint = sender.endpoint("200").await;
    sender.publish("200", 5).await;
    sender.store.inject_next(Operation::LeaseDeliveries, 1, Fault::LoseReply);
    sender.store.inject_next(Operation::SettleDeliveries, 2, Fault::DOWN);
    sender.store.inject_next(Operation::SettleDeliveries, 2, Fault::LoseReply);
    let running = sender.start();

    assert!(sender.finished(&endpoint).await.iter().all(|d| d.attempts.len() == 1));
    running.shut_down().await;
    assert_eq!(sender.wire.calls.all().len(), 5);
}

#[tokio::test]
async fn a_dispatcher_walks_the_default_schedule_and_disables_at_ten() {
    crate::any_store::walk_the_default_policy(MemoryFixture::new()).await;
}

#[tokio::test(start_paused = true)]
async fn a_postponed_call_is_repeated_after_5_s_and_costs_no_attempt() {
    let sender = Sender::new();
    let endpoint = sender.endpoint("no-socket").await;
    sender.publish("no-socket", 1).await;
    let dispatcher = sender.dispatcher().policy(one_attempt());
    for (wait, calls) in [(0, 1), (4, 1), (1, 2)] {
        sleep(secs(wait)).await;
        dispatcher.run_until_idle().await.unwrap();
        assert_eq!(sender.wire.calls.all().len(), calls);
    }
    let delivery = sender.deliveries(&endpoint).await.remove(0);
    assert_eq!((delivery.state, delivery.attempts.len()), (DeliveryState::Pending, 0));
}

#[tokio::test(start_paused = true)]
async fn the_transport_learns_the_concurrency_and_can_refuse_the_start() {
    use webhook_core::{BoxError, Call, ConfigError, Reply, Transport, async_trait};

    struct Unready;

    #[async_trait]
    impl Transport for Unready {
        async fn send(&self, _: &Call<'_>) -> Result<Reply, BoxError> {
            Ok(Reply::new(200, ""))
        }

        async fn prepare(&self, calls: usize) -> Result<(), ConfigError> {
            Err(ConfigError::new(format!("no room for {calls} calls")))
        }
    }

    let dispatcher = webhook_retry::Dispatcher::new(Sender::new().store, Box::new(Unready));
    let error = dispatcher.concurrency_per_endpoint(40).run_until_idle().await.unwrap_err();
    assert!(error.to_string().contains("no room for 40 calls"), "{error}");
}
