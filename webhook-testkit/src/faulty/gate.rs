use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use webhook_core::store::Signal;

/// Holds tasks until it is opened, and lets a test wait until they have arrived.
///
/// It starts closed, and once open it stays open. Clones are the same gate.
#[derive(Debug, Clone, Default)]
pub struct Gate(Arc<Shared>);

#[derive(Debug, Default)]
struct Shared {
    arrivals: AtomicUsize,
    is_open: AtomicBool,
    changed: Signal,
}

impl Gate {
    /// A closed gate.
    pub fn new() -> Self {
        Self::default()
    }

    /// Arrives when first polled, and waits until the gate is open.
    pub fn pass(&self) -> impl Future<Output = ()> + Send + use<> {
        let gate = self.0.clone();
        async move {
            gate.arrivals.fetch_add(1, SeqCst);
            gate.changed.raise();
            until(&gate.changed, || gate.is_open.load(SeqCst)).await;
        }
    }

    /// Waits until this many have arrived, counting those that have passed or given up.
    pub async fn reached(&self, arrivals: usize) {
        until(&self.0.changed, || self.0.arrivals.load(SeqCst) >= arrivals).await;
    }

    /// Lets everyone through.
    pub fn open(&self) {
        self.0.is_open.store(true, SeqCst);
        self.0.changed.raise();
    }
}

/// Waits for a condition that is only ever changed before `changed` is raised.
pub(super) async fn until(changed: &Signal, holds: impl Fn() -> bool) {
    loop {
        let change = changed.listen();
        if holds() {
            return;
        }
        change.await;
    }
}
