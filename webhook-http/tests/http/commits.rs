//! Success comes after the commit, and nothing that a client does stops one.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use futures_util::future::join_all;
use tokio::time::timeout;
use webhook_core::store::*;
use webhook_core::store::{Due, DueSource, SourceState, Subject, Summary, Tally, Token};
use webhook_core::{Arrival, SourceName, async_trait};
use webhook_core::{Bytes, Key};
use webhook_http::{Limits, Receiver};
use webhook_testkit::{Fault, Gate, Operation};

use crate::support::{Store, *};

#[tokio::test(start_paused = true)]
async fn there_is_no_answer_until_the_store_confirms_the_commit() {
    let ((receiver, store), gate) = (receiver(crm()), Gate::new());
    store.inject(Operation::Accept, Fault::StallReply(gate.clone()));
    let mut answer = tokio::spawn(call(&receiver, signed("{}").to_http()));
    assert!(timeout(Duration::from_secs(5), &mut answer).await.is_err());
    gate.open();
    assert_eq!(answer.await.unwrap().status(), 200);
}

#[tokio::test]
async fn a_commit_in_doubt_is_503_and_its_resend_a_duplicate() {
    let ((receiver, store), request) = (receiver(crm()), signed("{}"));
    store.inject(Operation::Accept, Fault::LoseReply);
    assert_eq!(status(&receiver, &request).await, 503);
    store.heal_all();
    assert_eq!(status(&receiver, &request).await, 200);
    assert_eq!(handled(&store, "crm").await.len(), 1);
}

#[tokio::test(start_paused = true)]
async fn after_a_hang_up_the_commit_keeps_its_budget_and_flush_waits_for_it() {
    let (limits, gate) = (Limits::default(), Gate::new());
    let (receiver, store) = limited(crm(), &limits);
    store.inject(Operation::Accept, Fault::Stall(gate.clone()));
    tokio::select! {
        _ = call(&receiver, signed("12345").to_http()) => panic!("answered before the commit"),
        () = gate.reached(1) => {}
    }
    assert!(timeout(Duration::from_secs(60), receiver.flush()).await.is_err());
    assert_eq!((limits.requests_in_flight(), limits.bytes_in_use()), (1, 5));

    gate.open();
    receiver.flush().await;
    assert_eq!(entries(&store).await.len(), 1);
    assert_eq!((limits.requests_in_flight(), limits.bytes_in_use()), (0, 0));
}

#[tokio::test(flavor = "multi_thread")]
async fn one_event_sent_32_times_at_once_to_two_receivers_has_one_effect() {
    let ((first, store), request) = (receiver(crm()), signed("{}"));
    let receivers = [first, Receiver::new(crm(), store.clone()).unwrap()];
    let calls = (0..32).map(|n| tokio::spawn(call(&receivers[n % 2], request.to_http())));
    assert!(join_all(calls).await.into_iter().all(|answer| answer.unwrap().status() == 200));
    assert_eq!((entries(&store).await.len(), handled(&store, "crm").await.len()), (1, 1));
}

#[tokio::test(start_paused = true)]
async fn requests_that_gather_share_a_commit_and_a_bad_row_fails_alone() {
    let store = store();
    store.inject(Operation::Accept, Fault::Delay(Duration::from_millis(100)));
    let receiver = Receiver::new(crm(), Picky(store.clone())).unwrap();
    let send = |body: &'static str| call(&receiver, signed(body).to_http());

    let first = tokio::spawn(send("first"));
    store.wait_for_calls(Operation::Accept, 1).await;
    join_all((0..20).map(|_| send("gathered"))).await;
    assert_eq!(first.await.unwrap().status(), 200);
    assert_eq!(store.batch_sizes(Operation::Accept), [1, 20]);

    let answers = join_all(["a", "b", "bad", "c"].map(send)).await;
    let statuses: Vec<_> = answers.iter().map(|answer| answer.status()).collect();
    assert_eq!(statuses, [200, 200, 503, 200]);
    assert_eq!(entries(&store).await.len(), 24);
}

/// Refuses every batch that holds the payload `bad`.
struct Picky(Store);

#[async_trait]
impl webhook_core::store::Store for Picky {
    async fn ping(&self) -> Result<(), StoreError> {
        self.0.ping().await
    }
}

#[async_trait]
impl Records for Picky {
    async fn records(&self, prefix: &str) -> Result<BTreeMap<String, String>, StoreError> {
        self.0.records(prefix).await
    }

    async fn change_records(
        &self,
        all: &[RecordChange],
    ) -> Result<Vec<Option<String>>, StoreError> {
        self.0.change_records(all).await
    }
}

#[async_trait]
impl Inbox for Picky {
    async fn accept(&self, arrivals: &[Arrival]) -> Result<Vec<Accepted>, StoreError> {
        if arrivals.iter().any(|arrival| arrival.payload == "bad") {
            return Err(StoreError::not_done(StoreErrorKind::Refused, "a bad row"));
        }
        self.0.accept(arrivals).await
    }

    async fn due_sources(&self) -> Result<Due<DueSource>, StoreError> {
        self.0.due_sources().await
    }

    async fn set_paused(&self, source: &SourceName, is_paused: bool) -> Result<(), StoreError> {
        self.0.set_paused(source, is_paused).await
    }

    async fn source_states(&self, up_to: u64) -> Result<Vec<SourceState>, StoreError> {
        self.0.source_states(up_to).await
    }

    async fn retry_events(&self, filter: &InboxFilter) -> Result<u64, StoreError> {
        self.0.retry_events(filter).await
    }

    async fn now(&self) -> Result<SystemTime, StoreError> {
        self.0.now().await
    }

    async fn lease_events(&self, request: &LeaseRequest) -> Result<Vec<LeasedEvent>, StoreError> {
        self.0.lease_events(request).await
    }

    async fn extend_events(&self, of: &[Lease], by: Duration) -> Result<Vec<Fenced>, StoreError> {
        self.0.extend_events(of, by).await
    }

    async fn settle_events(&self, settlements: &[Settlement]) -> Result<Vec<Fenced>, StoreError> {
        self.0.settle_events(settlements).await
    }

    async fn list_events(&self, of: &InboxFilter, at: Page) -> Result<Vec<InboxEntry>, StoreError> {
        self.0.list_events(of, at).await
    }

    async fn event_payload(&self, of: &Tenants, key: Key) -> Result<Option<Bytes>, StoreError> {
        self.0.event_payload(of, key).await
    }

    fn inbox_signal(&self) -> &Signal {
        self.0.inbox_signal()
    }

    async fn dismiss_events(&self, filter: &InboxFilter) -> Result<u64, StoreError> {
        self.0.dismiss_events(filter).await
    }

    async fn count_events(&self, filter: &InboxFilter, up_to: u64) -> Result<u64, StoreError> {
        self.0.count_events(filter, up_to).await
    }

    async fn replay_events(&self, filter: &InboxFilter) -> Result<u64, StoreError> {
        self.0.replay_events(filter).await
    }

    async fn summary(&self, up_to: u64) -> Result<Summary, StoreError> {
        self.0.summary(up_to).await
    }

    async fn save_tallies(&self, writer: Token, tallies: &[Tally]) -> Result<(), StoreError> {
        self.0.save_tallies(writer, tallies).await
    }

    async fn read_tallies(
        &self,
        subject: Option<&Subject>,
        since: SystemTime,
        by: Duration,
    ) -> Result<Vec<Tally>, StoreError> {
        self.0.read_tallies(subject, since, by).await
    }
}
