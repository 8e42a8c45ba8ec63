use webhook_core::DeliveryState::{Delivered, Pending, Skipped};
use webhook_core::store::{Fenced, Outbox};
use webhook_core::{Credentials, DisabledReason, EndpointDetails, Health, Next};

use super::calls::{
    MAIN, attempted, delivered, endpoint_id, event_ids, failed, only_to, publication, retry_in,
    settings, tenant, test_event, typed,
};
use crate::conformance::rig::{HOUR, YEAR, noise, token};
use crate::conformance::{Fixture, Rig};

/// A new endpoint is healthy, and keeps its settings exactly, however odd.
pub async fn an_endpoint_is_kept_as_given(rig: Rig<impl Fixture<Store: Outbox>>) {
    let mut odd = settings(&["z", "a,b", "\"{}\\", "NULL", "'%_", "é🦀", &"t".repeat(255)]);
    odd.url = format!("https://example.test/'\"\\?é={}", "u".repeat(2000));
    odd.credentials = Credentials::from_stored(noise(20_000));
    let details = r#"{"description":"\u0000'é\\","metadata":{"":"\""},"later":[1]}"#;
    odd.details = EndpointDetails::from_stored(details).expect("a document");
    let longest = ("é".repeat(127), "-".repeat(64));
    for (owner, id, given) in [("", "a", settings(&[])), (&*longest.0, &*longest.1, odd)] {
        let created = rig.try_create(owner, id, &given, 1).await.expect("room for one");
        assert_eq!((&created.id, &created.tenant), (&endpoint_id(id), &tenant(owner)));
        assert_eq!((&created.settings, created.health), (&given, Health::default()));
        assert_eq!(rig.endpoint(id).await, created);
    }
}

/// Each beginning of the credentials is given once, that of the newest endpoint first.
pub async fn credential_prefixes_are_distinct(rig: Rig<impl Fixture<Store: Outbox>>) {
    let stored: [&[u8]; 4] = [b"\0\xffa", b"x", b"\0\xfeb", b"\0\xffc"];
    for (id, credentials) in ["a", "b", "c", "d"].into_iter().zip(stored) {
        let mut given = settings(&[]);
        given.credentials = Credentials::from_stored(credentials);
        rig.try_create(id, id, &given, 1).await.expect("room for one");
    }
    let prefixes = rig.store().credential_prefixes(2).await.expect("the prefixes");
    let prefixes = Vec::from_iter(prefixes.iter().map(Credentials::as_bytes));
    assert_eq!(prefixes, [&b"\0\xff"[..], b"\0\xfe", b"x"]);
}

/// Each tenant has its own limit. Disabled endpoints count towards it, and deleted ones do not.
pub async fn the_tenant_limit_is_kept(rig: Rig<impl Fixture<Store: Outbox>>) {
    let fits =
        async |owner, id, limit| rig.try_create(owner, id, &settings(&[]), limit).await.is_some();
    assert!(!fits("acme", "a", 0).await);
    assert!(fits("acme", "a", 2).await && fits("acme", "b", 2).await);
    rig.disable("a").await;
    assert!(!fits("acme", "c", 2).await, "the tenant is at its limit");
    assert!(fits("Acme", "d", 1).await && fits("", "e", 1).await, "others have their own");
    rig.delete("a").await;
    assert!(fits("acme", "c", 2).await);
    assert_eq!(rig.endpoints().await.len(), 4);
}

/// A repeated creation answers as before, even if it took the last place. It never hands over
/// another tenant's endpoint.
pub async fn a_repeated_creation_changes_nothing(rig: Rig<impl Fixture<Store: Outbox>>) {
    let given = settings(&[]);
    let created = rig.try_create("acme", "a", &given, 1).await;
    assert_eq!(rig.try_create("acme", "a", &given, 1).await, created);
    assert_eq!(rig.try_create("acme", "a", &settings(&["other"]), 9).await, created);
    let (id, stranger) = (endpoint_id("a"), tenant("globex"));
    let answer = rig.store().create_endpoint(&id, &stranger, &given, 9).await;
    assert!(!matches!(answer, Ok(Some(_))), "another tenant got {answer:?}");
    assert_eq!(rig.endpoints().await, [created.expect("room for one")]);
}

/// An update needs the current revision, can be repeated, and changes only the settings.
pub async fn an_update_needs_the_revision(rig: Rig<impl Fixture<Store: Outbox>>) {
    let first = rig.create(MAIN).await.settings.revision;
    rig.send(publication("a"), failed()).await;
    let mut expected = rig.endpoint(MAIN).await;
    let (mut second, late) = (settings(&["order.sent"]), settings(&["late"]));
    second.url.push_str("/new");
    second.details.description = "new".into();
    second.credentials = Credentials::from_stored("new");
    expected.settings = second.clone();
    for (revision, given, answer) in [
        (first, &second, Fenced::Applied),
        (first, &second, Fenced::Applied),
        (first, &late, Fenced::Lost),
        (token(), &late, Fenced::Lost),
    ] {
        let found = rig.store().update_endpoint(&expected.id, revision, given).await;
        assert_eq!(found.expect("update_endpoint"), answer, "only the current revision counts");
        assert_eq!(rig.endpoint(MAIN).await, expected);
    }
    rig.publish_new([publication("b"), typed("c", "order.sent")]).await;
    assert_eq!(rig.routes().await, ["a>main", "c>main"], "the new subscriptions hold");
}

