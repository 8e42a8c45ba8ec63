use std::time::{Duration, UNIX_EPOCH};

use webhook_core::store::{EventState, Inbox, InboxEntry, InboxFilter, Outcome, Page, Tenants};
use webhook_core::{Tenant, Text};

use super::calls::{SOURCE, dead, event, everything, source, versioned};
use crate::TestEvent;
use crate::conformance::rig::{HOUR, YEAR, noise};
use crate::conformance::{Fixture, Rig};

fn ids(entries: &[InboxEntry]) -> Vec<String> {
    entries.iter().flat_map(|entry| &entry.envelope.event_id).map(Text::to_string).collect()
}

fn filter(narrow: impl FnOnce(&mut InboxFilter)) -> InboxFilter {
    let mut filter = everything();
    narrow(&mut filter);
    filter
}

fn tenant(name: &str) -> Tenants {
    Tenants::One(Tenant::from_stored(name))
}

/// Pages run from newest to oldest, and a new event does not shift the later ones.
pub async fn pages_run_newest_first(rig: Rig<impl Fixture<Store: Inbox>>) {
    rig.add_in_turn((0..5).map(event)).await;
    let mut page = Page::first(2);
    for expected in [&["4", "3"][..], &["2", "1"], &["0"]] {
        let entries = rig.page(&everything(), page).await;
        assert_eq!(ids(&entries), expected);
        assert!(entries.is_sorted_by(|newer, older| newer.sequence > older.sequence));
        page = page.after(entries[entries.len() - 1].sequence);
        rig.add([event(format!("after {}", expected[0]))]).await;
    }
    assert_eq!(rig.page(&everything(), page).await, []);
}

/// A page may be empty or as large as allowed, and may start anywhere.
pub async fn pages_keep_their_bounds(rig: Rig<impl Fixture<Store: Inbox>>) {
    rig.add((0..=Page::MAX_LIMIT).map(event)).await;
    let (all, largest) = (everything(), Page::first(usize::MAX));
    assert_eq!(rig.page(&all, Page::first(0)).await, []);
    assert_eq!(rig.page(&all, largest.after(i64::MIN)).await, []);
    let full = rig.page(&all, largest.after(i64::MAX)).await;
    assert_eq!(full.len(), Page::MAX_LIMIT);
    assert_eq!(rig.page(&all, largest.after(full[full.len() - 1].sequence)).await.len(), 1);
}

/// A tenant sees its own events alone, even when it asks for another's by key.
pub async fn tenants_see_only_their_own(rig: Rig<impl Fixture<Store: Inbox>>) {
    let names = ["acme", "ACME", "acme ", "a%", "o'hara"];
    rig.add([event("default")]).await;
    rig.add(names.map(|name| event("theirs").tenant(name))).await;
    for name in names {
        let entries = rig.list(&InboxFilter::new(tenant(name))).await;
        let owners: Vec<_> = entries.iter().map(|entry| entry.envelope.tenant.as_str()).collect();
        assert_eq!(owners, [name]);
    }
    let default = InboxFilter::new(Tenants::One(Tenant::default()));
    assert_eq!(ids(&rig.list(&default).await), ["default"]);
    assert_eq!(rig.list(&everything()).await.len(), 1 + names.len());

    let mut prying = InboxFilter::new(tenant("acme"));
    prying.key = Some(event("default").arrival().envelope.key);
    assert_eq!(rig.list(&prying).await, []);
}

/// An event is listed if it matches every field that is set, and the limit counts matches.
pub async fn every_field_of_a_filter_must_match(rig: Rig<impl Fixture<Store: Inbox>>) {
    let wanted = event("a").tenant("acme").event_type("paid");
    let other_source = TestEvent::new("beta", "b").tenant("acme").event_type("paid");
    rig.add_in_turn([wanted.clone(), other_source, event("c").event_type("sent"), event("d")])
        .await;
    let key = wanted.arrival().envelope.key;
    let checks = [
        (filter(|f| f.key = Some(key)), &["a"][..]),
        (filter(|f| f.source = Some(source(SOURCE))), &["d", "c", "a"]),
        (filter(|f| f.event_id = Some("b".into())), &["b"]),
        (filter(|f| f.event_type = Some("paid".into())), &["b", "a"]),
        (filter(|f| (f.tenants, f.source) = (tenant("acme"), Some(source(SOURCE)))), &["a"]),
        (filter(|f| (f.key, f.event_id) = (Some(key), Some("b".into()))), &[]),
        (filter(|f| (f.event_id, f.event_type) = (Some("c".into()), Some("paid".into()))), &[]),
        (filter(|f| (f.key, f.state) = (Some(key), Some(EventState::Done))), &[]),
    ];
    for (filter, expected) in checks {
        assert_eq!(ids(&rig.list(&filter).await), expected, "{filter:?}");
        let first = rig.page(&filter, Page::first(1)).await;
        assert_eq!(ids(&first), expected[..expected.len().min(1)], "{filter:?}");
    }
}

/// An id or a type matches byte for byte: no patterns, no letter case and no prefixes.
pub async fn text_is_matched_exactly(rig: Rig<impl Fixture<Store: Inbox>>) {
    let long = noise(10_000);
    let short = [&b""[..], b"a", b"A", b"a ", b"%", b"_", b"a\0b", b"a\0c", b"\xFF", b"\xFE"];
    let texts = short.into_iter().chain([&long[..], &long[..9_999]]).map(Text::from);
    rig.add(texts.clone().map(|text| TestEvent::new(SOURCE, text.clone()).event_type(text))).await;
    rig.add([event("of no type")]).await;
    for text in texts.map(Some) {
        let by_id = rig.list(&filter(|f| f.event_id = text.clone())).await;
        assert_eq!(by_id.iter().map(|entry| &entry.envelope.event_id).collect::<Vec<_>>(), [&text]);
        assert_eq!(rig.list(&filter(|f| f.event_type = text.clone())).await, by_id);
    }
}

/// Each state has its own list, and a running event is pending.
pub async fn states_are_listed_apart(rig: Rig<impl Fixture<Store: Inbox>>) {
    for (id, outcome) in [("done", Outcome::Done), ("stale", Outcome::Stale), ("dead", dead())] {
        rig.settle(rig.start(event(id)).await.lease, outcome).await;
    }
    rig.start(versioned("running", "x", 1)).await;
    rig.add_in_turn([versioned("passed-over", "x", 2)]).await;
    rig.assert_none_can_run().await;
    rig.add([event("due")]).await;
    for state in [EventState::Done, EventState::Stale, EventState::Dead] {
        assert_eq!(ids(&rig.list(&filter(|f| f.state = Some(state))).await), [state.as_str()]);
    }
    let pending = rig.list(&filter(|f| f.state = Some(EventState::Pending))).await;
    assert_eq!(ids(&pending), ["due", "passed-over", "running"]);
}

/// `since` takes events received at that time or later, and may be any time.
pub async fn since_includes_its_own_time(rig: Rig<impl Fixture<Store: Inbox>>) {
    rig.add([event("old")]).await;
    rig.advance(HOUR).await;
    rig.add([event("new")]).await;
    let received_at = rig.list(&everything()).await[0].received_at;
    for (since, expected) in [
        (received_at, &["new"][..]),
        (received_at + Duration::from_secs(1), &[]),
        (received_at - 2 * HOUR, &["new", "old"]),
        (UNIX_EPOCH - YEAR, &["new", "old"]),
        (UNIX_EPOCH + 8000 * YEAR, &[]),
    ] {
        assert_eq!(ids(&rig.list(&filter(|f| f.since = Some(since))).await), expected, "{since:?}");
    }
}
