//! The retentions that processes were given, which the store remembers for the others.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use webhook_core::SourceName;
use webhook_core::store::{DedupStore, RecordChange, Records, StoreError, StoreErrorKind};
use webhook_core::time::{LONGEST_WAIT, from_unix_micros, micros, to_unix_micros};

const PREFIX: &str = "retention/";

/// The name of a source's retention.
pub(super) fn of_source(source: &SourceName) -> String {
    format!("sources/{source}")
}

/// The retention that some housekeeper was given for this source.
pub(crate) async fn set_for_source(
    store: &(impl DedupStore + ?Sized),
    source: &SourceName,
) -> Result<Option<Duration>, StoreError> {
    let stored = store.agreement(&format!("{PREFIX}{}", of_source(source))).await?;
    Ok(stored.as_deref().and_then(Remembered::parse).map(|it| it.age))
}

/// The remembered retentions as one round of pruning found them.
pub(super) struct Retentions<'a> {
    store: &'a dyn Records,
    stored: BTreeMap<String, String>,
    now: SystemTime,
    hold: Duration,
    is_full: bool,
}

/// A retention that someone set. Until `held_until`, a process that has it is probably still
/// running, so a shorter setting does not replace it.
struct Remembered {
    age: Duration,
    held_until: SystemTime,
}

impl<'a> Retentions<'a> {
    /// This process's own settings hold for `hold` from now. In a full store that replaces a longer hold.
    pub(super) async fn read(
        store: &'a dyn Records,
        now: SystemTime,
        hold: Duration,
        is_full: bool,
    ) -> Result<Self, StoreError> {
        Ok(Self { store, stored: store.records(PREFIX).await?, now, hold, is_full })
    }

    /// What someone has set under this name, here or elsewhere, now or earlier. A setting of this
    /// process's is remembered, unless another process still runs with a longer one.
    pub(super) async fn set_for(
        &self,
        name: &str,
        own: Option<Duration>,
    ) -> Result<Option<Duration>, StoreError> {
        let key = format!("{PREFIX}{name}");
        let mut stored = self.stored.get(&key).cloned();
        loop {
            let remembered = stored.as_deref().and_then(Remembered::parse);
            // Whole microseconds, so that the setting equals what is read back.
            let Some(own) = own.map(|age| Duration::from_micros(micros(age).unsigned_abs())) else {
                return Ok(remembered.map(|it| it.age));
            };
            match remembered {
                Some(Remembered { age, held_until }) if age > own && held_until > self.now => {
                    tracing::warn!(name, ours = ?own, theirs = ?age,
                        until = ?held_until.duration_since(self.now).unwrap_or_default(),
                        "a longer retention holds until the process or the settings that had it have been gone for a while");
                    return Ok(Some(age));
                }
                Some(it)
                    if !self.is_full
                        && it.age == own
                        && it.held_until > self.now + self.hold / 2 =>
                {
                    return Ok(Some(own));
                }
                _ => {}
            }
            let value = format!("{} {}", micros(own), to_unix_micros(self.now + self.hold));
            stored = match RecordChange::new(&key, stored.as_deref(), Some(&value))
                .make(self.store)
                .await
            {
                // Pruning must not wait for the room that it is there to make.
                Err(error) if error.kind() == StoreErrorKind::Full => return Ok(Some(own)),
                changed => changed?,
            };
            if stored.as_ref() == Some(&value) {
                return Ok(Some(own));
            }
        }
    }

    /// This process's setting, or else the longer of the default and what someone else has set.
    pub(super) async fn or_default(
        &self,
        name: &str,
        own: Option<Duration>,
        default: Duration,
    ) -> Result<Duration, StoreError> {
        let least = own.unwrap_or(default).min(LONGEST_WAIT);
        Ok(self.set_for(name, own).await?.unwrap_or_default().max(least))
    }
}

impl Remembered {
    /// Both are in microseconds.
    fn parse(value: &str) -> Option<Self> {
        let (age, held_until) = value.split_once(' ')?;
        Some(Self {
            age: Duration::from_micros(age.parse().ok()?),
            held_until: from_unix_micros(held_until.parse().ok()?),
        })
    }
}
