use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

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

/// What is kept with a published event that no query filters by, as one document.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct EventDetails {
    /// The trace of the work that published it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trace: Option<crate::TraceContext>,
}

impl EventDetails {
    /// The JSON text that a store saves. There is none if all is as by default.
    pub fn to_stored(&self) -> Option<String> {
        (*self != Self::default()).then(|| serde_json::json!(self).to_string())
    }

    /// Restores what a store saved from [`Self::to_stored`]. No delivery depends on it, so text that
    /// cannot be read counts as none.
    pub fn from_stored(text: Option<&str>) -> Self {
        text.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default()
    }
}
