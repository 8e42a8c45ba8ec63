//! Work that goes into the inbox in the transaction that finishes other work.

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytes::Bytes;
use serde::Serialize;

use crate::names::plain_name;
use crate::store::EventState;
use crate::{
    Arrival, ConfigError, Envelope, Event, JsonError, Key, Position, RequestId, SourceName, Tenant,
    Text,
};

/// What one attempt may leave. The follow-ups of many attempts can share a transaction.
const MOST_FOLLOW_UPS: usize = 100;
const MOST_BYTES: usize = 5 << 20;

/// Named work that runs after a commit, with retries and an idempotency key of its own.
///
/// It is an event of the inbox whose source is its name, so it can be limited, paused and replayed
/// like any other. Leave one with [`Event::follow_up`].
#[derive(Clone)]
#[must_use = "a follow-up does nothing until it is left"]
pub struct FollowUp {
    name: String,
    payload: Result<Bytes, JsonError>,
    id: Option<Text>,
    tenant: Option<Result<Tenant, ConfigError>>,
}

impl FollowUp {
    /// Work for the handler of this name, which gets the value. All is checked when it is left.
    pub fn new(name: &str, value: impl Serialize) -> Self {
        let payload = serde_json::to_vec(&value).map(Bytes::from).map_err(JsonError::new);
        Self { name: name.to_owned(), payload, id: None, tenant: None }
    }

    /// Tells it from others of its name: those that the same event leaves, or outside a handler,
    /// all of its tenant's. One whose id was used before is not left again.
    pub fn id(self, id: impl Into<Text>) -> Self {
        Self { id: Some(id.into()), ..self }
    }

    /// Files it under this tenant, instead of its event's or the default one.
    pub fn tenant(self, tenant: impl TryInto<Tenant, Error: Into<ConfigError>>) -> Self {
        Self { tenant: Some(tenant.try_into().map_err(Into::into)), ..self }
    }

    /// Checks a follow-up's name, which is its source in the inbox.
    pub fn check_name(name: &str) -> Result<SourceName, ConfigError> {
        if name.starts_with('_') {
            return Err(ConfigError::new("a follow-up's name cannot start with `_`"));
        }
        Ok(SourceName::from_stored(&plain_name("a follow-up's name", name, 64)?))
    }

    /// The event of a follow-up that has no parent. Without an id, it takes the request's.
    #[doc(hidden)]
    pub fn without_parent(self, request_id: RequestId) -> Result<Arrival, ConfigError> {
        let (name, payload) = self.checked()?;
        let tenant = self.tenant.transpose()?.unwrap_or_default();
        let id = self.id.unwrap_or_else(|| request_id.as_str().into());
        let key = Key::event(&tenant, &name, id.as_bytes());
        let mut envelope = Envelope::new(key, tenant, name, request_id);
        envelope.event_id = Some(id);
        envelope.content_type = Some("application/json".into());
        Ok(Arrival::new(envelope, payload))
    }

    fn of(self, parent: &Envelope) -> Result<Arrival, ConfigError> {
        let (name, payload) = self.checked()?;
        let mut envelope = child(parent, name, self.id.as_ref());
        envelope.tenant = self.tenant.transpose()?.unwrap_or(envelope.tenant);
        envelope.content_type = Some("application/json".into());
        Ok(Arrival::new(envelope, payload))
    }

    fn checked(&self) -> Result<(SourceName, Bytes), ConfigError> {
        let name = Self::check_name(&self.name)?;
        let refuse = |cause: &dyn fmt::Display| ConfigError::new(format!("{name}: {cause}"));
        match self.payload.clone().map_err(|error| refuse(&error))? {
            large if large.len() > MOST_BYTES => Err(refuse(&"a follow-up has at most 5 MiB")),
            payload => Ok((name, payload)),
        }
    }
}

/// A follow-up has its parent's event id, so that one search finds them both.
pub(crate) fn child(parent: &Envelope, name: SourceName, id: Option<&Text>) -> Envelope {
    let key = parent.key.follow_up(&name, id);
    let mut child = Envelope::new(key, parent.tenant.clone(), name, parent.request_id.clone());
    child.event_id = Some(parent.family_id());
    child.event_type.clone_from(&parent.event_type);
    child.event_time = parent.event_time;
    child.headers.note("parent", &parent.key.to_string());
    child
}

