use webhook_core::store::Transactional;
use webhook_core::{Arrival, FollowUp, Key, RequestId};

use crate::{RunError, new_id, trace};

/// Leaves a follow-up in a transaction of your own on the store's database, and returns its key. It
/// runs if and only if that commits, from a worker's next poll.
///
/// In a handler, use [`Event::follow_up`](webhook_core::Event::follow_up) instead.
pub async fn follow_up_in<S: Transactional + ?Sized>(
    store: &S,
    transaction: &mut S::Connection,
    follow_up: FollowUp,
) -> Result<Key, RunError> {
    let arrival = follow_up.without_parent(RequestId::from_stored(&new_id("left")))?;
    let key = arrival.envelope.key;
    store.accept_in(transaction, &in_current_trace(vec![arrival])).await?;
    Ok(key)
}

pub(crate) fn in_current_trace(mut follow_ups: Vec<Arrival>) -> Vec<Arrival> {
    if !follow_ups.is_empty()
        && let Some(trace) = trace::current()
    {
        follow_ups.iter_mut().for_each(|one| one.envelope.set_trace(trace.clone()));
    }
    follow_ups
}
