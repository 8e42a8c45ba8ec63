//! Finding and erasing an event's follow-ups, which share its event id.

use std::collections::HashSet;

use super::{Inbox, InboxEntry, InboxFilter, Page, StoreError, Tenants};
use crate::{Key, Tenant};

/// The event's follow-ups, and theirs, oldest first. It looks at no more than about `most` events.
pub async fn follow_ups_of(
    inbox: &(impl Inbox + ?Sized),
    parent: &InboxEntry,
    most: usize,
) -> Result<Vec<InboxEntry>, StoreError> {
    let event_id = Some(parent.envelope.family_id());
    let filter = InboxFilter { event_id, ..InboxFilter::new(Tenants::All) };
    let (mut later, mut page) = (Vec::new(), Page::first(most));
    loop {
        let found = inbox.list_events(&filter, page).await?;
        let last = found.last().map(|last| last.sequence).filter(|_| found.len() == page.limit());
        later.extend(found);
        match last.filter(|last| *last > parent.sequence && later.len() < most) {
            Some(last) => page = page.after(last),
            None => break,
        }
    }
    later.reverse();
    let mut family = HashSet::from([parent.envelope.key]);
    later.retain(|InboxEntry { envelope, .. }| {
        envelope.parent().is_some_and(|key| family.contains(&key)) && family.insert(envelope.key)
    });
    Ok(later)
}

/// Carries out [`Erasure::Received`](super::Erasure::Received) for a store that can erase one event
/// at a time, and answers how many it erased.
pub async fn erase_with_follow_ups<Erasing: Future<Output = Result<u64, StoreError>>>(
    inbox: &(impl Inbox + ?Sized),
    tenant: &Tenant,
    key: Key,
    erase_one: impl Fn(Tenant, Key) -> Erasing,
) -> Result<u64, StoreError> {
    let filter = InboxFilter { key: Some(key), ..InboxFilter::new(Tenants::One(tenant.clone())) };
    let Some(parent) = inbox.list_events(&filter, Page::first(1)).await?.pop() else {
        return Ok(0);
    };
    // An event goes after its follow-ups, so that a repeat after an error still finds the rest.
    let mut family = follow_ups_of(inbox, &parent, usize::MAX).await?;
    family.insert(0, parent);
    let mut erased = 0;
    while let Some(entry) = family.pop() {
        erased += erase_one(entry.envelope.tenant.clone(), entry.envelope.key).await?;
        // Until it was erased, a handler that was running could leave more.
        if entry.finished_at.is_none() {
            family.extend(follow_ups_of(inbox, &entry, usize::MAX).await?);
        }
    }
    Ok(erased)
}
