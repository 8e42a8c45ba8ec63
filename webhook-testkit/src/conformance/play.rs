//! Plays random histories, and shrinks one that fails.

use std::fmt::Debug;

use proptest::prelude::Strategy;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use webhook_core::BoxError;

const MOST_SHRINKS: usize = 400;

/// A store's fault, as an error rather than a panic, so that shrinking prints nothing.
pub(super) type Checked<T = ()> = Result<T, BoxError>;

/// One call, and whether its reply is lost so that it is made again.
#[derive(Debug, Clone)]
pub(super) struct Step<A> {
    pub(super) action: A,
    pub(super) loses_reply: bool,
}

impl<A> Step<A> {
    /// Makes the call, twice if the first reply is lost. Both must be answered alike.
    pub(super) async fn call<T: PartialEq + Debug>(
        &self,
        call: impl AsyncFn() -> Checked<T>,
    ) -> Checked<T> {
        let answer = call().await?;
        if self.loses_reply {
            alike("a repeat gets the same answer", &call().await?, &answer)?;
        }
        Ok(answer)
    }
}

/// Plays `count` histories of these actions, the same ones on every run.
pub(super) async fn check<A: Debug + Clone>(
    count: usize,
    actions: impl Strategy<Value = A>,
    play: impl AsyncFn(&[Step<A>]) -> Checked,
) {
    let steps = (actions, proptest::bool::weighted(0.2))
        .prop_map(|(action, loses_reply)| Step { action, loses_reply });
    let histories = proptest::collection::vec(steps, 1..60);
    let mut runner = TestRunner::deterministic();
    for _ in 0..count {
        let mut tree = histories.new_tree(&mut runner).expect("no history is filtered out");
        let Err(mut fault) = play(&tree.current()).await else { continue };
        let (mut shortest, mut has_more) = (tree.current(), tree.simplify());
        for _ in 0..MOST_SHRINKS {
            if !has_more {
                break;
            }
            has_more = match play(&tree.current()).await {
                Ok(()) => tree.complicate(),
                Err(again) => {
                    (shortest, fault) = (tree.current(), again);
                    tree.simplify()
                }
            };
        }
        let lines: Vec<_> = shortest.iter().map(|step| format!("  {step:?}")).collect();
        panic!("{fault}\nin this history:\n{}", lines.join("\n"));
    }
}

pub(super) fn holds(rule: &str, is_kept: bool) -> Checked {
    if is_kept { Ok(()) } else { Err(format!("broken: {rule}").into()) }
}

pub(super) fn alike<T: PartialEq + Debug>(rule: &str, found: &T, expected: &T) -> Checked {
    if found == expected {
        return Ok(());
    }
    Err(format!("broken: {rule}\n     found: {found:?}\n  expected: {expected:?}").into())
}

pub(super) fn as_the_model<T: PartialEq + Debug>(store: &T, model: &T) -> Checked {
    alike("the store answers as the model does", store, model)
}
