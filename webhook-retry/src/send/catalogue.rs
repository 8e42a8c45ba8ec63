//! The event types that an application has declared.
//!
//! Each has two records, so that a list of them reads no schema or example.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::sync::Mutex;
use tokio::time::Instant;
use webhook_core::store::{Outbox, RecordChange};
use webhook_core::time::to_unix_micros;
use webhook_core::{ConfigError, EventType, Key, Pattern};

use super::SendError;

const SUMMARIES: &str = "event-type/";
const DOCUMENTS: &str = "event-type-documents/";
const MAX_TYPES: usize = 1_000;
const MAX_DESCRIPTION_CHARACTERS: usize = 2_000;
const MAX_FLAGS: usize = 16;
const MAX_LABEL_BYTES: usize = 256;
const MAX_DOCUMENT_BYTES: usize = 64 << 10;
/// How often a declaration starts again after losing to another.
const TRIES: usize = 16;
/// How long [`Catalogue::doubt_about`] goes by one reading.
const MEMORY: Duration = Duration::from_secs(2);

/// One type of the catalogue.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
#[must_use]
pub struct EventDefinition {
    /// The type, such as `order.paid`.
    pub name: String,
    /// What it means, in at most 2,000 characters.
    pub description: String,
    /// The JSON Schema of its payloads, as JSON text of at most 64 KiB. It is shown, not enforced.
    #[serde(skip)]
    pub schema: Option<String>,
    /// A payload, as JSON text of at most 64 KiB.
    #[serde(skip)]
    pub example: Option<String>,
    /// Whether it was declared with an example, which a list tells too.
    pub has_example: bool,
    /// Whether it can no longer be chosen. Endpoints that have it keep it.
    pub is_archived: bool,
    /// Whether customers should move away from it. It is shown, and changes nothing else.
    pub is_deprecated: bool,
    /// The name of a group of types that it belongs to, in at most 256 bytes.
    pub group: Option<String>,
    /// With any, a customer is shown it only through a portal link that has one of them.
    pub feature_flags: Vec<String>,
    /// Further versions of its schema, as the text of a JSON object of at most 64 KiB.
    #[serde(skip)]
    pub other_schemas: Option<String>,
    /// When it last changed, in microseconds since 1970.
    pub changed_at: i64,
    /// The catalogue's own number for it: when it was first declared, in microseconds since 1970.
    pub sequence: i64,
}

impl EventDefinition {
    /// A type with no schema or example. It is checked when it is declared.
    pub fn new(name: &str, description: &str) -> Self {
        let (name, description) = (name.to_owned(), description.trim().to_owned());
        Self {
            name,
            description,
            schema: None,
            example: None,
            has_example: false,
            is_archived: false,
            is_deprecated: false,
            group: None,
            feature_flags: Vec::new(),
            other_schemas: None,
            changed_at: 0,
            sequence: 0,
        }
    }

    /// Gives it a schema: JSON text, or a `serde_json::Value`.
    pub fn schema(self, json: impl ToString) -> Self {
        Self { schema: Some(json.to_string()), ..self }
    }

    /// Gives it an example: JSON text, or a `serde_json::Value`.
    pub fn example(self, json: impl ToString) -> Self {
        Self { example: Some(json.to_string()), ..self }
    }

    /// Archives it, or takes that back.
    pub fn archived(self, is_archived: bool) -> Self {
        Self { is_archived, ..self }
    }

    /// Checks it, as declaring it does.
    pub fn validate(&self) -> Result<(), ConfigError> {
        let name = EventType::new(&self.name)?;
        let refuse = |cause: &str| Err(ConfigError::new(format!("the event type {name}: {cause}")));
        if name.is_test()
            || self.name.contains(['*', ',', ';', '|'])
            || self.name.starts_with(['[', '"'])
        {
            return refuse("its name cannot be webhook.test, a pattern or a list");
        } else if self.description.chars().count() > MAX_DESCRIPTION_CHARACTERS {
            return refuse("its description is over 2,000 characters");
        } else if self.feature_flags.len() > MAX_FLAGS
            || self.group.iter().chain(&self.feature_flags).any(|name| name.len() > MAX_LABEL_BYTES)
        {
            return refuse("it can have 16 feature flags, and those and its group 256 bytes each");
        }
        let (schema, others) = (&self.schema, &self.other_schemas);
        for (field, text) in [("schema", schema), ("schema", others), ("example", &self.example)] {
            let Some(text) = text else { continue };
            if text.len() > MAX_DOCUMENT_BYTES {
                return refuse(&format!("its {field} is over 64 KiB"));
            }
            match serde_json::from_str(text) {
                Ok(Value::Object(_) | Value::Bool(_)) => {}
                Ok(_) if field == "schema" => return refuse("its schema must be a JSON object"),
                Ok(_) => {}
                Err(cause) => return refuse(&format!("its {field} is not JSON: {cause}")),
            }
        }
        Ok(())
    }

    /// Why the pattern gets no event, going by these types. An empty catalogue doubts nothing.
    #[doc(hidden)]
    pub fn doubt_about(pattern: &Pattern, all: &[Self]) -> Option<String> {
        let mut selected = all.iter().filter(|it| pattern.matches(&it.name)).peekable();
        if all.is_empty() || pattern.is_all() || pattern.as_str() == EventType::test().as_str() {
            None
        } else if selected.peek().is_none() {
            Some(format!("“{pattern}” is not among the event types"))
        } else {
            selected.all(|it| it.is_archived).then(|| format!("“{pattern}” is archived"))
        }
    }
}

