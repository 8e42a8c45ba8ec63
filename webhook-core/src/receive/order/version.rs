use std::cmp::Ordering;
use std::str::FromStr;
use std::time::{SystemTime, UNIX_EPOCH};

use jiff::Timestamp;

use crate::time::parse_instant;
use crate::{ConfigError, Key};

/// A number is exact to this many decimal places.
const PLACES: usize = 18;

/// An object's version: a decimal number or an instant.
///
/// A number and an instant do not compare.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Version {
    kind: Kind,
    value: i128,
    /// What a number has above `value`, in units of its last place.
    fraction: u64,
    rank: i64,
    scope: Option<[u8; 16]>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Kind {
    Number = 1,
    UnixNanoseconds = 2,
}

impl Version {
    fn new(kind: Kind, value: i128) -> Self {
        Self { kind, value, fraction: 0, rank: 0, scope: None }
    }

    pub(super) fn with_rank(self, rank: i64) -> Self {
        Self { rank, ..self }
    }

    /// Makes it a version of the object within one scope, such as an account. It says nothing
    /// about an object that has the same id in another.
    #[must_use]
    pub fn within(self, scope: Key) -> Self {
        Self { scope: scope.as_bytes().first_chunk().copied(), ..self }
    }

    /// The scope's digest, which is empty if there is none.
    pub fn scope(&self) -> &[u8] {
        self.scope.as_ref().map_or(&[], |scope| scope)
    }

    /// A number for its kind. An object has one [`Mark`](crate::Mark) for each scope and kind.
    pub fn kind(&self) -> u8 {
        self.kind as u8
    }

    /// The form that a store saves: the kind, value and rank in 25 bytes, the fraction in 8, and
    /// the scope, if there is one, in 16.
    pub fn to_bytes(&self) -> Vec<u8> {
        let (value, rank) = (self.value ^ i128::MIN, self.rank ^ i64::MIN);
        let (value, rank) = (value.to_be_bytes(), rank.to_be_bytes());
        [&[self.kind()][..], &value, &rank, &self.fraction.to_be_bytes(), self.scope()].concat()
    }

    /// Whether format 1 saved these bytes. Its versions end after the rank.
    pub fn is_of_format_1(bytes: &[u8]) -> bool {
        bytes.len() == 25
    }

    /// Restores what a store saved from [`Self::to_bytes`].
    pub fn from_stored(bytes: &[u8]) -> Option<Self> {
        let (&tag, rest) = bytes.split_first()?;
        let (value, rest) = rest.split_first_chunk()?;
        let (rank, rest) = rest.split_first_chunk()?;
        let (fraction, scope) = match rest {
            [] => (&[0; 8], rest),
            _ => rest.split_first_chunk()?,
        };
        Some(Self {
            kind: [Kind::Number, Kind::UnixNanoseconds].into_iter().find(|&k| k as u8 == tag)?,
            value: i128::from_be_bytes(*value) ^ i128::MIN,
            fraction: u64::from_be_bytes(*fraction),
            rank: i64::from_be_bytes(*rank) ^ i64::MIN,
            scope: if scope.is_empty() { None } else { Some(scope.try_into().ok()?) },
        })
    }

    /// Compares two versions of one kind, whatever their scopes.
    pub(super) fn compare(&self, other: &Self) -> Option<Ordering> {
        let parts = |version: &Self| (version.value, version.fraction, version.rank);
        (self.kind == other.kind).then(|| parts(self).cmp(&parts(other)))
    }
}

impl PartialOrd for Version {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        self.compare(other).filter(|_| self.scope == other.scope)
    }
}

impl From<i64> for Version {
    fn from(number: i64) -> Self {
        Self::new(Kind::Number, number.into())
    }
}

impl From<u64> for Version {
    fn from(number: u64) -> Self {
        Self::new(Kind::Number, number.into())
    }
}

impl From<SystemTime> for Version {
    fn from(time: SystemTime) -> Self {
        // A `Duration` has under 2^94 nanoseconds, so neither cast wraps.
        let nanoseconds = match time.duration_since(UNIX_EPOCH) {
            Ok(since) => since.as_nanos() as i128,
            Err(before) => -(before.duration().as_nanos() as i128),
        };
        Self::new(Kind::UnixNanoseconds, nanoseconds)
    }
}

/// Reads a number such as `7`, `1772357400.000200` or `1.7723574E9`, or a time such as
/// `2026-03-01T09:30:00Z`, `2026-03-01 09:30:00 UTC`, `2026-03-01 10:30:00 +0100` or
/// `Sun, 01 Mar 2026 09:30:00 +0000`. A time with no zone is taken as UTC.
impl FromStr for Version {
    type Err = ConfigError;

    fn from_str(text: &str) -> Result<Self, ConfigError> {
        let text = text.trim();
        let from_time = |time: Timestamp| Self::new(Kind::UnixNanoseconds, time.as_nanosecond());
        number(text).or_else(|| parse_instant(text).map(from_time)).ok_or_else(|| {
            ConfigError::new("a version is a number with up to 18 decimal places, or a time")
        })
    }
}

/// Works on the digits, because a float would round two versions to one.
fn number(text: &str) -> Option<Version> {
    let (digits, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let unsigned = digits.strip_prefix(['-', '+']).unwrap_or(digits);
    let (whole, decimals) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let all = [whole, decimals].concat();
    if whole.is_empty() || !all.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    // Zeros on both sides leave room for the point wherever the exponent moves it.
    let zeros = "0".repeat(usize::from(i8::MIN.unsigned_abs()) + PLACES);
    let point =
        (zeros.len() + whole.len()).checked_add_signed(exponent.parse::<i8>().ok()?.into())?;
    let padded = [&*zeros, &all, &zeros].concat();
    let (whole, decimals) = padded.split_at(point);
    let (decimals, beyond) = decimals.split_at(PLACES);
    if beyond.bytes().any(|digit| digit != b'0') {
        return None;
    }
    let (whole, fraction): (i128, u64) = (whole.parse().ok()?, decimals.parse().ok()?);
    let (value, fraction) = match (digits.starts_with('-'), fraction) {
        (false, _) => (whole, fraction),
        (true, 0) => (-whole, 0),
        (true, _) => (-whole - 1, 10_u64.pow(PLACES as u32) - fraction),
    };
    Some(Version { fraction, ..Version::new(Kind::Number, value) })
}
