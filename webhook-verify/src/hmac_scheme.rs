use std::borrow::Cow;
use std::time::Duration;

use serde::de::Error;
use serde::{Deserialize, Deserializer};
use webhook_core::time::{LONGEST_WAIT, parse_duration};
use webhook_core::{ConfigError, Coverage, Field, Provider, ProviderBuilder};

use crate::content::{Content, Part};
use crate::layout::{Header, Layout, TimePlace};
use crate::schemes::{Hmac, InHeader, Rule};
use crate::{Encoding, Hash, SecretEncoding, TimeUnit};

pub(crate) const METHODS: [&str; 5] = ["GET", "POST", "PUT", "PATCH", "DELETE"];

/// Describes a sender that puts an HMAC in a header. Most of the catalogue is written with it.
///
/// ```
/// use webhook_core::Secret;
/// use webhook_verify::HmacScheme;
///
/// let acme = HmacScheme::new("X-Acme-Signature", "{timestamp}.{body}")
///     .prefix("sha256=")
///     .timestamp_header("X-Acme-Timestamp")
///     .id_pointer("/id")
///     .provider("acme")?
///     .build()?;
/// let verifier = acme.verifier([Secret::new("tulip-42")])?;
/// # Ok::<(), webhook_core::BoxError>(())
/// ```
///
/// It also deserialises from a table, whose keys are the names of its arguments and methods.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
#[must_use]
pub struct HmacScheme {
    pub(crate) signature_header: Header,
    signed_content: String,
    #[serde(default)]
    prefix: String,
    #[serde(default)]
    prefix_is_optional: bool,
    separator: Option<String>,
    #[serde(default)]
    numbered_headers: bool,
    #[serde(default)]
    hash: Hash,
    #[serde(default)]
    encoding: Encoding,
    #[serde(default)]
    secret_encoding: SecretEncoding,
    pub(crate) timestamp_header: Option<Header>,
    timestamp_prefix: Option<String>,
    #[serde(default)]
    time_unit: TimeUnit,
    pub(crate) id_header: Option<Header>,
    id_pointer: Option<String>,
    type_header: Option<String>,
    type_pointer: Option<String>,
    time_pointer: Option<String>,
    batch_pointer: Option<String>,
    methods: Option<Vec<String>>,
    #[serde(default)]
    renewed_headers: Vec<String>,
    #[serde(default, deserialize_with = "duration")]
    deadline: Option<Duration>,
    #[serde(default, deserialize_with = "duration")]
    retry_horizon: Option<Duration>,
    #[serde(default)]
    refusals_are_final: bool,
}

impl HmacScheme {
    /// A hex HMAC-SHA256 in `signature_header`, whose key is the secret's text.
    ///
    /// `signed_content` is the signed text, in which `{body}`, `{timestamp}`, `{id}`, `{method}`,
    /// `{url}` and `{header:Name}` stand for parts of the request. `{payload}` is like `{body}`,
    /// except that of a form it is the decoded `payload` field.
    pub fn new(signature_header: impl Into<Cow<'static, str>>, signed_content: &str) -> Self {
        Self {
            signature_header: Header::named(signature_header),
            signed_content: signed_content.to_owned(),
            prefix: String::new(),
            prefix_is_optional: false,
            separator: None,
            numbered_headers: false,
            hash: Hash::default(),
            encoding: Encoding::default(),
            secret_encoding: SecretEncoding::default(),
            timestamp_header: None,
            timestamp_prefix: None,
            time_unit: TimeUnit::default(),
            id_header: None,
            id_pointer: None,
            type_header: None,
            type_pointer: None,
            time_pointer: None,
            batch_pointer: None,
            methods: None,
            renewed_headers: Vec::new(),
            deadline: None,
            retry_horizon: None,
            refusals_are_final: false,
        }
    }

    /// The text before each signature, such as `sha256=`.
    pub fn prefix(self, prefix: &str) -> Self {
        Self { prefix: prefix.to_owned(), ..self }
    }

    /// A signature counts without its prefix too.
    pub fn prefix_is_optional(self) -> Self {
        Self { prefix_is_optional: true, ..self }
    }

    /// The signature header's name ends in `1`, and those of further keys count on from there.
    pub fn numbered_headers(self) -> Self {
        Self { numbered_headers: true, ..self }
    }

    /// The character between the header's entries, if it has several. A space may follow it.
    pub fn separator(self, separator: &str) -> Self {
        Self { separator: Some(separator.to_owned()), ..self }
    }

    /// The hash function.
    pub fn hash(self, hash: Hash) -> Self {
        Self { hash, ..self }
    }

    /// How signatures are written.
    pub fn encoding(self, encoding: Encoding) -> Self {
        Self { encoding, ..self }
    }

    /// How a secret becomes a key.
    pub fn secret_encoding(self, secret_encoding: SecretEncoding) -> Self {
        Self { secret_encoding, ..self }
    }

    /// The header that holds `{timestamp}`.
    pub fn timestamp_header(self, name: impl Into<Cow<'static, str>>) -> Self {
        Self { timestamp_header: Some(Header::named(name)), ..self }
    }

