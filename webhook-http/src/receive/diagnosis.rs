//! Finds out, for a few refused requests, which mistake made their signatures fail.
//!
//! A diagnosis checks a signature some hundred times, and anyone can cause a refusal. So a source
//! takes one small sample now and then, and the process works on one at a time.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use tokio::sync::Semaphore;
use tokio::time::{Instant, timeout};
use webhook_core::{Request, VerifyError};
use webhook_verify::{Mistake, diagnose};

use super::exchange::Route;

const LARGEST_BODY: usize = 128 << 10;
const SAMPLE_INTERVAL: Duration = Duration::from_secs(10);
const LOOKUP_TIMEOUT: Duration = Duration::from_secs(5);

/// The samples that may be held at once, over all sources.
static ROOM: Semaphore = Semaphore::const_new(32);
static TURN: Semaphore = Semaphore::const_new(1);

/// When a source last took a sample.
#[derive(Debug, Default)]
pub(super) struct Sampler(Mutex<Option<Instant>>);

/// A refused request. It stays in memory, and only the name of its mistake is kept.
struct Sample {
    method: String,
    target: String,
    public_url: Option<String>,
    headers: Vec<(Vec<u8>, Vec<u8>)>,
    body: Bytes,
    error: VerifyError,
    now: SystemTime,
}

/// The diagnosis of this request, to run apart from its answer, if it is taken as a sample.
pub(super) fn sample(
    route: &Arc<Route>,
    request: &Request<'_>,
    error: &VerifyError,
    now: SystemTime,
) -> Option<impl Future<Output = ()> + use<>> {
    let mut last = route.sampler.0.lock().unwrap_or_else(PoisonError::into_inner);
    if request.body().len() > LARGEST_BODY || last.is_some_and(|at| at.elapsed() < SAMPLE_INTERVAL)
    {
        return None;
    }
    let (room, route) = (ROOM.try_acquire().ok()?, Arc::clone(route));
    *last = Some(Instant::now());
    let query = request.query().map(|query| format!("?{query}")).unwrap_or_default();
    let sample = Sample {
        method: request.method().to_owned(),
        target: format!("{}{query}", request.path()),
        public_url: request.public_url().map(str::to_owned),
        headers: request.headers().copies(),
        body: Bytes::copy_from_slice(request.body()),
        error: error.clone(),
        now,
    };
    Some(async move {
        let _held = room;
        if let Some(mistake) = sample.diagnose(&route).await {
            route.meters.diagnosed(mistake);
        }
    })
}

impl Sample {
    fn request(&self) -> Request<'_> {
        let request = Request::new(&self.headers, &self.body).with_method(&self.method);
        let request = request.with_target(&self.target);
        self.public_url.as_ref().map_or(request, |url| request.with_public_url(url))
    }

    async fn diagnose(mut self, route: &Route) -> Option<Mistake> {
        let looking_up = timeout(LOOKUP_TIMEOUT, route.source.as_checked(self.request()));
        let (checked, secrets) = looking_up.await.ok()?.ok()?;
        let key = match self.error {
            VerifyError::BadSignature => route.source.fetch_key(&checked, self.now).await.ok()?,
            _ => None,
        };
        let query = checked.query().map(|query| format!("?{query}")).unwrap_or_default();
        self.public_url = checked.public_url().map(|url| format!("{url}{query}"));
        let (provider, _turn) = (route.source.provider().clone(), TURN.acquire().await.ok()?);
        let hint = move || {
            let request = self.request().with_fetched_key(key.as_deref());
            diagnose(&provider, &secrets, &request, self.now, &self.error)
        };
        let hint = tokio::task::spawn_blocking(hint).await.ok()??;
        // The refusal's own reason says as much as a hint of skew would.
        (hint.is_proven() && hint.mistake() != Mistake::ClockSkew).then(|| hint.mistake())
    }
}
