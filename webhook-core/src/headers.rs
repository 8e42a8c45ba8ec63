use std::fmt;

use crate::ConfigError;

/// A request's headers.
///
/// Any collection of names and values has this already: the `HeaderMap` of axum, hyper or
/// actix-web, a `HashMap`, or an array or `Vec` of pairs.
pub trait Headers: Sync {
    /// The first value under this name, in any letter case.
    fn first(&self, name: &str) -> Option<&[u8]>;
}

impl<T> Headers for T
where
    T: Sync,
    for<'a> &'a T: IntoIterator<Item: sealed::Pair<'a>>,
{
    fn first(&self, name: &str) -> Option<&[u8]> {
        let mut pairs = self.into_iter().map(sealed::Pair::split);
        pairs.find(|(found, _)| found.eq_ignore_ascii_case(name.as_bytes())).map(|(_, value)| value)
    }
}

mod sealed {
    pub trait Pair<'a> {
        fn split(self) -> (&'a [u8], &'a [u8]);
    }

    impl<'a, N: AsRef<[u8]>, V: AsRef<[u8]>> Pair<'a> for (&'a N, &'a V) {
        fn split(self) -> (&'a [u8], &'a [u8]) {
            (self.0.as_ref(), self.1.as_ref())
        }
    }

    impl<'a, N: AsRef<[u8]>, V: AsRef<[u8]>> Pair<'a> for &'a (N, V) {
        fn split(self) -> (&'a [u8], &'a [u8]) {
            (self.0.as_ref(), self.1.as_ref())
        }
    }
}

/// Checks a header's name against RFC 9110 and puts it in lower case.
pub(crate) fn header_name(name: &str) -> Result<String, ConfigError> {
    let is_token = |b: u8| b.is_ascii_alphanumeric() || b"!#$%&'*+-.^_`|~".contains(&b);
    if name.is_empty() || !name.bytes().all(is_token) {
        return Err(ConfigError::new(format!(
            "{name:?} is not a header name; give the name alone, with no colon or space"
        )));
    }
    Ok(name.to_ascii_lowercase())
}

/// Like [`header_name`], but refuses credentials and the headers of a provider's signatures.
pub(crate) fn storable_header(name: &str, secret: &[String]) -> Result<String, ConfigError> {
    const CREDENTIALS: [&str; 3] = ["authorization", "proxy-authorization", "cookie"];

    let name = header_name(name)?;
    if CREDENTIALS.contains(&&*name) || secret.contains(&name) {
        return Err(ConfigError::new(format!(
            "the header {name} holds a credential or signature, which is never stored"
        )));
    }
    Ok(name)
}

/// The headers that are stored with an event. Names are in lower case.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct KeptHeaders {
    /// One `name:value` line for each header.
    lines: Vec<u8>,
}

impl KeptHeaders {
    /// Adds a header. A line break, which HTTP does not allow in a value, becomes a space.
    pub fn insert(&mut self, name: &str, value: &[u8]) -> Result<(), ConfigError> {
        self.insert_checked(&header_name(name)?, value);
        Ok(())
    }

    pub(crate) fn insert_checked(&mut self, name: &str, value: &[u8]) {
        self.lines.extend_from_slice(name.as_bytes());
        self.lines.push(b':');
        self.lines.extend(value.iter().map(|&b| if matches!(b, b'\r' | b'\n') { b' ' } else { b }));
        self.lines.push(b'\n');
    }

    /// The value under this name, in any letter case.
    pub fn get(&self, name: &str) -> Option<&[u8]> {
        self.iter().find(|(found, _)| found.eq_ignore_ascii_case(name)).map(|(_, value)| value)
    }

    /// Each name and value.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &[u8])> {
        self.lines.split(|&b| b == b'\n').filter_map(|line| {
            let mut halves = line.splitn(2, |&b| b == b':');
            Some((std::str::from_utf8(halves.next()?).ok()?, halves.next()?))
        })
    }

    /// The form that a store saves.
    pub fn as_bytes(&self) -> &[u8] {
        &self.lines
    }

    /// Restores what a store saved from [`Self::as_bytes`].
    pub fn from_stored(lines: Vec<u8>) -> Self {
        Self { lines }
    }
}

impl fmt::Debug for KeptHeaders {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter().map(|(name, _)| name)).finish()
    }
}
