//! Retrying, replaying, dismissing and erasing received events, one at a time or all that pass a filter.

use std::time::{Duration, SystemTime};

use webhook_core::store::{EventState, InboxEntry, InboxFilter};
use webhook_core::time::from_unix_micros;

use super::super::confirm::{Button, Confirm};
use super::super::fields::Fields;
use super::super::notice::Notice;
use super::super::problem::Problem;
use super::super::show::{label, number};
use super::super::visit::{Answer, Visit, render};
use super::pages::{FILTERS, SHOWN_AT, find, name_of, read_filter, shown_at};
use crate::admin::operations::{Action, MOST_COUNTED, OperationError};

fn read_shown_at(visit: &Visit) -> Result<Option<SystemTime>, Problem> {
    // The field has whole microseconds, and a store's clock may be finer.
    let end_of =
        |micros: u64| Some(from_unix_micros(micros.try_into().ok()?) + Duration::from_nanos(999));
    visit.form.read(SHOWN_AT, |micros| end_of(micros.parse().ok()?))
}

fn about(entry: &InboxEntry) -> (String, String) {
    (name_of(entry), format!("/inbox/{}", entry.envelope.key))
}

/// The form names the state that the page spoke of, so it does nothing if the event has moved on.
pub(super) async fn ask_replay(visit: Visit) -> Answer {
    let entry = find(&visit).await?;
    let (action, state) = (Action::Replay, entry.state);
    action.check(state)?;
    let question = format!("Replay this {} event?", state.as_str());
    let button = button_for(action, state, "Replay event");
    let page =
        Confirm::new(&visit, about(&entry), &question, consequences_of(action, state), button);
    render(&Confirm {
        hidden: shown_at(Fields::default().with("state", state.as_str()), entry.settled_at()),
        ..page
    })
}

pub(super) async fn act_on_one(action: Action, visit: Visit) -> Answer {
    let (operator, key) = (visit.operator()?, visit.id(str::parse)?);
    let state = match action {
        Action::Replay => visit.form.read("state", EventState::from_name)?,
        Action::Dismiss | Action::Retry => None,
    };
    operator.act_on_one(action, key, state, read_shown_at(&visit)?).await?;
    visit.finish(&format!("/inbox/{key}"), Notice::Events(action, 1))
}

pub(super) async fn ask_erase(visit: Visit) -> Answer {
    let consequences = "Its payload, ids, headers, errors and follow-ups are removed, and if it is waiting it \
                        never runs. A later copy still counts as a duplicate. This cannot be undone.";
    let (entry, button) = (find(&visit).await?, Button::Dangerous("Erase event"));
    render(&Confirm::new(&visit, about(&entry), "Erase this event?", consequences, button))
}

pub(super) async fn erase(visit: Visit) -> Answer {
    match visit.operator()?.erase_event(visit.id(str::parse)?).await {
        // It is gone all the same if another tab has erased it.
        Ok(_) | Err(OperationError::NotFound(_)) => visit.finish_at_list("/inbox", Notice::Erased),
        Err(error) => Err(error.into()),
    }
}

/// The form names the time of the count, so it takes only the events that were counted.
pub(super) async fn ask_all(action: Action, visit: Visit) -> Answer {
    let (operator, filters) = (visit.operator()?, visit.query.only(FILTERS));
    let now = operator.now().await?;
    let mut filter = read_filter(&visit, &filters, now)?;
    filter.settled_by = Some(now);
    let state = *filter.state.get_or_insert(action.usual_state());
    let count = match action.check(state).is_ok() {
        true => operator.count_events(&filter, MOST_COUNTED).await?,
        false => 0,
    };
    let (verb, label, scope) = match action {
        Action::Replay if filters.get("state").is_none() => (
            "Replay",
            "Replay events",
            "Only dead events are replayed, unless you choose another state in the inbox.",
        ),
        Action::Replay => {
            ("Replay", "Replay events", "Events that are pending or have no payload are left out.")
        }
        Action::Dismiss => ("Dismiss", "Dismiss events", "Only dead events are dismissed."),
        Action::Retry => {
            ("Retry", "Retry events now", "Only events that wait for a retry are taken.")
        }
    };
    let (question, consequences, button) = match count {
        0 => (
            format!("Nothing to {}", verb.to_lowercase()),
            format!("{scope} That leaves none that match."),
            Button::None,
        ),
        _ => (
            format!("{verb} {}?", how_many(count, state)),
            format!("{scope} {}", consequences_of(action, state)),
            button_for(action, state, label),
        ),
    };
    let about = (describe(&filters), String::new());
    let page = Confirm::new(&visit, about, &question, &consequences, button);
    let back = filters.after(&visit.url("/inbox"));
    render(&Confirm { hidden: shown_at(filters, Some(now)), back, ..page })
}

fn how_many(count: u64, state: EventState) -> String {
    let (shown, state) = (number(count), state.as_str());
    match count {
        1 => format!("1 {state} event"),
        MOST_COUNTED.. => format!("{shown} or more {state} events"),
        _ => format!("{shown} {state} events"),
    }
}

fn describe(filters: &Fields) -> String {
    if filters.is_empty() {
        return "The whole inbox".to_owned();
    }
    let term = |(name, value): &(String, String)| match name.as_str() {
        "since" => format!("received in the last {value}"),
        "from" | "until" => format!("received {name} {}", label(value)),
        _ => format!("{}: {}", name.replace('_', " "), label(value)),
    };
    filters.pairs().iter().map(term).collect::<Vec<_>>().join(" · ")
}

pub(super) async fn act_on_all(action: Action, visit: Visit) -> Answer {
    let (operator, settled_by) = (visit.operator()?, read_shown_at(&visit)?);
    let filter = read_filter(&visit, &visit.form, settled_by.unwrap_or(visit.now))?;
    let count = operator.act_on_all(action, InboxFilter { settled_by, ..filter }).await?;
    // They have left the state that they were chosen by, or are about to.
    let filters = visit.form.only(FILTERS).with("state", "");
    visit.finish_at("/inbox", &filters, Notice::Events(action, count))
}

/// What the action does to an event in this state.
fn consequences_of(action: Action, state: EventState) -> &'static str {
    match (action, state) {
        (Action::Retry, _) => {
            "They are due at once. An attempt that fails costs no step of their schedule."
        }
        (Action::Dismiss, _) => {
            "A dismissed event stays unhandled and leaves the alerts. It is pruned as a done event \
             is, and can be replayed until then."
        }
        (Action::Replay, EventState::Done) => {
            "A done event has been handled already. Its effects will happen again, such as a \
             second charge or email, unless its handler guards against that."
        }
        (Action::Replay, EventState::Stale) => {
            "A stale event was skipped for a newer version of its object. It goes to its handler \
             marked as stale, and may overwrite newer data."
        }
        (Action::Replay, EventState::Ignored) => {
            "An ignored event runs if a handler or a route now takes its type, and is otherwise \
             ignored again."
        }
        (Action::Replay, EventState::Dismissed) => {
            "Someone decided that a dismissed event need not be handled. It goes to its handler \
             all the same."
        }
        (Action::Replay, EventState::Dead | EventState::Pending) => {
            "A dead event goes to its handler again, with a fresh schedule of retries."
        }
    }
}

/// The button warns of whatever could repeat an effect, undo a newer one, or leave one out.
fn button_for(action: Action, state: EventState, label: &'static str) -> Button {
    match (action, state) {
        (Action::Replay, EventState::Dead | EventState::Dismissed | EventState::Ignored)
        | (Action::Retry, _) => Button::Plain(label),
        _ => Button::Dangerous(label),
    }
}
