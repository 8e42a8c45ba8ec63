//! Reads a request's body within the limits, or discards it.

use std::pin::Pin;

use bytes::{Buf, Bytes};
use http::Version;
use http::header::CONNECTION;
use http_body::Body;
use http_body_util::BodyExt;
use tokio::task::coop::consume_budget;
use tokio::time::{Instant, timeout_at};
use webhook_core::Source;

use super::limits::{Limits, Ticket};
use super::refusals::{self, Refused};
use crate::HttpAnswer;

/// A body that is on its way.
pub(super) struct Incoming<B> {
    body: Pin<Box<B>>,
    version: Version,
    deadline: Instant,
}

impl<B: Body<Data: Send> + Send + 'static> Incoming<B> {
    pub(super) fn new(body: B, version: Version, limits: &Limits) -> Self {
        Self { body: Box::pin(body), version, deadline: Instant::now() + limits.body_timeout }
    }

    /// Reads the whole body, and charges the ticket for it.
    pub(super) async fn read(
        &mut self,
        source: &Source,
        ticket: &mut Ticket,
    ) -> Result<Bytes, Refused> {
        let (deadline, limit) = (self.deadline, source.get_max_body());
        let declared = self.body.size_hint().exact();
        let declared = declared.map(|length| usize::try_from(length).unwrap_or(usize::MAX));
        let reading = async {
            let mut buffer = Buffer::One(Bytes::new());
            while let Some(chunk) = self.next_chunk().await.map_err(|Broken| refusals::broken())? {
                let arrived = buffer.len().saturating_add(chunk.len());
                if arrived > limit {
                    return Err(refusals::too_large(limit));
                }
                if !ticket.try_hold(arrived, declared.unwrap_or(0)) {
                    return Err(refusals::overloaded("bytes"));
                }
                buffer.push(chunk, declared.unwrap_or(limit));
            }
            Ok(buffer.into_bytes())
        };
        timeout_at(deadline, reading).await.unwrap_or_else(|_| Err(refusals::late()))
    }

    /// Lets a refusal go out now, and discards the rest of the body until its deadline.
    ///
    /// Closing a socket that has unread bytes resets it, and a client that is still sending
    /// would see the reset instead of the answer.
    pub(super) fn refuse(mut self, answer: HttpAnswer, limits: &Limits) -> HttpAnswer {
        if self.body.is_end_stream() {
            return answer;
        }
        let version = self.version;
        if let Some(ticket) = limits.admit_discard() {
            tokio::spawn(timeout_at(self.deadline, async move {
                while let Ok(Some(_)) = self.next_chunk().await {}
                drop(ticket);
            }));
        }
        if version < Version::HTTP_2 { answer.with(CONNECTION, "close") } else { answer }
    }

    /// The next frame's data, which is empty for trailers.
    async fn next_chunk(&mut self) -> Result<Option<Bytes>, Broken> {
        // Otherwise a body that is always ready would never meet its deadline.
        consume_budget().await;
        let frame = self.body.frame().await.transpose().map_err(|_| Broken)?;
        let bytes = |mut data: B::Data| data.copy_to_bytes(data.remaining());
        Ok(frame.map(|frame| frame.into_data().map(bytes).unwrap_or_default()))
    }
}

struct Broken;

/// A lone chunk is kept as it is. More are copied together, so that tiny chunks pin neither a
/// list nor the server's read buffers.
enum Buffer {
    One(Bytes),
    Many(Vec<u8>),
}

impl Buffer {
    fn len(&self) -> usize {
        match self {
            Self::One(chunk) => chunk.len(),
            Self::Many(bytes) => bytes.len(),
        }
    }

    fn push(&mut self, chunk: Bytes, expected: usize) {
        match self {
            _ if chunk.is_empty() => {}
            Self::One(first) if first.is_empty() => *first = chunk,
            Self::One(first) => *self = Self::Many([&first[..], &chunk].concat()),
            Self::Many(bytes) => {
                let needed = bytes.len() + chunk.len();
                if needed > bytes.capacity() {
                    // Spare room is not charged for, so there is less of it than `Vec` would add.
                    let capacity = (needed + needed / 4).min(expected).max(needed);
                    bytes.reserve_exact(capacity - bytes.len());
                }
                bytes.extend_from_slice(&chunk);
            }
        }
    }

    fn into_bytes(self) -> Bytes {
        match self {
            Self::One(chunk) => chunk,
            Self::Many(bytes) => bytes.into_boxed_slice().into(),
        }
    }
}
