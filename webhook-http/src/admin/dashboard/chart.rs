//! The stacked bar charts of the overview and of a source's or an endpoint's page.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use askama::Template;
use askama::filters::HtmlSafe;
use webhook_core::store::{CallFigure, Counts, Subject, Tally};

use super::problem::Problem;
use super::show::{number, timestamp};
use super::visit::Visit;

/// A stretch of time up to now, cut into bars.
struct Range {
    name: &'static str,
    label: &'static str,
    bars: u32,
    bar: Duration,
    bar_label: &'static str,
}

const RANGES: [Range; 3] = [
    Range::new("hour", "Last hour", 60, 1, "minute"),
    Range::new("day", "Last 24 hours", 48, 30, "30 minutes"),
    Range::new("week", "Last 7 days", 56, 180, "3 hours"),
];

impl Range {
    const fn new(
        name: &'static str,
        label: &'static str,
        bars: u32,
        minutes: u64,
        bar_label: &'static str,
    ) -> Self {
        Self { name, label, bars, bar: Duration::from_mins(minutes), bar_label }
    }

    fn chosen(visit: &Visit) -> Result<Option<&'static Self>, Problem> {
        visit.query.read("range", |name| RANGES.iter().find(|it| it.name == name))
    }

    /// When the first bar begins. Bars begin at round times, and the last one holds now.
    fn start(&self, now: SystemTime) -> SystemTime {
        let (seconds, bar) = (now.duration_since(UNIX_EPOCH).unwrap_or_default(), self.bar);
        let first = (seconds.as_secs() / bar.as_secs() + 1).saturating_sub(self.bars.into());
        UNIX_EPOCH + Duration::from_secs(first * bar.as_secs())
    }

    /// A tally for every bar, with zeros where the store has none.
    fn fill(&self, start: SystemTime, saved: &[Tally]) -> Vec<Tally> {
        let starts = (0..self.bars).map(|index| start + self.bar * index);
        let bar = |start| {
            let mut counts = Counts::default();
            let within =
                saved.iter().filter(|tally| (start..start + self.bar).contains(&tally.start));
            within.for_each(|tally| counts += tally.counts);
            Tally::new(start, counts)
        };
        starts.map(bar).collect()
    }
}

/// One colour of a chart. Its name in lower case is its CSS class.
struct Series {
    name: &'static str,
    count: fn(&Counts) -> u64,
}

const RECEIVED: &[Series] = &[
    Series { name: "Accepted", count: |counts| counts.accepted },
    Series { name: "Duplicate", count: |counts| counts.duplicate },
    Series { name: "Refused", count: |counts| counts.refused },
];
const HANDLED: &[Series] = &[
    Series { name: "Done", count: |counts| counts.handled },
    Series { name: "Retried", count: |counts| counts.retried },
    Series { name: "Dead", count: |counts| counts.dead },
];
const SENT: &[Series] = &[
    Series { name: "Delivered", count: |counts| counts.delivered },
    Series { name: "Failed", count: |counts| counts.failed },
];

/// One subject's charts, for the query's `range`.
#[derive(Template)]
#[template(path = "charts.html")]
pub(super) struct Charts {
    url: String,
    range: &'static Range,
    tallies: Vec<Tally>,
    kinds: Vec<(&'static str, &'static [Series])>,
    hint: &'static str,
}

impl HtmlSafe for Charts {}

impl Charts {
    pub(super) async fn read(visit: &Visit, subject: Subject) -> Result<Self, Problem> {
        let range = Range::chosen(visit)?.unwrap_or(&RANGES[0]);
        let sent = (subject == Subject::Everything && visit.site.backend.sends())
            .then_some(("Sent", SENT));
        let start = range.start(visit.now);
        let saved = visit.operator()?.tallies(subject, start, range.bar).await?;
        Ok(Self {
            url: visit.url(&visit.path),
            range,
            tallies: range.fill(start, &saved),
            kinds: [("Received", RECEIVED), ("Handled", HANDLED)].into_iter().chain(sent).collect(),
            hint: "What other processes count shows once their housekeepers save it, by default within 15 s.",
        })
    }

