//! How each source stands, over all the processes that share a store.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use webhook_core::store::{Counts, Inbox, Role, SourceState, StoreError, Subject};
use webhook_core::{RefusalReason, SecretId, SourceHealth, SourceName};

/// The prefix of the records that list each running process's roles.
pub(crate) const PROCESS: &str = "process/";
/// The prefix of the records that hold each source's health.
pub(crate) const HEALTH: &str = "source/";

const HOUR: Duration = Duration::from_hours(1);

/// All that is known of one source. What other processes have seen is as old as their
/// [`Housekeeper`](crate::Housekeeper)s' last saves, and this process's own is up to date.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct SourceReport {
    /// Its name, its pause and its backlog.
    pub state: SourceState,
    /// What the running processes do for it.
    pub roles: Vec<Role>,
    /// Its latest successes and troubles.
    pub health: SourceHealth,
    /// What was counted in the last hour.
    pub last_hour: Counts,
    /// The last hour's refusals, by reason.
    pub refusals: BTreeMap<RefusalReason, u64>,
}

impl SourceReport {
    /// A source of which nothing is known.
    pub fn idle(name: SourceName) -> Self {
        Self {
            state: SourceState::idle(name),
            roles: Vec::new(),
            health: SourceHealth::default(),
            last_hour: Counts::default(),
            refusals: BTreeMap::new(),
        }
    }

    /// The sources that are served, are paused, have pending or dead events, or had requests in the
    /// last week, in the order of their names. Backlogs are counted up to `up_to`.
    pub async fn read_all(
        store: &(impl Inbox + ?Sized),
        up_to: u64,
        now: SystemTime,
    ) -> Result<Vec<Self>, StoreError> {
        let mut reports = Reports::of_roles_and_states(store, up_to).await?;
        let since = now.checked_sub(HOUR).unwrap_or(now);
        let healths = store.records(HEALTH).await?.into_iter().filter_map(|(name, json)| {
            Some((
                SourceName::from_stored(name.strip_prefix(HEALTH)?),
                serde_json::from_str(&json).ok()?,
            ))
        });
        let tallies = store.read_tallies(None, since, 2 * HOUR).await?;
        // This comes last, so that what is saved meanwhile does not count twice.
        let unsaved = store.activity().map(|activity| activity.peek()).unwrap_or_default();
        for (name, health) in healths.chain(unsaved.health) {
            reports.of(name).health.merge(health);
        }
        let saved = tallies.into_iter().map(|tally| ((tally.start, tally.subject), tally.counts));
        for ((start, subject), counts) in saved.chain(unsaved.counts) {
            match subject {
                _ if start < since => {}
                Subject::Everything => {}
                Subject::Source(name) => reports.of(name).last_hour += counts,
                Subject::Refusals(name, reason) => {
                    *reports.of(name).refusals.entry(reason).or_default() += counts.refused;
                }
            }
        }
        Ok(reports.0.into_values().filter(|report| report.is_current(now)).collect())
    }

    fn is_current(&self, now: SystemTime) -> bool {
        match self.state.name.as_str() {
            _ if self.state != SourceState::idle(self.state.name.clone()) => true,
            SourceName::UNKNOWN => !self.refusals.is_empty(),
            SourceName::NOTICES => false,
            _ => !self.roles.is_empty() || self.health.is_recent(now),
        }
    }

    /// Whether each running receiver is inline, and its secrets.
    fn receivers(&self) -> impl Iterator<Item = (bool, &[SecretId])> + Clone {
        self.roles.iter().filter_map(|role| match role {
            Role::Receiver { is_inline, secrets } => Some((*is_inline, &secrets[..])),
            _ => None,
        })
    }

    /// Whether a running process takes its requests.
    pub fn is_received(&self) -> bool {
        self.receivers().next().is_some()
    }

    /// Whether it is received, and in inline mode only.
    pub fn is_inline(&self) -> bool {
        self.is_received() && self.receivers().all(|(is_inline, _)| is_inline)
    }

    /// Whether it has or stores events that no running worker would handle.
    pub fn lacks_worker(&self) -> bool {
        let stores = self.state.pending > 0 || self.receivers().any(|(is_inline, _)| !is_inline);
        stores && !self.roles.contains(&Role::Worker)
    }

    /// Whether two running receivers have no secret in common. They are then probably two services,
    /// which take each other's events.
    pub fn has_rival_receivers(&self) -> bool {
        let lists = self.receivers().map(|(_, secrets)| secrets).filter(|it| !it.is_empty());
        let is_apart = |a: &[SecretId], b: &[SecretId]| !a.iter().any(|secret| b.contains(secret));
        lists.clone().any(|one| lists.clone().any(|other| is_apart(one, other)))
    }

    /// The secrets that running receivers have, each with its place in their lists, from 1.
    pub fn secrets(&self) -> Vec<(usize, SecretId)> {
        let numbered = self.receivers().flat_map(|(_, secrets)| secrets.iter().copied().zip(1..));
        let mut secrets =
            Vec::from_iter(BTreeMap::from_iter(numbered).into_iter().map(|(id, at)| (at, id)));
        secrets.sort_unstable();
        secrets
    }
}

pub(crate) struct Reports(pub(crate) BTreeMap<SourceName, SourceReport>);

impl Reports {
    /// The reports without their health and counts.
    pub(crate) async fn of_roles_and_states(
        inbox: &(impl Inbox + ?Sized),
        up_to: u64,
    ) -> Result<Self, StoreError> {
        let mut reports = Self(BTreeMap::new());
        for state in inbox.source_states(up_to).await? {
            reports.of(state.name.clone()).state = state.clone();
        }
        let processes = inbox.records(PROCESS).await?.into_values();
        let stored = processes.filter_map(|json| serde_json::from_str::<Vec<_>>(&json).ok());
        for (name, role) in stored.chain(inbox.activity().map(|own| own.roles())).flatten() {
            let roles = &mut reports.of(name).roles;
            if !roles.contains(&role) {
                roles.push(role);
            }
        }
        Ok(reports)
    }

    fn of(&mut self, name: SourceName) -> &mut SourceReport {
        self.0.entry(name).or_insert_with_key(|name| SourceReport::idle(name.clone()))
    }
}
