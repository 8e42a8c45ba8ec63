//! The steps that durable and inline mode share, in the order of the status table.

use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use bytes::Bytes;
use futures_util::FutureExt;
use http::request::Parts;
use http::{HeaderName, HeaderValue, Response};
use http_body::Body;
use tokio::runtime::Handle;
use tokio::time::{Instant, timeout_at};
use tokio_util::task::TaskTracker;
use tracing::field::Empty;
use tracing::{Instrument, Span};
use webhook_core::store::Activity;
use webhook_core::time::{LONGEST_WAIT, SystemClock};
use webhook_core::{
    Clock, Envelope, Reception, Refusal, RefusalReason, Request, RequestId, Source, TraceContext,
};
use webhook_retry::trace;

use super::body::Incoming;
use super::diagnosis::{self, Sampler};
use super::limits::{Limits, Ticket};
use super::meters::Meters;
use super::refusals::{self, Refused};
use super::unstoppable::Unstoppable;
use crate::HttpAnswer;

const REQUEST_ID: HeaderName = HeaderName::from_static("x-request-id");

/// What the requests to one receiver share.
#[derive(Debug, Clone)]
pub(super) struct Host {
    pub(super) limits: Limits,
    pub(super) clock: Arc<dyn Clock>,
    pub(super) runtime: Option<Handle>,
    tasks: TaskTracker,
}

impl Host {
    pub(super) fn new() -> Self {
        let tasks = TaskTracker::new();
        // A closed tracker still takes tasks, and `wait` ends whenever it is empty.
        tasks.close();
        Self { limits: Limits::default(), clock: Arc::new(SystemClock), runtime: None, tasks }
    }

    pub(super) async fn flush(&self) {
        self.tasks.wait().await;
    }
}

/// A source, with what is counted about it.
#[derive(Debug)]
pub(super) struct Route {
    pub(super) source: Source,
    pub(super) meters: Meters,
    pub(super) sampler: Sampler,
}

impl Route {
    pub(super) fn new(source: Source, activity: Activity, is_inline: bool) -> Arc<Self> {
        Arc::new(Self {
            meters: Meters::new(&source, activity, is_inline),
            source,
            sampler: Sampler::default(),
        })
    }
}

/// Our name for a request, in its answer and its log lines.
pub(super) struct Label {
    id: RequestId,
    pub(super) span: Span,
}

impl Label {
    pub(super) fn new(source: Option<&Source>) -> Self {
        let mut buffer = uuid::Uuid::encode_buffer();
        let id = RequestId::from_stored(uuid::Uuid::new_v4().simple().encode_lower(&mut buffer));
        let source = source.map(|source| source.name().as_str());
        // At the highest level, so that no filter keeps a line and loses its request id.
        let span = tracing::error_span!(
            "webhook",
            request_id = %id,
            source,
            tenant = Empty,
            delivery_id = Empty,
            event_id = Empty,
            event_type = Empty,
        );
        Self { span, id }
    }

    fn name_event(&self, envelope: &Envelope) {
        tracing::record_all!(
            self.span,
            delivery_id = envelope.delivery_id.as_ref().map(debug),
            event_id = envelope.event_id.as_ref().map(debug),
            event_type = envelope.event_type.as_ref().map(debug),
        );
    }

    pub(super) fn on_answer(&self, answer: HttpAnswer) -> HttpAnswer {
        answer.with(REQUEST_ID, self.id.as_str())
    }
}

/// One request to a known source. A step's error is always one of the [`refusals`].
pub(super) struct Exchange<'a> {
    host: &'a Host,
    route: &'a Arc<Route>,
    source: &'a Source,
    meters: &'a Meters,
    label: Label,
    began: Instant,
    answer_by: Instant,
    is_probe: AtomicBool,
}

/// The events or the handshake of an authentic request, and its share of the limits.
pub(super) struct Admitted {
    pub(super) reception: Reception,
    pub(super) ticket: Ticket,
}

impl<'a> Exchange<'a> {
    pub(super) fn begin(
        host: &'a Host,
        route: &'a Arc<Route>,
        caller: impl FnOnce() -> Option<TraceContext>,
    ) -> Self {
        let Route { source, meters, .. } = &**route;
        let deadline = source.provider().deadline().min(LONGEST_WAIT);
        let way_back = (deadline / 10).min(Duration::from_secs(1));
        let (label, began) = (Label::new(Some(source)), Instant::now());
        trace::join_caller(&label.span, caller);
        let (answer_by, is_probe) = (began + deadline - way_back, AtomicBool::new(false));
        Self { host, route, source, meters, label, began, answer_by, is_probe }
    }

    /// Counts the reason, and gives the answer for [`Exchange::end`].
    pub(super) fn count(&self, Refused { reason, answer }: Refused) -> HttpAnswer {
        self.meters.refused(reason, self.host.clock.now());
        answer
    }

    /// Counts the answer, and gives it the request id.
    pub(super) fn end(&self, answer: HttpAnswer) -> HttpAnswer {
        self.count_answer(answer.status());
        self.label.on_answer(answer)
    }

    /// [`Exchange::end`] for a response that may be the application's.
    pub(super) fn end_with<B>(&self, mut response: Response<B>) -> Response<B> {
        self.count_answer(response.status().as_u16());
        if let Ok(id) = HeaderValue::from_str(self.label.id.as_str()) {
            response.headers_mut().insert(REQUEST_ID, id);
        }
        response
    }

