//! Decides which requests carry the same event.
//!
//! An event's *plain key* is made from its id, or from its bytes if it has none. That is its key
//! unless different events could share it. They then get a narrower one, and the plain key, under
//! which format 1 stored them, becomes their [`FormerKey`].

use std::borrow::Cow;
use std::time::{Duration, SystemTime};

use crate::receive::fingerprint::Fingerprint;
use crate::time::{LONGEST_WAIT, to_unix_micros};
use crate::verify::field::FieldReader;
use crate::verify::json::Picker;
use crate::{
    Arrival, ConfigError, Field, FormerKey, Key, Proof, Provider, Remains, ReplayWindow, Request,
    RequestId, SourceName, Tenant, Text,
};

/// A proof is kept this much longer than its window, since the receivers' clocks may differ.
const CLOCK_MARGIN: Duration = Duration::from_secs(60);

/// A provider's facts about identity, and what the source chose instead.
#[derive(Clone)]
pub(super) struct Keying {
    provider: Provider,
    /// The source's own place for the id, which comes before the provider's.
    own_id: Option<Field>,
    own_parts: Option<Vec<Field>>,
    pub(super) own_deduplication: Option<bool>,
}

/// One verified event, as far as its key depends on it.
pub(super) struct Subject<'a, 'r> {
    pub(super) tenant: &'a Tenant,
    pub(super) source: &'a SourceName,
    pub(super) fields: &'a FieldReader<'r>,
    pub(super) method: &'a str,
    /// The query, if it is stored.
    pub(super) query: &'a str,
    pub(super) payload: &'a [u8],
    pub(super) id: Option<&'a Text>,
    pub(super) event_type: Option<&'a Text>,
    pub(super) occasion: Occasion<'a>,
}

/// When and where an event arrived, which no other event shares.
#[derive(Clone, Copy)]
pub(super) struct Occasion<'a> {
    pub(super) request_id: &'a RequestId,
    pub(super) time: SystemTime,
    /// Its place in a batch.
    pub(super) index: usize,
    pub(super) is_in_batch: bool,
    pub(super) signed_at: Option<SystemTime>,
}

impl Subject<'_, '_> {
    fn key(&self, kind: &str, parts: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Key {
        Key::within(kind, self.tenant, self.source, parts)
    }

    fn bytes_key(&self) -> Key {
        self.key("event-bytes", [self.payload, self.query.as_bytes()])
    }

    fn occasion_key(&self) -> Key {
        let Occasion { request_id, time, index, .. } = self.occasion;
        let (time, index) = (to_unix_micros(time).to_be_bytes(), (index as u64).to_be_bytes());
        self.key("event-occasion", [request_id.as_str().as_bytes(), &time, &index, self.payload])
    }
}

impl Keying {
    pub(super) fn new(provider: Provider) -> Self {
        Self { provider, own_id: None, own_parts: None, own_deduplication: None }
    }

    pub(super) fn identify_by(
        &mut self,
        id: Field,
        picker: &mut Picker,
    ) -> Result<(), ConfigError> {
        self.register(std::slice::from_ref(&id), picker)?;
        (self.own_id, self.own_parts) = (Some(id), None);
        Ok(())
    }

    pub(super) fn key_from(
        &mut self,
        parts: Vec<Field>,
        picker: &mut Picker,
    ) -> Result<(), ConfigError> {
        self.register(&parts, picker)?;
        self.own_parts = Some(parts);
        Ok(())
    }

    fn register(&self, parts: &[Field], picker: &mut Picker) -> Result<(), ConfigError> {
        let is_shared = !parts.is_empty() && parts.iter().all(|part| !part.headers().is_empty());
        if is_shared && self.provider.is_batched() {
            return Err(ConfigError::new(format!(
                "{} sends several events in one request, so a header cannot tell them apart",
                self.provider.name()
            )));
        }
        parts.iter().try_for_each(|part| part.register(picker))
    }

    /// A source that says how to tell its events apart wants them deduplicated.
    pub(super) fn deduplicates(&self) -> bool {
        let has_own_key = self.own_id.is_some() || self.own_parts.is_some();
        self.own_deduplication.unwrap_or(has_own_key || self.provider.deduplicates())
    }

    /// Whether a key is known to stand for one signed event only, and so can be kept for good.
    pub(super) fn is_exact(&self) -> bool {
        let rules = &self.provider.0;
        let is_id_in_body = rules.event_id.as_ref().is_some_and(|id| id.headers().is_empty());
        match &self.own_parts {
            _ if !self.deduplicates() => false,
            // Later events may share the fields that the source chose.
            Some(parts) if !parts.is_empty() => false,
            Some(_) => rules.identity.has_unique_bodies || (rules.coverage.id() && is_id_in_body),
            None => rules.identity.has_unique_bodies || rules.coverage.id(),
        }
    }