    /// The prefix, such as `t=`, of the signature header's entry that holds `{timestamp}`.
    pub fn timestamp_prefix(self, prefix: &str) -> Self {
        Self { timestamp_prefix: Some(prefix.to_owned()), ..self }
    }

    /// How `{timestamp}` is written.
    pub fn time_unit(self, time_unit: TimeUnit) -> Self {
        Self { time_unit, ..self }
    }

    /// The header that holds the event's id, which `{id}` stands for.
    pub fn id_header(self, name: impl Into<Cow<'static, str>>) -> Self {
        Self { id_header: Some(Header::named(name)), ..self }
    }

    /// The JSON pointer to the event's id, for requests without an id header.
    pub fn id_pointer(self, pointer: &str) -> Self {
        Self { id_pointer: Some(pointer.to_owned()), ..self }
    }

    /// The header that holds the event's type.
    pub fn type_header(self, name: &str) -> Self {
        Self { type_header: Some(name.to_owned()), ..self }
    }

    /// The JSON pointer to the event's type, for requests without a type header.
    pub fn type_pointer(self, pointer: &str) -> Self {
        Self { type_pointer: Some(pointer.to_owned()), ..self }
    }

    /// The JSON pointer to the event's own time. The default is the signed time.
    pub fn time_pointer(self, pointer: &str) -> Self {
        Self { time_pointer: Some(pointer.to_owned()), ..self }
    }

    /// The JSON pointer to an array of events, or `""` if the body is one. The other pointers then
    /// start at one element.
    pub fn batch_pointer(self, pointer: &str) -> Self {
        Self { batch_pointer: Some(pointer.to_owned()), ..self }
    }

    /// The HTTP methods that the sender uses. The default is `POST`.
    pub fn methods(self, methods: &[&str]) -> Self {
        Self { methods: Some(methods.iter().map(|&name| name.to_owned()).collect()), ..self }
    }

    /// The signed headers that a retry changes, such as a nonce or a count of attempts. All other
    /// signed headers tell apart events that have no id.
    pub fn renewed_headers(self, names: &[&str]) -> Self {
        Self { renewed_headers: names.iter().map(|&name| name.to_owned()).collect(), ..self }
    }

    /// How long the sender waits for an answer. The default is 15 s.
    pub fn deadline(self, deadline: Duration) -> Self {
        Self { deadline: Some(deadline), ..self }
    }

    /// How long the sender retries by itself. By default, keys are kept for longer than that.
    pub fn retry_horizon(self, horizon: Duration) -> Self {
        Self { retry_horizon: Some(horizon), ..self }
    }

    /// The sender gives an event up after a 401, though it retries other failures.
    pub fn refusals_are_final(self) -> Self {
        Self { refusals_are_final: true, ..self }
    }

    /// Checks the description and starts a provider, to which more facts can be added.
    pub fn provider(&self, name: &str) -> Result<ProviderBuilder, ConfigError> {
        let rule = self.rule()?;
        if !rule.layout.content.has_body() {
            return Err(ConfigError::new(
                "signed_content must have {body}, or anyone could change it",
            ));
        }
        self.provider_by(name, rule)
    }

    pub(crate) fn rule(&self) -> Result<InHeader<Hmac>, ConfigError> {
        Ok(InHeader::new(self.layout()?, Hmac { hash: self.hash, secret: self.secret_encoding }))
    }

    /// Starts a provider that has these headers and fields, but checks them by its own rule.
    pub(crate) fn provider_by(
        &self,
        name: &str,
        rule: impl Rule,
    ) -> Result<ProviderBuilder, ConfigError> {
        let layout = &self.layout()?;
        let headers = [&self.timestamp_header, &self.id_header].into_iter().flatten();
        let signed_headers = layout.content.headers().map(String::as_str);
        let known = Vec::from_iter(headers.flat_map(Header::names).chain(signed_headers));
        let mut provider = Provider::builder(name, rule.into_scheme(), coverage(layout))
            .secret_headers(&Vec::from_iter(self.signature_header.names()))
            .known_headers(&known)
            .telling_headers(&self.lasting_headers(&layout.content)?);
        if layout.content.has(&Part::Method) {
            provider = provider.signs_method();
        }
        if let Some(methods) = &self.methods {
            provider = provider.methods(&known_methods(methods)?);
        }
        if let Some(pointer) = &self.batch_pointer {
            if self.id_header.is_some() {
                return Err(ConfigError::new(
                    "the events of a batch would share id_header; give id_pointer instead",
                ));
            }
            provider = provider.batch(pointer)?;
        }
        if let Some(pointer) = &self.time_pointer {
            provider = provider.event_time(Field::json(pointer));
        }
        if self.refusals_are_final {
            provider = provider.refusals_are_final();
        }
        if let Some(deadline) = self.deadline {
            provider = provider.deadline(deadline);
        }
        if let Some(horizon) = self.retry_horizon {
            provider = provider.retry_horizon(horizon);
        }
        let id_headers = self.id_header.iter().flat_map(Header::names).map(Field::header);
        if let Some(id) =
            id_headers.chain(self.id_pointer.iter().map(Field::json)).reduce(Field::or)
        {
            provider = provider.event_id(id);
        }
        let type_header = self.type_header.iter().map(Field::header);
        if let Some(kind) =
            type_header.chain(self.type_pointer.iter().map(Field::json)).reduce(Field::or)
        {
            provider = provider.event_type(kind);
        }
        Ok(if layout.content.has_url() { provider.signs_url() } else { provider })
    }

