//! The operator's first page: what needs attention, what waits, and what has happened.

use std::time::{Duration, SystemTime};

use askama::Template;
use webhook_core::SourceName;
use webhook_core::store::{Backlog, Hazard, Subject, Summary};

use super::chart::Charts;
use super::show::{bounded, gist, number, span};
use super::visit::{Answer, Visit, render};
use crate::admin::operations::{MOST_COUNTED, SourceView, Trouble};

/// The most troubles of sources that get a line each.
const MOST_TROUBLES: usize = 12;

/// A received event that has waited this long is stuck, or keeps failing.
const OVERDUE: Duration = Duration::from_mins(15);

#[derive(Template)]
#[template(path = "overview.html")]
struct OverviewPage<'a> {
    visit: &'a Visit,
    concerns: Vec<Concern>,
    queues: Vec<Queue>,
    charts: Charts,
}

struct Concern {
    tone: &'static str,
    what: String,
    why: String,
    since: Option<SystemTime>,
    /// The page that has more, if there is one.
    path: Option<String>,
}

struct Queue {
    name: &'static str,
    pending: String,
    oldest: Option<String>,
    path: &'static str,
}

pub(super) async fn page(visit: Visit) -> Answer {
    let operator = visit.operator()?;
    let charts = Charts::read(&visit, Subject::Everything).await?;
    let mut summary = operator.summary(MOST_COUNTED).await?;
    let mut queues =
        vec![queue("Events waiting to be handled", summary.inbox, "/inbox?state=pending")];
    if visit.site.backend.sends() {
        let path = "/deliveries?state=pending";
        queues.push(queue("Deliveries waiting to be sent", summary.outbox, path));
    } else {
        (summary.disabled_endpoints, summary.failing_endpoints) = (0, 0);
    }
    let mut concerns = concerns_of_sources(operator.sources().await?);
    concerns.extend(concerns_of(&summary));
    concerns.extend(operator.hazards().await?.into_iter().map(concern_of_store));
    concerns.sort_by_key(|concern| concern.tone != "bad");
    render(&OverviewPage { visit: &visit, concerns, queues, charts })
}

fn queue(name: &'static str, backlog: Backlog, path: &'static str) -> Queue {
    Queue { name, pending: bounded(&backlog.pending), oldest: backlog.oldest.map(span), path }
}

fn concerns_of_sources(sources: Vec<SourceView>) -> Vec<Concern> {
    let concern = |name: &SourceName, trouble: Trouble| Concern {
        tone: if trouble.is_grave { "bad" } else { "warn" },
        what: match name.as_str() {
            SourceName::UNKNOWN => trouble.what.to_owned(),
            _ => format!("{name}: {}", trouble.what),
        },
        why: match trouble.error {
            Some(error) => format!("{} The latest error: {}", trouble.advice, gist(&error)),
            None => trouble.advice,
        },
        since: trouble.since,
        path: Some(format!("/sources/{name}")),
    };
    let mut concerns =
        Vec::from_iter(sources.into_iter().flat_map(|SourceView { report, troubles }| {
            troubles.into_iter().map(move |trouble| concern(&report.state.name, trouble))
        }));
    concerns.sort_by_key(|concern| concern.tone != "bad");
    if let Some(more @ 2..) = concerns.len().checked_sub(MOST_TROUBLES) {
        let what = format!("{} more troubles of sources", number(more as u64));
        let (why, path) =
            ("The Sources page has them all.".to_owned(), Some("/sources".to_owned()));
        concerns.splice(MOST_TROUBLES.., [Concern { tone: "warn", what, why, since: None, path }]);
    }
    concerns
}

fn concern_of_store(Hazard { is_grave, what, advice, .. }: Hazard) -> Concern {
    Concern {
        tone: if is_grave { "bad" } else { "warn" },
        what,
        why: advice,
        since: None,
        path: None,
    }
}

fn concerns_of(summary: &Summary) -> Vec<Concern> {
    let some = |count, what| match count {
        0 => None,
        1 => Some(format!("1 {what}")),
        _ => Some(format!("{} {what}s", bounded(&count))),
    };
    let overdue = summary.inbox.oldest.filter(|&age| age >= OVERDUE);
    let candidates = [
        (
            "bad",
            some(summary.dead_events, "dead event"),
            "Never handled, and kept for you to replay or dismiss.",
            "/inbox?state=dead",
        ),
        (
            "bad",
            some(summary.disabled_endpoints, "disabled endpoint"),
            "Deliveries are being skipped.",
            "/endpoints?state=disabled",
        ),
        (
            "warn",
            some(summary.failing_endpoints, "failing endpoint"),
            "The last attempt failed.",
            "/endpoints?state=failing",
        ),
        (
            "warn",
            overdue.map(|age| format!("An event has waited {}", span(age))),
            "Its handler keeps failing, or its source is paused or has no worker.",
            "/inbox?state=pending",
        ),
    ];
    let found = |(tone, what, why, path): (_, Option<_>, &str, &str)| {
        what.map(|what| Concern {
            tone,
            what,
            why: why.into(),
            since: None,
            path: Some(path.into()),
        })
    };
    candidates.into_iter().filter_map(found).collect()
}