    pub(super) fn event_id(&self, fields: &FieldReader<'_>) -> Option<Text> {
        self.own_id.iter().chain(&self.provider.0.event_id).find_map(|place| fields.text(place))
    }

    fn has_own_id(&self, fields: &FieldReader<'_>) -> bool {
        self.own_id.as_ref().is_some_and(|id| fields.read(id).is_some())
    }

    /// The event's key, and its former key if that is another.
    pub(super) fn keys(&self, event: &Subject<'_, '_>) -> (Key, Option<FormerKey>) {
        if !self.deduplicates() {
            return (event.occasion_key(), None);
        }
        if let Some(plain) = self.key_from_fields(event, event.fields, event.id) {
            return self.narrow_id(event, plain);
        }
        // No signature covers `Content-Type`. If another label could hide a form's signed id, a
        // copy of the request would be known by its bytes, and so be taken for a new event.
        if self.provider.coverage().id()
            && let Some(form) = event.fields.as_form()
            && let Some(plain) = self.key_from_fields(event, &form, self.event_id(&form).as_ref())
        {
            let (key, _) = self.narrow_id(&Subject { fields: &form, ..*event }, plain);
            return (key, Some(event.bytes_key().into()));
        }
        match event.occasion.signed_at {
            _ if !self.can_repeat(event) => self.narrow_bytes(event),
            // A retry that is signed anew runs again, which costs less than an event that is lost.
            Some(time) => {
                let (key, former) = self.narrow_bytes(event);
                let parts = [&key.as_bytes()[..], &to_unix_micros(time).to_be_bytes()];
                (event.key("event-timed", parts), former.or(Some(key.into())))
            }
            None => (event.occasion_key(), None),
        }
    }

    /// Whether a later event can have all the bytes of this one, unless the source says otherwise.
    fn can_repeat(&self, event: &Subject<'_, '_>) -> bool {
        let is_chosen = self.own_deduplication.is_some() || self.own_parts.is_some();
        let body = Request::new(&[("content-type", "application/json")], event.payload);
        let lacks = |field: &Field| field.read(&body).is_none();
        !is_chosen
            && !event.occasion.is_in_batch
            && self.provider.0.identity.repeats_without.as_ref().is_some_and(lacks)
    }

    /// The plain key. `None` means that the event is known by its bytes.
    fn key_from_fields(
        &self,
        event: &Subject<'_, '_>,
        fields: &FieldReader<'_>,
        id: Option<&Text>,
    ) -> Option<Key> {
        let values: Vec<_> = match (&self.own_parts, &self.provider.0.identity.key_parts[..]) {
            (Some(parts), _) => {
                parts.iter().map(|part| fields.read(part)).collect::<Option<_>>()?
            }
            (None, parts @ [first, ..]) if !self.has_own_id(fields) => {
                fields.read(first)?;
                fields.read_all(parts).collect()
            }
            (None, _) => return Some(Key::event(event.tenant, event.source, id?.as_bytes())),
        };
        (!values.is_empty()).then(|| event.key("event-parts", values))
    }

    fn narrow_id(&self, event: &Subject<'_, '_>, plain: Key) -> (Key, Option<FormerKey>) {
        let rules = &self.provider.0;
        let (identity, id) = (&rules.identity, event.id.map(Text::as_bytes));
        let is_shared = id.is_some_and(|id| identity.is_shared(id));
        // The provider's facts say nothing about an id that the source takes from elsewhere.
        let is_providers_id = || {
            let providers = || event.fields.read(rules.event_id.as_ref()?);
            self.own_parts.is_none()
                && (!self.has_own_id(event.fields) || providers().as_deref() == id)
        };
        if (!is_shared && identity.id_scope.is_empty()) || !is_providers_id() {
            return (plain, None);
        }
        let content = is_shared.then(|| self.fingerprint(event.payload).digest);
        let scope = event.fields.read_all(&identity.id_scope);
        let digests = [Some(&plain), content.as_ref()].into_iter().flatten();
        let parts = digests.map(|key| Cow::Borrowed(&key.as_bytes()[..])).chain(scope);
        let key = event.key("event-scoped", parts);
        (key, Some(self.former(event, plain, &identity.id_scope, content)))
    }

