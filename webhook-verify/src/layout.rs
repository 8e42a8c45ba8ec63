//! Where a scheme's signatures and signed parts stand in a request, whatever its algorithm.

use std::borrow::Cow;
use std::ops::RangeInclusive;
use std::time::SystemTime;

use serde::Deserialize;
use webhook_core::time::{from_unix_micros, to_unix_micros};
use webhook_core::{Message, Request, SignError, Signed, VerifyError};

use crate::content::{Content, Part, Values};
use crate::encoding::{Encoding, Signature};

/// What a signed time counts since 1970.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum TimeUnit {
    /// Seconds.
    #[default]
    Seconds,
    /// Milliseconds.
    Milliseconds,
}

impl TimeUnit {
    fn micros(self) -> i64 {
        match self {
            Self::Seconds => 1_000_000,
            Self::Milliseconds => 1_000,
        }
    }

    pub(crate) fn parse(self, text: &[u8], place: &Header) -> Result<SystemTime, VerifyError> {
        let count = std::str::from_utf8(text).ok().and_then(|text| text.parse::<i64>().ok());
        let count = count.ok_or_else(|| place.malformed("the time is not a whole number"))?;
        Ok(from_unix_micros(count.saturating_mul(self.micros())))
    }

    pub(crate) fn count(self, time: SystemTime) -> i64 {
        to_unix_micros(time) / self.micros()
    }
}

/// A header, with the other names that it may go by. Errors and signing use `name`.
#[derive(Debug, Clone, Deserialize)]
#[serde(from = "String")]
pub(crate) struct Header {
    pub(crate) name: Cow<'static, str>,
    #[serde(skip)]
    pub(crate) preferred: Option<&'static str>,
    #[serde(skip)]
    pub(crate) fallback: Option<&'static str>,
}

impl From<String> for Header {
    fn from(name: String) -> Self {
        Self::named(name)
    }
}

impl Header {
    pub(crate) const fn new(name: &'static str) -> Self {
        Self { name: Cow::Borrowed(name), preferred: None, fallback: None }
    }

    pub(crate) fn named(name: impl Into<Cow<'static, str>>) -> Self {
        Self { name: name.into(), preferred: None, fallback: None }
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        self.preferred.into_iter().chain([&*self.name]).chain(self.fallback)
    }

    pub(crate) fn read<'a>(&self, request: &Request<'a>) -> Result<&'a [u8], VerifyError> {
        let value = self.names().find_map(|name| request.header(name));
        value.ok_or_else(|| self.missing())
    }

    /// Like [`Header::read`], but passes over an empty value as a `Field` does. The id that is
    /// checked is then always the one that the event is known by.
    fn read_filled<'a>(&self, request: &Request<'a>) -> Result<&'a [u8], VerifyError> {
        let filled = |name| request.header(name).filter(|value| !value.is_empty());
        self.names().find_map(filled).map_or_else(|| self.read(request), Ok)
    }

    pub(crate) fn missing(&self) -> VerifyError {
        VerifyError::MissingHeader(self.name.clone())
    }

    pub(crate) fn malformed(&self, cause: &'static str) -> VerifyError {
        VerifyError::MalformedHeader { name: self.name.clone(), cause }
    }
}

#[derive(Debug, Clone)]
pub(crate) enum TimePlace {
    Header(Header),
    /// The entry of the signature header that has this prefix.
    Entry(String),
}

#[derive(Debug, Clone)]
pub(crate) struct Layout {
    pub(crate) signature: Header,
    pub(crate) separator: Option<String>,
    pub(crate) prefix: String,
    pub(crate) encoding: Encoding,
    pub(crate) time: Option<TimePlace>,
    pub(crate) unit: TimeUnit,
    pub(crate) id: Option<Header>,
    pub(crate) content: Content,
}

/// The parts of one request that its layout names.
pub(crate) struct Found<'a> {
    pub(crate) signatures: &'a [u8],
    pub(crate) values: Values<'a>,
    pub(crate) signed_at: Option<SystemTime>,
}

