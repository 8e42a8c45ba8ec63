//! Replaying and dismissing all the received events that pass a filter.

use axum::response::{IntoResponse, Redirect};
use axum::routing::{MethodRouter, get};
use webhook_core::store::EventState;

use super::super::confirm::{Button, Confirm};
use super::super::fields::Fields;
use super::super::show::{label, number};
use super::super::visit::{Answer, Operator, Visit, render};
use super::{FILTERS, read_filter, wording};
use crate::admin::inbox::Action;

/// Counting stops here, which bounds the page's cost.
const MOST_COUNTED: u64 = 10_000;

/// The page that asks, and its form.
pub(super) fn route<S: Clone + Send + Sync + 'static>(action: Action) -> MethodRouter<S> {
    get(move |Operator(visit): Operator| ask(action, visit))
        .post(move |Operator(visit): Operator| act(action, visit))
}

async fn ask(action: Action, visit: Visit) -> Answer {
    let filters = visit.query.only(FILTERS);
    let filter = read_filter(&visit, &filters)?.or_dead();
    let state = filter.state.unwrap_or(EventState::Dead);
    let count = match action.takes(state) {
        true => visit.dashboard.store.count_events(&filter, MOST_COUNTED).await?,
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
    };
    let (question, consequences, button) = match count {
        0 => (
            format!("Nothing to {}", verb.to_lowercase()),
            format!("{scope} That leaves none that match."),
            Button::None,
        ),
        _ => (
            format!("{verb} {}?", how_many(count, state)),
            format!("{scope} {}", wording::consequences(action, state)),
            wording::button(action, state, label),
        ),
    };
    render(&Confirm {
        visit: &visit,
        question,
        subject: describe(&filters),
        consequences: &consequences,
        choice: None,
        back: filters.after(&visit.url("/inbox")),
        hidden: filters,
        button,
    })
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
        _ => format!("{}: {}", name.replace('_', " "), label(value)),
    };
    filters.pairs().iter().map(term).collect::<Vec<_>>().join(" · ")
}

async fn act(action: Action, visit: Visit) -> Answer {
    let count = action.on_all(&*visit.dashboard.store, &read_filter(&visit, &visit.form)?).await?;
    // They have left the state that they were chosen by.
    let filters = visit.form.only(FILTERS).with("state", "");
    let query = wording::notice(action, count).added_to(filters);
    Ok(Redirect::to(&query.after(&visit.url("/inbox"))).into_response())
}
