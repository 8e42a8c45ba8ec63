use std::time::Duration;

use webhook_core::store::Standing::{Backlogged, Failing, Fresh, Paced};
use webhook_core::store::{DuePage, DueRequest, MANY, Outbox};

use super::calls::{
    MAIN, delivered, endpoint_id, only_to, publication, publication_for, quotas, retry_in, tenant,
};
use crate::conformance::rig::HOUR;
use crate::conformance::{Fixture, Rig};

fn fresh_page(after: &str, limit: usize) -> DueRequest {
    let page = DuePage { standing: Fresh, after: tenant(after), limit, full_tenants: Vec::new() };
    DueRequest { pages: vec![page], full_endpoints: Vec::new() }
}

impl<F: Fixture<Store: Outbox>> Rig<F> {
    async fn found(&self, request: &DueRequest) -> Vec<String> {
        self.search(request).await.lanes.iter().map(|lane| lane.id.to_string()).collect()
    }
}

/// Only due deliveries are counted, up to a bound. The others tell when to look again.
pub async fn due_deliveries_are_counted(rig: Rig<impl Fixture<Store: Outbox>>) {
    rig.create(MAIN).await;
    rig.send(publication("done"), delivered()).await;
    rig.send(publication("later"), retry_in(3 * HOUR)).await;
    rig.begin(publication("running")).await;
    rig.create("other").await;
    rig.publish_new((0..MANY + 5).map(|id| only_to("other", publication(id)))).await;

    assert_eq!(rig.due().await, [("other".to_owned(), MANY)]);
    let due = rig.search(&DueRequest::new(9)).await;
    assert!(due.wait.is_some_and(|wait| wait <= HOUR) && !due.is_incomplete, "{due:?}");
    for count in [1, 2] {
        rig.advance(2 * HOUR).await;
        assert_eq!(rig.due().await, [(MAIN.to_owned(), count), ("other".to_owned(), MANY)]);
    }
}

/// Tenants come in byte order from the one after the page's, and round to it.
pub async fn tenants_take_turns(rig: Rig<impl Fixture<Store: Outbox>>) {
    for (owner, id) in [("a", "a"), ("", "0"), ("B", "B"), ("a-b", "a-b"), ("_", "_")] {
        rig.create_for(owner, id, &[]).await;
        rig.publish_new([publication_for(owner, "event")]).await;
    }
    rig.create_for("idle", "idle", &[]).await;
    for (after, limit, expected) in [
        ("", usize::MAX, &["B", "_", "a", "a-b", "0"][..]),
        ("_", 9, &["a", "a-b", "0", "B", "_"]),
        ("a", 2, &["a-b", "0"]),
        ("z", 1, &["0"]),
        ("", 0, &[]),
    ] {
        assert_eq!(rig.found(&fresh_page(after, limit)).await, expected, "{limit} after {after:?}");
    }
}

/// A tenant with many due endpoints gets only its part of a page, and what is full gets none.
pub async fn a_crowded_tenant_hides_no_other(rig: Rig<impl Fixture<Store: Outbox>>) {
    for number in 0..12 {
        let id = format!("crowd-{number}");
        rig.create_for("crowd", &id, &[]).await;
        rig.publish_new([only_to(&id, publication_for("crowd", number))]).await;
        rig.advance(Duration::from_secs(1)).await;
    }
    rig.create_for("quiet", "quiet", &[]).await;
    rig.publish_new([publication_for("quiet", "event")]).await;

    let mut request = fresh_page("", 3);
    assert_eq!(rig.found(&request).await, ["crowd-0", "crowd-1", "quiet"]);
    request.full_endpoints = ["crowd-0", "quiet"].map(endpoint_id).into();
    assert_eq!(rig.found(&request).await, ["crowd-1", "crowd-2", "crowd-3"]);
    let mut request = fresh_page("", 1);
    request.pages[0].full_tenants.push(tenant("crowd"));
    assert_eq!(rig.found(&request).await, ["quiet"]);
}

/// An endpoint that was leased from goes behind its tenant's others.
pub async fn endpoints_take_turns(rig: Rig<impl Fixture<Store: Outbox>>) {
    for id in ["a", "b", "c"] {
        rig.create(id).await;
    }
    rig.publish_new((0..5).map(publication)).await;
    for id in ["b", "c", "a", "b"] {
        rig.advance(Duration::from_secs(1)).await;
        rig.take(&quotas(&[(id, 1)])).await;
    }
    assert_eq!(rig.found(&DueRequest::new(9)).await, ["c", "a", "b"]);
}

/// Each due endpoint is on the page of its standing, and the pages come as they were asked for.
pub async fn standings_are_listed_apart(rig: Rig<impl Fixture<Store: Outbox>>) {
    for id in ["failing", "fresh", "behind", "ordered"] {
        rig.create(id).await;
    }
    rig.edit("ordered", |settings| settings.ordered = true).await;
    rig.publish_new((0..2).map(publication)).await;
    let served = rig.take(&quotas(&[("fresh", 2), ("behind", 1), ("ordered", 1)])).await;
    rig.end_all(&served, delivered()).await;
    rig.end_all(&rig.take(&quotas(&[("failing", 1)])).await, retry_in(HOUR)).await;
    rig.publish_new([publication("more")]).await;

    let mut request = DueRequest::new(1);
    request.pages.reverse();
    let found = rig.search(&request).await.lanes;
    assert_eq!(
        Vec::from_iter(found.iter().map(|lane| (lane.id.as_str(), lane.standing, lane.due))),
        [
            ("failing", Failing, 2),
            ("ordered", Paced, 1),
            ("behind", Backlogged, 2),
            ("fresh", Fresh, 1)
        ]
    );
    rig.enable("failing").await;
    request.pages.truncate(1);
    assert_eq!(rig.found(&request).await, [""; 0], "it is failing no longer");
}

/// More endpoints than a store looks at in one call are all found in the end.
pub async fn many_endpoints_are_all_found(rig: Rig<impl Fixture<Store: Outbox>>) {
    const ENDPOINTS: usize = 520;
    for number in 0..ENDPOINTS {
        rig.create(&number.to_string()).await;
    }
    rig.publish_new([publication("a")]).await;
    let counts = rig.store().count_endpoints(&["none", ""].map(tenant)).await;
    assert_eq!(counts.expect("count_endpoints"), [0, ENDPOINTS]);
    for _ in 0..2 {
        assert_eq!(rig.take_all().await.len(), ENDPOINTS);
        rig.advance(2 * HOUR).await;
    }
}
