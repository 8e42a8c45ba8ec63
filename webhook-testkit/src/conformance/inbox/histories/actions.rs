use proptest::prelude::{Just, Strategy, prop_oneof};

/// What senders, workers and the clock do. `back` counts back from the latest lease, so it often
/// picks one that is settled or lost.
#[derive(Debug, Clone)]
pub(super) enum Action {
    Deliver(Vec<Delivery>),
    Lease { limit: usize, hours: u32 },
    Extend { back: usize, hours: u32 },
    End { back: usize, ending: Ending },
    Wait { hours: u32 },
}

/// Equal deliveries are copies of one event. Twins are different events of one version.
#[derive(Debug, Clone, Copy)]
pub(super) struct Delivery {
    pub(super) object: Option<u8>,
    pub(super) version: Option<i64>,
    pub(super) twin: bool,
}

#[derive(Debug, Clone, Copy)]
pub(super) enum Ending {
    /// The handler succeeds, unless the event is skipped as stale.
    Succeed,
    Retry {
        hours: u32,
    },
    Reject,
    Exhaust,
    Release,
}

pub(super) fn actions() -> impl Strategy<Value = Action> {
    let object = proptest::option::weighted(0.8, 0..2u8);
    let version = proptest::option::weighted(0.9, 0..4i64);
    let delivery = (object, version, proptest::bool::weighted(0.2))
        .prop_map(|(object, version, twin)| Delivery { object, version, twin });
    let ending = prop_oneof![
        5 => Just(Ending::Succeed),
        3 => (0..3u32).prop_map(|hours| Ending::Retry { hours }),
        1 => Just(Ending::Reject),
        1 => Just(Ending::Exhaust),
        1 => Just(Ending::Release),
    ];
    prop_oneof![
        3 => proptest::collection::vec(delivery, 1..4).prop_map(Action::Deliver),
        5 => (1..4usize, 1..3u32).prop_map(|(limit, hours)| Action::Lease { limit, hours }),
        1 => (0..3usize, 1..4u32).prop_map(|(back, hours)| Action::Extend { back, hours }),
        6 => (0..3usize, ending).prop_map(|(back, ending)| Action::End { back, ending }),
        2 => (1..3u32).prop_map(|hours| Action::Wait { hours }),
    ]
}
