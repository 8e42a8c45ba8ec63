//! Replaying, dismissing and erasing one received event.

use webhook_core::store::{Erasure, EventState, InboxEntry};

use super::super::confirm::{Button, Confirm};
use super::super::fields::Fields;
use super::super::notice::Notice;
use super::super::problem::Problem;
use super::super::visit::{Answer, Operator, Visit, render};
use super::{find, name_of, wording};
use crate::admin::inbox::{Action, Obstacle};

/// The page that asks about this event. Its form has no fields of its own.
fn about<'a>(
    visit: &'a Visit,
    entry: &InboxEntry,
    question: String,
    consequences: &'a str,
    button: Button,
) -> Confirm<'a> {
    Confirm {
        visit,
        question,
        subject: name_of(entry),
        consequences,
        choice: None,
        hidden: Fields::default(),
        button,
        back: visit.url(&format!("/inbox/{}", entry.envelope.key)),
    }
}

/// The form names the state that the page spoke of, so it does nothing if the event has moved on.
pub(super) async fn ask_replay(Operator(visit): Operator) -> Answer {
    let entry = find(&visit).await?;
    let (action, state) = (Action::Replay, entry.state);
    if !action.takes(state) {
        return Err(refusal(action, &Obstacle::Pending));
    }
    let question = format!("Replay this {} event?", state.as_str());
    let button = wording::button(action, state, "Replay event");
    let page = about(&visit, &entry, question, wording::consequences(action, state), button);
    render(&Confirm { hidden: Fields::default().with("state", state.as_str()), ..page })
}

pub(super) async fn replay(Operator(visit): Operator) -> Answer {
    act(Action::Replay, &visit, visit.form.read("state", EventState::from_name)?).await
}

pub(super) async fn dismiss(Operator(visit): Operator) -> Answer {
    act(Action::Dismiss, &visit, None).await
}

async fn act(action: Action, visit: &Visit, state: Option<EventState>) -> Answer {
    let key = visit.id(str::parse)?;
    let outcome = action.on_one(&*visit.dashboard.store, key, state).await?;
    outcome.map_err(|obstacle| refusal(action, &obstacle))?;
    visit.finish(&format!("/inbox/{key}"), wording::notice(action, 1))
}

fn refusal(action: Action, obstacle: &Obstacle) -> Problem {
    let how_to_name = |_: &str| "to replay it all the same, open its page again".to_owned();
    match obstacle {
        Obstacle::NotFound => Problem::NotFound,
        _ => Problem::Conflict(obstacle.explain(action, how_to_name)),
    }
}

pub(super) async fn ask_erase(Operator(visit): Operator) -> Answer {
    let consequences = "Its payload, ids, headers and errors are removed, and if it is waiting it \
                        never runs. A later copy still counts as a duplicate. This cannot be undone.";
    let (entry, question) = (find(&visit).await?, "Erase this event?".to_owned());
    render(&about(&visit, &entry, question, consequences, Button::Dangerous("Erase event")))
}

pub(super) async fn erase(Operator(visit): Operator) -> Answer {
    let envelope = find(&visit).await?.envelope;
    visit.dashboard.store.erase(&Erasure::Received(envelope.tenant, envelope.key)).await?;
    visit.finish("/inbox", Notice::Erased)
}
