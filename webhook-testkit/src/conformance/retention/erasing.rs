use webhook_core::store::Accepted::{Duplicate, Stored};
use webhook_core::store::Fenced::Lost;
use webhook_core::store::{Erasure, EventState, Expired, Outcome, Settlement, Summary};
use webhook_core::{EventId, Health, Next, Verdict};

use super::{FullStore, ReceivingStore, events, one_published, one_received, payloads, published};
use crate::conformance::inbox::calls::{all_in, leaving, request_for, source};
use crate::conformance::inbox::calls::{dead, event, everything, ids, retry, versioned};
use crate::conformance::outbox::calls::{
    MAIN, attempted, delivered, event_ids, failed, publication, publication_for, retry_in, tenant,
};
use crate::conformance::rig::{HOUR, YEAR};
use crate::conformance::{Fixture, Rig};

/// An erased event is gone from every view, whatever its state was, and its lease is lost.
pub async fn a_received_event_is_erased(rig: Rig<impl Fixture<Store: ReceivingStore>>) {
    for (id, outcome) in [("done", Outcome::Done), ("dead", dead()), ("waiting", retry(HOUR))] {
        rig.settle(rig.start(event(id)).await.lease, outcome).await;
    }
    let running = rig.start(event("running")).await.lease;
    rig.add([event("due"), event("kept")]).await;
    for id in ["done", "dead", "waiting", "running", "due"] {
        assert_eq!([rig.erase(one_received(id)).await, rig.erase(one_received(id)).await], [1, 0]);
        assert_eq!(rig.payload(event(id).event().key()).await, None, "{id}");
        assert_eq!(rig.accept(&[event(id).arrival()]).await, [Duplicate], "still a duplicate");
    }
    assert_eq!(rig.renew(&[running], HOUR).await, [Lost]);
    assert_eq!(rig.settle_each(&[Settlement::new(running, dead())]).await, [Lost]);

    let Summary { inbox, dead_events, .. } = rig.summary(9).await;
    assert_eq!([inbox.pending, dead_events, rig.count(&everything(), 9).await], [1, 0, 1]);
    assert_eq!((rig.list(&everything()).await.len(), rig.replay(&everything()).await), (1, 0));
    rig.advance(YEAR).await;
    assert_eq!(ids(&rig.lease_all().await), ["kept"]);
}

/// Erasing an object's holder frees it, and keeps its mark. Erasing an event that waits for it
/// frees nothing, and strands none of the others.
pub async fn erasing_frees_the_object(rig: Rig<impl Fixture<Store: ReceivingStore>>) {
    rig.start(versioned("holder", "x", 9)).await;
    rig.add_in_turn(["a", "b", "c", "d"].map(|id| versioned(id, "x", 1))).await;
    rig.assert_none_can_run().await;
    rig.erase(one_received("a")).await;
    rig.assert_none_can_run().await;
    rig.erase(one_received("holder")).await;
    rig.erase(one_received("b")).await;
    for id in ["c", "d"] {
        let leased = rig.next(id).await;
        assert_eq!(leased.event.verdict(), Verdict::Stale, "the mark stays");
        rig.assert_none_can_run().await;
        rig.finish(&[leased]).await;
    }
}

/// An erased event's deliveries are gone, to every endpoint, and their leases are lost.
pub async fn a_published_event_is_erased(rig: Rig<impl Fixture<Store: FullStore>>) {
    rig.create(MAIN).await;
    rig.create("other").await;
    for (id, outcome) in [("failed", failed()), ("waiting", retry_in(HOUR)), ("done", delivered())]
    {
        rig.send(publication(id), outcome).await;
    }
    let running = rig.begin(publication("running")).await;
    rig.publish_new([publication("due"), publication("kept")]).await;
    for id in ["done", "failed", "waiting", "running", "due"] {
        assert_eq!(
            [rig.erase(one_published(id)).await, rig.erase(one_published(id)).await],
            [1, 0]
        );
        assert_eq!(rig.publish(&[publication(id)]).await, [Duplicate], "still a duplicate");
    }
    assert_eq!(rig.prolong(&[running], HOUR).await, [Lost]);
    assert_eq!(rig.end_each([(running, failed())]).await, [Lost]);
    assert_eq!(rig.endpoint(MAIN).await.health, Health::default());

    assert_eq!(rig.routes().await, ["kept>main", "kept>other"]);
    assert_eq!([rig.summary(9).await.outbox.pending, rig.replay_to(MAIN).await], [2, 0]);
    rig.advance(YEAR).await;
    assert_eq!(event_ids(&rig.take_all().await), ["kept", "kept"]);
}

