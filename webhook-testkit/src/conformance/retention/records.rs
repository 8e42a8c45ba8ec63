use webhook_core::store::{Erasure, Expired, RecordChange, RecordPage, Records};

use super::ReceivingStore;
use crate::conformance::outbox::calls::tenant;
use crate::conformance::rig::HOUR;
use crate::conformance::{Fixture, Rig};

impl<F: Fixture<Store: Records>> Rig<F> {
    async fn change(&self, change: RecordChange) -> Option<String> {
        change.make(self.store()).await.expect("change_records")
    }

    async fn names(&self, prefix: &str) -> Vec<String> {
        self.store().records(prefix).await.expect("records").into_keys().collect()
    }
}

fn put(name: &str) -> RecordChange {
    RecordChange::new(name, None, Some("one"))
}

/// A value changes only from the one that was expected, and of those who race, one wins.
pub async fn a_record_changes_only_as_expected(rig: Rig<impl Fixture<Store: ReceivingStore>>) {
    for (expected, value, stands) in [
        (Some("old"), Some("new"), None),
        (None, Some("one"), Some("one")),
        (None, Some("two"), Some("one")),
        (Some("one"), Some("two"), Some("two")),
        (Some("one"), None, Some("two")),
        (Some("two"), None, None),
        (None, None, None),
    ] {
        let answer = rig.change(RecordChange::new("a/name", expected, value)).await;
        assert_eq!(answer.as_deref(), stands, "from {expected:?} to {value:?}");
    }
    let mut answers = rig
        .race(|rig, index| async move {
            rig.change(RecordChange::new("b_/raced", None, Some(&index.to_string()))).await
        })
        .await;
    answers.dedup();
    let [Some(winner)] = &answers[..] else { panic!("they did not agree: {answers:?}") };

    let several = [put("bb/other"), put("b_/raced"), RecordChange::new("a", None, Some(""))];
    let answers = rig.store().change_records(&several).await.expect("change_records");
    assert_eq!(answers, ["one", winner, ""].map(|value| Some(value.to_owned())));
    assert_eq!(rig.names("b_/").await, ["b_/raced"]);
}

/// An expired record counts as absent, and is pruned. Each change starts the lifetime again.
pub async fn a_record_lasts_for_its_lifetime(rig: Rig<impl Fixture<Store: ReceivingStore>>) {
    for name in ["expired", "renewed", "reused"] {
        rig.change(put(name).lasting(2 * HOUR)).await;
    }
    rig.change(put("for-good")).await;
    rig.advance(HOUR).await;
    rig.change(RecordChange::new("renewed", Some("one"), Some("one")).lasting(3 * HOUR)).await;
    rig.advance(2 * HOUR).await;

    assert_eq!(rig.names("").await, ["for-good", "renewed"]);
    assert_eq!(rig.change(RecordChange::new("reused", Some("one"), Some("two"))).await, None);
    assert_eq!(rig.change(RecordChange::new("reused", None, Some("two"))).await.unwrap(), "two");
    assert_eq!(rig.prune_all(Expired::Records).await, 1);
    assert_eq!(rig.names("").await, ["for-good", "renewed", "reused"]);
}

/// A page holds the live names that go on after its prefix, from either end.
pub async fn records_are_paged_both_ways(rig: Rig<impl Fixture<Store: ReceivingStore>>) {
    for name in ["a/1", "b/", "b/1", "b/3", "b/Z", "b/a", "c/1"] {
        rig.change(put(name)).await;
    }
    rig.change(put("b/2").lasting(HOUR)).await;
    rig.advance(2 * HOUR).await;
    for (past, is_descending, limit, expected) in [
        (None, false, 9, "b/1 b/3 b/Z b/a"),
        (None, true, 2, "b/a b/Z"),
        (Some("b/1"), false, 2, "b/3 b/Z"),
        (Some("b/4"), true, 9, "b/3 b/1"),
        (Some("b/a"), false, 9, ""),
    ] {
        let page =
            RecordPage { prefix: "b/".into(), past: past.map(Into::into), is_descending, limit };
        let found = rig.store().records_page(&page).await.expect("records_page");
        assert_eq!(
            Vec::from_iter(found.into_iter().map(|it| it.0)).join(" "),
            expected,
            "{page:?}"
        );
    }
}

/// A tenant's erasure removes its records, and no others.
pub async fn a_tenants_records_are_erased(rig: Rig<impl Fixture<Store: ReceivingStore>>) {
    for name in ["acme", "globex"] {
        rig.change(put(name)).await;
        let owned = RecordChange::new(name, Some("one"), Some("two"));
        rig.change(RecordChange { tenant: Some(tenant(name)), ..owned }).await;
    }
    rig.change(put("nobody")).await;
    for name in ["acme", ""] {
        rig.erase(Erasure::Tenant(tenant(name))).await;
    }
    assert_eq!(rig.names("").await, ["globex", "nobody"]);
}
