//! The style sheet and the icon, which anyone may fetch.

use std::sync::LazyLock;

use axum::Router;
use axum::routing::{MethodRouter, get};
use http::header::{CACHE_CONTROL, CONTENT_TYPE};
use sha2::{Digest, Sha256};

const STYLE: &str = concat!(
    include_str!("../../../assets/theme.css"),
    include_str!("../../../assets/layout.css"),
    include_str!("../../../assets/controls.css"),
    include_str!("../../../assets/records.css"),
    include_str!("../../../assets/overview.css"),
);
const ICON: &str = include_str!("../../../assets/icon.svg");

/// Goes in the assets' URLs, so that a new release is never drawn with an old style sheet.
pub(super) fn version() -> &'static str {
    static VERSION: LazyLock<String> =
        LazyLock::new(|| hex::encode(&Sha256::digest([STYLE, ICON].concat())[..6]));
    &VERSION
}

pub(super) fn routes<S: Clone + Send + Sync + 'static>() -> Router<S> {
    Router::new()
        .route("/assets/style.css", serve("text/css; charset=utf-8", STYLE))
        .route("/assets/icon.svg", serve("image/svg+xml", ICON))
}

fn serve<S: Clone + Send + Sync + 'static>(
    media_type: &'static str,
    text: &'static str,
) -> MethodRouter<S> {
    get(async move || ([(CONTENT_TYPE, media_type), (CACHE_CONTROL, "max-age=86400")], text))
}
