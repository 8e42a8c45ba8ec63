use webhook_core::store::Agreements;

use super::FullStore;
use crate::conformance::{Fixture, Rig};

/// A value changes only from the one that was expected, and of those who race, one wins.
pub async fn an_agreement_changes_only_as_expected(rig: Rig<impl Fixture<Store: FullStore>>) {
    for (expected, value, stands) in [
        (Some("old"), Some("new"), None),
        (None, Some("one"), Some("one")),
        (None, Some("two"), Some("one")),
        (Some("one"), Some("two"), Some("two")),
        (Some("one"), None, Some("two")),
        (Some("two"), None, None),
        (None, None, None),
    ] {
        let answer = rig.store().agree("a/name", expected, value).await.expect("agree");
        assert_eq!(answer.as_deref(), stands, "from {expected:?} to {value:?}");
    }

    let mut answers = rig
        .race(|rig, index| async move {
            rig.store().agree("b_/raced", None, Some(&index.to_string())).await.expect("agree")
        })
        .await;
    answers.dedup();
    let [Some(winner)] = &answers[..] else { panic!("they did not agree: {answers:?}") };
    rig.store().agree("bb/other", None, Some("")).await.expect("agree");
    let found = rig.store().agreements("b_/").await.expect("agreements");
    assert_eq!(Vec::from_iter(found), [("b_/raced".to_owned(), winner.clone())]);
}
