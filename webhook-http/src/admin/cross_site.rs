//! Telling a request that another site's page made with the visitor's cookies.

use http::header::{HOST, ORIGIN};
use http::request::Parts;

use super::access::offered_token;

/// Whether a browser sent this request for a page of another origin, and it could change something.
///
/// Browsers set `Sec-Fetch-Site` or at least `Origin` on such a request, and no page can forge
/// either. Nor can a page add a bearer token, unless the application allows that through CORS.
pub(crate) fn is_cross_site_write(request: &Parts) -> bool {
    let header = |name: &str| request.headers.get(name).map(|value| value.to_str().unwrap_or(""));
    if request.method.is_safe() || offered_token(&request.headers).is_some() {
        return false;
    }
    if let Some(site) = header("sec-fetch-site") {
        return !matches!(site, "same-origin" | "none");
    }
    let Some(origin) = header(ORIGIN.as_str()) else { return false };
    let host = header(HOST.as_str()).or_else(|| Some(request.uri.authority()?.as_str()));
    let origin_and_host = origin.split_once("://").zip(host);
    !origin_and_host.is_some_and(|((_, origin), host)| origin.eq_ignore_ascii_case(host))
}