/// Calls that name an unknown endpoint do nothing.
pub async fn an_unknown_endpoint_is_left_alone(rig: Rig<impl Fixture<Store: Outbox>>) {
    let known = rig.create(MAIN).await;
    rig.enable("MAIN").await;
    rig.disable("MAIN").await;
    rig.delete("MAIN").await;
    assert_eq!(rig.replay_to("MAIN").await, 0);
    let (id, given) = (endpoint_id("MAIN"), settings(&[]));
    let update = rig.store().update_endpoint(&id, known.settings.revision, &given).await;
    assert_eq!(update.expect("update_endpoint"), Fenced::Lost);
    assert_eq!(rig.endpoints().await, [known]);
}

/// Disabling skips the endpoint's waiting deliveries at once, but no test event, and files no
/// notice.
pub async fn disabling_skips_what_waits(rig: Rig<impl Fixture<Store: Outbox>>) {
    rig.create(MAIN).await;
    rig.send(publication("done"), delivered()).await;
    rig.send(publication("later"), retry_in(YEAR)).await;
    rig.publish_new([publication("due"), test_event("test")]).await;
    rig.create("other").await;
    rig.publish_new([only_to("other", publication("elsewhere"))]).await;
    rig.disable(MAIN).await;

    let disabled = rig.endpoint(MAIN).await.health.disabled;
    assert_eq!(disabled.map(|one| one.reason), Some(DisabledReason::Manual));
    assert_eq!(rig.progress("done").await, (Delivered, 1));
    assert_eq!(rig.progress("later").await, (Skipped, 1), "skipped before it is due");
    assert_eq!(rig.progress("due").await, (Skipped, 0));
    assert_eq!(rig.delivery("later").await.next_attempt_at, None);
    assert_eq!(event_ids(&rig.take_all().await), ["elsewhere", "test"]);
    assert_eq!(rig.notices().await, []);
}

/// Disabling a disabled endpoint keeps its reason and its time.
pub async fn disabling_twice_keeps_the_reason(rig: Rig<impl Fixture<Store: Outbox>>) {
    rig.create(MAIN).await;
    rig.send(publication("a"), attempted(Next::Gone)).await;
    rig.advance(HOUR).await;
    let before = rig.endpoint(MAIN).await;
    rig.disable(MAIN).await;
    assert_eq!(rig.endpoint(MAIN).await, before);
}

/// Enabling resets the health. Skipped deliveries stay skipped, and new ones are sent.
pub async fn enabling_resets_the_health(rig: Rig<impl Fixture<Store: Outbox>>) {
    rig.create(MAIN).await;
    rig.send(publication("failed"), failed()).await;
    rig.enable(MAIN).await;
    assert_eq!(rig.endpoint(MAIN).await.health, Health::default(), "also of an enabled one");

    rig.send(publication("gone"), attempted(Next::Gone)).await;
    rig.publish_new([publication("missed")]).await;
    rig.enable(MAIN).await;
    assert_eq!(rig.endpoint(MAIN).await.health, Health::default());
    assert_eq!(rig.progress("missed").await, (Skipped, 0));
    rig.assert_nothing_is_due().await;
    rig.send(publication("new"), delivered()).await;
}

/// Deleting skips what waits, test events too, and keeps the history.
pub async fn deleting_keeps_the_history(rig: Rig<impl Fixture<Store: Outbox>>) {
    rig.create(MAIN).await;
    rig.send(publication("done"), delivered()).await;
    rig.send(publication("later"), retry_in(YEAR)).await;
    let running = rig.begin(publication("running")).await;
    rig.publish_new([publication("due"), test_event("test")]).await;
    let done = rig.delivery("done").await;
    for _ in 0..2 {
        rig.delete(MAIN).await;
    }
    rig.publish_new([publication("new")]).await;

    assert_eq!((rig.endpoints().await, rig.deliveries().await.len()), (vec![], 5));
    assert_eq!(rig.delivery("done").await, done);
    for (id, attempts) in [("later", 1), ("due", 0), ("test", 0)] {
        assert_eq!(rig.progress(id).await, (Skipped, attempts), "{id}");
    }
    assert_eq!(rig.progress("running").await, (Pending, 0));
    rig.end(running, attempted(Next::Gone)).await;
    assert_eq!((rig.replay_to(MAIN).await, rig.notices().await), (0, vec![]));
    rig.assert_nothing_is_due().await;
}
