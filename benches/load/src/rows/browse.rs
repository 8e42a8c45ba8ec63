//! The lists, the search by id and the overview, over HTTP, with a million events received and a
//! million published. A filter is slowest when it matches only the oldest events, or none.

use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::admin::Admin;
use crate::bench::Bench;
use crate::database::{Engine, Kind};
use crate::events::EVENT_TYPE;
use crate::history::{self, Published, RARE, Received, Subscribers};
use crate::report::{Figure, Line, Target, milliseconds, number};
use crate::server::{Server, Setup};
use crate::sink::{Manner, Sink};

const EVENTS: usize = 1_000_000;
/// As long as the counts are kept.
const TALLIED_MINUTES: usize = 30 * 24 * 60;

/// A path, and what its answer must contain.
type Page = (String, String);

pub(super) async fn run(bench: &Bench, kind: Kind) -> Result<()> {
    let (database, sink) = (Engine::start(kind).database().await?, Sink::start(Manner::Answers)?);
    let all = bench.options.scaled(EVENTS);
    let (rare, retrying) = ((all / 1000).max(2), all / 10);
    let finished = all - rare - retrying;
    bench.progress(format_args!("storing {} events each way", number(all as f64)));
    let received =
        [(Received::DeadAndRare, rare), (Received::Done, finished), (Received::Retrying, retrying)];
    history::receive(&database, &received).await?;
    let published = [
        (Published::FailedAndRare, rare),
        (Published::Delivered, finished),
        (Published::Retrying, retrying),
    ];
    let subscribers = history::publish(&database, &sink, &published).await?;
    history::tally(&database, bench.options.scaled(TALLIED_MINUTES)).await?;
    database.vacuum().await?;

    let server = Server::ours(bench, &database, Setup::default()).await?;
    let mut admin = server.admin()?;
    admin.sign_in().await?;
    let original =
        database.texts("SELECT event_id FROM {kit}outbox_events WHERE sequence = 1").await?;
    let known = Known::find(&mut admin, subscribers, original.concat()).await?;
    for (work, pages) in [
        ("Inbox lists", known.inbox_lists()),
        ("Delivery lists", known.delivery_lists()),
        ("Lists and pages of sent events", known.sent_events()),
        ("Search by id", known.searches()),
        ("Overview", overviews()),
    ] {
        let mut figures = Vec::new();
        for page in &pages {
            figures.push(time(bench, &mut admin, page).await?);
        }
        let slowest = figures.into_iter().max_by(|a, b| a.median().total_cmp(&b.median()));
        let (count, events) = (pages.len(), number(all as f64));
        let work = format!("{work}, slowest of {count}, {events} events, {kind}");
        bench.report(Line::new(work, slowest.context("no pages")?).target(Target::Under(200.0)));
    }
    Ok(())
}

async fn time(bench: &Bench, admin: &mut Admin, (path, expected): &Page) -> Result<Figure> {
    let mut times = Vec::new();
    for _ in 0..bench.options.rounds {
        let start = Instant::now();
        let answer = admin.get(path).await?;
        times.push(milliseconds(start.elapsed()));
        ensure!(answer.contains(expected), "{path} lacks {expected}: {answer:.300}");
    }
    let figure = Figure::new(times, "ms");
    bench.progress(format_args!("{path}: {figure}"));
    Ok(figure)
}

const NOTHING: &str = r#""items":[]"#;
const EVENTS_SHOWN: &str = "evt_";

/// Records to ask for. The two events are among the oldest.
struct Known {
    subscribers: Subscribers,
    key: String,
    received_id: String,
    published_id: String,
    /// The published event that the rare ones are copies of. Only its key is true, which a payload needs.
    original_id: String,
    /// It leads to the page after the old received event.
    cursor: String,
}

impl Known {
    async fn find(
        admin: &mut Admin,
        subscribers: Subscribers,
        original_id: String,
    ) -> Result<Self> {
        let mut json_at = async |path: &str| -> Result<Value> {
            Ok(serde_json::from_str(&admin.get(path).await?)?)
        };
        let received = json_at("/inbox?state=dead&limit=1").await?;
        let failed = json_at(&format!("/webhooks/{}/deliveries?limit=1", subscribers.rare)).await?;
        let text = |page: &Value, pointer: &str| {
            let found = page.pointer(pointer).and_then(Value::as_str).map(str::to_owned);
            found.with_context(|| format!("no {pointer} in {page}"))
        };
        Ok(Self {
            subscribers,
            original_id,
            key: text(&received, "/items/0/id")?,
            received_id: text(&received, "/items/0/event_id")?,
            published_id: text(&failed, "/items/0/event_id")?,
            cursor: text(&received, "/next_cursor")?,
        })
    }

