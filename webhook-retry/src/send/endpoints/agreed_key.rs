//! Which key seals. The store remembers it, so that no process can unseal the store or take it
//! back to a key that was replaced.

use std::fmt;

use webhook_core::store::{Outbox, RecordChange};

use crate::send::SendError;
use crate::send::sealing::{KEY_PREFIX, KeyId, key_of};

const NAME: &str = "sealing";
const CLEAR: &str = "clear";
/// How many replaced keys are remembered.
const MAX_REPLACED: usize = 32;
/// How often the record is read again after another process has changed it.
const TRIES: usize = 16;

pub(super) const NO_KEY: SendError = SendError::CannotSeal(
    "there is no sealing key. Make one with `openssl rand -base64 32`, and add `.sealing(keys)` to \
     `Endpoints`, or set WEBHOOK_SEALING_KEY for `webhook serve`. To do without, see \
     `dangerously_store_secrets_in_clear`",
);
pub(super) const FIRST_KEY_REPLACED: SendError = SendError::CannotSeal(
    "the first sealing key was replaced, and never seals again; put the store's present key \
     first, or a new one before it",
);
const STORE_IS_SEALED: SendError = SendError::CannotSeal(
    "the store is sealed, and takes none in clear; add its key with `.sealing(keys)` on \
     `Endpoints`, or in WEBHOOK_SEALING_KEY for `webhook serve`",
);
const OTHER_KEY: SendError = SendError::CannotSeal(
    "the store is sealed with another key; add that to this process's sealing keys, or if it is \
     lost, delete the endpoints that it sealed",
);
const DAMAGED: SendError =
    SendError::CannotSeal("the store's record `sealing` is damaged; delete that row");

/// What the store remembers.
#[derive(Default)]
struct Record {
    /// `None` until a process with a key has written.
    present: Option<KeyId>,
    /// Newest first.
    replaced: Vec<KeyId>,
}

/// The key that a process with these keys must seal with, or `None` if it has none and the store
/// was never sealed. A first key that is new to the store becomes the store's.
pub(super) async fn agree_on_key(
    store: &dyn Outbox,
    ours: &[KeyId],
) -> Result<Option<KeyId>, SendError> {
    let mut stored = store.records(NAME).await?.remove(NAME);
    for _ in 0..TRIES {
        let next = match &stored {
            // Endpoints can be older than the record.
            None => {
                Record { present: keys_in_use(store).await?.first().copied(), replaced: vec![] }
            }
            Some(text) => {
                let Record { present, mut replaced } = Record::parse(text).ok_or(DAMAGED)?;
                let first = ours.first().copied();
                match (first, present) {
                    (None, None) => return Ok(None),
                    (None, Some(_)) => return Err(STORE_IS_SEALED),
                    (Some(_), None) => {}
                    (Some(first), Some(key)) if first == key || replaced.contains(&first) => {
                        return ours.contains(&key).then_some(present).ok_or(FIRST_KEY_REPLACED);
                    }
                    (Some(_), Some(key)) if ours.contains(&key) => {
                        replaced.insert(0, key);
                        replaced.truncate(MAX_REPLACED);
                    }
                    // A key that seals nothing gives way, or losing it would end all writing. It
                    // does not count as replaced, because the mistake may be this process's.
                    (Some(_), Some(key)) => {
                        if keys_in_use(store).await?.contains(&key) {
                            return Err(OTHER_KEY);
                        }
                    }
                }
                Record { present: first, replaced }
            }
        };
        stored =
            RecordChange::new(NAME, stored.as_deref(), Some(&next.to_string())).make(store).await?;
    }
    Err(SendError::Contended)
}

/// Fails if endpoints are sealed, and none of them with one of these keys. It changes nothing.
pub(super) async fn require_a_key_in_use(
    store: &dyn Outbox,
    ours: &[KeyId],
) -> Result<(), SendError> {
    let used = keys_in_use(store).await?;
    if used.is_empty() || used.iter().any(|key| ours.contains(key)) {
        return Ok(());
    }
    Err(if ours.is_empty() { STORE_IS_SEALED } else { OTHER_KEY })
}

/// The keys that endpoints are sealed with, that of the newest first.
async fn keys_in_use(store: &dyn Outbox) -> Result<Vec<KeyId>, SendError> {
    Ok(store.credential_prefixes(KEY_PREFIX).await?.iter().filter_map(key_of).collect())
}

impl Record {
    fn parse(text: &str) -> Option<Self> {
        if text == CLEAR {
            return Some(Self::default());
        }
        let mut keys = text.split(' ').map(|key| KeyId::from_str_radix(key, 16).ok());
        Some(Self { present: Some(keys.next()??), replaced: keys.collect::<Option<_>>()? })
    }
}

/// The stored form is `clear`, or the ids of the present key and the replaced ones, in hex.
impl fmt::Display for Record {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(present) = self.present else { return f.write_str(CLEAR) };
        write!(f, "{present:016x}")?;
        self.replaced.iter().try_for_each(|key| write!(f, " {key:016x}"))
    }
}
