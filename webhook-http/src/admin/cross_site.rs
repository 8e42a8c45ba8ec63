//! Telling a request that another site's page made with the visitor's cookies.
//!
//! tower-http's `CsrfLayer` reads the same two headers, but cannot replace this. Its exemptions see
//! only the method and the URI, so it would refuse a page that holds a bearer token, and a form
//! behind a proxy that replaces `Host`. It also passes every request that names no origin, which
//! the pages stop with their form token, and the API by refusing forms.

use http::request::Parts;

use super::access::offered_token;

/// Whose page a request came from, as far as its headers tell.
#[derive(PartialEq, Eq)]
pub(super) enum Provenance {
    /// It changes nothing, carries a bearer token, or comes from a page of ours.
    Trusted,
    /// Its origin is not `Host`, but the host that a proxy kept in `X-Forwarded-Host`.
    Proxied,
    OtherOrigin,
    /// It names no origin. It is not from a browser, or an old browser or a proxy left that out.
    Unknown,
}

/// Browsers set `Sec-Fetch-Site`, or over plain HTTP only `Origin`, and no page can forge either.
/// Nor can a page add any other header, unless the application allows that through CORS.
pub(super) fn provenance(request: &Parts) -> Provenance {
    let header = |name: &str| request.headers.get(name).map(|value| value.to_str().unwrap_or(""));
    if request.method.is_safe() || offered_token(&request.headers).is_some() {
        return Provenance::Trusted;
    }
    let origin = header("origin").and_then(|origin| origin.split_once("://"));
    let is_origin = |host: &str| origin.is_some_and(|(_, from)| from.eq_ignore_ascii_case(host));
    let host = header("host").or_else(|| Some(request.uri.authority()?.as_str()));
    let forwarded = header("x-forwarded-host").and_then(|hosts| hosts.split(',').next());
    match header("sec-fetch-site") {
        Some("same-origin" | "none") => Provenance::Trusted,
        None if header("origin").is_none() => Provenance::Unknown,
        None if host.is_some_and(is_origin) => Provenance::Trusted,
        None if forwarded.map(str::trim).is_some_and(is_origin) => Provenance::Proxied,
        _ => Provenance::OtherOrigin,
    }
}