impl Envelope {
    /// The event id of its follow-ups.
    pub(crate) fn family_id(&self) -> Text {
        self.event_id.clone().unwrap_or_else(|| self.key.to_string().into())
    }
}

impl Event {
    /// Leaves work that runs if, and only if, this attempt succeeds, and returns that work's key.
    /// The key is the same on every attempt and replay, so the work is left once.
    ///
    /// One attempt leaves up to 100, of 5 MiB together. It fails where no worker runs the event, as
    /// in inline mode, and once the handler has returned.
    pub fn follow_up(&self, follow_up: FollowUp) -> Result<Key, ConfigError> {
        self.follow_ups.add(follow_up.of(self.envelope())?)
    }

    /// A copy of the event for one of its source's routes. Each route keeps an order of its own.
    #[doc(hidden)]
    pub fn for_route(&self, route: SourceName, position: Option<Position>) -> Arrival {
        let parent = self.envelope();
        let position =
            position.map(|at| Position { object: at.object.follow_up(&route, None), ..at });
        let mut envelope = Envelope {
            delivery_id: parent.delivery_id.clone(),
            content_type: parent.content_type.clone(),
            query: parent.query.clone(),
            headers: parent.headers.without_notes(),
            ..child(parent, route, None)
        };
        envelope.headers.note("parent", &parent.key.to_string());
        // Only the source's own target can have had the event before.
        let is_main = envelope.source.route() == Some(SourceName::MAIN_ROUTE);
        if let Some(state) = self.replayed_from().filter(|it| is_main || *it == EventState::Stale) {
            envelope.headers.note("replay", state.as_str());
        }
        Arrival { position, ..Arrival::new(envelope, self.payload().clone()) }
    }
}

/// What one attempt's handler has left. Clones of its event share this.
#[derive(Clone, Default)]
pub struct FollowUps(Option<Arc<Mutex<Option<Vec<Arrival>>>>>);

impl FollowUps {
    /// An empty list, for [`Event::with_follow_ups`].
    pub fn open() -> Self {
        Self(Some(Arc::new(Mutex::new(Some(Vec::new())))))
    }

    /// Takes what was left, in order. Nothing more can be left afterwards.
    pub fn close(&self) -> Vec<Arrival> {
        self.lock().and_then(|mut left| left.take()).unwrap_or_default()
    }

    fn lock(&self) -> Option<MutexGuard<'_, Option<Vec<Arrival>>>> {
        Some(self.0.as_ref()?.lock().unwrap_or_else(PoisonError::into_inner))
    }

    fn add(&self, new: Arrival) -> Result<Key, ConfigError> {
        let (key, name) = (new.envelope.key, &new.envelope.source);
        let refuse = |cause| Err(ConfigError::new(format!("the follow-up {name} {cause}")));
        let mut guard = self.lock();
        let Some(left) = guard.as_deref_mut().and_then(Option::as_mut) else {
            return refuse("can be left only by a worker's handler, before that returns");
        };
        match left.iter().find(|earlier| earlier.envelope.key == key) {
            Some(earlier) if *earlier == new => return Ok(key),
            Some(_) => return refuse("was left twice with different values; give each an `id`"),
            None => {}
        }
        let bytes: usize = left.iter().chain([&new]).map(|one| one.payload.len()).sum();
        if left.len() == MOST_FOLLOW_UPS || bytes > MOST_BYTES {
            return refuse("is past the limit for one event: 100 follow-ups, of 5 MiB together");
        }
        left.push(new);
        Ok(key)
    }
}

/// They are no part of what an event is.
impl PartialEq for FollowUps {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for FollowUps {}

impl fmt::Debug for FollowUps {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FollowUps").finish_non_exhaustive()
    }
}

impl fmt::Debug for FollowUp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FollowUp").field("name", &self.name).finish_non_exhaustive()
    }
}
