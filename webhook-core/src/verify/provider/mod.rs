mod builder;
mod identity;
mod refusals;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

pub use self::builder::ProviderBuilder;
use self::identity::Identity;
use self::refusals::Refusals;
use crate::time::LONGEST_WAIT;
use crate::verify::batch::Batch;
use crate::verify::field::FieldReader;
use crate::verify::json::Picker;
use crate::{
    Answer, Coverage, Field, ReplayWindow, Request, Scheme, Secret, SecretError, Signer, Text,
    Trust, Verifier, VerifyError,
};

const SHORTEST_DEFAULT_RETENTION: Duration = Duration::from_secs(30 * 24 * 60 * 60);
/// What providers put before their secrets. One alone is what a template leaves when the variable
/// after it is not set, and anyone can guess it.
const SECRET_PREFIXES: [&str; 6] = ["whsec_", "whpk_", "whsk_", "pdl_ntfset_", "lin_wh_", "shpss_"];

/// Answers a `GET` that proves itself by a verify token instead of a signature.
type Challenge = Box<dyn Fn(&Request<'_>, &Secret) -> Result<Answer, VerifyError> + Send + Sync>;

/// Answers a test of the endpoint that proves nothing about its sender.
type Probe = fn(&Request<'_>, Option<&Secret>) -> Option<Answer>;

/// Everything that is known about one sender: its signing rule, where its ids are, and what
/// answers it needs. It holds no secret, and clones are cheap.
#[derive(Clone)]
pub struct Provider(pub(crate) Arc<Rules>);

pub(crate) struct Rules {
    name: String,
    pub(crate) scheme: Box<dyn Scheme>,
    pub(crate) coverage: Coverage,
    signs_url: bool,
    signs_query: bool,
    pub(crate) batch: Option<Batch>,
    batch_is_optional: bool,
    pub(crate) challenge: Option<Challenge>,
    pub(crate) probe: Option<Probe>,
    sends_probes: bool,
    /// It is set if one key signs for all its customers, and names the header that marks a test.
    pub(crate) shared_key_test: Option<&'static str>,
    refusals: Refusals,
    retry_horizon: Option<Duration>,
    retry_header: Option<String>,
    methods: Vec<&'static str>,
    media_types: Vec<&'static str>,
    max_body: usize,
    window: ReplayWindow,
    deadline: Duration,
    retention: Option<Duration>,
    success: Answer,
    rejection: Option<Answer>,
    pub(crate) event_id: Option<Field>,
    pub(crate) event_type: Option<Field>,
    pub(crate) event_time: Option<Field>,
    pub(crate) delivery_id: Option<Field>,
    pub(crate) identity: Identity,
    pub(crate) object_scope: Vec<Field>,
    pub(crate) kept_headers: Vec<String>,
    pub(crate) secret_headers: Vec<String>,
    known_headers: Vec<String>,
    pub(crate) picker: Picker,
}

impl Provider {
    /// The most events that one batch is split into. A longer batch is stored whole, and is
    /// dead with that reason.
    pub const BATCH_LIMIT: usize = 10_000;

    /// Starts to describe a sender that signs by this rule, whose signature covers these parts.
    pub fn builder(name: &str, scheme: impl Scheme, coverage: Coverage) -> ProviderBuilder {
        ProviderBuilder(Rules {
            name: name.to_owned(),
            scheme: Box::new(scheme),
            coverage,
            signs_url: false,
            signs_query: false,
            batch: None,
            batch_is_optional: false,
            challenge: None,
            probe: None,
            sends_probes: false,
            shared_key_test: None,
            refusals: Refusals::default(),
            retry_horizon: None,
            retry_header: None,
            methods: vec!["POST"],
            media_types: Vec::new(),
            max_body: 5 * 1024 * 1024,
            window: ReplayWindow::default(),
            deadline: Duration::from_secs(15),
            retention: None,
            success: Answer::empty(200),
            rejection: None,
            event_id: None,
            event_type: None,
            event_time: None,
            delivery_id: None,
            identity: Identity::default(),
            object_scope: Vec::new(),
            kept_headers: Vec::new(),
            known_headers: Vec::new(),
            secret_headers: Vec::new(),
            picker: Picker::default(),
        })
    }

    /// Prepares to verify requests that are signed with any of these secrets.
    pub fn verifier(
        &self,
        secrets: impl IntoIterator<Item = Secret>,
    ) -> Result<Verifier, SecretError> {
        let mut secrets = secrets.into_iter();
        let secrets = match self.trust().needs_secret() {
            true => usable(secrets)?,
            false if secrets.next().is_none() => Vec::new(),
            false => return Err(SecretError::new(format!("{} takes no secret", self.name()))),
        };
        Ok(Verifier::new(self.clone(), self.0.scheme.checker(&secrets)?, secrets))
    }

    /// Prepares to sign as this provider does.
    pub fn signer(
        &self,
        secrets: impl IntoIterator<Item = Secret>,
    ) -> Result<Box<dyn Signer>, SecretError> {
        self.0.scheme.signer(&usable(secrets)?)
    }

    /// The provider's name.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// Where the key that checks a request comes from.
    pub fn trust(&self) -> Trust {
        self.0.scheme.trust()
    }

    /// The HTTP methods that it uses.
    pub fn methods(&self) -> &[&'static str] {
        &self.0.methods
    }

    /// The media types that it sends; empty if it may send any.
    pub fn media_types(&self) -> &[&'static str] {
        &self.0.media_types
    }

    /// The default limit on a body, in bytes.
    pub fn max_body(&self) -> usize {
        self.0.max_body
    }

    /// The default replay window, which applies if the provider signs a time.
    pub fn window(&self) -> ReplayWindow {
        self.0.window
    }

    /// How long it waits for an answer.
    pub fn deadline(&self) -> Duration {
        self.0.deadline
    }

    /// How long keys are kept by default: longer than it retries or lets people resend.
    pub fn retention(&self) -> Duration {
        self.0.retention.unwrap_or_else(|| {
            let horizon = self.0.retry_horizon.unwrap_or_default();
            horizon.saturating_add(horizon / 2).clamp(SHORTEST_DEFAULT_RETENTION, LONGEST_WAIT)
        })
    }

    /// The answer that it takes for success.
    pub fn success(&self) -> &Answer {
        &self.0.success
    }

    /// The answer that stops its retries of an event that was rejected for good.
    pub fn rejection(&self) -> &Answer {
        self.0.rejection.as_ref().unwrap_or(&self.0.success)
    }

    /// Whether it signs the URL, so that a source needs its `public_url`.
    pub fn signs_url(&self) -> bool {
        self.0.signs_url
    }

    /// Whether it signs the query or a part of it, which is then stored with the event.
    pub fn signs_query(&self) -> bool {
        self.0.signs_url || self.0.signs_query
    }

    /// Whether it tests a URL with a bare `HEAD` or `GET`, so that its sources answer those.
    pub fn sends_probes(&self) -> bool {
        self.0.sends_probes
    }

    /// Whether it sends nothing but batches, which inline mode cannot take.
    pub fn needs_inbox(&self) -> bool {
        self.is_batched() && !self.0.batch_is_optional
    }

    /// Whether a second request for an event can be told from a new event.
    pub fn deduplicates(&self) -> bool {
        !self.0.identity.is_always_new
    }

    /// Whether one request can carry several events.
    pub fn is_batched(&self) -> bool {
        self.0.batch.is_some()
    }

    /// How long it retries by itself, if it does.
    pub fn retry_horizon(&self) -> Option<Duration> {
        self.0.retry_horizon
    }

    /// The header in which it numbers its retries. No provider signs it.
    pub fn retry_header(&self) -> Option<&str> {
        self.0.retry_header.as_deref()
    }

    /// Which parts its signature covers.
    pub fn coverage(&self) -> Coverage {
        self.0.coverage
    }

    /// Where the event's id is.
    pub fn event_id(&self) -> Option<&Field> {
        self.0.event_id.as_ref()
    }

    /// Where the event's type is.
    pub fn event_type(&self) -> Option<&Field> {
        self.0.event_type.as_ref()
    }

    /// Where the event's own time is.
    pub fn event_time(&self) -> Option<&Field> {
        self.0.event_time.as_ref()
    }

    /// The fields within which its ids are unique.
    pub fn id_scope(&self) -> &[Field] {
        &self.0.identity.id_scope
    }

    /// The fields that name the account and environment that an object belongs to.
    pub fn object_scope(&self) -> &[Field] {
        &self.0.object_scope
    }

    /// The headers that are stored with each event, in lower case.
    pub fn kept_headers(&self) -> &[String] {
        &self.0.kept_headers
    }

    /// The headers that hold its signatures or secrets, in lower case.
    pub fn secret_headers(&self) -> &[String] {
        &self.0.secret_headers
    }

    /// Every header that its rules name, in lower case.
    pub fn known_headers(&self) -> &[String] {
        &self.0.known_headers
    }

    /// Reads one of the provider's own fields; in a batch, from the first event.
    pub(crate) fn read_first(&self, request: &Request<'_>, field: &Field) -> Option<Text> {
        let event = match &self.0.batch {
            Some(batch) => request.with_body(batch.split(request.body()).ok()?.first()?),
            None => *request,
        };
        FieldReader::new(event, &self.0.picker).text(field)
    }

    pub(crate) fn takes(&self, media_type: &[u8]) -> bool {
        let known = self.media_types();
        known.is_empty()
            || known.iter().any(|known| media_type.eq_ignore_ascii_case(known.as_bytes()))
    }
}

fn usable(secrets: impl IntoIterator<Item = Secret>) -> Result<Vec<Secret>, SecretError> {
    let secrets: Vec<_> = secrets.into_iter().collect();
    if secrets.is_empty() {
        return Err(SecretError::new("at least one secret is needed"));
    }
    for (secret, number) in secrets.iter().zip(1..) {
        let text = secret.expose().trim();
        if text.is_empty() {
            return Err(SecretError::new(format!("secret {number} is blank")));
        }
        // Manuals write `whsec_...`, and some files of variables keep their quotes.
        let text = text.trim_matches(['"', '\'', '.', '…', '*']);
        if SECRET_PREFIXES.iter().any(|prefix| text.eq_ignore_ascii_case(prefix)) {
            return Err(SecretError::new(format!(
                "secret {number} has nothing after its prefix; copy the whole secret"
            )));
        }
    }
    Ok(secrets)
}

impl fmt::Debug for Provider {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Provider").field(&self.name()).finish()
    }
}