    /// A probe is left out, or any monitor's visit would end the alerts about a failing source.
    fn count_answer(&self, status: u16) {
        if !self.is_probe.load(Ordering::Relaxed) {
            self.meters.answered(status, self.began.elapsed(), self.host.clock.now());
        }
    }

    /// Runs the steps, with this request's id on their log lines.
    pub(super) fn traced<F: Future>(&self, steps: F) -> impl Future<Output = F::Output> + use<F> {
        steps.instrument(self.label.span.clone())
    }

    /// Screens, reads and verifies a request whose body is still on its way.
    pub(super) async fn receive<B: Body<Data: Send> + Send + 'static>(
        &self,
        head: &Parts,
        body: B,
    ) -> Result<(Admitted, Bytes), Refused> {
        let mut incoming = Incoming::new(body, head.version, &self.host.limits);
        let read = async {
            let mut ticket = self.admit(&view(head, &Bytes::new()))?;
            Ok((incoming.read(self.source, &mut ticket).await?, ticket))
        };
        let (body, ticket) = read.await.map_err(|Refused { reason, answer }| Refused {
            reason,
            answer: incoming.refuse(answer, &self.host.limits),
        })?;
        Ok((self.verify(&view(head, &body), ticket).await?, body))
    }

    /// Screens and verifies a request whose body someone else has read.
    pub(super) async fn receive_buffered(
        &self,
        request: &Request<'_>,
    ) -> Result<Admitted, Refused> {
        let mut ticket = self.admit(request)?;
        if !ticket.try_hold(request.body().len(), 0) {
            return Err(refusals::overloaded("bytes"));
        }
        self.verify(request, ticket).await
    }

    /// Runs the work on a task of its own, which keeps the ticket. Neither a hang-up nor the
    /// provider's deadline stops it; they only end the wait for it.
    pub(super) async fn finish<T: Send + 'static>(
        &self,
        ticket: Ticket,
        work: impl Future<Output = Result<T, Refused>> + Send + 'static,
    ) -> Result<T, Refused> {
        let work = self.traced(async move {
            let _held = ticket;
            work.await
        });
        let task = match &self.host.runtime {
            Some(runtime) => self.host.tasks.spawn_on(work, runtime),
            None => self.host.tasks.spawn(work),
        };
        let ended = self.in_time(task).await?;
        ended.map_err(|_| refusals::panicked("the store panicked, or the runtime stopped"))?
    }

    /// Like [`Exchange::finish`], for work that only waits. It gets a task only if it is left.
    pub(super) async fn finish_here(
        &self,
        ticket: Ticket,
        work: impl Future<Output = Result<(), Refused>> + Send + 'static,
    ) -> Result<(), Refused> {
        let work = AssertUnwindSafe(work).catch_unwind().inspect(move |_| drop(ticket));
        let work = self.host.tasks.track_future(work);
        let ended = self.in_time(Unstoppable::new(work, self.label.span.clone())).await?;
        ended.map_err(|_| refusals::panicked("the store panicked"))?
    }

    fn admit(&self, request: &Request<'_>) -> Result<Ticket, Refused> {
        self.source.screen(request).map_err(|refusal| self.refuse(&refusal, request))?;
        let ticket = self.host.limits.admit(self.source);
        ticket.ok_or_else(|| refusals::overloaded("requests"))
    }

    async fn verify(&self, request: &Request<'_>, ticket: Ticket) -> Result<Admitted, Refused> {
        let now = self.host.clock.now();
        let receiving = pin!(self.source.receive(request, &self.label.id, now));
        let Ok(judged) = self.in_time(AssertUnwindSafe(receiving).catch_unwind()).await? else {
            return Err(refusals::panicked("the source's lookup or order closure panicked"));
        };
        let mut reception = judged.map_err(|refusal| self.refuse(&refusal, request))?;
        if let Reception::Handshake(answer) = &reception {
            self.is_probe.store(answer.is_for_anyone(), Ordering::Relaxed);
            if let Some(message) = answer.for_operator() {
                tracing::warn!("{message}");
            }
        }
        if let Reception::Events(arrivals) = &mut reception {
            if let Some(first) = arrivals.first() {
                self.label.span.record("tenant", first.envelope.tenant.name());
            }
            if let Some(context) = trace::current().or_else(|| request.trace()) {
                arrivals.iter_mut().for_each(|one| one.envelope.set_trace(context.clone()));
            }
            if let [only] = &arrivals[..] {
                self.label.name_event(&only.envelope);
            }
            self.meters.arrived(self.source, request, arrivals, now);
        }
        Ok(Admitted { reception, ticket })
    }

    fn refuse(&self, refusal: &Refusal, request: &Request<'_>) -> Refused {
        if let Refusal::Unverified(error) = refusal
            && let Some(work) = diagnosis::sample(self.route, request, error, self.host.clock.now())
        {
            self.host.tasks.spawn(self.traced(work));
        }
        refusals::refused(self.source, refusal, request.method())
    }

    async fn in_time<T>(&self, work: impl Future<Output = T>) -> Result<T, Refused> {
        let ended = timeout_at(self.answer_by, work).await;
        ended.map_err(|_| {
            refusals::unavailable(
                RefusalReason::Deadline,
                "the provider's deadline is about to pass",
            )
        })
    }
}

fn view<'a>(head: &'a Parts, body: &'a Bytes) -> Request<'a> {
    let target = head.uri.path_and_query().map_or("/", |target| target.as_str());
    Request::shared(&head.headers, body).with_method(head.method.as_str()).with_target(target)
}
