//! What an endpoint's owner asks for, and the checks on it.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use url::Url;
use webhook_core::store::Token;
use webhook_core::{
    Channel, ConfigError, CustomHeader, EndpointSettings, EventType, Pattern, RateLimit, Secret,
};

use super::urls::{has_credentials, is_same_recipient, masked, unmasked};
use crate::send::sealing::Confidential;
use crate::send::{AddressPolicy, EndpointField as Field, EventDefinition, InvalidInput};

const MAX_EVENT_TYPES: usize = 256;
const MAX_CHANNELS: usize = 64;
const MAX_UID_BYTES: usize = 256;
const MAX_HEADERS: usize = 32;
const MAX_DESCRIPTION_CHARACTERS: usize = 1_000;
const MAX_METADATA_ENTRIES: usize = 64;
const MAX_METADATA_BYTES: usize = 4_096;

/// An edit of an endpoint. What it does not set stays as it is.
#[derive(Clone, Default)]
#[must_use]
pub struct EndpointChange {
    pub(super) url: Option<String>,
    pub(super) event_types: Option<Vec<String>>,
    channels: Option<Result<Vec<Channel>, ConfigError>>,
    uid: Option<Option<String>>,
    pub(super) revision: Option<Token>,
    headers: Option<Result<Vec<CustomHeader>, ConfigError>>,
    header_edits: Vec<(String, Option<Secret>)>,
    rate_limit: Option<Option<u32>>,
    ordered: Option<bool>,
    description: Option<String>,
    metadata: Option<BTreeMap<String, String>>,
}

impl EndpointChange {
    /// Replaces the URL. Masked credentials, as they are shown, stand for the present ones.
    ///
    /// If the endpoint has custom headers, a move to another host or to plain HTTP must set
    /// [`headers`](Self::headers) too. Otherwise whoever may edit it could learn their values.
    pub fn url(self, url: &str) -> Self {
        Self { url: Some(url.to_owned()), ..self }
    }

    /// Subscribes to the types that match these [patterns](Pattern), at most 256. None at all means
    /// every type. If there is a [catalogue](crate::Catalogue), each new one must match a type of it.
    pub fn event_types(self, types: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let trimmed = types.into_iter().map(|name| name.as_ref().trim().to_owned());
        Self { event_types: Some(trimmed.collect()), ..self }
    }

    /// Takes only the events that are in one of these channels, at most 64. With none, it takes all.
    pub fn channels(self, names: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        Self { channels: Some(Channel::list(names, MAX_CHANNELS)), ..self }
    }

    /// Gives it its owner's own name, of up to 256 bytes, or removes that. No two endpoints of a
    /// tenant have the same, so an import that is run twice creates none twice.
    pub fn uid(self, uid: Option<&str>) -> Self {
        Self { uid: Some(uid.map(|uid| uid.trim().to_owned())), ..self }
    }

    /// Makes the edit fail as [`Changed`](crate::SendError::Changed) unless the endpoint's settings
    /// still have this revision.
    pub fn if_revision(self, revision: Token) -> Self {
        Self { revision: Some(revision), ..self }
    }

    /// Sends exactly these custom headers with every call, at most 32.
    pub fn headers(
        self,
        headers: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>,
    ) -> Self {
        let checked = headers.into_iter().map(|(n, v)| CustomHeader::new(n.as_ref(), v.as_ref()));
        Self { headers: Some(checked.collect()), ..self }
    }

    /// Sets or removes one custom header, and leaves the others.
    pub fn header(mut self, name: &str, value: Option<&str>) -> Self {
        self.header_edits.push((name.trim().to_ascii_lowercase(), value.map(Secret::new)));
        self
    }

    /// Limits it to this many calls a second over all processes, from 1 to 100,000, or lifts the
    /// limit. Waiting for it costs no attempt.
    pub fn rate_limit(self, per_second: Option<u32>) -> Self {
        Self { rate_limit: Some(per_second), ..self }
    }

    /// Whether it gets one call at a time, in the order of publication. A delivery that fails then
    /// holds up the later ones until it is delivered or has used up its attempts.
    pub fn ordered(self, is_ordered: bool) -> Self {
        Self { ordered: Some(is_ordered), ..self }
    }

    /// Replaces what its owner says about it, at most 1,000 characters. It is stored in clear.
    pub fn description(self, text: &str) -> Self {
        Self { description: Some(text.trim().to_owned()), ..self }
    }