    /// The signed time is no part of this key, because an honest retry is signed anew.
    fn narrow_bytes(&self, event: &Subject<'_, '_>) -> (Key, Option<FormerKey>) {
        let (identity, plain) = (&self.provider.0.identity, event.bytes_key());
        if self.own_parts.as_ref().is_some_and(Vec::is_empty) {
            return (plain, None);
        }
        let content = (!identity.renewed_members.is_empty())
            .then(|| self.fingerprint(event.payload))
            .filter(|content| content.has_renewed);
        let method_counts = identity.signs_method && self.provider.methods().len() > 1;
        if content.is_none() && identity.telling_headers.is_empty() && !method_counts {
            return (plain, None);
        }
        let body = content.map_or(plain, |content| content.digest);
        let method = if identity.signs_method { event.method } else { "" };
        let parts = [&body.as_bytes()[..], event.query.as_bytes(), method.as_bytes()];
        let headers = event.fields.read_all(&identity.telling_headers);
        let key = event.key("event-signed", parts.map(Cow::Borrowed).into_iter().chain(headers));
        (key, Some(self.former(event, plain, &identity.telling_headers, None)))
    }

    fn fingerprint(&self, payload: &[u8]) -> Fingerprint {
        Fingerprint::of(payload, &self.provider.0.identity.renewed_members)
    }

    fn former(
        &self,
        event: &Subject<'_, '_>,
        plain: Key,
        telling: &[Field],
        content: Option<Key>,
    ) -> FormerKey {
        let rules = &self.provider.0;
        let value = |field: &Field| Some((field.clone(), event.fields.text(field)?));
        let is_signed = |name: &&str| {
            rules.identity.telling_headers.contains(&Field::header(name.to_ascii_lowercase()))
        };
        let is_type_signed =
            rules.event_type.as_ref().is_some_and(|kind| kind.headers().iter().all(is_signed));
        let likeness = Likeness {
            provider: self.provider.clone(),
            values: telling.iter().filter_map(value).collect(),
            event_type: event.event_type.filter(|_| is_type_signed).cloned(),
            content,
        };
        FormerKey::new(plain, move |stored| likeness.fits(stored))
    }

    /// What must not come again with another event. There is a `window` if a time was signed.
    pub(super) fn proof(
        &self,
        fields: &FieldReader<'_>,
        arrival: &Arrival,
        window: Option<ReplayWindow>,
    ) -> Option<Proof> {
        let (rules, envelope) = (&self.provider.0, &arrival.envelope);
        let signed = match &rules.identity.token {
            Some(token) => fields.read(token)?,
            None if rules.identity.has_unique_bodies && self.deduplicates() => {
                let has_time = window.is_some() || envelope.event_time.is_some();
                let has_unsigned_id = rules.event_id.is_some() && !rules.coverage.id();
                let is_chosen = self.own_parts.is_some() || self.has_own_id(fields);
                (has_time && has_unsigned_id && !is_chosen).then_some(&arrival.payload[..])?.into()
            }
            None => return None,
        };
        // A request that is signed a whole window ahead is accepted for twice that long.
        let span =
            window.map(|window| window.tolerance().saturating_mul(2).saturating_add(CLOCK_MARGIN));
        Some(Proof {
            key: Key::within("proof", &envelope.tenant, &envelope.source, [signed]),
            lifetime: span.unwrap_or(LONGEST_WAIT).min(LONGEST_WAIT),
        })
    }
}

/// What an event has that others with its plain key may not.
struct Likeness {
    provider: Provider,
    values: Vec<(Field, Text)>,
    event_type: Option<Text>,
    content: Option<Key>,
}

impl Likeness {
    /// What is stored is taken for this event unless something that is left of it says otherwise,
    /// because a copy of an event that format 1 knew must stay a duplicate.
    fn fits(&self, Remains { envelope, payload }: Remains<'_>) -> bool {
        let rules = &self.provider.0;
        let headers = Vec::from_iter(envelope.into_iter().flat_map(|kept| kept.headers.iter()));
        let request = Request::new(&headers, payload.unwrap_or_default());
        let stored = FieldReader::new(request, &rules.picker);
        let has_value = |(field, ours): &(Field, Text)| {
            stored.read(field).is_none_or(|theirs| *theirs == *ours.as_bytes())
        };
        let stored_type = envelope.and_then(|kept| kept.event_type.as_ref());
        let has_content = |(ours, payload)| {
            Fingerprint::of(payload, &rules.identity.renewed_members).digest == ours
        };
        // Countless events share a placeholder id, so only the payload can show a copy of one.
        let has_placeholder =
            self.content.is_some() && rules.identity.shared_id_ending.as_deref() != Some("");
        (payload.is_some() || !has_placeholder)
            && self.values.iter().all(has_value)
            && self.event_type.as_ref().zip(stored_type).is_none_or(|(ours, theirs)| ours == theirs)
            && self.content.zip(payload).is_none_or(has_content)
    }
}
