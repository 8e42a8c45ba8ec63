use std::time::Duration;

use webhook_core::store::{
    DeliveryOutcome, EndpointFilter, Outbox, Page, PublishedFilter, StoreErrorKind, Tenants,
};
use webhook_core::{Attempt, Channel, Delivery, DisableRule, EventId, EventType, Next};

use super::calls::{
    MAIN, PLENTY, all_deliveries, answered, delivered, endpoint_id, failed, publication,
    publication_for, quotas, retry_in, settings, tenant, test_event,
};
use crate::conformance::rig::{HOUR, noise, token};
use crate::conformance::{Fixture, Rig};

fn ended(attempt: Attempt, next: Next) -> DeliveryOutcome {
    DeliveryOutcome::Attempted { attempt, next, rule: DisableRule::after(u32::MAX) }
}

/// An event must match every field of a filter, whether or not an endpoint took it.
pub async fn events_are_filtered_and_paged(rig: Rig<impl Fixture<Store: Outbox>>) {
    rig.create_for("acme", MAIN, &["paid"]).await;
    for (owner, id, name, channels) in [
        ("acme", "a", "paid", &["x", "y"][..]),
        ("", "a", "paid", &["x"]),
        ("acme", "b", "sent", &["y"]),
        ("acme", "c", "paid", &[]),
    ] {
        let mut publication = publication_for(owner, id);
        (publication.event.event_type, publication.event.payload) =
            (EventType::from_stored(name), owner.into());
        publication.event.details.channels = Channel::list(channels, 9).expect("good names");
        rig.publish_new([publication]).await;
        rig.advance(HOUR).await;
    }
    let list = async |filter: &_, page| {
        rig.store().list_published(filter, page).await.expect("list_published")
    };
    let all = list(&PublishedFilter::new(Tenants::All), Page::first(PLENTY)).await;
    let first = all.last().expect("four events");
    assert_eq!((first.details.channels.len(), &*first.content_type), (2, "application/json"));
    assert_eq!(first.published_at, rig.delivery("a").await.published_at);

    let middle = Some(all[1].published_at);
    for (owner, id, name, channel, (since, until), only_taken, expected) in [
        (None, None, None, None, (None, None), false, "acme/c acme/b /a acme/a"),
        (Some(""), None, None, None, (None, None), false, "/a"),
        (Some("Acme"), None, None, None, (None, None), false, ""),
        (None, Some("a"), None, None, (None, None), false, "/a acme/a"),
        (Some("acme"), Some("a"), Some("paid"), Some("y"), (None, None), true, "acme/a"),
        (None, Some("b"), Some("paid"), None, (None, None), false, ""),
        (None, None, Some("paid"), None, (None, None), false, "acme/c /a acme/a"),
        (Some("acme"), None, Some("paid"), None, (None, middle), false, "acme/a"),
        (None, None, None, Some("x"), (None, None), false, "/a acme/a"),
        (Some("acme"), None, Some("sent"), Some("y"), (middle, None), false, "acme/b"),
        (None, None, None, None, (middle, None), false, "acme/c acme/b"),
        (None, None, None, None, (None, None), true, "acme/c acme/a"),
    ] {
        let filter = PublishedFilter {
            tenants: owner.map(tenant).map_or(Tenants::All, Tenants::One),
            id: id.map(EventId::from_stored),
            event_type: name.map(EventType::from_stored),
            channel: channel.map(Channel::from_stored),
            since,
            until,
            only_taken,
        };
        let (mut page, mut seen) = (Page::first(1), Vec::new());
        while let [one] = &list(&filter, page).await[..]
            && seen.len() < 9
        {
            page = page.after(one.sequence);
            seen.push(format!("{}/{}", one.tenant, one.id));
        }
        assert_eq!(seen.join(" "), expected, "{filter:?}");
    }
    for (owner, payload) in [("acme", Some("acme")), ("", Some("")), ("globex", None)] {
        let found = rig.store().published_payload(&tenant(owner), &first.id).await;
        assert_eq!(found.expect("published_payload"), payload.map(Into::into));
    }
}

/// Each attempt of a batch comes back with its own details, or with none.
pub async fn an_attempts_details_are_kept(rig: Rig<impl Fixture<Store: Outbox>>) {
    rig.create(MAIN).await;
    rig.publish_new((0..70).map(publication)).await;
    let attempt = |id: &EventId| {
        let mut attempt = answered(301);
        if !id.as_str().ends_with('3') {
            attempt.details.response_headers = vec![("location".into(), format!("é\0'\"{id}"))];
        }
        attempt
    };
    let leased = rig.take_all().await;
    rig.end_each(leased.iter().map(|it| (it.lease, ended(attempt(&it.event.id), Next::Failed))))
        .await;
    for delivery in rig.deliveries().await {
        assert_eq!(delivery.attempts[0].details, attempt(&delivery.event_id).details);
    }
}

