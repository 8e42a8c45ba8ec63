use std::time::SystemTime;

use metrics::{Counter, Histogram, counter, histogram};
use webhook_core::store::{Activity, Announcement, Happening, Outcome, Role};
use webhook_core::{Event, SourceName};

/// One source's metrics. They are registered at the start, so that each series exists at zero
/// and an event costs no look-up.
pub(super) struct Meters {
    source: SourceName,
    activity: Activity,
    _role: Announcement,
    lag: Histogram,
    done: Counter,
    retry: Counter,
    stale: Counter,
    ignored: Counter,
    postponed: Counter,
    dead: Counter,
}

impl Meters {
    pub(super) fn new(source: &SourceName, activity: Activity) -> Self {
        let handled = |outcome: &'static str| counter!("webhook_handled_total", "source" => source.to_string(), "outcome" => outcome);
        Self {
            lag: histogram!("webhook_processing_lag_seconds", "source" => source.to_string()),
            done: handled("done"),
            retry: handled("retry"),
            stale: handled("stale"),
            ignored: handled("ignored"),
            postponed: handled("postponed"),
            dead: handled("dead"),
            source: source.clone(),
            _role: activity.announce(source, Role::Worker),
            activity,
        }
    }

    pub(super) fn starting(&self, event: &Event) {
        if event.attempt() == 1 && !event.is_replay() {
            let lag = SystemTime::now().duration_since(event.received_at());
            self.lag.record(lag.unwrap_or_default());
        }
    }

    pub(super) fn settled(&self, outcome: &Outcome) {
        let (counter, what) = match outcome {
            Outcome::Done => (&self.done, Happening::Handled),
            Outcome::Retry { .. } => (&self.retry, Happening::Retried),
            Outcome::Dead { .. } | Outcome::Exhausted => (&self.dead, Happening::Dead),
            Outcome::Stale => return self.stale.increment(1),
            Outcome::Ignored => return self.ignored.increment(1),
            Outcome::Postponed(_) => return self.postponed.increment(1),
            Outcome::Released => return,
        };
        counter.increment(1);
        self.activity.count(&self.source, what, 1);
    }
}
