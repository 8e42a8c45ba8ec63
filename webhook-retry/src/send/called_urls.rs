//! How an attempt keeps its URL, whose path and query may hold a token.
//!
//! It has only the origin and a number. The endpoint's sealed credentials say what each number stands
//! for, so that resealing reaches those URLs too, and deleting the endpoint ends them.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use url::Url;
use webhook_core::{AttemptDetails, Endpoint, EndpointId};

use super::sealing::{SealingKeys, key_of};

/// How many of an endpoint's earlier URLs are remembered.
const REMEMBERED: usize = 16;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct FormerUrls {
    /// How often the URL has changed, which is the present one's number.
    pub(super) changes: u32,
    /// Masked, and newest first.
    urls: Vec<String>,
}

impl FormerUrls {
    pub(super) fn is_empty(&self) -> bool {
        self.changes == 0
    }

    pub(super) fn push(&mut self, replaced: String) {
        self.changes = self.changes.saturating_add(1);
        self.urls.insert(0, replaced);
        self.urls.truncate(REMEMBERED);
    }

    pub(super) fn find<'a>(&'a self, number: u32, present: &'a str) -> Option<&'a str> {
        let mut newest_first = std::iter::once(present).chain(self.urls.iter().map(String::as_str));
        newest_first.nth(self.changes.checked_sub(number)? as usize)
    }
}

/// Seals a redirect's address, which often repeats the URL in some encoding. Only its origin stays
/// among the headers.
pub(super) fn seal_location(details: &mut AttemptDetails, keys: &SealingKeys, endpoint: &Endpoint) {
    let Some(address) = location(details) else { return };
    let origin =
        Url::parse(address).map(|url| url.origin().ascii_serialization()).unwrap_or_default();
    let whole = std::mem::replace(address, format!("{origin}/…"));
    let sealed = keys.seal_bytes(
        key_of(&endpoint.settings.credentials),
        &name(&endpoint.id),
        whole.as_bytes(),
    );
    details.sealed_location = sealed.ok().map(|bytes| BASE64_STANDARD.encode(bytes));
}

/// Undoes [`seal_location`], unless its key is gone.
pub(super) fn open_location(
    details: &mut AttemptDetails,
    keys: &SealingKeys,
    id: &EndpointId,
) -> Option<()> {
    let sealed = BASE64_STANDARD.decode(details.sealed_location.take()?).ok()?;
    *location(details)? = String::from_utf8(keys.open_bytes(&name(id), &sealed).ok()?).ok()?;
    Some(())
}

fn location(details: &mut AttemptDetails) -> Option<&mut String> {
    let mut headers = details.response_headers.iter_mut();
    headers.find(|(name, _)| name.eq_ignore_ascii_case("location")).map(|(_, value)| value)
}

fn name(id: &EndpointId) -> String {
    format!("location/{id}")
}
