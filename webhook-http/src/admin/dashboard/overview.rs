//! The operator's first page: what needs attention, what waits, and what has happened.

use std::time::Duration;

use askama::Template;
use webhook_core::store::{Backlog, Summary};

use super::chart::{Chart, RANGES, Range, Series};
use super::show::{number, span};
use super::visit::{Answer, Visit, render};

/// Counting stops here, which bounds the page's cost.
const MOST_COUNTED: u64 = 10_000;
/// A received event that has waited this long is stuck, or keeps failing.
const OVERDUE: Duration = Duration::from_mins(15);

const RECEIVED: &[Series] = &[
    Series { name: "Accepted", count: |counts| counts.accepted },
    Series { name: "Duplicate", count: |counts| counts.duplicate },
    Series { name: "Refused", count: |counts| counts.refused },
];
const SENT: &[Series] = &[
    Series { name: "Delivered", count: |counts| counts.delivered },
    Series { name: "Failed", count: |counts| counts.failed },
];

#[derive(Template)]
#[template(path = "overview.html")]
struct OverviewPage<'a> {
    visit: &'a Visit,
    range: &'a Range,
    concerns: Vec<Concern>,
    queues: Vec<Queue>,
    charts: Vec<Chart<'a>>,
}

struct Concern {
    tone: &'static str,
    what: String,
    why: &'static str,
    path: &'static str,
}

struct Queue {
    name: &'static str,
    pending: String,
    oldest: Option<String>,
    path: &'static str,
}

pub(super) async fn page(visit: Visit) -> Answer {
    let operator = visit.operator()?;
    let range = visit.query.read("range", |name| RANGES.iter().find(|r| r.name == name))?;
    let range = range.unwrap_or(&RANGES[0]);
    let start = range.start(visit.now);
    let mut summary = operator.summary(MOST_COUNTED).await?;
    let tallies = range.fill(start, &operator.tallies(start, range.bar).await?);
    let mut queues =
        vec![queue("Events waiting to be handled", summary.inbox, "/inbox?state=pending")];
    let mut charts = vec![Chart::new("Received", RECEIVED, range, &tallies)];
    if visit.site.backend.sends() {
        let path = "/deliveries?state=pending";
        queues.push(queue("Deliveries waiting to be sent", summary.outbox, path));
        charts.push(Chart::new("Sent", SENT, range, &tallies));
    } else {
        (summary.disabled_endpoints, summary.failing_endpoints) = (0, 0);
    }
    let concerns = concerns(&summary, operator.paused_sources().await?.len() as u64);
    render(&OverviewPage { visit: &visit, range, concerns, queues, charts })
}

fn queue(name: &'static str, backlog: Backlog, path: &'static str) -> Queue {
    Queue { name, pending: bounded(backlog.pending), oldest: backlog.oldest.map(span), path }
}

fn bounded(count: u64) -> String {
    number(count) + if count >= MOST_COUNTED { "+" } else { "" }
}

fn concerns(summary: &Summary, paused_sources: u64) -> Vec<Concern> {
    let some = |count, what| match count {
        0 => None,
        1 => Some(format!("1 {what}")),
        _ => Some(format!("{} {what}s", bounded(count))),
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
            some(paused_sources, "paused source"),
            "Events are accepted, and wait until you resume.",
            "/sources",
        ),
        (
            "warn",
            overdue.map(|age| format!("An event has waited {}", span(age))),
            "Its handler keeps failing, or its source is paused or has no worker.",
            "/inbox?state=pending",
        ),
    ];
    let found = |(tone, what, why, path): (_, Option<_>, _, _)| {
        what.map(|what| Concern { tone, what, why, path })
    };
    candidates.into_iter().filter_map(found).collect()
}
