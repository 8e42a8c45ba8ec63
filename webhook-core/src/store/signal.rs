use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use event_listener::Event;

/// Wakes this process's workers when there is new work. It is only a hint: they poll as well.
///
/// A store keeps one and shares it between its clones. Callers raise it; the store need not.
#[derive(Debug, Clone, Default)]
pub struct Signal {
    event: Arc<Event>,
    has_worked: Arc<AtomicBool>,
}

impl Signal {
    /// Wakes all who are listening.
    pub fn raise(&self) {
        self.event.notify(usize::MAX);
    }

    /// Completes at the first [`raise`](Self::raise) after this call, even if it is polled later.
    pub fn listen(&self) -> impl Future<Output = ()> + Send + Unpin + use<> {
        self.event.listen()
    }

    /// Notes that the store has answered a search for this work.
    pub fn note_success(&self) {
        self.has_worked.store(true, Ordering::Relaxed);
    }

    /// Whether it ever has in this process. If so, the store is set up, and an error may pass.
    pub fn has_worked(&self) -> bool {
        self.has_worked.load(Ordering::Relaxed)
    }
}
