//! Replaying and erasing received events.

use axum::response::{IntoResponse, Redirect};
use webhook_core::store::{Erasure, EventState, InboxEntry, InboxFilter};

use super::super::confirm::{Button, Confirm};
use super::super::fields::Fields;
use super::super::notice::Notice;
use super::super::problem::Problem;
use super::super::show::{counted, label, number};
use super::super::visit::{Answer, Operator, Visit, render};
use super::{FILTERS, find, name_of, named_event, read_filter};

/// Counting stops here for each state, which bounds the page's cost.
const MOST_COUNTED: u64 = 10_000;

fn path_of(entry: &InboxEntry) -> String {
    format!("/inbox/{}", entry.envelope.key)
}

async fn ask(visit: &Visit, question: &str, consequences: &str, button: Button) -> Answer {
    let entry = find(visit).await?;
    render(&Confirm {
        visit,
        question: question.to_owned(),
        subject: name_of(&entry),
        consequences,
        choice: None,
        hidden: Fields::default(),
        button,
        back: visit.url(&path_of(&entry)),
    })
}

pub(super) async fn ask_replay(Operator(visit): Operator) -> Answer {
    let consequences = "It goes to its handler again. Whatever the handler does without an \
                        idempotency key may happen twice.";
    ask(&visit, "Replay this event?", consequences, Button::Plain("Replay event")).await
}

pub(super) async fn replay(Operator(visit): Operator) -> Answer {
    let entry = find(&visit).await?;
    let cause = match replay_matching(&visit, &named_event(&visit)?).await? {
        0 if entry.has_payload => "the event is waiting or running already",
        0 => "the event's payload has been pruned, so it cannot be replayed",
        count => return visit.finish(&path_of(&entry), Notice::ReplayedEvents(count)),
    };
    Err(Problem::Conflict(cause.to_owned()))
}

pub(super) async fn ask_replay_all(Operator(visit): Operator) -> Answer {
    let filters = visit.query.only(FILTERS);
    let found = count_finished(&visit, read_filter(&visit, &filters)?).await?;
    let total = found.iter().map(|(_, count)| count).sum();
    let or_more = |count| if count >= MOST_COUNTED { " or more" } else { "" };
    let most = found.iter().map(|&(_, count)| count).max().unwrap_or_default();
    let by_state: Vec<_> = (found.iter())
        .map(|&(state, count)| format!("{}{} {}", number(count), or_more(count), state.as_str()))
        .collect();
    let (question, consequences, button) = match total {
        0 => (
            "Nothing to replay".to_owned(),
            "No finished event matches. Pending events run without a replay.".to_owned(),
            Button::None,
        ),
        _ => (
            format!("Replay {}{}?", counted(total, "event", "events"), or_more(most)),
            format!(
                "Every finished event that matches goes to its handler again: {}. Those whose \
                 payloads have been pruned are left out.",
                by_state.join(", ")
            ),
            match found.iter().all(|&(state, _)| state == EventState::Dead) {
                true => Button::Plain("Replay events"),
                false => Button::Dangerous("Replay events"),
            },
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

/// How many events pass the filter in each finished state that has any.
async fn count_finished(
    visit: &Visit,
    mut filter: InboxFilter,
) -> Result<Vec<(EventState, u64)>, Problem> {
    let (chosen, mut found) = (filter.state, Vec::new());
    for state in [EventState::Dead, EventState::Stale, EventState::Done] {
        if chosen.is_none_or(|chosen| chosen == state) {
            filter.state = Some(state);
            found.push((state, visit.dashboard.store.count_events(&filter, MOST_COUNTED).await?));
        }
    }
    found.retain(|&(_, count)| count > 0);
    Ok(found)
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

pub(super) async fn replay_all(Operator(visit): Operator) -> Answer {
    let count = replay_matching(&visit, &read_filter(&visit, &visit.form)?).await?;
    // They have left the state that they were chosen by.
    let filters = visit.form.only(FILTERS).with("state", "");
    let query = Notice::ReplayedEvents(count).added_to(filters);
    Ok(Redirect::to(&query.after(&visit.url("/inbox"))).into_response())
}

async fn replay_matching(visit: &Visit, filter: &InboxFilter) -> Result<u64, Problem> {
    let store = &visit.dashboard.store;
    let count = store.replay_events(filter).await?;
    store.inbox_signal().raise();
    Ok(count)
}

pub(super) async fn ask_erase(Operator(visit): Operator) -> Answer {
    let consequences = "Its payload, ids, headers and errors are removed, and if it is waiting it \
                        never runs. A later copy still counts as a duplicate. This cannot be undone.";
    ask(&visit, "Erase this event?", consequences, Button::Dangerous("Erase event")).await
}

pub(super) async fn erase(Operator(visit): Operator) -> Answer {
    let envelope = find(&visit).await?.envelope;
    visit.dashboard.store.erase(&Erasure::Received(envelope.tenant, envelope.key)).await?;
    visit.finish("/inbox", Notice::Erased)
}