    /// The signed headers that are the same on every try.
    fn lasting_headers<'a>(&self, content: &'a Content) -> Result<Vec<&'a str>, ConfigError> {
        let is_signed = |name: &String| content.headers().any(|it| it.eq_ignore_ascii_case(name));
        if !self.renewed_headers.iter().all(is_signed) {
            return Err(ConfigError::new(
                "renewed_headers may name only headers that signed_content has as {header:Name}",
            ));
        }
        let is_lasting = |name: &&str| {
            let time = self.timestamp_header.iter().flat_map(Header::names);
            let mut renewed = time.chain(self.renewed_headers.iter().map(String::as_str));
            !renewed.any(|renewed| renewed.eq_ignore_ascii_case(name))
        };
        Ok(content.headers().map(String::as_str).filter(is_lasting).collect())
    }

    pub(crate) fn layout(&self) -> Result<Layout, ConfigError> {
        let content = Content::parse(&self.signed_content)?;
        if content.has(&Part::Id) && self.id_header.is_none() {
            return Err(ConfigError::new("signed_content has {id}, so id_header is needed"));
        }
        if self.numbered_headers && !self.signature_header.name.ends_with('1') {
            return Err(ConfigError::new(
                "numbered_headers needs a signature_header that ends in 1",
            ));
        }
        if let Some(separator) = &self.separator {
            self.check_separator(separator)?;
        }
        Ok(Layout {
            signature: self.signature_header.clone(),
            separator: self.separator.clone(),
            prefix: self.prefix.clone(),
            prefix_is_optional: self.prefix_is_optional,
            is_numbered: self.numbered_headers,
            encoding: self.encoding,
            time: self.time_place(&content)?,
            unit: self.time_unit,
            id: self.id_header.clone(),
            content,
        })
    }

    fn check_separator(&self, separator: &str) -> Result<(), ConfigError> {
        let is_in_a_prefix = |mark: char| {
            self.timestamp_prefix.iter().chain([&self.prefix]).any(|prefix| prefix.contains(mark))
        };
        match separator.as_bytes() {
            [mark] | [mark, b' '] if b" ,;|&:".contains(mark) && !is_in_a_prefix(*mark as char) => {
                Ok(())
            }
            _ => Err(ConfigError::new(
                "separator must be a space or one of , ; | & : and must not stand in a prefix",
            )),
        }
    }

    fn time_place(&self, content: &Content) -> Result<Option<TimePlace>, ConfigError> {
        let is_signed = content.has(&Part::Timestamp);
        let cause = match (&self.timestamp_header, &self.timestamp_prefix, is_signed) {
            (None, None, false) => return Ok(None),
            (Some(header), None, true) => return Ok(Some(TimePlace::Header(header.clone()))),
            (None, Some(prefix), true) if self.separator.is_some() => {
                return Ok(Some(TimePlace::Entry(prefix.clone())));
            }
            (None, Some(_), true) => "timestamp_prefix needs a separator",
            (Some(_), Some(_), _) => "give timestamp_header or timestamp_prefix, not both",
            (None, None, true) => {
                "signed_content has {timestamp}, so timestamp_header or timestamp_prefix is needed"
            }
            (_, _, false) => {
                "signed_content must have {timestamp}: an unsigned time proves nothing"
            }
        };
        Err(ConfigError::new(cause))
    }
}

fn known_methods(names: &[String]) -> Result<Vec<&'static str>, ConfigError> {
    let known = |name: &String| METHODS.into_iter().find(|it| it.eq_ignore_ascii_case(name.trim()));
    let methods = names.iter().map(known).collect::<Option<Vec<_>>>().filter(|it| !it.is_empty());
    methods
        .ok_or_else(|| ConfigError::new(format!("methods must be some of {}", METHODS.join(", "))))
}

fn duration<'de, D: Deserializer<'de>>(reader: D) -> Result<Option<Duration>, D::Error> {
    let span = String::deserialize(reader).ok().and_then(|text| parse_duration(&text));
    let span = span.filter(|span| (Duration::from_millis(1)..=LONGEST_WAIT).contains(span));
    span.map(Some).ok_or_else(|| {
        D::Error::custom("must be a duration over zero, in quotes, such as \"10s\" or \"32h 36m\"")
    })
}

fn coverage(layout: &Layout) -> Coverage {
    let content = &layout.content;
    let is_the_id = |name: &String| layout.id.iter().any(|id| id.name.eq_ignore_ascii_case(name));
    let mut coverage = if content.has_body() { Coverage::BODY } else { Coverage::NOTHING };
    if content.has(&Part::Id) || content.headers().any(is_the_id) {
        coverage = coverage.and_id();
    }
    if layout.time.is_some() { coverage.and_time() } else { coverage }
}
