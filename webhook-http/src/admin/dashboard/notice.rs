//! The line that says what an action did. A cookie names it, so that it shows once, but
//! cannot choose its words.

use std::time::Duration;

use axum::response::Response;

use super::cookies::Cookies;
use super::fields::Fields;
use super::show::counted;
use crate::admin::operations::Action;

pub(super) const COOKIE: &str = "webhook_notice";
const LIFETIME: Duration = Duration::from_secs(60);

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
    FoundElsewhere,
    Resending,
    ReplayedDeliveries(u64),
    Events(Action, u64),
}

impl Notice {
    /// Leaves it for the page at this path.
    pub(super) fn leave(self, path: &str, cookies: &Cookies, response: &mut Response) {
        let done = |name| Fields::default().with("at", path).with("done", name);
        let fields = match self {
            Self::FoundElsewhere => done("found"),
            Self::Events(Action::Retry, n) => done("retried").with("count", &n.to_string()),
            Self::Resending => done("resending"),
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
        };
        cookies.set(response, COOKIE, &fields.encoded(), Some(LIFETIME));
    }

    /// The words of the notice that was left for the page at this path.
    pub(super) fn message(path: &str, cookies: &Cookies) -> Option<String> {
        let mut left = cookies.values(COOKIE).map(|value| Fields::parse(value.as_bytes()));
        let fields = left.find(|fields| fields.text("at") == path)?;
        let tell = |one, many, verb, result| match fields.text("count").parse().ok()? {
            0 => Some(format!("There were no {many} to {verb}.")),
            count => Some(format!("{} {result}.", counted(count, one, many))),
        };
        let fixed = match fields.get("done")? {
            "saved" => "Changes saved.",
            "enabled" => "Endpoint enabled.",
            "resending" => "It is being sent once more. Reload the page for the result.",
            "disabled" => "Endpoint disabled.",
            "deleted" => "Endpoint deleted.",
            "erased" => "Event erased.",
            "paused" => "Source paused. Events that were running will finish.",
            "resumed" => "Source resumed.",
            "signed-out" => "You are signed out.",
            "found" => "That id is not under the filter that you chose, but it is here.",
            "retried" => return tell("event", "events", "retry", "made due now"),
            "resent" => return tell("delivery", "deliveries", "replay", "queued for replay"),
            "replayed" => return tell("event", "events", "replay", "queued for replay"),
            "dismissed" => return tell("event", "events", "dismiss", "dismissed"),
            _ => return None,
        };
        Some(fixed.to_owned())
    }
}
