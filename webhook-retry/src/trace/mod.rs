//! Carries a trace from a request to its handler, and from a publisher to its deliveries.
//!
//! With the feature `opentelemetry`, the library's spans join that trace. Without it, the context
//! that came with the request is passed on as it is.

#[cfg(feature = "opentelemetry")]
mod spans;

use tracing::{Instrument, Span};
use webhook_core::TraceContext;

#[cfg(not(feature = "opentelemetry"))]
mod spans {
    use super::{Span, TraceContext};

    pub(super) fn current() -> Option<TraceContext> {
        None
    }

    pub(super) fn set_parent(_: &Span, _: &TraceContext) {}
}

tokio::task_local! {
    /// The context that was stored with the running event or delivery.
    static STORED: Option<TraceContext>;
}

/// The trace that the calling code is a part of, to pass on in a call of your own.
pub fn current() -> Option<TraceContext> {
    spans::current().or_else(|| STORED.try_with(Clone::clone).ok()?)
}

/// Makes a request's span, which has not been entered yet, a part of its caller's trace. If the
/// application has begun a span for the request, that stays the parent.
#[doc(hidden)]
pub fn join_caller(span: &Span, caller: impl FnOnce() -> Option<TraceContext>) {
    if cfg!(feature = "opentelemetry")
        && spans::current().is_none()
        && let Some(caller) = caller()
    {
        spans::set_parent(span, &caller);
    }
}

/// Runs leased work in this span, as a part of the trace that was stored with it.
pub(crate) fn resume<F: Future>(
    stored: Option<TraceContext>,
    span: Span,
    work: F,
) -> impl Future<Output = F::Output> {
    if let Some(stored) = &stored {
        spans::set_parent(&span, stored);
    }
    STORED.scope(stored, work.instrument(span))
}
