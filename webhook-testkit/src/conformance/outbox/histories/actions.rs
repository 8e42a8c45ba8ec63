use proptest::collection::vec;
use proptest::prelude::{Just, Strategy, prop_oneof};
use webhook_core::Next;

use crate::conformance::rig::HOUR;

/// What publishers, dispatchers, operators and the clock do. Endpoints are 0 and 1. `back` counts
/// back from the latest lease, so it often picks one that is settled or lost.
#[derive(Debug, Clone)]
pub(super) enum Action {
    Publish(Vec<(u8, Kind)>),
    Lease { endpoint: usize, hours: u32 },
    Extend { back: usize, hours: u32 },
    End(Vec<(usize, Ending)>),
    Disable(usize),
    Enable(usize),
    Delete(usize),
    Replay(usize),
    Wait { hours: u32 },
}

/// Who gets an event.
#[derive(Debug, Clone, Copy)]
pub(super) enum Kind {
    Both,
    First,
    Test,
}

#[derive(Debug, Clone, Copy)]
pub(super) enum Ending {
    Attempt(Next),
    Postpone { hours: u32 },
}

pub(super) fn actions() -> impl Strategy<Value = Action> {
    let kind = prop_oneof![3 => Just(Kind::Both), 2 => Just(Kind::First), 1 => Just(Kind::Test)];
    let ending = prop_oneof![
        2 => Just(Ending::Attempt(Next::Delivered)),
        4 => (0..3u32).prop_map(|hours| Ending::Attempt(Next::Retry(hours * HOUR))),
        5 => Just(Ending::Attempt(Next::Failed)),
        1 => Just(Ending::Attempt(Next::Gone)),
        1 => (0..3u32).prop_map(|hours| Ending::Postpone { hours }),
    ];
    // The kind sets the type, and an id keeps its type.
    let event = (0..10u8, kind).prop_map(|(id, kind)| (3 * id + kind as u8, kind));
    let endpoint = || 0..2usize;
    prop_oneof![
        10 => vec(event, 1..4).prop_map(Action::Publish),
        12 => (endpoint(), 1..3u32).prop_map(|(endpoint, hours)| Action::Lease { endpoint, hours }),
        2 => (0..4usize, 1..4u32).prop_map(|(back, hours)| Action::Extend { back, hours }),
        14 => vec((0..6usize, ending), 1..4).prop_map(Action::End),
        2 => endpoint().prop_map(Action::Disable),
        5 => endpoint().prop_map(Action::Enable),
        1 => Just(Action::Delete(1)),
        5 => endpoint().prop_map(Action::Replay),
        5 => (1..3u32).prop_map(|hours| Action::Wait { hours }),
    ]
}