/// An erasure that names another tenant, or an unknown event, removes nothing and blocks nothing.
pub async fn an_erasure_stays_within_its_tenant(rig: Rig<impl Fixture<Store: FullStore>>) {
    rig.create_for("acme", MAIN, &[]).await;
    let key = rig.start(event("a").tenant("acme")).await.event.key();
    rig.publish_new([publication_for("acme", "a")]).await;
    let look =
        async || (rig.list(&everything()).await, rig.deliveries().await, rig.endpoints().await);
    let before = look().await;
    for stranger in ["", "Acme", "ac%"].map(tenant) {
        for erasure in [
            Erasure::Received(stranger.clone(), key),
            Erasure::Published(stranger.clone(), EventId::from_stored("a")),
            Erasure::Tenant(stranger),
            one_received("a"),
        ] {
            assert_eq!(rig.erase(erasure).await, 0, "an erasure stays within its tenant");
        }
    }
    assert_eq!(look().await, before);
    rig.add([event("a")]).await;
    rig.publish_new([publication("a")]).await;
}

/// Erasing a tenant removes its events, notices, deliveries and endpoints, and nobody else's.
/// The tenant can start again, and its old events are still duplicates.
pub async fn a_tenant_is_erased(rig: Rig<impl Fixture<Store: FullStore>>) {
    let (received, sent) = (|id| event(id).tenant("acme"), |id| publication_for("acme", id));
    rig.create_for("acme", MAIN, &[]).await;
    rig.create_for("acme", "deleted", &[]).await;
    rig.create("kept").await;
    let delivery = rig.begin(sent("running")).await;
    rig.delete("deleted").await;
    rig.send(sent("gone"), attempted(Next::Gone)).await;
    rig.settle(rig.start(received("dead")).await.lease, dead()).await;
    let handler = rig.start(received("running")).await.lease;
    rig.add([received("due"), event("kept")]).await;
    rig.publish_new([publication("kept")]).await;

    let erasure = || Erasure::Tenant(tenant("acme"));
    assert_eq!([rig.erase(erasure()).await, rig.erase(erasure()).await], [6, 0]);
    assert_eq!(rig.renew(&[handler], HOUR).await, [Lost]);
    assert_eq!(rig.end_each([(delivery, delivered())]).await, [Lost]);
    assert_eq!((rig.list(&everything()).await.len(), rig.endpoints().await.len()), (1, 1));
    assert_eq!(rig.routes().await, ["kept>kept"]);

    rig.create_for("acme", "new", &[]).await;
    assert_eq!(rig.accept(&[received("dead").arrival()]).await, [Duplicate], "still a duplicate");
    assert_eq!(rig.publish(&[sent("gone"), sent("new")]).await, [Duplicate, Stored]);
    rig.advance(YEAR).await;
    assert_eq!(ids(&rig.lease_all().await), ["kept"]);
    assert_eq!(event_ids(&rig.take_all().await), ["kept", "new"]);
}

/// A tenant is erased whole, however much it has.
pub async fn a_large_tenant_is_erased_whole(rig: Rig<impl Fixture<Store: FullStore>>) {
    rig.create(MAIN).await;
    rig.add((0..2500).map(event)).await;
    rig.publish_new((0..2500).map(publication)).await;
    assert_eq!(rig.erase(Erasure::Tenant(tenant(""))).await, 5000);
    assert_eq!((rig.list(&everything()).await, rig.deliveries().await), (vec![], vec![]));
    assert_eq!(rig.summary(9).await, Summary::default());
    rig.assert_nothing_is_due().await;
}

