use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use crate::headers::header_name;
use crate::json::Picker;
use crate::payload::media_type;
use crate::{
    Answer, ConfigError, Coverage, Field, ReplayWindow, Scheme, Secret, SecretError, Signer,
    Verifier,
};

/// Everything that is known about one sender: its signing rule, where its ids are, and what
/// answers it needs. It holds no secret, and clones are cheap.
#[derive(Clone)]
pub struct Provider(pub(crate) Arc<Rules>);

pub(crate) struct Rules {
    name: String,
    scheme: Box<dyn Scheme>,
    pub(crate) coverage: Coverage,
    signs_url: bool,
    batch: Option<String>,
    retry_horizon: Option<Duration>,
    retry_header: Option<String>,
    methods: Vec<&'static str>,
    media_types: Vec<&'static str>,
    max_body: usize,
    window: ReplayWindow,
    deadline: Duration,
    retention: Duration,
    success: Answer,
    rejection: Option<Answer>,
    pub(crate) event_id: Option<Field>,
    pub(crate) event_type: Option<Field>,
    pub(crate) event_time: Option<Field>,
    pub(crate) delivery_id: Option<Field>,
    pub(crate) kept_headers: Vec<String>,
    pub(crate) secret_headers: Vec<String>,
    pub(crate) picker: Picker,
}

impl Provider {
    /// Starts to describe a sender that signs by this rule, whose signature covers these parts.
    pub fn builder(name: &str, scheme: impl Scheme, coverage: Coverage) -> ProviderBuilder {
        ProviderBuilder(Rules {
            name: name.to_owned(),
            scheme: Box::new(scheme),
            coverage,
            signs_url: false,
            batch: None,
            retry_horizon: None,
            retry_header: None,
            methods: vec!["POST"],
            media_types: Vec::new(),
            max_body: 5 * 1024 * 1024,
            window: ReplayWindow::default(),
            deadline: Duration::from_secs(15),
            retention: Duration::from_secs(30 * 24 * 60 * 60),
            success: Answer::empty(200),
            rejection: None,
            event_id: None,
            event_type: None,
            event_time: None,
            delivery_id: None,
            kept_headers: Vec::new(),
            secret_headers: Vec::new(),
            picker: Picker::default(),
        })
    }

    /// Prepares to verify requests that are signed with any of these secrets.
    pub fn verifier(
        &self,
        secrets: impl IntoIterator<Item = Secret>,
    ) -> Result<Verifier, SecretError> {
        Ok(Verifier::new(self.clone(), self.0.scheme.checker(&usable(secrets)?)?))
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
        self.0.retention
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

    pub(crate) fn takes(&self, content_type: &[u8]) -> bool {
        let (sent, known) = (media_type(content_type), self.media_types());
        sent.is_empty()
            || known.is_empty()
            || known.iter().any(|known| sent.eq_ignore_ascii_case(known.as_bytes()))
    }
}

fn usable(secrets: impl IntoIterator<Item = Secret>) -> Result<Vec<Secret>, SecretError> {
    let secrets: Vec<_> = secrets.into_iter().collect();
    if secrets.is_empty() {
        return Err(SecretError::new("at least one secret is needed"));
    }
    match secrets.iter().position(|secret| secret.expose().trim().is_empty()) {
        Some(index) => Err(SecretError::new(format!("secret {} is blank", index + 1))),
        None => Ok(secrets),
    }
}

impl fmt::Debug for Provider {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Provider").field(&self.name()).finish()
    }
}

/// Describes a [`Provider`].
#[must_use]
pub struct ProviderBuilder(Rules);

impl ProviderBuilder {
    /// The HTTP methods that it uses. The default is `POST`.
    pub fn methods(mut self, methods: &[&'static str]) -> Self {
        self.0.methods = methods.to_vec();
        self
    }

    /// The media types that it sends. The default is any.
    pub fn media_types(mut self, media_types: &[&'static str]) -> Self {
        self.0.media_types = media_types.to_vec();
        self
    }

    /// Its largest body, in bytes. The default is 5 MiB.
    pub fn max_body(mut self, bytes: usize) -> Self {
        self.0.max_body = bytes;
        self
    }

    /// Its replay window. The default is five minutes each way.
    pub fn window(mut self, window: ReplayWindow) -> Self {
        self.0.window = window;
        self
    }

    /// How long it waits for an answer. The default is 15 s.
    pub fn deadline(mut self, deadline: Duration) -> Self {
        self.0.deadline = deadline;
        self
    }

    /// How long to keep its keys. The default is 30 days.
    pub fn retention(mut self, retention: Duration) -> Self {
        self.0.retention = retention;
        self
    }

    /// The answer that it takes for success. The default is an empty 200.
    pub fn success(mut self, answer: Answer) -> Self {
        self.0.success = answer;
        self
    }

    /// The answer that stops its retries of a rejected event. The default is the success answer.
    pub fn rejection(mut self, answer: Answer) -> Self {
        self.0.rejection = Some(answer);
        self
    }

    /// Where the event's id is. It must stay the same on every retry.
    pub fn event_id(mut self, field: Field) -> Self {
        self.0.event_id = Some(field);
        self
    }

    /// Where the event's type is.
    pub fn event_type(mut self, field: Field) -> Self {
        self.0.event_type = Some(field);
        self
    }

    /// Where the event's own time is: RFC 3339, or seconds or milliseconds since 1970.
    pub fn event_time(mut self, field: Field) -> Self {
        self.0.event_time = Some(field);
        self
    }

    /// Where its id for this delivery is.
    pub fn delivery_id(mut self, field: Field) -> Self {
        self.0.delivery_id = Some(field);
        self
    }

    /// Headers that are stored with each event. None may hold a secret or a signature.
    pub fn keep_headers(mut self, names: &[&str]) -> Self {
        self.0.kept_headers.extend(names.iter().map(|&name| name.to_owned()));
        self
    }

    /// Headers that hold its signatures or secrets, which a source may never store.
    pub fn secret_headers(mut self, names: &[&str]) -> Self {
        self.0.secret_headers.extend(names.iter().map(|&name| name.to_owned()));
        self
    }

    /// Checks the names and pointers, and finishes.
    pub fn build(self) -> Result<Provider, ConfigError> {
        let Self(mut rules) = self;
        for name in rules.kept_headers.iter_mut().chain(&mut rules.secret_headers) {
            *name = header_name(name)?;
        }
        let fields = [&rules.event_id, &rules.event_type, &rules.event_time, &rules.delivery_id];
        for field in fields.into_iter().flatten() {
            field.register(&mut rules.picker)?;
        }
        Ok(Provider(Arc::new(rules)))
    }
}

impl fmt::Debug for ProviderBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ProviderBuilder").field(&self.0.name).finish()
    }
}