/// A page ends with the delivery that fills it, and old attempts come without their bodies.
pub async fn a_page_of_deliveries_is_bounded_in_bytes(rig: Rig<impl Fixture<Store: Outbox>>) {
    rig.create(MAIN).await;
    rig.publish_new((0..4).map(publication)).await;
    let mut large = answered(500);
    large.response_body = noise(Attempt::MAX_RESPONSE_BODY).into();
    for _ in 0..Delivery::LISTED_BODIES + 2 {
        let leased = rig.take(&quotas(&[(MAIN, 4)])).await;
        rig.end_all(&leased, ended(large.clone(), Next::Retry(Duration::ZERO))).await;
    }
    let first = rig.deliveries().await;
    let rest = rig.delivery_page(&all_deliveries(), Page::first(9).after(first[2].sequence)).await;
    assert_eq!((first.len(), rest.len()), (3, 1));
    let sizes = Vec::from_iter(first[0].attempts.iter().map(|it| it.response_body.len()));
    assert_eq!(
        sizes,
        [&[0; 2][..], &[Attempt::MAX_RESPONSE_BODY; Delivery::LISTED_BODIES]].concat()
    );
}

/// The missed deliveries are those that a replay starts again.
pub async fn an_endpoint_has_figures(rig: Rig<impl Fixture<Store: Outbox>>) {
    let figures = async |id| rig.store().endpoint_figures(&endpoint_id(id)).await.expect("figures");
    rig.create(MAIN).await;
    assert_eq!(figures(MAIN).await, Default::default());
    rig.send(publication("a"), delivered()).await;
    rig.send(publication("b"), failed()).await;
    rig.send(test_event("c"), failed()).await;
    rig.send(publication("d"), retry_in(HOUR)).await;
    rig.create("other").await;
    rig.disable(MAIN).await;

    let own = figures(MAIN).await;
    assert_eq!((own.missed, own.calls.len(), own.success_rate()), (2, 4, Some(0.25)));
    assert_eq!(own.latency(50), Some(answered(200).duration));
    assert_eq!(figures("other").await, Default::default());
    rig.enable(MAIN).await;
    assert_eq!((rig.replay_to(MAIN).await, figures(MAIN).await.missed), (2, 0));
}

/// Neither a creation nor an edit can give two endpoints of one tenant the same uid.
pub async fn a_uid_is_unique_in_its_tenant(rig: Rig<impl Fixture<Store: Outbox>>) {
    let mut named = settings(&[]);
    named.uid = Some("é 1".into());
    for (owner, id) in [("acme", "a"), ("acme", "a"), ("globex", "b")] {
        let created = rig.try_create(owner, id, &named, 9).await;
        assert_eq!(created.map(|it| it.settings), Some(named.clone()));
    }
    let second = rig.store().create_endpoint(&endpoint_id("c"), &tenant("acme"), &named, 9).await;
    assert_eq!(second.map_err(|error| error.kind()), Err(StoreErrorKind::Refused));
    let other = rig.create_for("acme", "c", &[]).await;
    named.revision = token();
    let edited = rig.store().update_endpoint(&other.id, other.settings.revision, &named).await;
    assert_eq!(edited.map_err(|error| error.kind()), Err(StoreErrorKind::Refused));

    let filter =
        EndpointFilter { uid: named.uid, ..EndpointFilter::new(Tenants::One(tenant("acme"))) };
    assert_eq!(rig.endpoint_page(&filter, Page::first(9)).await, [rig.endpoint("a").await]);
}

/// A list has a delivery's newest attempts, and counts the others.
pub async fn a_list_counts_the_attempts_that_it_leaves_out(rig: Rig<impl Fixture<Store: Outbox>>) {
    rig.create(MAIN).await;
    rig.send(publication("a"), delivered()).await;
    for _ in 0..Delivery::LISTED_ATTEMPTS / 10 {
        for _ in 0..10 {
            rig.resend("a").await;
        }
        let leased = rig.take(&quotas(&[(MAIN, 10)])).await;
        rig.end_all(&leased, ended(answered(500), Next::Failed)).await;
    }
    let found = rig.delivery("a").await;
    assert_eq!(
        (found.earlier_attempts, found.attempts),
        (1, vec![answered(500); Delivery::LISTED_ATTEMPTS])
    );
}