/// The keys of erased events are pruned like any others. Pending work finished when it was erased.
pub async fn erased_keys_stay_until_they_are_pruned(rig: Rig<impl Fixture<Store: FullStore>>) {
    rig.create(MAIN).await;
    rig.add([event("a")]).await;
    rig.publish_new([publication("a")]).await;
    rig.advance(YEAR).await;
    assert_eq!([rig.erase(one_received("a")).await, rig.erase(one_published("a")).await], [1, 1]);
    for (pruned, answer) in [(0, Duplicate), (1, Stored)] {
        let found = [rig.prune_all(events(HOUR)).await, rig.prune_all(published(HOUR)).await];
        assert_eq!(found, [pruned; 2]);
        assert_eq!(rig.accept(&[event("a").arrival()]).await, [answer]);
        assert_eq!(rig.publish(&[publication("a")]).await, [answer]);
        rig.advance(2 * HOUR).await;
    }
}

/// A tenant's marks go with it, also those whose events were pruned. Another's stay.
pub async fn an_erased_tenant_starts_its_versions_again(
    rig: Rig<impl Fixture<Store: ReceivingStore>>,
) {
    for owner in ["acme", "other"] {
        rig.finish(&[rig.start(versioned("new", "x", 5).tenant(owner)).await]).await;
    }
    rig.advance(2 * HOUR).await;
    assert_eq!(rig.prune_all(events(HOUR)).await, 2);
    rig.erase(Erasure::Tenant(tenant("acme"))).await;
    for (owner, verdict) in [("acme", Verdict::Newer), ("other", Verdict::Stale)] {
        let leased = rig.start(versioned("first", "x", 1).tenant(owner)).await;
        assert_eq!(leased.event.verdict(), verdict, "{owner}");
    }
}

/// Erasing the head of an ordered endpoint's line frees the next.
pub async fn an_erased_head_frees_its_line(rig: Rig<impl Fixture<Store: FullStore>>) {
    rig.line_up(&["a", "b"]).await;
    rig.end(rig.take_next("a").await.lease, retry_in(HOUR)).await;
    rig.assert_nothing_is_due().await;
    assert_eq!(rig.erase(one_published("a")).await, 1);
    rig.take_next("b").await;
}

/// Erasing an event takes its follow-ups and theirs, and nothing of an event with the same id.
pub async fn an_event_is_erased_with_its_follow_ups(rig: Rig<impl Fixture<Store: ReceivingStore>>) {
    for owner in [event("a"), event("a").tenant("acme")] {
        rig.settle_each(&[leaving(&rig.start(owner).await, "receipt")]).await;
        let receipt = rig.lease(&request_for(&["receipt"], 1)).await;
        rig.settle_each(&[leaving(&receipt[0], "copy")]).await;
    }
    assert_eq!([rig.erase(one_received("a")).await, rig.erase(one_received("a")).await], [3, 0]);
    let kept = rig.list(&everything()).await;
    assert_eq!(Vec::from_iter(kept.iter().map(|it| it.envelope.tenant.as_str())), ["acme"; 3]);
}

/// An event and its follow-up lose their payloads, and erasing it still reaches the pending one below.
pub async fn pruned_payloads_hide_no_follow_up_from_erasure(
    rig: Rig<impl Fixture<Store: ReceivingStore>>,
) {
    let mut arrival = event("a").event_type("paid").header("x-region", "eu").arrival();
    arrival.envelope.query = Some("signed=yes".into());
    rig.accept(&[arrival]).await;
    let parent = rig.next("a").await;
    rig.settle_each(&[leaving(&parent, "receipt")]).await;
    let receipt = rig.lease(&request_for(&["receipt"], 1)).await;
    rig.settle_each(&[leaving(&receipt[0], "copy")]).await;
    rig.advance(2 * HOUR).await;
    let mut expected = rig.entry(&parent).await;
    for expired in [Expired::Payloads { source: source("receipt"), age: HOUR }, payloads(HOUR)] {
        assert_eq!(rig.prune_all(expired).await, 1);
    }
    (expected.has_payload, expected.envelope.query) = (false, None);
    assert_eq!((rig.entry(&parent).await, rig.payload(parent.event.key()).await), (expected, None));
    assert_eq!(rig.replay(&all_in(EventState::Done)).await, 0);
    assert_eq!((rig.erase(one_received("a")).await, rig.list(&everything()).await), (3, vec![]));
}