    fn inbox_lists(&self) -> Vec<Page> {
        vec![
            page("/inbox", EVENTS_SHOWN),
            page("/inbox?limit=500", EVENTS_SHOWN),
            page(format!("/inbox?cursor={}", self.cursor), RARE),
            page("/inbox?state=pending", r#""state":"pending""#),
            page("/inbox?state=done", r#""state":"done""#),
            page("/inbox?state=dead", &self.key),
            page("/inbox?state=stale", NOTHING),
            page(format!("/inbox?source={RARE}"), &self.key),
            page(format!("/inbox?tenant={RARE}"), &self.key),
            page(format!("/inbox?event_type={RARE}"), &self.key),
            page(format!("/inbox?source={RARE}&state=done"), NOTHING),
            page("/inbox?since=2999-01-01T00:00:00Z", NOTHING),
            page("/ui/inbox", EVENTS_SHOWN),
            page("/ui/inbox?state=dead", &self.key),
        ]
    }

    fn delivery_lists(&self) -> Vec<Page> {
        let Subscribers { common, rare } = &self.subscribers;
        let of_common = |query: &str| format!("/webhooks/{common}/deliveries{query}");
        vec![
            page("/webhooks", common.as_str()),
            page(of_common(""), EVENTS_SHOWN),
            page(of_common("?limit=500"), EVENTS_SHOWN),
            page(of_common("?state=pending"), r#""state":"pending""#),
            page(of_common("?state=delivered"), r#""state":"delivered""#),
            page(of_common("?state=failed"), NOTHING),
            page(format!("/webhooks/{rare}/deliveries"), &self.published_id),
            page("/ui/endpoints", common.as_str()),
            page(format!("/ui/endpoints/{common}"), EVENTS_SHOWN),
            page("/ui/deliveries", EVENTS_SHOWN),
            page("/ui/deliveries?state=failed", &self.published_id),
            page(format!("/ui/deliveries?tenant={RARE}"), &self.published_id),
        ]
    }

    fn sent_events(&self) -> Vec<Page> {
        let (old, common) = (&self.published_id, &self.subscribers.common);
        vec![
            page("/events?limit=500", EVENTS_SHOWN),
            page(format!("/events?tenant={RARE}"), old),
            page(format!("/events?type={RARE}"), old),
            page(format!("/events?channel={RARE}"), old),
            page(format!("/events?tenant={RARE}&type={EVENT_TYPE}"), NOTHING),
            page(format!("/events?channel={EVENT_TYPE}&type={RARE}"), NOTHING),
            page("/events?type=unknown", NOTHING),
            page("/events?since=2999-01-01T00:00:00Z", NOTHING),
            page("/events?until=2000-01-01T00:00:00Z", NOTHING),
            page(format!("/events/{old}?tenant={RARE}"), old),
            page(format!("/events/{}/payload?tenant={RARE}", self.original_id), "{"),
            page(format!("/webhooks/{common}/stats"), "success_rate"),
            page("/ui/events", EVENTS_SHOWN),
            page(format!("/ui/events?event_type={RARE}"), old),
        ]
    }

    fn searches(&self) -> Vec<Page> {
        let Self { key, received_id, published_id, .. } = self;
        vec![
            page(format!("/inbox?event_id={received_id}"), key),
            page("/inbox?event_id=evt_unknown", NOTHING),
            page(format!("/inbox/{key}"), received_id),
            page(format!("/events/{published_id}/deliveries"), r#""state":"failed""#),
            page(format!("/ui/inbox?event_id={received_id}"), key),
            page(format!("/ui/inbox/{key}"), received_id),
            page(format!("/ui/events/{}", self.original_id), self.subscribers.rare.as_str()),
        ]
    }
}

fn overviews() -> Vec<Page> {
    ["hour", "day", "week"]
        .map(|range| page(format!("/ui/overview?range={range}"), "dead event"))
        .into()
}

fn page(path: impl Into<String>, expected: &str) -> Page {
    (path.into(), expected.to_owned())
}
