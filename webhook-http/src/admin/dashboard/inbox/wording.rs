//! What the pages say of a replay or a dismissal, be it of one event or of many.

use webhook_core::store::EventState;

use super::super::confirm::Button;
use super::super::notice::Notice;
use crate::admin::inbox::Action;

/// What the action does to an event in this state.
pub(super) fn consequences(action: Action, state: EventState) -> &'static str {
    match (action, state) {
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
pub(super) fn button(action: Action, state: EventState, label: &'static str) -> Button {
    match (action, state) {
        (Action::Replay, EventState::Dead | EventState::Dismissed) => Button::Plain(label),
        _ => Button::Dangerous(label),
    }
}

pub(super) fn notice(action: Action, count: u64) -> Notice {
    match action {
        Action::Replay => Notice::ReplayedEvents(count),
        Action::Dismiss => Notice::DismissedEvents(count),
    }
}
