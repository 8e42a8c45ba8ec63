//! What a provider's description says about telling its events apart.

use super::ProviderBuilder;
use crate::verify::headers::header_name;
use crate::verify::json::Picker;
use crate::{ConfigError, Field};

/// These are only facts. The keys that follow from them are made in `source/keying.rs`.
#[derive(Default)]
pub(crate) struct Identity {
    pub(crate) key_parts: Vec<Field>,
    pub(crate) id_scope: Vec<Field>,
    /// Several events can have an id that ends in this. Every id ends in the empty text.
    pub(crate) shared_id_ending: Option<String>,
    pub(crate) renewed_members: Vec<String>,
    pub(crate) telling_headers: Vec<Field>,
    pub(crate) signs_method: bool,
    pub(crate) has_unique_bodies: bool,
    pub(crate) is_always_new: bool,
    pub(crate) repeats_without: Option<Field>,
    pub(crate) token: Option<Field>,
}

impl Identity {
    /// Checks the fields, and answers with the headers that they name.
    pub(super) fn register(&self, picker: &mut Picker) -> Result<Vec<String>, ConfigError> {
        let fields = self.key_parts.iter().chain(&self.id_scope).chain(&self.telling_headers);
        let mut headers = Vec::new();
        for field in fields.chain(&self.token).chain(&self.repeats_without) {
            field.register(picker)?;
            for name in field.headers() {
                headers.push(header_name(name)?);
            }
        }
        Ok(headers)
    }

    pub(crate) fn is_shared(&self, id: &[u8]) -> bool {
        self.shared_id_ending.as_ref().is_some_and(|ending| id.ends_with(ending.as_bytes()))
    }
}

impl ProviderBuilder {
    /// Deduplicates on these fields together, where the id alone is absent or not unique. An
    /// event without the first is known by its bytes; any other that is absent counts as empty.
    pub fn key_parts(mut self, fields: impl IntoIterator<Item = Field>) -> Self {
        self.0.identity.key_parts = fields.into_iter().collect();
        self
    }

    /// Its ids are unique only among events that agree on these fields, such as the app or hook
    /// that they were sent for. Where the id is signed these must be signed too, or a copy could
    /// be made a new event.
    pub fn id_scope(mut self, fields: impl IntoIterator<Item = Field>) -> Self {
        self.0.identity.id_scope = fields.into_iter().collect();
        self
    }

    /// Different events can have the same id, so each is known by all that its payload says,
    /// except for the [`renewed_members`](Self::renewed_members).
    pub fn ids_repeat(self) -> Self {
        self.placeholder_ids("")
    }

    /// Like [`ids_repeat`](Self::ids_repeat), for only those ids that end in this text, such as
    /// the ids of its test events.
    pub fn placeholder_ids(mut self, ending: &str) -> Self {
        self.0.identity.shared_id_ending = Some(ending.to_owned());
        self
    }

    /// The members at the top of an event's JSON that a retry may change, such as a count of
    /// attempts. They are ignored where an event is known by its payload.
    pub fn renewed_members(mut self, names: &[&str]) -> Self {
        self.0.identity.renewed_members = names.iter().map(|&name| name.to_owned()).collect();
        self
    }

    /// The headers that tell apart events which have no id and the same body. A retry must repeat
    /// them. If one is not signed, whoever captured a request can make a new event of it.
    pub fn telling_headers(mut self, names: &[&str]) -> Self {
        // Sorted, so that the order in which they are named is no part of any key.
        let mut names = Vec::from_iter(names.iter().map(|name| name.to_ascii_lowercase()));
        names.sort();
        names.dedup();
        self.0.identity.telling_headers = names.into_iter().map(Field::header).collect();
        self
    }

    /// Its signature covers the method, which then tells events apart as a signed header does.
    pub fn signs_method(mut self) -> Self {
        self.0.identity.signs_method = true;
        self
    }

    /// Its signed body holds the event's own time, so no two events have the same bytes. The same
    /// bytes under another unsigned id are then a duplicate.
    pub fn unique_bodies(mut self) -> Self {
        self.0.identity.has_unique_bodies = true;
        self
    }

    /// Its events have no id and often the same bytes, so every request must count as a new event.
    /// [`Source::deduplicate`](crate::Source::deduplicate) overrides it.
    pub fn never_deduplicated(mut self) -> Self {
        self.0.identity.is_always_new = true;
        self
    }

    /// Outside a batch, separate events that have neither an id nor this field of the body can
    /// have the same bytes. The signed time then tells them apart; with none, each request is new.
    pub fn repeats_bodies_without(mut self, field: Field) -> Self {
        self.0.identity.repeats_without = Some(field);
        self
    }

    /// It signs this token instead of the event. A token then vouches only for the first event
    /// that it comes with, and with any other the request is a duplicate.
    pub fn single_use_token(mut self, field: Field) -> Self {
        self.0.identity.token = Some(field);
        self
    }
}
