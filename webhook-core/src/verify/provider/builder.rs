use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::{Provider, Rules};
use crate::verify::batch::Batch;
use crate::verify::headers::{header_name, storable_header};
use crate::verify::json::Picker;
use crate::{Answer, ConfigError, Field, ReplayWindow, Request, Secret, VerifyError};

/// Describes a [`Provider`].
#[must_use]
pub struct ProviderBuilder(pub(super) Rules);

impl ProviderBuilder {
    /// One key signs for all its customers, so a source must [`require`](crate::Source::require)
    /// something of the body. Its tests of a URL, which have this header, belong to no customer.
    pub fn signs_for_everyone(mut self, test_header: &'static str) -> Self {
        self.0.shared_key_test = Some(test_header);
        self
    }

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

    /// How long to keep its keys. The default is 30 days, or one and a half times its retry
    /// horizon if that is longer.
    pub fn retention(mut self, retention: Duration) -> Self {
        self.0.retention = Some(retention);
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

    /// Where the event's id is. It must stay the same on every retry. An id in a signed body
    /// counts as covered.
    pub fn event_id(mut self, field: Field) -> Self {
        self.0.event_id = Some(field);
        self
    }

    /// Where the event's type is.
    pub fn event_type(mut self, field: Field) -> Self {
        self.0.event_type = Some(field);
        self
    }

    /// Where the event's own time is: a date and time, in UTC unless it has an offset, or seconds
    /// or milliseconds since 1970. The default is the signed time.
    pub fn event_time(mut self, field: Field) -> Self {
        self.0.event_time = Some(field);
        self
    }

    /// Where its id for this delivery is.
    pub fn delivery_id(mut self, field: Field) -> Self {
        self.0.delivery_id = Some(field);
        self
    }

    /// The fields that name an event's account and environment. An [`Order`](crate::Order)
    /// compares versions only among events that agree on them, since ids such as `monthly` repeat.
    pub fn object_scope(mut self, fields: impl IntoIterator<Item = Field>) -> Self {
        self.0.object_scope = fields.into_iter().collect();
        self
    }

    /// Its requests carry an array of events at this JSON pointer, which is `""` for the whole
    /// body. Every other pointer then starts at one element.
    pub fn batch(mut self, pointer: &str) -> Result<Self, ConfigError> {
        self.0.batch = Some(Batch::at(pointer)?);
        Ok(self)
    }

    /// Like [`batch`](Self::batch), for a sender that has other products which send one event and
    /// may use the answer. Inline mode can serve those.
    pub fn optional_batch(mut self, pointer: &str) -> Result<Self, ConfigError> {
        self.0.batch_is_optional = true;
        self.batch(pointer)
    }

    /// Its signature covers a part of the query, so sources store the query.
    pub fn signs_query(mut self) -> Self {
        self.0.signs_query = true;
        self
    }

    /// Its signature covers the URL. Sources then need a public URL, and store the query.
    pub fn signs_url(mut self) -> Self {
        self.0.signs_url = true;
        self
    }

    /// How long it retries by itself. The default is not at all.
    pub fn retry_horizon(mut self, horizon: Duration) -> Self {
        self.0.retry_horizon = Some(horizon);
        self
    }

    /// The header in which it numbers its retries.
    pub fn retry_header(mut self, name: &str) -> Self {
        self.0.retry_header = Some(name.to_owned());
        self
    }

    /// It tests the endpoint with an unsigned `GET`. `answer` checks that request against the
    /// source's verify token, in constant time.
    pub fn challenge(
        mut self,
        answer: impl Fn(&Request<'_>, &Secret) -> Result<Answer, VerifyError> + Send + Sync + 'static,
    ) -> Self {
        self.0.challenge = Some(Box::new(answer));
        self
    }

    /// It tests the endpoint with an unsigned request that `answer` recognises. That is asked about
    /// every request before any check, with the source's first live secret unless it looks them up.
    /// Anyone can get its answers, and it must never take an event for a test.
    pub fn probe(mut self, answer: fn(&Request<'_>, Option<&Secret>) -> Option<Answer>) -> Self {
        self.0.probe = Some(answer);
        self
    }

    /// It tests a URL with a bare `HEAD` or `GET`, which makes
    /// [`Source::answer_probes`](crate::Source::answer_probes) the default.
    pub fn sends_probes(mut self) -> Self {
        self.0.sends_probes = true;
        self
    }

    /// Further headers by which its requests can be recognised.
    pub fn known_headers(mut self, names: &[&str]) -> Self {
        self.0.known_headers.extend(names.iter().map(|&name| name.to_owned()));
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
        let fields = [&rules.event_id, &rules.event_type, &rules.event_time, &rules.delivery_id];
        for field in fields.into_iter().flatten() {
            field.register(&mut rules.picker)?;
            rules.known_headers.extend(field.headers().into_iter().map(str::to_owned));
        }
        rules.known_headers.extend(rules.identity.register(&mut rules.picker)?);
        // These are only checked here. A source looks for them once it has an order, so that no
        // other source reads a body to its end for a field that is absent.
        rules.object_scope.iter().try_for_each(|field| field.register(&mut Picker::default()))?;
        let listed = rules.kept_headers.iter_mut().chain(&mut rules.secret_headers);
        for name in listed.chain(&mut rules.retry_header) {
            *name = header_name(name)?;
            rules.known_headers.push(name.clone());
        }
        let known = rules.known_headers.iter().map(|name| header_name(name));
        rules.known_headers = Vec::from_iter(known.collect::<Result<BTreeSet<_>, _>>()?);
        let stored = fields.into_iter().flatten().flat_map(Field::headers);
        for name in stored.chain(rules.kept_headers.iter().map(String::as_str)) {
            storable_header(name, &rules.secret_headers)?;
        }
        if rules.coverage.body()
            && rules.event_id.as_ref().is_some_and(|id| id.headers().is_empty())
        {
            rules.coverage = rules.coverage.and_id();
        }
        Ok(Provider(Arc::new(rules)))
    }
}

impl fmt::Debug for ProviderBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ProviderBuilder").field(&self.0.name).finish()
    }
}