    /// Replaces its owner's names and values: at most 64, of 4 KiB in all. They are stored in
    /// clear, and never sent to the endpoint.
    pub fn metadata(
        self,
        entries: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> Self {
        let entries = entries.into_iter().map(|(name, value)| (name.into(), value.into()));
        Self { metadata: Some(entries.collect()), ..self }
    }

    pub(super) fn apply(
        &self,
        rules: &Rules,
        catalogue: &[EventDefinition],
        EndpointSettings { event_types, channels, uid, rate_limit, ordered, details, .. }: &mut EndpointSettings,
        confidential: &mut Confidential,
    ) -> Result<(), InvalidInput> {
        let at = |field: Field| move |cause| field.invalid(cause);
        if let Some(url) = &self.url {
            let url = rules.addresses.parse(url).map_err(at(Field::Url))?;
            let keeps_headers = self.headers.is_none() && !confidential.headers.is_empty();
            if keeps_headers && !is_same_recipient(&url, &confidential.url) {
                return Err(Field::Headers.invalid(ConfigError::new(
                    "saved headers may hold credentials, and do not follow the URL to another host \
                     or to plain http; give them again or remove them",
                )));
            }
            let url = unmasked(url, &confidential.url).map_err(at(Field::Url))?.into();
            let replaced = std::mem::replace(&mut confidential.url, url);
            if !replaced.is_empty() && masked(&replaced) != masked(&confidential.url) {
                confidential.former_urls.push(masked(&replaced));
            }
        }
        if let Some(chosen) = &self.event_types {
            *event_types =
                subscriptions(chosen, event_types, catalogue).map_err(at(Field::EventTypes))?;
        }
        if let Some(chosen) = self.channels.clone() {
            *channels = chosen.map_err(at(Field::Channels))?;
        }
        if let Some(name) = &self.uid {
            let is_bad = |it: &String| {
                !(1..=MAX_UID_BYTES).contains(&it.len()) || it.contains(char::is_control)
            };
            if name.as_ref().is_some_and(is_bad) {
                let cause = "a uid must be 1 to 256 bytes with no control characters";
                return Err(Field::Uid.invalid(ConfigError::new(cause)));
            }
            uid.clone_from(name);
        }
        if let Some(headers) = self.headers.clone() {
            confidential.headers = headers.map_err(at(Field::Headers))?;
            rules.check_headers(&confidential.headers).map_err(at(Field::Headers))?;
        }
        if !self.header_edits.is_empty() {
            let edits =
                BTreeMap::from_iter(self.header_edits.iter().map(|(name, it)| (&**name, it)));
            confidential.headers.retain(|header| !edits.contains_key(header.name()));
            for (name, value) in edits {
                let header = value.as_ref().map(|value| CustomHeader::new(name, value.expose()));
                confidential.headers.extend(header.transpose().map_err(at(Field::Headers))?);
            }
            rules.check_headers(&confidential.headers).map_err(at(Field::Headers))?;
        }
        if let Some(calls) = self.rate_limit {
            *rate_limit =
                calls.map(RateLimit::per_second).transpose().map_err(at(Field::RateLimit))?;
        }
        *ordered = self.ordered.unwrap_or(*ordered);
        if let Some(text) = &self.description {
            at_most(MAX_DESCRIPTION_CHARACTERS, text.chars().count(), "characters of description")
                .map_err(at(Field::Description))?;
            details.description.clone_from(text);
        }
        if let Some(entries) = &self.metadata {
            check_metadata(entries).map_err(at(Field::Metadata))?;
            details.metadata.clone_from(entries);
        }
        let has_header = confidential.headers.iter().any(|h| h.name() == "authorization");
        if has_header && Url::parse(&confidential.url).is_ok_and(|url| has_credentials(&url)) {
            let cause = "give credentials in the URL or in an authorization header, not in both";
            return Err(Field::Url.invalid(ConfigError::new(cause)));
        }
        Ok(())
    }
}

impl fmt::Debug for EndpointChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("EndpointChange")
            .field("event_types", &self.event_types)
            .field("headers", &self.headers)
            .finish_non_exhaustive()
    }
}

/// What the operator allows.
#[derive(Debug, Clone, Default)]
pub(super) struct Rules {
    pub(super) addresses: AddressPolicy,
    pub(super) reserved_headers: Vec<String>,
}

impl Rules {
    fn check_headers(&self, headers: &[CustomHeader]) -> Result<(), ConfigError> {
        at_most(MAX_HEADERS, headers.len(), "custom headers")?;
        let mut seen = BTreeSet::new();
        for name in headers.iter().map(CustomHeader::name) {
            if self.reserved_headers.iter().any(|reserved| reserved.eq_ignore_ascii_case(name)) {
                return Err(ConfigError::new(format!("the header {name} is set by the sender")));
            } else if !seen.insert(name) {
                return Err(ConfigError::new(format!("the header {name} is given twice")));
            }
        }
        Ok(())
    }
}

/// Refuses whatever would match no event, since nobody would notice. What the endpoint has already
/// is not judged again.
fn subscriptions(
    chosen: &[String],
    saved: &[Pattern],
    catalogue: &[EventDefinition],
) -> Result<Vec<Pattern>, ConfigError> {
    let mut seen = BTreeSet::new();
    let distinct = Vec::from_iter(chosen.iter().filter(|name| seen.insert(*name)));
    at_most(MAX_EVENT_TYPES, distinct.len(), "event types")?;
    let check = |name: &String| {
        if let Some(known) = saved.iter().find(|known| known.as_str() == name) {
            return Ok(known.clone());
        }
        if name.contains([',', ';', '|'])
            || name.starts_with('[')
            || name.starts_with('"') && name.ends_with('"')
        {
            return Err(ConfigError::new("an event type is no list: give each by itself"));
        }
        let pattern = Pattern::new(EventType::new(name)?.as_str())?;
        EventDefinition::doubt_about(&pattern, catalogue)
            .map_or(Ok(pattern), |doubt| Err(ConfigError::new(doubt)))
    };
    distinct.into_iter().map(check).collect()
}

pub(in crate::send) fn check_metadata(
    entries: &BTreeMap<String, String>,
) -> Result<(), ConfigError> {
    let bytes: usize = entries.iter().map(|(name, value)| name.len() + value.len()).sum();
    if entries.len() > MAX_METADATA_ENTRIES || bytes > MAX_METADATA_BYTES {
        return Err(ConfigError::new(format!(
            "there can be at most {MAX_METADATA_ENTRIES} entries of metadata, and at most \
             {MAX_METADATA_BYTES} bytes of metadata"
        )));
    }
    Ok(())
}

fn at_most(limit: usize, count: usize, what: &str) -> Result<(), ConfigError> {
    if count > limit {
        return Err(ConfigError::new(format!("an endpoint has at most {limit} {what}")));
    }
    Ok(())
}
