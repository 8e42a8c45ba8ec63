use webhook_core::Bytes;
use webhook_core::store::{EventState, Inbox, Page, Tenants};

use crate::conformance::inbox::calls::{dead, event, every_outcome, everything};
use crate::conformance::outbox::calls::tenant;
use crate::conformance::rig::noise;
use crate::conformance::{Fixture, Rig};

/// A payload comes back exactly, in every state. An empty one is not a missing one.
pub async fn a_payload_is_kept_in_every_state(rig: Rig<impl Fixture<Store: Inbox>>) {
    let payloads = [vec![], vec![0, 0xFF], noise(1 << 20)].map(Bytes::from).into_iter().cycle();
    for (number, (outcome, payload)) in every_outcome().into_iter().zip(payloads).enumerate() {
        let leased = rig.start(event(number).payload(payload.clone())).await;
        let key = leased.event.key();
        assert!(rig.payload(key).await.as_ref() == Some(&payload), "running event {number}");
        rig.settle(leased.lease, outcome).await;
        assert!(rig.payload(key).await == Some(payload), "settled event {number}");
    }
    assert_eq!(rig.payload(event("unknown").event().key()).await, None);
}

/// Knowing an event's key does not give another tenant its payload.
pub async fn a_payload_is_its_tenants_alone(rig: Rig<impl Fixture<Store: Inbox>>) {
    let key = rig.start(event("a").tenant("acme").payload("private")).await.event.key();
    for (owner, expected) in [("acme", Some("private")), ("Acme", None), ("ac%", None), ("", None)]
    {
        let found = rig.store().event_payload(&Tenants::One(tenant(owner)), key).await;
        assert_eq!(found.expect("event_payload"), expected.map(Bytes::from), "tenant {owner:?}");
    }
}

/// A count stops at its bound, which may be past the size of a page.
pub async fn a_count_stops_at_its_bound(rig: Rig<impl Fixture<Store: Inbox>>) {
    assert_eq!(rig.count(&everything(), u64::MAX).await, 0);
    rig.add((0..600).map(event)).await;
    rig.settle(rig.lease_all().await[0].lease, dead()).await;
    for (up_to, expected) in [(0, 0), (1, 1), (599, 599), (600, 600), (u64::MAX, 600)] {
        assert_eq!(rig.count(&everything(), up_to).await, expected, "up to {up_to}");
    }
    let mut filter = everything();
    for (state, expected) in
        [(EventState::Dead, 1), (EventState::Pending, 5), (EventState::Done, 0)]
    {
        filter.state = Some(state);
        assert_eq!(rig.count(&filter, 5).await, expected, "{state:?}");
    }
}

/// Pages neither repeat nor skip while events arrive, finish and are replayed.
pub async fn pages_neither_repeat_nor_skip(rig: Rig<impl Fixture<Store: Inbox>>) {
    rig.add_in_turn(["c", "a", "g", "e", "b", "f", "d"].map(event)).await;
    let (mut page, mut seen) = (Page::first(3), Vec::new());
    while let found = rig.page(&everything(), page).await
        && let Some(last) = found.last()
    {
        page = page.after(last.sequence);
        let ids = found.iter().filter_map(|entry| entry.envelope.event_id.as_ref());
        seen.push(ids.map(|id| String::from_utf8_lossy(id.as_bytes())).collect::<String>());
        assert!(seen.len() <= 3, "pages neither repeat nor skip: {seen:?}");
        rig.add([event(seen.len())]).await;
        rig.finish(&rig.lease_all().await).await;
        rig.replay(&everything()).await;
    }
    assert_eq!(seen, ["dfb", "ega", "c"], "pages neither repeat nor skip");
}
