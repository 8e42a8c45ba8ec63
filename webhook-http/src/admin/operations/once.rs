//! Makes a request that is sent twice, to any process, act once and answer as it did at first.
//!
//! The first copy takes a record, and replaces it with its answer. Other copies wait for that. If
//! its process dies, a copy takes the record over, and gives what it creates the same ids, so that
//! nothing is created twice.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, SystemTime};

use axum::body::{Body, to_bytes};
use axum::response::Response;
use base64::prelude::{BASE64_STANDARD, Engine};
use http::StatusCode;
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep, timeout};
use tracing::Instrument;
use uuid::Uuid;
use webhook_core::store::{RecordChange, StoreError, StoreErrorKind};
use webhook_core::{BoxError, Key, Tenant};

use super::act::Act;
use super::caller::{Backend, Caller};
use super::error::{OperationError, Result};

pub(super) const KEPT_FOR: Duration = Duration::from_hours(24);

/// A running request changes its record this often, and one that has not for [`ABANDONED_AFTER`] is
/// taken for dead. Each copy measures that itself, so no clocks need agree.
const HEARTBEAT: Duration = Duration::from_secs(2);
const ABANDONED_AFTER: Duration = Duration::from_secs(10);

/// How long a copy waits for the first, and how often it looks.
const PATIENCE: Duration = Duration::from_secs(25);
const POLL: Duration = Duration::from_millis(100);

#[derive(Serialize, Deserialize)]
struct Record {
    request: Key,
    seed: String,
    began_at: SystemTime,
    state: State,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum State {
    Running {
        holder: String,
        beat: u32,
    },
    /// The request failed, but may have had its effect.
    InDoubt,
    /// The base64 of a [`KeptAnswer`].
    Answered {
        answer: String,
        is_sealed: bool,
    },
}

#[derive(Serialize, Deserialize)]
struct KeptAnswer {
    status: u16,
    headers: Vec<(String, String)>,
    body: String,
}

impl Caller {
    /// Runs `work`, unless this caller has sent this `key` to this route before. `request` is a
    /// digest of the rest of the request, which must then be the same.
    pub(crate) async fn once<Work: Future<Output = Response> + Send + 'static>(
        self,
        (route, key): (&str, &[u8]),
        request: Key,
        work: impl FnOnce(Caller) -> Work + Send + 'static,
    ) -> Result<Response> {
        let tenants = self.access.tenants();
        let who = tenants.one().map_or("operator".to_owned(), |tenant| format!("tenant {tenant}"));
        let name = format!("once/{}", Key::custom([who.as_bytes(), route.as_bytes(), key]));
        let (backend, holder) = (self.backend.clone(), Uuid::new_v4().simple().to_string());
        let (seed, began_at) = (self.act.seed.clone(), backend.store.now().await?);
        let mut turn = Turn { backend, name, request, seed, began_at, holder, seen: None };
        let whole = async move {
            if let Some(answer) = turn.take().await? {
                return Ok(answer);
            }
            let act = Arc::new(Act {
                seed: turn.seed.clone(),
                began_at: Some(turn.began_at),
                ..Act::default()
            });
            let is_first_try = act.seed == self.act.seed;
            let response = turn.hold(work(Caller { act: Arc::clone(&act), ..self })).await?;
            turn.end(response, &act, is_first_try).await
        };
        // A browser hangs up on the first click of two, which must not stop the work half-way.
        tokio::spawn(whole.in_current_span()).await.map_err(in_doubt)?
    }
}

/// One copy's dealings with the record.
struct Turn {
    backend: Backend,
    name: String,
    request: Key,
    seed: String,
    began_at: SystemTime,
    holder: String,
    /// The record's value when it was last seen, which the next change expects.
    seen: Option<String>,
}

impl Turn {
    /// Takes the record, or else answers with what the first copy did.
    async fn take(&mut self) -> Result<Option<Response>> {
        let (began, mut changed_at) = (Instant::now(), Instant::now());
        loop {
            let before = self.seen.clone();
            match self.record()? {
                Some(record) if record.request != self.request => {
                    return Err(OperationError::KeyReused);
                }
                Some(Record { state: State::Answered { answer, is_sealed }, .. }) => {
                    return self.open(&answer, is_sealed).map(Some);
                }
                Some(Record { state: State::Running { .. }, .. })
                    if changed_at.elapsed() < ABANDONED_AFTER =>
                {
                    if began.elapsed() > PATIENCE {
                        let cause =
                            "the same request is still running; repeat it later for its result";
                        return Err(OperationError::Conflict(cause.into()));
                    }
                    sleep(POLL).await;
                    self.seen = self.backend.store.records(&self.name).await?.remove(&self.name);
                }
                free => {
                    if let Some(first) = free {
                        (self.seed, self.began_at) = (first.seed, first.began_at);
                    }
                    if self.change(self.running(0), None).await? {
                        return Ok(None);
                    }
                }
            }
            if self.seen != before {
                changed_at = Instant::now();
            }
        }
    }

