//! A machine, and the process that runs on it until it crashes or is stopped.

use std::time::Duration;

use tokio::runtime::{Builder, Runtime};
use tokio::task::JoinHandle;
use tokio::time::{advance, sleep};
use webhook_kit::testkit::{Gate, MemoryStore};
use webhook_kit::{
    DeliveryPolicy, Dispatcher, Publisher, Receiver, RetryPolicy, SourceName, Worker,
};

use crate::handlers::Application;
use crate::history::{Recorder, Step};
use crate::link::{Flaw, Link};
use crate::network::Network;
use crate::scenario::{
    CALL_TIMEOUT, CALLS_PER_ENDPOINT, DISABLE_AFTER, GRACE, HANDLER_TIMEOUT, LEASE, RETRY_WAITS,
    Rates, chance, up_to,
};
use crate::sources::{LEDGER, MAIL, RECEIPT, source};

/// What every process starts from.
#[derive(Clone)]
pub(crate) struct Site {
    pub(crate) model: MemoryStore,
    pub(crate) rates: Rates,
    pub(crate) flaw: Option<Flaw>,
    pub(crate) recorder: Recorder,
}

pub(crate) fn paused_runtime() -> Runtime {
    Builder::new_current_thread().enable_time().start_paused(true).build().expect("a runtime")
}

pub(crate) struct Process {
    pub(crate) node: usize,
    pub(crate) receiver: Receiver,
    runtime: Runtime,
    shutdown: Gate,
    main: JoinHandle<()>,
    /// How long it has run since it was told to stop.
    stopping_for: Option<Duration>,
    /// How far its timers are behind the world's, after a stall.
    behind: Duration,
}

impl Process {
    fn start(node: usize, Site { model, rates, flaw, recorder }: Site) -> Self {
        let link = Link::new(node, model.clone(), rates, flaw, recorder.clone());
        let receiver = Receiver::builder(link.clone()).source(source(LEDGER)).source(source(MAIL));
        let receiver = receiver.clock(recorder.clock.clone()).build().expect("valid sources");

        let retry = RetryPolicy::schedule(RETRY_WAITS);
        let policy = DeliveryPolicy::default().retry(retry.clone()).timeout(CALL_TIMEOUT);
        let dispatcher = Dispatcher::new(link.store.clone(), Network::new(node, recorder.clone()))
            .policy(policy.disable_after(DISABLE_AFTER))
            .clock(recorder.clock.clone())
            .concurrency(fastrand::usize(2..=8))
            .concurrency_per_endpoint(CALLS_PER_ENDPOINT)
            .lease(LEASE)
            .shutdown_grace(GRACE);

        let (failure_rate, publisher) = (rates.handler_failure, Publisher::new(model));
        let ledger = Application { node, failure_rate, publisher, recorder };
        let (mail, receipts) = (ledger.clone(), ledger.clone());
        let worker = Worker::new(link)
            .on_in_transaction(LEDGER, async move |event, tx| ledger.post_entry(event, tx).await)
            .on(MAIL, async move |event| mail.work_on(event).await)
            .on_follow_up(RECEIPT, async move |event, by| receipts.send_receipt(event, by).await)
            .on(SourceName::NOTICES, async |_| Ok(()))
            .retry(retry)
            .concurrency(fastrand::usize(1..=10))
            .timeout(HANDLER_TIMEOUT)
            .lease(LEASE)
            .shutdown_grace(GRACE);

        let (runtime, shutdown) = (paused_runtime(), Gate::new());
        // Each has a task of its own, so that waking one does not poll the other.
        let handling = runtime.spawn(Box::pin(worker.run(shutdown.pass())));
        let sending = runtime.spawn(Box::pin(dispatcher.run(shutdown.pass())));
        let main = runtime.spawn(async {
            for ended in [handling.await, sending.await] {
                ended.expect("no panic").expect("valid settings");
            }
        });
        Self { node, receiver, runtime, shutdown, main, stopping_for: None, behind: Duration::ZERO }
    }

    pub(crate) fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.runtime.spawn(task);
    }

    fn run_for(&mut self, tick: Duration) {
        let behind = std::mem::take(&mut self.behind);
        self.runtime.block_on(async {
            if !behind.is_zero() {
                advance(behind).await;
            }
            sleep(tick).await;
        });
        self.stopping_for = self.stopping_for.map(|time| time + tick);
    }
}

pub(crate) struct Node {
    number: usize,
    site: Site,
    process: Option<Process>,
    /// When a stall ends, or the next process starts.
    wakes_at: Duration,
}

impl Node {
    pub(crate) fn new(number: usize, site: Site) -> Self {
        Self { number, site, process: None, wakes_at: Duration::ZERO }
    }

    /// A stalled process still takes connections, and answers them when it wakes.
    pub(crate) fn listening(&self) -> Option<&Process> {
        self.process.as_ref().filter(|process| process.stopping_for.is_none())
    }

    pub(crate) fn is_stopping(&self) -> bool {
        self.process.as_ref().is_some_and(|process| process.stopping_for.is_some())
    }

    pub(crate) fn take_turn(&mut self, tick: Duration) {
        let (node, Site { rates, recorder, .. }) = (self.number, &self.site);
        let now = recorder.elapsed();
        if now < self.wakes_at {
            self.process.iter_mut().for_each(|process| process.behind += tick);
            return;
        }
        let process = self.process.get_or_insert_with(|| Process::start(node, self.site.clone()));
        process.run_for(tick);

        let strikes = |rate: f64| recorder.is_stormy() && chance(rate * tick.as_secs_f64());
        let pause = up_to(LEASE * 2);
        if let Some(took) = process.stopping_for.filter(|_| process.main.is_finished()) {
            recorder.record(Step::ShutdownEnded { node, took });
            (self.process, self.wakes_at) = (None, now + pause);
        } else if strikes(rates.crash) {
            recorder.record(Step::Crashed { node });
            (self.process, self.wakes_at) = (None, now + pause);
        } else if strikes(rates.stall) {
            recorder.record(Step::Stalled { node, time: LEASE / 2 + pause });
            self.wakes_at = now + LEASE / 2 + pause;
        } else if strikes(rates.shutdown) && process.stopping_for.is_none() {
            recorder.record(Step::ShutdownBegan { node });
            process.stopping_for = Some(Duration::ZERO);
            process.shutdown.open();
        }
    }
}
