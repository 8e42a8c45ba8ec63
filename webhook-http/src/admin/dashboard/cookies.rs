//! Cookies that only the dashboard's own pages get, and no script can read.

use std::time::Duration;

use axum::response::Response;
use cookie::{Cookie, SameSite};
use http::header::{COOKIE, SET_COOKIE};
use http::request::Parts;
use http::{HeaderValue, uri::Scheme};

use crate::admin::PortalAddress;

/// The cookies that came with a request, and the terms on which to set more.
pub(super) struct Cookies {
    received: Vec<Cookie<'static>>,
    path: String,
    is_secure: bool,
    is_framed: bool,
}

impl Cookies {
    pub(super) fn of(
        request: &Parts,
        mount: &str,
        portal: Option<&PortalAddress>,
        may_be_framed: bool,
    ) -> Self {
        // The application's own cookies share the header, and may hold any bytes.
        let lines = request.headers.get_all(COOKIE).iter();
        let lines = lines.map(|line| String::from_utf8_lossy(line.as_bytes()).into_owned());
        Self {
            received: lines.flat_map(Cookie::split_parse).flatten().collect(),
            path: if mount.is_empty() { "/" } else { mount }.to_owned(),
            is_secure: is_https(request)
                || portal.is_some_and(|it| it.origin.starts_with("https:")),
            // Browsers send this header to just those origins whose secure cookies they take.
            is_framed: may_be_framed
                && request
                    .headers
                    .get("sec-fetch-dest")
                    .is_some_and(|it| it == "iframe" || it == "frame"),
        }
    }

    /// Whether the page is for a frame, on a site that may be framed.
    pub(super) fn is_framed(&self) -> bool {
        self.is_framed
    }

    /// Every value under the name. A dashboard that is mounted further up sends its own too.
    pub(super) fn values(&self, name: &str) -> impl Iterator<Item = &str> {
        self.received.iter().filter(move |cookie| cookie.name() == name).map(Cookie::value)
    }

    /// The names and values of those whose names start like this.
    pub(super) fn starting_with(&self, prefix: &str) -> impl Iterator<Item = (&str, &str)> {
        self.received
            .iter()
            .map(Cookie::name_value)
            .filter(move |(name, _)| name.starts_with(prefix))
    }

    pub(super) fn remove(&self, response: &mut Response, name: &str) {
        self.set(response, name, "", Some(Duration::ZERO));
    }

    /// With no lifetime, the cookie lasts until the browser is closed.
    pub(super) fn set(
        &self,
        response: &mut Response,
        name: &str,
        value: &str,
        lifetime: Option<Duration>,
    ) {
        let mut cookie = Cookie::build((name, value))
            .path(&*self.path)
            .http_only(true)
            // Strict would make every link from an alert or a chat ask for a new sign-in.
            .same_site(SameSite::Lax)
            .secure(self.is_secure)
            .build();
        // In another site's frame a browser takes no other kind, and keeps it for that site alone.
        if self.is_framed {
            cookie.set_same_site(SameSite::None);
            cookie.set_secure(true);
            cookie.set_partitioned(true);
        }
        cookie.set_max_age(lifetime.and_then(|lifetime| lifetime.try_into().ok()));
        if let Ok(line) = HeaderValue::try_from(cookie.to_string()) {
            response.headers_mut().append(SET_COOKIE, line);
        }
    }
}

/// Whether the browser uses HTTPS. Whoever lies here only locks out their own plain requests.
fn is_https(request: &Parts) -> bool {
    let header = |name: &str| {
        let value = request.headers.get(name).and_then(|value| value.to_str().ok());
        value.unwrap_or_default().to_ascii_lowercase()
    };
    request.uri.scheme() == Some(&Scheme::HTTPS)
        || header("origin").starts_with("https:")
        || header("x-forwarded-proto").starts_with("https")
        || header("forwarded").replace('"', "").contains("proto=https")
}
