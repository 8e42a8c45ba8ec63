//! The party that sends us events: in any order, more than once, and until it sees a 200.

use std::future::ready;
use std::ops::Range;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tower::ServiceExt;
use webhook_kit::testkit::TestRequest;
use webhook_kit::{Bytes, Clock, Secret, Signer};

use crate::history::{Recorder, Step};
use crate::node::{Process, paused_runtime};
use crate::scenario::{Rates, STORM, chance, up_to};
use crate::sources::{LEDGER, MAIL, SECRET, source};

const FORGERS_SECRET: &str = "whsec_c29tZWJvZHktZWxzZXMtb3duLXNlY3JldA==";
const RESEND_AFTER: Duration = Duration::from_secs(2);
/// The batcher starts a second commit once this many requests wait behind the first.
const SECOND_COMMIT_AT: usize = 16;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Origin {
    Authentic,
    Forged,
    /// Authentic, but signed an hour ago.
    Replayed,
}

#[derive(Debug, Clone)]
pub(crate) struct Sent {
    pub(crate) id: String,
    pub(crate) source: &'static str,
    pub(crate) origin: Origin,
    pub(crate) account: u8,
    pub(crate) version: usize,
    pub(crate) payload: Bytes,
}

struct Pending {
    event: Sent,
    due: Duration,
    is_settled: Arc<AtomicBool>,
}

pub(crate) struct Provider {
    pending: Vec<Pending>,
    /// The events that are first sent all at once and to one process, until that has happened.
    rush: Option<Range<usize>>,
    signer: Box<dyn Signer>,
    forger: Box<dyn Signer>,
    rates: Rates,
    recorder: Recorder,
}

impl Provider {
    pub(crate) fn new(rates: Rates, recorder: Recorder) -> Self {
        let (events, accounts) = (fastrand::usize(4..=24), fastrand::u8(1..=4));
        // With a short spread events mostly come in order, and with a long one in any order.
        let (spread, bursts) = (up_to(STORM / 2), fastrand::u32(1..=12));
        let pending = (0..events).map(|version| {
            let burst = version as u32 * bursts / events as u32;
            let due = STORM / 2 * burst / bursts + up_to(spread);
            Pending { event: invent(version, accounts), due, is_settled: Arc::default() }
        });
        let mut pending = Vec::from_iter(pending);
        let rush = chance(0.6).then(|| {
            let length = fastrand::usize(3..=events.min(8));
            let first = fastrand::usize(..=events - length);
            let due = pending[first].due;
            pending[first..first + length].iter_mut().for_each(|pending| pending.due = due);
            first..first + length
        });
        let signer = |secret| {
            let source = source(MAIL);
            source.provider().signer([Secret::new(secret)]).expect("a valid secret")
        };
        let (signer, forger) = (signer(SECRET), signer(FORGERS_SECRET));
        Self { pending, rush, signer, forger, rates, recorder }
    }

    pub(crate) fn events(&self) -> Vec<Sent> {
        self.pending.iter().map(|pending| pending.event.clone()).collect()
    }

    pub(crate) fn is_finished(&self) -> bool {
        self.pending.iter().all(|pending| pending.is_settled.load(Ordering::Relaxed))
    }

    /// Posts what is due to random ones of these processes.
    pub(crate) fn send_due(&mut self, processes: &[&Process]) {
        let now = self.recorder.elapsed();
        if let Some(rush) = self.rush.take_if(|rush| self.pending[rush.start].due <= now)
            && let Some(process) = fastrand::choice(processes)
        {
            self.send_rush(rush, process);
        }
        for index in 0..self.pending.len() {
            let pending = &mut self.pending[index];
            if pending.due > now || pending.is_settled.load(Ordering::Relaxed) {
                continue;
            }
            pending.due = now + up_to(RESEND_AFTER);
            for _ in 0..1 + usize::from(chance(self.rates.duplicate)) {
                if let Some(process) = fastrand::choice(processes) {
                    self.post(&self.pending[index], process, Duration::ZERO);
                }
            }
        }
    }

    /// Two requests start a commit, and enough copies follow a moment later to start another.
    fn send_rush(&mut self, rush: Range<usize>, to: &Process) {
        let events = self.pending[rush.clone()].iter();
        let authentic = Vec::from_iter(events.filter(|it| it.event.origin == Origin::Authentic));
        let copies = SECOND_COMMIT_AT + fastrand::usize(..4);
        for number in 0..2 + copies {
            if let Some(pending) = fastrand::choice(&authentic) {
                self.post(pending, to, Duration::from_millis((number >= 2).into()));
            }
        }
        let now = self.recorder.elapsed();
        self.pending[rush].iter_mut().for_each(|pending| pending.due = now + up_to(RESEND_AFTER));
    }

    fn post(&self, Pending { event, is_settled, .. }: &Pending, to: &Process, delay: Duration) {
        let now = self.recorder.clock.now();
        let (signer, time) = match event.origin {
            Origin::Authentic => (&self.signer, now),
            Origin::Forged => (&self.forger, now),
            Origin::Replayed => (&self.signer, now - Duration::from_secs(3600)),
        };
        let request = TestRequest::new(event.payload.clone()).id(&event.id).time(time);
        let request = request.url(&format!("/{}", event.source)).sign(&**signer);
        let answer = to.receiver.clone().oneshot(request.expect("a signed request").to_http());
        // A refusal starts a diagnosis on a real thread, whose timing no seed repeats. So these
        // requests get a runtime of their own, which ends with the answer.
        let answer: Pin<Box<dyn Future<Output = _> + Send>> = match event.origin {
            Origin::Authentic => Box::pin(answer),
            _ => Box::pin(ready(paused_runtime().block_on(answer))),
        };

        let is_lost = self.recorder.is_stormy() && chance(self.rates.lost_acknowledgement);
        let patience =
            if is_lost && fastrand::bool() { up_to(RESEND_AFTER / 20) } else { RESEND_AFTER * 10 };
        let (node, event) = (to.node, event.id.clone());
        let (recorder, is_settled) = (self.recorder.clone(), Arc::clone(is_settled));
        to.spawn(async move {
            if !delay.is_zero() {
                tokio::time::sleep(delay).await;
            }
            let Ok(Ok(response)) = tokio::time::timeout(patience, answer).await else { return };
            let status = response.status().as_u16();
            recorder.record(Step::Answered { node, event, status });
            is_settled.fetch_or(!is_lost && status != 503, Ordering::Relaxed);
        });
    }
}

fn invent(version: usize, accounts: u8) -> Sent {
    let origin = match fastrand::u8(0..20) {
        0 => Origin::Forged,
        1 => Origin::Replayed,
        _ => Origin::Authentic,
    };
    let account = fastrand::u8(0..accounts);
    Sent {
        id: format!("evt_{version}"),
        source: if chance(0.75) { LEDGER } else { MAIL },
        origin,
        account,
        version,
        payload: format!(r#"{{"account": {account}, "version": {version}}}"#).into(),
    }
}