    /// Runs the work, and shows meanwhile that this process lives.
    async fn hold(
        &mut self,
        work: impl Future<Output = Response> + Send + 'static,
    ) -> Result<Response> {
        // It has a task of its own, because a heartbeat may wait for a lock that the work holds.
        let (mut work, mut beat) = (tokio::spawn(work.in_current_span()), 0);
        loop {
            if let Ok(ended) = timeout(HEARTBEAT, &mut work).await {
                return ended.map_err(in_doubt);
            }
            beat += 1;
            self.update(self.running(beat), None).await;
        }
    }

    /// Keeps a success. After a refusal the key is free again, for the corrected request.
    async fn end(mut self, response: Response, act: &Act, is_first_try: bool) -> Result<Response> {
        let (head, body) = response.into_parts();
        let body = to_bytes(body, usize::MAX).await.map_err(in_doubt)?;
        let is_sealed = act.is_confidential.load(Ordering::Relaxed);
        let state = match head.status.as_u16() {
            400..500 if is_first_try => None,
            400.. => Some(State::InDoubt),
            _ if act.keeps_no_answer.load(Ordering::Relaxed) => None,
            status => {
                let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
                let headers =
                    head.headers.iter().map(|(name, it)| (name.to_string(), text(it.as_bytes())));
                let answer = KeptAnswer { status, headers: headers.collect(), body: text(&body) };
                // The work is done, so the caller gets its answer even if that cannot be kept.
                Some(self.seal(&answer, is_sealed).await.unwrap_or(State::InDoubt))
            }
        };
        self.update(state, act.subject.get().cloned()).await;
        Ok(Response::from_parts(head, body.into()))
    }

    async fn seal(&self, answer: &KeptAnswer, is_sealed: bool) -> Result<State> {
        let mut bytes = serde_json::to_vec(answer).map_err(in_doubt)?;
        if is_sealed {
            bytes = self.backend.endpoints()?.seal_copy(&self.name, &bytes).await?;
        }
        Ok(State::Answered { answer: BASE64_STANDARD.encode(bytes), is_sealed })
    }

    fn open(&self, answer: &str, is_sealed: bool) -> Result<Response> {
        let mut bytes = BASE64_STANDARD.decode(answer).map_err(in_doubt)?;
        if is_sealed {
            bytes = self.backend.endpoints()?.open_copy(&self.name, &bytes)?;
        }
        let KeptAnswer { status, headers, body } =
            serde_json::from_slice(&bytes).map_err(in_doubt)?;
        let response = Response::builder().status(StatusCode::from_u16(status).map_err(in_doubt)?);
        let response =
            headers.into_iter().fold(response, |it, (name, value)| it.header(name, value));
        response.header("idempotent-replayed", "true").body(Body::from(body)).map_err(in_doubt)
    }

    fn running(&self, beat: u32) -> Option<State> {
        Some(State::Running { holder: self.holder.clone(), beat })
    }

    fn record(&self) -> Result<Option<Record>> {
        self.seen.as_deref().map(serde_json::from_str).transpose().map_err(in_doubt)
    }

    /// Changes the record if this copy still holds it. A failure does not undo the work, so it is
    /// only logged.
    async fn update(&mut self, state: Option<State>, tenant: Option<Tenant>) {
        // The first try fails if the reply to an earlier change was lost.
        for _ in 0..2 {
            let Ok(Some(Record { state: State::Running { holder, .. }, .. })) = self.record()
            else {
                return;
            };
            if holder != self.holder {
                return;
            }
            match self.change(state.clone(), tenant.clone()).await {
                Ok(true) => return,
                Ok(false) => {}
                Err(error) => {
                    tracing::warn!(%error, "cannot note a request's progress for its repeats")
                }
            }
        }
    }

    /// Answers whether the record now has this state.
    async fn change(
        &mut self,
        state: Option<State>,
        tenant: Option<Tenant>,
    ) -> std::result::Result<bool, StoreError> {
        let record = state.map(|state| Record {
            request: self.request,
            seed: self.seed.clone(),
            began_at: self.began_at,
            state,
        });
        let value = record.and_then(|record| serde_json::to_string(&record).ok());
        let change = RecordChange::new(&self.name, self.seen.as_deref(), value.as_deref());
        self.seen =
            RecordChange { tenant, ..change.lasting(KEPT_FOR) }.make(&*self.backend.store).await?;
        Ok(self.seen == value)
    }
}

fn in_doubt(cause: impl Into<BoxError>) -> OperationError {
    StoreError::in_doubt(StoreErrorKind::Unavailable, cause).into()
}
