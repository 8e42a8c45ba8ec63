use std::fmt;

/// A URL without its query, user or password, cut into pieces that keep their spelling. A URL
/// library would normalise them, and signatures are over the text as it was registered.
#[derive(Clone, Copy)]
pub(crate) struct Url<'a> {
    pub(crate) scheme: &'a str,
    pub(crate) host: &'a str,
    pub(crate) port: Option<&'a str>,
    pub(crate) path: &'a str,
}

impl<'a> Url<'a> {
    pub(crate) fn parse(url: &'a str) -> Self {
        let (scheme, rest) = url.split_once("://").unwrap_or(("https", url));
        let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        let address = authority.rsplit('@').next().unwrap_or(authority);
        // The colons of an IPv6 address stand before its closing bracket.
        match address.rsplit_once(':').filter(|(_, port)| !port.contains(']')) {
            Some((host, port)) => Self { scheme, host, port: Some(port), path },
            None => Self { scheme, host: address, port: None, path },
        }
    }

    pub(crate) fn default_port(&self) -> &'static str {
        if self.scheme.eq_ignore_ascii_case("http") { "80" } else { "443" }
    }
}

impl fmt::Display for Url<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (colon, port) = self.port.map(|port| (":", port)).unwrap_or_default();
        write!(f, "{}://{}{colon}{port}{}", self.scheme, self.host, self.path)
    }
}
