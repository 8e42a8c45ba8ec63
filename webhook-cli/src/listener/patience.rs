//! How long a connection may keep us waiting for a request.
//!
//! hyper has one timeout for the pause between requests and the reading of their headers. The pause
//! must outlast a load balancer's, and the reading must be short, so the two are timed here.

use std::io;
use std::pin::Pin;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::task::{Context, Poll, ready};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::time::{Instant, Sleep, sleep};

use super::ConnectionLimits;

/// Counts the starts and ends of a connection's requests, so it is odd while one is being served.
#[derive(Default)]
pub(super) struct Turns(AtomicUsize);

impl Turns {
    pub(super) async fn serving<T>(&self, answer: impl Future<Output = T>) -> T {
        self.0.fetch_add(1, Ordering::Relaxed);
        let answer = answer.await;
        self.0.fetch_add(1, Ordering::Relaxed);
        answer
    }
}

/// A stream whose reads fail once the next request's headers are overdue.
pub(super) struct Patient<'a, S> {
    stream: S,
    limits: ConnectionLimits,
    turns: &'a Turns,
    /// The turn that the deadline is for.
    turn: usize,
    is_idle: bool,
    deadline: Pin<Box<Sleep>>,
}

impl<'a, S> Patient<'a, S> {
    /// A new connection gets no idle time, since it has not yet shown that it speaks HTTP.
    pub(super) fn new(stream: S, limits: ConnectionLimits, turns: &'a Turns) -> Self {
        let deadline = Box::pin(sleep(limits.header_timeout));
        Self { stream, limits, turns, turn: 0, is_idle: false, deadline }
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for Patient<'_, S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let this = &mut *self;
        let read = Pin::new(&mut this.stream).poll_read(context, buffer);
        let turn = this.turns.0.load(Ordering::Relaxed);
        if turn % 2 == 1 {
            return read;
        }
        if turn != this.turn {
            (this.turn, this.is_idle) = (turn, true);
            this.deadline.as_mut().reset(Instant::now() + this.limits.idle_timeout);
        }
        if read.is_pending() {
            ready!(this.deadline.as_mut().poll(context));
            return Poll::Ready(Err(io::ErrorKind::TimedOut.into()));
        }
        if std::mem::take(&mut this.is_idle) {
            this.deadline.as_mut().reset(Instant::now() + this.limits.header_timeout);
        }
        read
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for Patient<'_, S> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