/// The event types that an application has declared, for all tenants. `Endpoints` hands it out.
///
/// Once it has any, an endpoint can choose only among those that are not archived. Publishing is
/// never refused for its sake.
#[derive(Clone)]
pub struct Catalogue {
    store: Arc<dyn Outbox>,
    last_read: Arc<Mutex<Option<Reading>>>,
}

type Reading = (Instant, Vec<EventDefinition>);

impl Catalogue {
    pub(super) fn new(store: Arc<dyn Outbox>) -> Self {
        Self { store, last_read: Arc::default() }
    }

    /// Adds the type, or replaces the one of its name. There may be 1,000.
    pub async fn declare(&self, mut new: EventDefinition) -> Result<EventDefinition, SendError> {
        new.validate()?;
        new.has_example = new.example.is_some();
        let names = [SUMMARIES, DOCUMENTS].map(|prefix| record_name(prefix, &new.name));
        let stored = vec![self.read(&names[0]).await?, self.read(&names[1]).await?];
        (new.sequence, new.changed_at) = match parse::<EventDefinition>(stored[0].as_deref()) {
            Some(known) => (known.sequence, known.changed_at),
            None => (self.next_sequence().await?, 0),
        };
        if stored != values(&new) {
            new.changed_at = to_unix_micros(self.store.now().await?).max(new.sequence);
        }
        self.replace(&names, stored, &values(&new)).await.map(|()| new)
    }

    /// Forgets the type of this name. Endpoints that have it keep it.
    pub async fn remove(&self, name: &str) -> Result<(), SendError> {
        let names = [SUMMARIES, DOCUMENTS].map(|prefix| record_name(prefix, name));
        let stored = vec![self.read(&names[0]).await?, self.read(&names[1]).await?];
        self.replace(&names, stored, &[None, None]).await
    }

    async fn replace(
        &self,
        names: &[String; 2],
        mut stored: Vec<Option<String>>,
        wanted: &[Option<String>; 2],
    ) -> Result<(), SendError> {
        for _ in 0..TRIES {
            if stored == wanted {
                *self.last_read.lock().await = None;
                return Ok(());
            }
            let changes = names.iter().zip(&stored).zip(wanted);
            let changes = changes
                .map(|((name, old), new)| RecordChange::new(name, old.as_deref(), new.as_deref()));
            stored = self.store.change_records(&Vec::from_iter(changes)).await?;
        }
        Err(SendError::Contended)
    }

    /// All the types by name, without their schemas and examples.
    pub async fn list(&self) -> Result<Vec<EventDefinition>, SendError> {
        let records = self.store.records(SUMMARIES).await?;
        let mut all: Vec<EventDefinition> =
            records.values().filter_map(|it| parse(Some(it))).collect();
        all.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(all)
    }

    /// The type of this name, whole.
    pub async fn get(&self, name: &str) -> Result<Option<EventDefinition>, SendError> {
        match parse(self.read(&record_name(SUMMARIES, name)).await?.as_deref()) {
            Some(listed) => self.complete(listed).await.map(Some),
            None => Ok(None),
        }
    }

    /// Adds its schema and example to a type from [`Catalogue::list`].
    pub async fn complete(&self, listed: EventDefinition) -> Result<EventDefinition, SendError> {
        let stored = self.read(&record_name(DOCUMENTS, &listed.name)).await?;
        let (schema, example, other_schemas) = parse(stored.as_deref()).unwrap_or_default();
        Ok(EventDefinition { schema, example, other_schemas, ..listed })
    }

    /// Says that this type is unknown or archived, if it is. It is cheap enough to ask for every
    /// event, since it learns of other processes' declarations only within 2 s.
    pub async fn doubt_about(&self, event_type: &str) -> Result<Option<String>, SendError> {
        // Callers wait here for one reading, and so do not each make their own.
        let mut last_read = self.last_read.lock().await;
        if last_read.as_ref().is_none_or(|(at, _)| at.elapsed() >= MEMORY) {
            // If it fails, the others go without advice instead of queueing to fail too.
            *last_read = Some((Instant::now(), Vec::new()));
            let all = self.list().await?;
            *last_read = Some((Instant::now(), all));
        }
        let pattern = Pattern::from_stored(event_type);
        Ok(last_read.as_ref().and_then(|(_, all)| EventDefinition::doubt_about(&pattern, all)))
    }

    async fn read(&self, name: &str) -> Result<Option<String>, SendError> {
        Ok(self.store.records(name).await?.remove(name))
    }

    /// The time keeps apart the types that several processes declare at once.
    async fn next_sequence(&self) -> Result<i64, SendError> {
        let all = self.list().await?;
        if all.len() >= MAX_TYPES {
            return Err(ConfigError::new("the catalogue has at most 1,000 event types").into());
        }
        let now = to_unix_micros(self.store.now().await?);
        Ok(all.iter().map(|known| known.sequence + 1).fold(now, i64::max))
    }
}

/// The values of a type's two records.
fn values(it: &EventDefinition) -> [Option<String>; 2] {
    [serde_json::json!(it), serde_json::json!((&it.schema, &it.example, &it.other_schemas))]
        .map(|value| Some(value.to_string()))
}

fn record_name(prefix: &str, event_type: &str) -> String {
    format!("{prefix}{}", Key::custom([event_type]))
}

fn parse<T: DeserializeOwned>(stored: Option<&str>) -> Option<T> {
    serde_json::from_str(stored?).ok()
}

impl fmt::Debug for Catalogue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Catalogue").finish_non_exhaustive()
    }
}
