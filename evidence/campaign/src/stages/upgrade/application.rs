//! What the servers forward to and deliver to. The campaign serves it itself, so no fault touches
//! what it sees.

use std::collections::{HashMap, HashSet};
use std::future::IntoFuture;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::Result;
use axum::body::Bytes;
use axum::http::{HeaderMap, StatusCode};
use axum::routing::post;
use axum::{Json, Router};
use tokio::net::TcpListener;
use tokio::task::JoinSet;

use crate::entry::Payload;

/// One event in this many fails at first, so that retries are waiting when the store is migrated.
const FAILS_AT_FIRST: u32 = 50;

pub(super) struct Application {
    pub(super) url: String,
    seen: Arc<Mutex<Seen>>,
    _serving: JoinSet<std::io::Result<()>>,
}

#[derive(Default)]
struct Seen {
    handled: Vec<u32>,
    failed: HashSet<u32>,
    /// Each event's latest `webhook-id`.
    ids: HashMap<u32, Vec<u8>>,
    renamed: usize,
}

impl Application {
    pub(super) async fn start(is_inline: bool) -> Result<Self> {
        let (listener, seen) =
            (TcpListener::bind("127.0.0.1:0").await?, Arc::<Mutex<Seen>>::default());
        let (url, shared) = (format!("http://{}/", listener.local_addr()?), Arc::clone(&seen));
        let handle = async move |headers: HeaderMap, body: Bytes| {
            let (Ok(Json(Payload { number })), Some(id)) =
                (Json::from_bytes(&body), headers.get("webhook-id"))
            else {
                return StatusCode::BAD_REQUEST;
            };
            let mut seen = shared.lock().unwrap_or_else(PoisonError::into_inner);
            // Inline mode stores nothing of an event that failed, so there its id may change.
            let before = seen.ids.insert(number, id.as_bytes().to_vec());
            seen.renamed += usize::from(!is_inline && before.is_some_and(|it| it != id.as_bytes()));
            if number % FAILS_AT_FIRST == 0 && seen.failed.insert(number) {
                return StatusCode::INTERNAL_SERVER_ERROR;
            }
            seen.handled.push(number);
            StatusCode::OK
        };
        let mut serving = JoinSet::new();
        serving.spawn(axum::serve(listener, Router::new().route("/", post(handle))).into_future());
        Ok(Self { url, seen, _serving: serving })
    }

    /// The events that were handled since the last call, and how many calls so far have brought a
    /// known event under another id, as when it was stored twice.
    pub(super) fn take_handled(&self) -> (Vec<u32>, usize) {
        let mut seen = self.seen.lock().unwrap_or_else(PoisonError::into_inner);
        (std::mem::take(&mut seen.handled), seen.renamed)
    }
}
