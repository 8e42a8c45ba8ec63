use webhook_core::DeliveryState::{Delivered, Failed, Pending, Skipped};
use webhook_core::EventId;
use webhook_core::store::{DeliveryFilter, EndpointFilter, Outbox, Page, Tenants};

use super::calls::{
    MAIN, PLENTY, all_deliveries, delivered, endpoint_id, failed, publication, publication_for,
    retry_in, tenant,
};
use crate::conformance::rig::HOUR;
use crate::conformance::{Fixture, Rig};

/// Pages of endpoints run newest first, and neither repeat nor skip while endpoints come and go.
pub async fn endpoint_pages_neither_repeat_nor_skip(rig: Rig<impl Fixture<Store: Outbox>>) {
    for id in ["c", "a", "g", "e", "b", "f", "d"] {
        rig.create(id).await;
    }
    let (all, mut page, mut seen) = (EndpointFilter::new(Tenants::All), Page::first(3), Vec::new());
    assert_eq!(rig.endpoint_page(&all, Page::first(0)).await, []);
    while let found = rig.endpoint_page(&all, page).await
        && let Some(last) = found.last()
    {
        page = page.after(last.sequence);
        seen.push(found.iter().map(|one| one.id.as_str()).collect::<String>());
        assert!(seen.len() <= 3, "pages neither repeat nor skip: {seen:?}");
        // The cursor's own row goes, and every later one, so that a reused number would show.
        for endpoint in rig.endpoints().await.iter().filter(|one| one.sequence >= last.sequence) {
            rig.delete(endpoint.id.as_str()).await;
        }
        let created = rig.create(&seen.len().to_string()).await;
        assert!(created.sequence > last.sequence, "a sequence number was used again");
    }
    assert_eq!(seen, ["dfb", "ega", "c"], "pages neither repeat nor skip");
}

/// An endpoint must match every field of a filter, and a tenant sees only its own.
pub async fn endpoints_are_filtered(rig: Rig<impl Fixture<Store: Outbox>>) {
    rig.create(MAIN).await;
    rig.send(publication("a"), retry_in(HOUR)).await;
    for (owner, id) in [("", "off"), ("acme", "lower"), ("Acme", "upper")] {
        rig.create_for(owner, id, &[]).await;
    }
    rig.disable("off").await;
    for (owner, id, enabled, failing, expected) in [
        (None, None, None, None, &["upper", "lower", "off", MAIN][..]),
        (Some(""), None, None, None, &["off", MAIN]),
        (Some("acme"), None, None, None, &["lower"]),
        (Some("ac%"), None, None, None, &[]),
        (None, Some("upper"), None, None, &["upper"]),
        (Some("acme"), Some("upper"), None, None, &[]),
        (None, None, Some(false), None, &["off"]),
        (Some(""), None, Some(true), None, &[MAIN]),
        (None, None, None, Some(true), &[MAIN]),
        (None, None, Some(true), Some(false), &["upper", "lower"]),
        (None, Some(MAIN), Some(false), Some(true), &[]),
    ] {
        let mut filter = EndpointFilter::new(owner.map(tenant).map_or(Tenants::All, Tenants::One));
        (filter.id, filter.enabled, filter.failing) = (id.map(endpoint_id), enabled, failing);
        let found = rig.endpoint_page(&filter, Page::first(PLENTY)).await;
        let ids: Vec<_> = found.iter().map(|one| one.id.as_str()).collect();
        assert_eq!(ids, expected, "{filter:?}");
    }
}

/// Pages of deliveries run newest first, and neither repeat nor skip while events are published,
/// attempted and replayed.
pub async fn delivery_pages_neither_repeat_nor_skip(rig: Rig<impl Fixture<Store: Outbox>>) {
    rig.create(MAIN).await;
    rig.create("other").await;
    for id in ["c", "a", "d", "b"] {
        rig.publish_new([publication(id)]).await;
    }
    assert_eq!(rig.delivery_page(&all_deliveries(), Page::first(0)).await, []);
    let (mut page, mut seen) = (Page::first(3), Vec::new());
    while let found = rig.delivery_page(&all_deliveries(), page).await
        && let Some(last) = found.last()
    {
        page = page.after(last.sequence);
        seen.push(found.iter().map(|one| one.event_id.as_str()).collect::<String>());
        assert!(seen.len() <= 3, "pages neither repeat nor skip: {seen:?}");
        rig.publish_new([publication(seen.len())]).await;
        rig.end_all(&rig.take_all().await, retry_in(HOUR)).await;
        rig.replay_to(MAIN).await;
    }
    assert_eq!(seen, ["bbd", "daa", "cc"], "pages neither repeat nor skip");
}

/// A delivery must match every field of a filter, and a tenant sees only its own.
pub async fn deliveries_are_filtered(rig: Rig<impl Fixture<Store: Outbox>>) {
    rig.create(MAIN).await;
    rig.create_for("acme", "off", &[]).await;
    rig.disable("off").await;
    rig.send(publication("a"), delivered()).await;
    rig.send(publication("A"), failed()).await;
    rig.begin(publication("b")).await;
    rig.publish_new([publication("c")]).await;
    rig.publish_new([publication_for("acme", "a")]).await;
    for (owner, endpoint, event, state, expected) in [
        (Some(""), None, None, None, &["c>main", "b>main", "A>main", "a>main"][..]),
        (Some("acme"), None, None, None, &["a>off"]),
        (Some("Acme"), None, None, None, &[]),
        (None, Some("off"), None, None, &["a>off"]),
        (Some("acme"), Some(MAIN), None, None, &[]),
        (None, None, Some("a"), None, &["a>off", "a>main"]),
        (Some("acme"), None, Some("a"), None, &["a>off"]),
        (Some("acme"), None, Some("b"), None, &[]),
        (None, None, Some("_"), None, &[]),
        (None, None, None, Some(Pending), &["c>main", "b>main"]),
        (None, None, None, Some(Delivered), &["a>main"]),
        (None, Some(MAIN), None, Some(Failed), &["A>main"]),
        (Some("acme"), None, None, Some(Pending), &[]),
        (Some("acme"), Some("off"), Some("a"), Some(Skipped), &["a>off"]),
        (None, Some(MAIN), Some("a"), Some(Skipped), &[]),
    ] {
        let mut filter = DeliveryFilter::new(owner.map(tenant).map_or(Tenants::All, Tenants::One));
        filter.endpoint_id = endpoint.map(endpoint_id);
        (filter.event_id, filter.state) = (event.map(EventId::from_stored), state);
        let found = rig.delivery_page(&filter, Page::first(PLENTY)).await;
        let routes = found.iter().map(|one| format!("{}>{}", one.event_id, one.endpoint_id));
        assert_eq!(routes.collect::<Vec<_>>(), expected, "{filter:?}");
        let first = rig.delivery_page(&filter, Page::first(1)).await;
        assert_eq!(first.first(), found.first(), "the limit applies after {filter:?}");
    }
}