impl Layout {
    /// Finds all that is signed. An absent header is reported before a malformed one.
    pub(crate) fn find<'a>(&self, request: &Request<'a>) -> Result<Found<'a>, VerifyError> {
        let signatures = self.signature.read(request)?;
        let id =
            self.signed_id().map(|id| id.read_filled(request)).transpose()?.unwrap_or_default();
        self.content.require(request)?;
        let (timestamp, signed_at) = self.time(request)?.unzip();
        let values = Values { request: *request, id, timestamp: timestamp.unwrap_or_default() };
        Ok(Found { signatures, values, signed_at })
    }

    /// Like [`Layout::find`], but goes on after a problem, and returns only the time.
    pub(crate) fn examine(
        &self,
        request: &Request<'_>,
        problems: &mut Vec<VerifyError>,
    ) -> Option<SystemTime> {
        let headers = [&self.signature].into_iter().chain(self.signed_id());
        problems.extend(headers.filter_map(|header| header.read(request).err()));
        problems.extend(self.content.missing_headers(request));
        let time = self.time(request).unwrap_or_else(|problem| {
            problems.extend((!problems.contains(&problem)).then_some(problem));
            None
        });
        time.map(|(_, time)| time)
    }

    fn signed_id(&self) -> Option<&Header> {
        self.id.as_ref().filter(|_| self.content.has(&Part::Id))
    }

    fn time<'a>(
        &self,
        request: &Request<'a>,
    ) -> Result<Option<(&'a [u8], SystemTime)>, VerifyError> {
        let (header, text) = match &self.time {
            None => return Ok(None),
            Some(TimePlace::Header(header)) => (header, header.read(request)?),
            Some(TimePlace::Entry(prefix)) => {
                let entry = self.entries(self.signature.read(request)?, prefix).next();
                (&self.signature, entry.ok_or_else(|| self.signature.malformed("it has no time"))?)
            }
        };
        Ok(Some((text, self.unit.parse(text, header)?)))
    }

    /// What follows `prefix` in each entry of the signature header that has it.
    fn entries<'a, 'p>(
        &self,
        header: &'a [u8],
        prefix: &'p str,
    ) -> impl Iterator<Item = &'a [u8]> + use<'a, 'p> {
        let separator = self.separator.as_ref().and_then(|text| text.bytes().next());
        let entries = header.split(move |&byte| Some(byte) == separator);
        entries.filter_map(|entry| entry.trim_ascii().strip_prefix(prefix.as_bytes()))
    }

    /// The signatures that have this prefix and decode to a length in range. Others are skipped.
    pub(crate) fn signatures<'a>(
        &self,
        header: &'a [u8],
        prefix: &'a str,
        len: RangeInclusive<usize>,
    ) -> impl Iterator<Item = Signature> + use<'a> {
        let encoding = self.encoding;
        let decoded = self.entries(header, prefix).filter_map(move |text| encoding.decode(text));
        decoded.filter(move |signature| len.contains(&signature.as_bytes().len()))
    }

    /// Why a header holds no signature that could be checked.
    pub(crate) fn unusable(&self, header: &[u8]) -> VerifyError {
        self.signature.malformed(match self.entries(header, &self.prefix).next() {
            Some(_) => self.encoding.complaint(),
            None => "no signature has the prefix of a supported version",
        })
    }

    /// Makes a message's headers. `sign` returns the entries of the signature header.
    pub(crate) fn sign(
        &self,
        message: &Message<'_>,
        sign: impl FnOnce(&Values<'_>) -> Result<Vec<String>, SignError>,
    ) -> Result<Signed, SignError> {
        let timestamp = self.unit.count(message.time).to_string();
        let values = self.content.values_of(message, &timestamp)?;
        let mut entries = sign(&values)?;
        let mut headers = Vec::new();
        if let Some(header) = &self.id {
            headers.push((header.name.to_string(), header_safe_id(message.id)?.to_owned()));
        }
        match &self.time {
            Some(TimePlace::Header(header)) => headers.push((header.name.to_string(), timestamp)),
            Some(TimePlace::Entry(prefix)) => entries.insert(0, format!("{prefix}{timestamp}")),
            None => {}
        }
        let value = match &self.separator {
            Some(separator) => entries.join(separator),
            None => entries.into_iter().next().unwrap_or_default(),
        };
        headers.push((self.signature.name.to_string(), value));
        Ok(Signed::new(headers))
    }

    pub(crate) fn entry(&self, prefix: &str, signature: &[u8]) -> String {
        format!("{prefix}{}", self.encoding.encode(signature))
    }
}

pub(crate) fn header_safe_id(id: &str) -> Result<&str, SignError> {
    if id.is_empty() || !id.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(SignError::new("an id in a header must be printable ASCII with no spaces"));
    }
    Ok(id)
}