    /// The chart of one endpoint's attempts.
    pub(super) fn of_calls(visit: &Visit, calls: &[CallFigure]) -> Result<Self, Problem> {
        let range = Range::chosen(visit)?.unwrap_or(&RANGES[1]);
        let tally = |call: &CallFigure| {
            let (delivered, failed) = (call.has_succeeded.into(), (!call.has_succeeded).into());
            Tally::new(call.started_at, Counts { delivered, failed, ..Counts::default() })
        };
        Ok(Self {
            url: visit.url(&visit.path),
            range,
            tallies: range.fill(range.start(visit.now), &Vec::from_iter(calls.iter().map(tally))),
            kinds: vec![("Attempted", SENT)],
            hint: "The chart and the figures above go by the attempts of its newest 1,000 deliveries.",
        })
    }

    fn charts(&self) -> Vec<Chart<'_>> {
        self.kinds
            .iter()
            .map(|(title, series)| Chart::new(title, series, self.range, &self.tallies))
            .collect()
    }
}

/// Each bar is one unit wide, and the plot is 100 units high.
#[derive(Template)]
#[template(path = "chart.html")]
struct Chart<'a> {
    title: &'static str,
    range: &'a Range,
    series: &'static [Series],
    tallies: &'a [Tally],
    /// The count at the top of the plot.
    top: u64,
}

impl HtmlSafe for Chart<'_> {}

struct Segment {
    series: &'static str,
    y: f64,
    height: f64,
}

impl<'a> Chart<'a> {
    fn new(
        title: &'static str,
        series: &'static [Series],
        range: &'a Range,
        tallies: &'a [Tally],
    ) -> Self {
        let chart = Self { title, range, series, tallies, top: 0 };
        let tallest = tallies.iter().map(|tally| chart.height(tally)).max().unwrap_or_default();
        Self { top: round_up(tallest), ..chart }
    }

    fn height(&self, tally: &Tally) -> u64 {
        self.series.iter().map(|series| (series.count)(&tally.counts)).fold(0, u64::saturating_add)
    }

    fn is_empty(&self) -> bool {
        self.tallies.iter().all(|tally| self.height(tally) == 0)
    }

    fn total(&self, series: &Series) -> String {
        let counts = self.tallies.iter().map(|tally| (series.count)(&tally.counts));
        number(counts.fold(0, u64::saturating_add))
    }

    fn count(&self, series: &Series, tally: &Tally) -> String {
        number((series.count)(&tally.counts))
    }

    fn scale(&self) -> [String; 3] {
        [self.top, self.top / 2, 0].map(number)
    }

    fn segments(&self, tally: &Tally) -> Vec<Segment> {
        let mut y = 100.0;
        let counts = self.series.iter().map(|series| (series.name, (series.count)(&tally.counts)));
        let stack = |(series, count)| {
            // One failure among thousands must still show.
            let height = (100.0 * count as f64 / self.top as f64).max(1.0);
            y -= height;
            Segment { series, y, height }
        };
        counts.filter(|&(_, count)| count > 0).map(stack).collect()
    }

    fn time(&self, tally: &Tally) -> String {
        timestamp(tally.start).strftime("%b %-d, %H:%M").to_string()
    }

    fn axis(&self) -> Vec<String> {
        let half = self.tallies.len() / 2;
        let is_days = self.range.bar * self.range.bars > Duration::from_hours(24);
        let format = if is_days { "%b %-d" } else { "%H:%M" };
        let mark = |tally: &Tally| timestamp(tally.start).strftime(format).to_string();
        self.tallies.iter().step_by(half.max(1)).map(mark).collect()
    }
}

/// The least round number that holds the count, and whose half is whole too.
fn round_up(count: u64) -> u64 {
    let unit = 10_u64.pow(count.max(1).ilog10());
    let steps = [2, 4, 6, 8, 10].map(|step| unit.saturating_mul(step));
    steps.into_iter().find(|&top| top >= count).unwrap_or(count)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_top_of_a_chart_is_round() {
        let tops = [0, 3, 9, 10, 21, 950, u64::MAX].map(round_up);
        assert_eq!(tops, [2, 4, 10, 20, 40, 1_000, u64::MAX]);
    }

    #[test]
    fn the_last_bar_holds_the_present() {
        let now = UNIX_EPOCH + Duration::from_secs(1_800_000_123);
        for range in &RANGES {
            let last = range.fill(range.start(now), &[]).pop().unwrap().start;
            assert!((last..last + range.bar).contains(&now), "{}", range.name);
        }
    }
}
