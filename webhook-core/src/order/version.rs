use std::cmp::Ordering;
use std::str::FromStr;
use std::time::{SystemTime, UNIX_EPOCH};

use crate::ConfigError;

/// An object's version: a 64-bit integer, signed or not, or an instant.
///
/// An integer and an instant do not compare.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Version {
    kind: Kind,
    value: i128,
    rank: i64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Kind {
    Integer = 1,
    UnixNanoseconds = 2,
}

impl Version {
    fn new(kind: Kind, value: i128) -> Self {
        Self { kind, value, rank: 0 }
    }

    pub(super) fn with_rank(self, rank: i64) -> Self {
        Self { rank, ..self }
    }

    /// The form that a store saves. Versions of one kind sort as these bytes do.
    pub fn to_bytes(&self) -> Vec<u8> {
        // With the sign bit flipped, big-endian bytes sort as the numbers do.
        let (value, rank) = (self.value ^ i128::MIN, self.rank ^ i64::MIN);
        [&[self.kind as u8][..], &value.to_be_bytes(), &rank.to_be_bytes()].concat()
    }

    /// Restores what a store saved from [`Self::to_bytes`].
    pub fn from_stored(bytes: &[u8]) -> Option<Self> {
        let (&tag, rest) = bytes.split_first()?;
        let (value, rank) = rest.split_first_chunk()?;
        Some(Self {
            kind: [Kind::Integer, Kind::UnixNanoseconds].into_iter().find(|&k| k as u8 == tag)?,
            value: i128::from_be_bytes(*value) ^ i128::MIN,
            rank: i64::from_be_bytes(rank.try_into().ok()?) ^ i64::MIN,
        })
    }
}

impl PartialOrd for Version {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        (self.kind == other.kind).then(|| (self.value, self.rank).cmp(&(other.value, other.rank)))
    }
}

impl From<i64> for Version {
    fn from(number: i64) -> Self {
        Self::new(Kind::Integer, number.into())
    }
}

impl From<u64> for Version {
    fn from(number: u64) -> Self {
        Self::new(Kind::Integer, number.into())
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

/// Reads a decimal integer, or an RFC 3339 time in any offset.
impl FromStr for Version {
    type Err = ConfigError;

    fn from_str(text: &str) -> Result<Self, ConfigError> {
        let instant =
            |time: jiff::Timestamp| Self::new(Kind::UnixNanoseconds, time.as_nanosecond());
        (text.parse::<i64>().map(Self::from).ok())
            .or_else(|| text.parse::<u64>().map(Self::from).ok())
            .or_else(|| text.parse().map(instant).ok())
            .ok_or_else(|| ConfigError::new("a version is a 64-bit integer or an RFC 3339 time"))
    }
}
