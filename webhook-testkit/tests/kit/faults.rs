use std::time::Duration;

use tokio::time::Instant;
use webhook_core::Key;
use webhook_core::store::{
    Claim, DedupStore, Inbox, Store, StoreError, StoreErrorKind, Token, Transactional,
};
use webhook_testkit::{Fault, FaultyStore, Gate, MemoryStore, Operation, TestEvent};

async fn claim(store: &impl DedupStore, worker: u8) -> Result<Claim, StoreError> {
    store.claim(Key::custom(["key"]), Token::new([worker; 16]), Duration::MAX).await
}

fn store() -> FaultyStore<MemoryStore> {
    FaultyStore::new(MemoryStore::new())
}

#[tokio::test]
async fn a_failure_writes_nothing_and_a_lost_reply_does() {
    let store = store();
    store.inject_next(Operation::Claim, 2, Fault::Fail(StoreErrorKind::Full));
    store.inject_next(Operation::Claim, 0, Fault::DOWN);
    store.inject_next(Operation::Claim, 1, Fault::LoseReply);
    for worker in [1, 2] {
        let error = claim(&store, worker).await.unwrap_err();
        assert_eq!((error.kind(), error.may_have_happened()), (StoreErrorKind::Full, false));
    }
    assert!(claim(&store, 3).await.unwrap_err().may_have_happened());
    assert_eq!(claim(&store, 1).await.unwrap(), Claim::InFlight);
    assert_eq!(claim(&store, 3).await.unwrap(), Claim::Claimed);
}

#[tokio::test]
async fn a_lasting_fault_hits_one_operation_until_healed() {
    let store = store();
    store.clone().inject(Operation::Ping, Fault::DOWN);
    assert!(store.ping().await.is_err() && store.ping().await.is_err());
    assert!(claim(&store, 1).await.is_ok());
    store.heal(Operation::Ping);
    assert!(store.ping().await.is_ok());
}

#[tokio::test]
async fn a_closure_chooses_by_call_and_calls_are_counted() {
    let store = store();
    store.inject_with(|call| (call.number > 1 && call.batch_size == 2).then_some(Fault::DOWN));
    let batch = ["a", "b"].map(|id| TestEvent::new("crm", id).arrival());
    assert!(store.accept(&batch).await.is_ok());
    assert!(store.accept(&batch[..1]).await.is_ok());
    assert!(store.accept(&batch).await.is_err());
    store.heal_all();
    assert!(store.accept(&batch).await.is_ok());
    assert_eq!(store.batch_sizes(Operation::Accept), [2, 1, 2, 2]);
    assert_eq!((store.calls(Operation::Accept), store.calls(Operation::Ping)), (4, 0));
    assert_eq!(store.max_transactions(), store.inner().max_transactions());
}

#[tokio::test]
async fn a_call_stalls_before_or_after_its_write() {
    let stalls = [
        (Fault::Stall as fn(Gate) -> Fault, Claim::InFlight, Claim::Claimed),
        (Fault::StallReply, Claim::Claimed, Claim::InFlight),
    ];
    for (stall, stalled_gets, other_gets) in stalls {
        let (store, gate) = (store(), Gate::new());
        store.inject_next(Operation::Claim, 1, stall(gate.clone()));
        let other = async {
            tokio::join!(store.wait_for_calls(Operation::Claim, 1), gate.reached(1));
            let answer = claim(&store, 2).await;
            gate.open();
            answer
        };
        let (other, stalled) = tokio::join!(biased; other, claim(&store, 1));
        assert_eq!((stalled.unwrap(), other.unwrap()), (stalled_gets, other_gets));
    }
}

#[tokio::test(start_paused = true)]
async fn a_delay_is_on_tokios_clock() {
    let (store, start, delay) = (store(), Instant::now(), Duration::from_secs(3600));
    store.inject(Operation::Ping, Fault::Delay(delay));
    store.ping().await.unwrap();
    assert_eq!(start.elapsed(), delay);
}
