//! Where a scheme's signatures and signed parts stand in a request, whatever its algorithm.

use std::borrow::Cow;
use std::ops::RangeInclusive;
use std::time::SystemTime;

use serde::Deserialize;
use webhook_core::time::{from_rfc3339, from_unix_micros, to_rfc3339, to_unix_micros};
use webhook_core::{Message, Request, SignError, Signed, VerifyError};

use crate::content::{Content, Part, Values};
use crate::encoding::{Encoding, Signature};

/// How a signed time is written.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum TimeUnit {
    /// Seconds since 1970.
    #[default]
    Seconds,
    /// Milliseconds since 1970.
    Milliseconds,
    /// Either of those, told apart by their size. Signing uses seconds.
    Either,
    /// A date and time such as `2026-03-01T09:30:00Z`.
    Rfc3339,
}

impl TimeUnit {
    /// As seconds this is the year 5138; as milliseconds, 1973.
    const FIRST_MILLISECOND_COUNT: i64 = 100_000_000_000;

    pub(crate) fn parse(self, text: &[u8], place: &Header) -> Result<SystemTime, VerifyError> {
        let text = std::str::from_utf8(text).unwrap_or_default();
        if self == Self::Rfc3339 {
            return from_rfc3339(text).ok_or_else(|| place.malformed("the time is not RFC 3339"));
        }
        let count: i64 =
            text.parse().map_err(|_| place.malformed("the time is not a whole number"))?;
        let micros = match (self, count) {
            (Self::Milliseconds, _) | (Self::Either, Self::FIRST_MILLISECOND_COUNT..) => 1_000,
            _ => 1_000_000,
        };
        Ok(from_unix_micros(count.saturating_mul(micros)))
    }

    pub(crate) fn write(self, time: SystemTime) -> String {
        match self {
            Self::Seconds | Self::Either => (to_unix_micros(time) / 1_000_000).to_string(),
            Self::Milliseconds => (to_unix_micros(time) / 1_000).to_string(),
            Self::Rfc3339 => to_rfc3339(time).unwrap_or_default(),
        }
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
    pub(crate) prefix_is_optional: bool,
    /// Further signatures stand in headers whose names count on from the first one's 1.
    pub(crate) is_numbered: bool,
    pub(crate) encoding: Encoding,
    pub(crate) time: Option<TimePlace>,
    pub(crate) unit: TimeUnit,
    pub(crate) id: Option<Header>,
    pub(crate) content: Content,
}

/// The parts of one request that its layout names.
pub(crate) struct Found<'a> {
    /// The first line of the signature header.
    pub(crate) header: &'a [u8],
    pub(crate) values: Values<'a>,
    pub(crate) signed_at: Option<SystemTime>,
}

impl Layout {
    /// Finds all that is signed. An absent header is reported before a malformed one.
    pub(crate) fn find<'a>(&self, request: &Request<'a>) -> Result<Found<'a>, VerifyError> {
        let header = self.signature.read(request)?;
        let id =
            self.signed_id().map(|id| id.read_filled(request)).transpose()?.unwrap_or_default();
        self.content.require(request)?;
        let (timestamp, signed_at) = self.time(request)?.unzip();
        let values = Values { request: *request, id, timestamp: timestamp.unwrap_or_default() };
        if self.content.is_recut(&values) {
            return Err(VerifyError::BadSignature);
        }
        Ok(Found { header, values, signed_at })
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
                self.signature.read(request)?;
                let entry = self.entries(request, prefix).next();
                (&self.signature, entry.ok_or_else(|| self.signature.malformed("it has no time"))?)
            }
        };
        Ok(Some((text, self.unit.parse(text, header)?)))
    }

    fn lines<'a>(&self, request: &Request<'a>) -> impl Iterator<Item = &'a [u8]> + use<'_, 'a> {
        let (header, request) = (&self.signature, *request);
        let name = header.names().find(|name| request.header(name).is_some());
        let stem = header.name.strip_suffix('1').filter(|_| self.is_numbered);
        let numbered = (2..=100).map_while(move |n| request.header(&format!("{}{n}", stem?)));
        request.header_lines(name.unwrap_or(&header.name)).chain(numbered)
    }

    /// What follows `prefix` in each entry of the signature header that has it.
    ///
    /// HTTP lets a proxy split a header at its commas, pad them, or join lines with one. So a comma
    /// always ends a piece, and a prefix such as `v1,` is looked for in the piece before.
    fn entries<'s, 'a>(
        &'s self,
        request: &Request<'a>,
        prefix: &'s str,
    ) -> impl Iterator<Item = &'a [u8]> + use<'s, 'a> {
        let separator = self.separator.as_ref().and_then(|text| text.bytes().next());
        let ends_a_piece = move |&byte: &u8| byte == b',' || Some(byte) == separator;
        let pieces = self.lines(request).flat_map(move |line| line.split(ends_a_piece));
        let mut parts = prefix.rsplit(',').map(|part| part.trim_start().as_bytes());
        let (start, tag) = (parts.next().unwrap_or_default(), parts.next());
        let is_optional = self.prefix_is_optional && prefix == self.prefix;
        let mut previous = None;
        pieces.map(<[u8]>::trim_ascii).filter(|piece| !piece.is_empty()).filter_map(move |piece| {
            let is_tagged = previous.replace(piece) == tag || tag.is_none();
            piece.strip_prefix(start).filter(|_| is_tagged).or(is_optional.then_some(piece))
        })
    }

    /// The signatures that have this prefix and decode to a length in range. Others are skipped.
    pub(crate) fn signatures<'s, 'a>(
        &'s self,
        request: &Request<'a>,
        prefix: &'s str,
        len: RangeInclusive<usize>,
    ) -> impl Iterator<Item = Signature> + use<'s, 'a> {
        let decoded = self.entries(request, prefix).filter_map(|text| self.encoding.decode(text));
        decoded.filter(move |signature| len.contains(&signature.as_bytes().len()))
    }

    /// Why a header holds no signature that could be checked.
    pub(crate) fn complaint(&self, request: &Request<'_>) -> &'static str {
        match self.prefix.is_empty() || self.entries(request, &self.prefix).next().is_some() {
            true => self.encoding.complaint(),
            false => "no signature has the prefix of a supported version",
        }
    }

    /// Makes a message's headers. `sign` returns the entries of the signature header.
    pub(crate) fn sign(
        &self,
        message: &Message<'_>,
        sign: impl FnOnce(&Values<'_>) -> Result<Vec<String>, SignError>,
    ) -> Result<Signed, SignError> {
        let timestamp = self.unit.write(message.time);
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
