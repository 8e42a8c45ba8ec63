use std::collections::BTreeMap;
use std::time::{SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

use crate::{Channel, EventId};

/// The settings of an endpoint that no query filters by. A store keeps them as one document, in
/// clear, so a new field here changes no store and needs no migration.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct EndpointDetails {
    /// What its owner says about it.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub description: String,
    /// Names and values of its owner's choice.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub metadata: BTreeMap<String, String>,
    /// Whether an operator has disabled it so that its owner cannot enable it.
    #[serde(skip_serializing_if = "is_default")]
    pub is_locked: bool,
    /// When it was last edited or its secret rotated, if ever.
    #[serde(skip_serializing_if = "is_default")]
    pub edited_at: Option<SystemTime>,
    /// Fields that a later release wrote. They are kept, so that an edit here cannot erase them.
    #[serde(flatten)]
    unknown: serde_json::Map<String, serde_json::Value>,
}

impl EndpointDetails {
    /// The JSON text that a store saves.
    pub fn to_stored(&self) -> String {
        serde_json::json!(self).to_string()
    }

    /// Restores what a store saved from [`Self::to_stored`].
    pub fn from_stored(text: &str) -> Result<Self, crate::BoxError> {
        Ok(serde_json::from_str(text)?)
    }
}

/// What is kept with a published event besides its names and bytes, as one document.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct EventDetails {
    /// The trace of the work that published it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trace: Option<crate::TraceContext>,
    /// Its channels, sorted.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub channels: Vec<Channel>,
    /// What its publisher was told, if it came through Svix's API.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[doc(hidden)]
    pub receipt: Option<Box<Receipt>>,
}

/// What a publisher was told of an event, so that a repeat of the request can be told the same with
/// no record but the event.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[doc(hidden)]
pub struct Receipt {
    /// The event's time, in milliseconds since 1970.
    pub millis: u64,
    /// The publisher's own name for the event, from which its id was made.
    #[serde(skip_serializing_if = "is_default")]
    pub uid: Option<String>,
    /// A digest of the request's idempotency key, unless the id was made from that.
    #[serde(skip_serializing_if = "is_default")]
    pub request: Option<crate::Key>,
}

/// What is kept with an attempt besides its times, status and body, as one document. It is empty
/// for an attempt of format 1.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct AttemptDetails {
    /// The URL that was called. A store is given only its origin. `Endpoints` answers with the
    /// whole, masked, while the endpoint's credentials still have it.
    #[serde(skip_serializing_if = "is_default")]
    pub url: Option<String>,
    /// How often the endpoint's URL had been changed by then.
    #[serde(skip_serializing_if = "is_default")]
    pub url_number: u32,
    /// Whether someone asked for it, outside the schedule.
    #[serde(skip_serializing_if = "is_default")]
    pub is_manual: bool,
    /// The request's signed and custom headers, with secrets masked. A store is given none if they
    /// are just the three of Standard Webhooks.
    #[serde(skip_serializing_if = "is_default")]
    pub request_headers: Vec<(String, String)>,
    /// The answer's telling headers, such as `location`.
    #[serde(skip_serializing_if = "is_default")]
    pub response_headers: Vec<(String, String)>,
    /// The whole of `location`, sealed, while that header has only its origin. `Endpoints` opens it.
    #[serde(skip_serializing_if = "is_default")]
    pub sealed_location: Option<String>,
}

impl AttemptDetails {
    /// What is shown in place of a secret.
    pub const MASK: &str = "***";
    /// The prefix of the headers that Standard Webhooks signs with.
    pub const STANDARD_PREFIX: &str = "webhook";

    /// The three headers with this prefix, as they are shown.
    #[doc(hidden)]
    pub fn signed_headers(prefix: &str, id: &EventId, time: SystemTime) -> [(String, String); 3] {
        let seconds = time.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs().to_string();
        [("id", id.as_str()), ("timestamp", &seconds), ("signature", Self::MASK)]
            .map(|(name, value)| (format!("{prefix}-{name}"), value.to_owned()))
    }
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

macro_rules! optional_document {
    ($($name:ident),+) => {$(
        impl $name {
            /// The JSON text that a store saves. There is none if all is as by default.
            pub fn to_stored(&self) -> Option<String> {
                serde_json::to_string(Some(self).filter(|it| !is_default(*it))?).ok()
            }

            /// Restores what a store saved from [`Self::to_stored`]. No pending delivery depends on
            /// it, so text that cannot be read counts as none.
            pub fn from_stored(text: Option<&str>) -> Self {
                text.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default()
            }
        }
    )+};
}

optional_document!(EventDetails, AttemptDetails);
