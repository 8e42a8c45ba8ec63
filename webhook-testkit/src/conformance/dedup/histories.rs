use std::time::Duration;

use proptest::prelude::{Just, Strategy, prop_oneof};
use webhook_core::Key;
use webhook_core::store::{Claim, DedupStore, Fenced, Token};

use crate::conformance::play::{Checked, Step, as_the_model, check, holds};
use crate::conformance::rig::{HOUR, token};
use crate::conformance::{Fixture, MemoryFixture, Rig};

const HISTORIES: usize = 48;
const KEYS: usize = 2;
const WORKERS: usize = 3;

#[derive(Debug, Clone, Copy)]
enum Action {
    Call { method: Method, key: usize, worker: usize, hours: u32 },
    Wait { hours: u32 },
}

#[derive(Debug, Clone, Copy)]
enum Method {
    Claim,
    Extend,
    Complete,
    Release,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Answer {
    Claim(Claim),
    Fenced(Fenced),
    Nothing,
}

fn actions() -> impl Strategy<Value = Action> {
    let method = prop_oneof![
        3 => Just(Method::Claim),
        2 => Just(Method::Extend),
        2 => Just(Method::Complete),
        1 => Just(Method::Release),
    ];
    prop_oneof![
        6 => (method, 0..KEYS, 0..WORKERS, 0..4u32)
            .prop_map(|(method, key, worker, hours)| Action::Call { method, key, worker, hours }),
        1 => (1..3u32).prop_map(|hours| Action::Wait { hours }),
    ]
}

async fn call(
    store: &impl DedupStore,
    method: Method,
    (key, token, length): (Key, Token, Duration),
) -> Checked<Answer> {
    Ok(match method {
        Method::Claim => Answer::Claim(store.claim(key, token, length).await?),
        Method::Extend => Answer::Fenced(store.extend(key, token, length).await?),
        Method::Complete => Answer::Fenced(store.complete(key, token, length).await?),
        Method::Release => store.release(key, token).await.map(|()| Answer::Nothing)?,
    })
}

/// What the store's own answers have granted on a key. The invariants need no model.
#[derive(Clone, Copy)]
struct Grant {
    worker: usize,
    is_done: bool,
    left: Duration,
}

fn audit(
    grant: &mut Option<Grant>,
    (method, worker, left): (Method, usize, Duration),
    answer: Answer,
) -> Checked {
    let is_theirs = grant.is_some_and(|grant| grant.worker == worker);
    let is_done = grant.is_some_and(|grant| grant.is_done);
    match (method, answer) {
        (_, Answer::Claim(Claim::Claimed)) => {
            holds("a completed key is not claimed again within its retention", !is_done)?;
            holds("a key has one holder at a time", grant.is_none() || is_theirs)?;
            grant.get_or_insert(Grant { worker, is_done, left });
        }
        (_, Answer::Fenced(Fenced::Applied)) => {
            holds("a stale token changes nothing", is_theirs)?;
            if !is_done {
                *grant = Some(Grant { worker, is_done: matches!(method, Method::Complete), left });
            }
        }
        (Method::Release, _) if is_theirs && !is_done => *grant = None,
        _ => {}
    }
    Ok(())
}

async fn play(rig: &Rig<impl Fixture<Store: DedupStore>>, history: &[Step<Action>]) -> Checked {
    let model = MemoryFixture::new();
    let keys = [(); KEYS].map(|()| Key::custom([token().as_bytes()]));
    let tokens = [(); WORKERS].map(|()| token());
    let mut grants = [None::<Grant>; KEYS];
    for step in history {
        match step.action {
            Action::Call { method, key, worker, hours } => {
                // Waits are whole hours, so nothing ends close to a call.
                let length = hours * HOUR + HOUR / 2;
                let arguments = (keys[key], tokens[worker], length);
                let answer = step.call(async || call(rig.store(), method, arguments).await).await?;
                audit(&mut grants[key], (method, worker, length), answer)?;
                as_the_model(&answer, &call(model.store(), method, arguments).await?)?;
            }
            Action::Wait { hours } => {
                tokio::join!(rig.advance(hours * HOUR), model.advance(hours * HOUR));
                let aged = |g: Grant| Some(Grant { left: g.left.checked_sub(hours * HOUR)?, ..g });
                grants = grants.map(|grant| grant.and_then(aged));
            }
        }
    }
    Ok(())
}

/// In random histories of claims, expiries and lost replies, the store answers as the model does.
///
/// A key has one holder at a time, a done key is not claimed within its retention, and a stale
/// token changes nothing. A failure prints the shortest history that was found to show it.
pub async fn histories_match_the_model(rig: Rig<impl Fixture<Store: DedupStore>>) {
    check(HISTORIES, actions(), async |history| play(&rig, history).await).await;
}
