use webhook_core::HandlerError;
use webhook_core::store::{EventState, Inbox, InboxFilter, Tenants};
use webhook_retry::Worker;

use crate::support::*;

#[tokio::test(start_paused = true)]
async fn postponing_is_free_up_to_an_age_that_a_replay_starts_again() {
    let (store, seen) = (store(), Seen::new());
    seed(&store, ["a"]).await;
    let attempts = seen.clone();
    let worker = Worker::new(store.clone()).retry(schedule(&[1])).postpone_up_to(secs(35));
    let _running = start(worker.on(SOURCE, async move |event| {
        attempts.push(event.attempt());
        Err(HandlerError::postpone(secs(10), "429"))
    }));
    assert_eq!(finished(&store, "a").await.state, EventState::Dead);
    assert_eq!(seen.all(), [1, 1, 1, 1, 2]);

    store.replay_events(&InboxFilter::new(Tenants::All)).await.unwrap();
    assert_eq!(errors(&finished(&store, "a").await), ["429"; 4]);
    assert_eq!(seen.all()[5..], [3, 3, 3, 3, 4]);
}
