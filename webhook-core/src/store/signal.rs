use std::sync::Arc;

use event_listener::Event;

/// Wakes this process's workers when there is new work. It is only a hint: they poll as well.
///
/// A store keeps one and shares it between its clones. Callers raise it; the store need not.
#[derive(Debug, Clone, Default)]
pub struct Signal(Arc<Event>);

impl Signal {
    /// Wakes all who are listening.
    pub fn raise(&self) {
        self.0.notify(usize::MAX);
    }

    /// Completes at the first [`raise`](Self::raise) after this call, even if it is polled later.
    pub fn listen(&self) -> impl Future<Output = ()> + Send + Unpin + use<> {
        self.0.listen()
    }
}
