use crate::ConfigError;

/// A request's headers.
///
/// Any collection of names and values has this already: the `HeaderMap` of axum, hyper or
/// actix-web, a `HashMap`, or an array or `Vec` of pairs.
pub trait Headers: Sync {
    /// The first value under this name, in any letter case.
    fn first(&self, name: &str) -> Option<&[u8]>;

    /// The value on a later line under this name, where `index` 0 is the first. Without it, a
    /// signature that a proxy has split into several lines is not put together again.
    fn nth(&self, name: &str, index: usize) -> Option<&[u8]> {
        self.first(name).filter(|_| index == 0)
    }

    /// A copy of each name and value. Without it, a refused request is not diagnosed.
    fn copies(&self) -> Vec<(Vec<u8>, Vec<u8>)> {
        Vec::new()
    }
}

impl<T> Headers for T
where
    T: Sync,
    for<'a> &'a T: IntoIterator<Item: sealed::Pair<'a>>,
{
    fn first(&self, name: &str) -> Option<&[u8]> {
        Headers::nth(self, name, 0)
    }

    fn nth(&self, name: &str, index: usize) -> Option<&[u8]> {
        // Most names match as they are, and that comparison is the faster one.
        let name = name.as_bytes();
        let is_named = |found: &[u8]| found == name || found.eq_ignore_ascii_case(name);
        let pairs = self.into_iter().map(sealed::Pair::split);
        pairs.filter(|(found, _)| is_named(found)).nth(index).map(|(_, value)| value)
    }

    fn copies(&self) -> Vec<(Vec<u8>, Vec<u8>)> {
        let pairs = self.into_iter().map(sealed::Pair::split);
        pairs.map(|(name, value)| (name.to_vec(), value.to_vec())).collect()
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
    // A sender with several keys may number its headers.
    let stem = name.trim_end_matches(char::is_numeric);
    let is_numbered = |first: &String| first.strip_suffix('1') == Some(stem);
    if CREDENTIALS.contains(&&*name) || secret.contains(&name) || secret.iter().any(is_numbered) {
        return Err(ConfigError::new(format!(
            "the header {name} holds a credential or signature, which is never stored"
        )));
    }
    Ok(name)
}
