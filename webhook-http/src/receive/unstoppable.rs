use std::pin::Pin;
use std::task::{Context, Poll, ready};

use tokio::runtime::Handle;
use tracing::{Instrument, Span};
use webhook_core::store::BoxFuture;

/// Work that runs on its caller's task, and moves to a task of its own if the caller drops it.
pub(super) struct Unstoppable<T: Send + 'static> {
    unfinished: Option<BoxFuture<'static, T>>,
    span: Span,
}

impl<T: Send> Unstoppable<T> {
    pub(super) fn new(work: impl Future<Output = T> + Send + 'static, span: Span) -> Self {
        Self { unfinished: Some(Box::pin(work)), span }
    }
}

impl<T: Send> Future for Unstoppable<T> {
    type Output = T;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<T> {
        let Some(work) = &mut self.unfinished else { return Poll::Pending };
        let output = ready!(work.as_mut().poll(context));
        self.unfinished = None;
        Poll::Ready(output)
    }
}

impl<T: Send> Drop for Unstoppable<T> {
    fn drop(&mut self) {
        if let Some(work) = self.unfinished.take()
            && let Ok(runtime) = Handle::try_current()
        {
            runtime.spawn(work.instrument(self.span.clone()));
        }
    }
}
