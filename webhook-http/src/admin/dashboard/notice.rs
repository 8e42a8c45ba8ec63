//! The line that says what an action did. The URL names it, but cannot choose its words.

use super::fields::Fields;
use super::show::counted;
use crate::admin::operations::Action;

#[derive(Clone, Copy)]
pub(super) enum Notice {
    Saved,
    Enabled,
    Disabled,
    Deleted,
    Erased,
    Paused,
    Resumed,
    SignedOut,
    ReplayedDeliveries(u64),
    Events(Action, u64),
}

impl Notice {
    pub(super) fn added_to(self, query: Fields) -> Fields {
        let done = |name| query.with("done", name);
        match self {
            Self::Saved => done("saved"),
            Self::Enabled => done("enabled"),
            Self::Disabled => done("disabled"),
            Self::Deleted => done("deleted"),
            Self::Erased => done("erased"),
            Self::Paused => done("paused"),
            Self::Resumed => done("resumed"),
            Self::SignedOut => done("signed-out"),
            Self::ReplayedDeliveries(n) => done("resent").with("count", &n.to_string()),
            Self::Events(Action::Replay, n) => done("replayed").with("count", &n.to_string()),
            Self::Events(Action::Dismiss, n) => done("dismissed").with("count", &n.to_string()),
        }
    }

    pub(super) fn message(query: &Fields) -> Option<String> {
        let tell = |one, many, verb, result| match query.text("count").parse().ok()? {
            0 => Some(format!("There were no {many} to {verb}.")),
            count => Some(format!("{} {result}.", counted(count, one, many))),
        };
        let fixed = match query.get("done")? {
            "saved" => "Changes saved.",
            "enabled" => "Endpoint enabled. Replay its failures to send what it missed.",
            "disabled" => "Endpoint disabled.",
            "deleted" => "Endpoint deleted.",
            "erased" => "Event erased.",
            "paused" => "Source paused. Events that were running will finish.",
            "resumed" => "Source resumed.",
            "signed-out" => "You are signed out.",
            "resent" => return tell("delivery", "deliveries", "replay", "queued for replay"),
            "replayed" => return tell("event", "events", "replay", "queued for replay"),
            "dismissed" => return tell("event", "events", "dismiss", "dismissed"),
            _ => return None,
        };
        Some(fixed.to_owned())
    }
}
