//! The party that sends us events: in any order, more than once, and until it sees a 200.

use std::future::ready;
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
        let signer = |secret| {
            let source = source(MAIL);
            source.provider().signer([Secret::new(secret)]).expect("a valid secret")
        };
        let (signer, forger) = (signer(SECRET), signer(FORGERS_SECRET));
        Self { pending: pending.collect(), signer, forger, rates, recorder }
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
        for index in 0..self.pending.len() {
            let pending = &mut self.pending[index];
            if pending.due > now || pending.is_settled.load(Ordering::Relaxed) {
                continue;
            }
            pending.due = now + up_to(RESEND_AFTER);
            for _ in 0..1 + usize::from(chance(self.rates.duplicate)) {
                if let Some(process) = fastrand::choice(processes) {
                    self.post(&self.pending[index], process);
                }
            }
        }
    }

    fn post(&self, Pending { event, is_settled, .. }: &Pending, to: &Process) {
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
