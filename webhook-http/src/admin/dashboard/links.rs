//! Coming in by a portal link. Its key moves from the URL to a cookie, which is the session.

use axum::response::{IntoResponse, Redirect, Response};
use http::header::REFERRER_POLICY;
use webhook_core::store::StoreError;

use super::visit::Visit;
use crate::admin::Access;

/// A frame's cookie has a name of its own, since a browser may send a tab's cookies to a frame too,
/// and the two can be for different customers.
fn cookie(visit: &Visit) -> &'static str {
    if visit.cookies.is_framed() { "webhook_framed_link" } else { "webhook_link" }
}

/// It never shows a page, so the key cannot stay in the address bar or be a `Referer`. A dead key
/// replaces the cookie too, or the visitor would be shown the account of an earlier link.
pub(super) fn open(visit: &Visit) -> Response {
    let key = visit.query.text("key").trim();
    let is_plain = key.len() <= 128 && key.bytes().all(|byte| byte.is_ascii_alphanumeric());
    let mut response =
        ([(REFERRER_POLICY, "no-referrer")], Redirect::to(&visit.home())).into_response();
    visit.cookies.set(&mut response, cookie(visit), if is_plain { key } else { "" }, None);
    response
}

pub(super) async fn identify(visit: &Visit) -> Result<Option<Access>, StoreError> {
    let key = visit.cookies.values(cookie(visit)).next().unwrap_or_default();
    visit.site.backend.access_by_key(key).await
}
