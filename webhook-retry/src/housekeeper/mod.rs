pub(crate) mod agreed;
mod bulletin;
mod gauges;
mod hazards;
mod presence;
mod tallies;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::time::{Instant, sleep, timeout};
use webhook_core::store::{Expired, Inbox, RecordChange, Retention, StoreError, StoreErrorKind};
use webhook_core::time::{LONGEST_WAIT, SystemClock};
use webhook_core::{Clock, ConfigError, Source, SourceName};

use self::agreed::Retentions;
use self::bulletin::Bulletin;
use self::hazards::Hazards;
use self::presence::Presence;
use self::tallies::Tallies;
use crate::{RunError, check_duration, lock};

const THIRTY_DAYS: Duration = Duration::from_secs(30 * 24 * 60 * 60);

/// A follow-up's key outlasts the payload of its parent, whose replay would leave it again.
const FOLLOW_UPS: Duration = Duration::from_hours(100 * 24);
const ROUTES: &str = "route/";
/// How many records one transaction removes.
const BATCH: usize = 500;
/// For how many rounds of pruning a process's settings hold against shorter ones. It outlasts a
/// restart.
const ROUNDS_HELD: u32 = 60;
/// The same while the store is full, when a shorter setting may be the only way out.
const ROUNDS_HELD_WHEN_FULL: u32 = 3;
/// How long shutdown waits to save the last counts.
const LAST_SAVE: Duration = Duration::from_secs(5);

/// Prunes old records, sets the gauges, and saves what the dashboard shows of this process: its
/// counts, its sources' health, and which sources it receives and handles.
///
/// Run one in each process. Any number may share a store. It never removes unfinished work, nor
/// the events of a source that it was not told about, nor dead events unless it is told to.
///
/// The store remembers each retention that is set. A default never shortens one, in any process.
/// Of two that are set, the longer holds until its process has been gone for 60 rounds of pruning, or
/// for 3 while the store is full.
#[derive(Clone)]
#[must_use = "a housekeeper does nothing until it is run"]
pub struct Housekeeper {
    store: Arc<dyn Kept>,
    /// Clones share it until one is given another source, so that a running one sees a replacement.
    sources: Arc<Mutex<BTreeMap<SourceName, Keeping>>>,
    follow_ups: BTreeSet<SourceName>,
    payloads: Option<Duration>,
    deliveries: Option<Duration>,
    dead: Option<Duration>,
    prune_interval: Duration,
    save_interval: Duration,
    clock: Arc<dyn Clock>,
}

trait Kept: Retention + Inbox {}

impl<S: Retention + Inbox> Kept for S {}

/// How one source's events are kept.
#[derive(Debug, Clone, Copy)]
struct Keeping {
    chosen: Option<Duration>,
    default: Duration,
    keeps_keys: bool,
}

impl Housekeeper {
    /// A housekeeper that knows no source yet.
    pub fn new(store: impl Retention + Inbox) -> Self {
        let notices = Keeping { chosen: None, default: THIRTY_DAYS, keeps_keys: false };
        Self {
            store: Arc::new(store),
            sources: Arc::new(Mutex::new(
                [(SourceName::from_stored(SourceName::NOTICES), notices)].into(),
            )),
            follow_ups: BTreeSet::new(),
            payloads: None,
            deliveries: None,
            dead: None,
            prune_interval: Duration::from_secs(60),
            save_interval: Duration::from_secs(15),
            clock: Arc::new(SystemClock),
        }
    }

    /// Removes this source's finished events, but for dead ones, after its
    /// [retention](Source::retention).
    pub fn source(mut self, source: &Source) -> Self {
        if Arc::strong_count(&self.sources) > 1 {
            let known = lock(&self.sources).clone();
            self.sources = Arc::new(Mutex::new(known));
        }
        self.replace_source(source);
        self
    }

    /// [`Housekeeper::source`] for a housekeeper whose clone is running already.
    pub fn replace_source(&self, source: &Source) {
        let keeping = Keeping {
            chosen: source.chosen_retention(),
            default: source.provider().retention(),
            keeps_keys: source.keeps_keys(),
        };
        lock(&self.sources).insert(source.name().clone(), keeping);
    }

    /// Removes the finished follow-ups of this name after 100 days. For a route, as `SOURCE.ROUTE`,
    /// it does so when its source's events go.
    pub fn follow_ups(mut self, name: SourceName) -> Self {
        self.follow_ups.insert(name);
        self
    }

    /// How long finished events, but for dead ones, keep their payloads, which replay needs. They are
    /// still known as duplicates afterwards. The default is 30 days, and on Redis an hour. A longer
    /// time keeps the events too, unless their source has a retention of its own.
    pub fn keep_payloads(self, duration: Duration) -> Self {
        Self { payloads: Some(duration), ..self }
    }

    /// How long published events are kept after their last delivery has finished, with their
    /// attempts. Their ids are free again afterwards. The default is 30 days.
    pub fn keep_deliveries(self, duration: Duration) -> Self {
        Self { deliveries: Some(duration), ..self }
    }

    /// Removes its sources' dead events, which were acknowledged and never handled, after this
    /// long. By default they stay until someone replays, dismisses or erases them.
    pub fn keep_dead(self, duration: Duration) -> Self {
        Self { dead: Some(duration), ..self }
    }

    /// How often to prune. The default is a minute.
    pub fn prune_interval(self, interval: Duration) -> Self {
        Self { prune_interval: interval, ..self }
    }

    /// How often to save the counts and set the gauges. The default is 15 s.
    pub fn save_interval(self, interval: Duration) -> Self {
        Self { save_interval: interval, ..self }
    }

    /// The clock by which a retention that this process has set holds against shorter ones.
    pub fn clock(self, clock: impl Clock) -> Self {
        Self { clock: Arc::new(clock), ..self }
    }

    /// Works until `shutdown` completes, and then saves the last counts within 5 s. It fails only
    /// for a bad setting, and logs why.
    pub async fn run(self, shutdown: impl Future) -> Result<(), RunError> {
        self.validate().map_err(RunError::from).inspect_err(|error| error.log("housekeeper"))?;
        let store = &*self.store;
        let activity = &store.activity().cloned().unwrap_or_default();
        let (mut tallies, mut bulletin, mut presence) =
            (Tallies::new(), Bulletin::default(), Presence::new(store));
        let mut save = async || {
            warn_of("cannot save the counts", tallies.save(store, activity).await);
            warn_of("cannot save the sources' health", bulletin.save(store, activity).await);
        };
        let pruning = async {
            loop {
                warn_of("cannot prune", self.prune().await.map(drop));
                sleep(self.prune_interval).await;
            }
        };
        let saving = async {
            loop {
                sleep(self.save_interval).await;
                save().await;
            }
        };
        let announcing = presence.keep_up(activity, self.save_interval);
        tokio::select! {
            biased;
            _ = shutdown => {}
            _ = async { tokio::join!(pruning, saving, announcing, self.watch()) } => {}
        }
        let last_words = async {
            save().await;
            presence.withdraw().await;
        };
        let _late = timeout(LAST_SAVE, last_words).await;
        Ok(())
    }

    /// Sets the gauges, and warns once of each hazard, and of each source whose events nobody handles.
    /// That must be so in two rounds running,
    /// since a worker may be just about to start.
    async fn watch(&self) {
        let (mut suspected, mut reported) = (BTreeSet::new(), BTreeSet::new());
        let mut hazards = Hazards::default();
        loop {
            warn_of("cannot look for hazards", hazards.report(&*self.store).await);
            match gauges::set(&*self.store).await {
                Ok(stranded) => {
                    let confirmed = &stranded & &suspected;
                    for source in confirmed.difference(&reported) {
                        tracing::warn!(
                            %source,
                            "the source has pending events, and no running worker handles it; \
                             check its name, and give it a handler or a forward_to"
                        );
                    }
                    (suspected, reported) = (stranded, confirmed);
                }
                Err(error) => tracing::warn!(%error, "cannot set the gauges"),
            }
            sleep(self.save_interval).await;
        }
    }

    /// Removes all that has expired, in batches, and answers how many records that was. If one
    /// kind of record fails, the others are still pruned before its error is returned.
    pub async fn prune(&self) -> Result<u64, StoreError> {
        let (mut kinds, mut total, mut failure) = (self.kinds().await?, 0, None);
        // The kinds take turns, so that a backlog of one holds up no other.
        while !kinds.is_empty() {
            let mut unfinished = Vec::new();
            for (label, kind) in kinds {
                let began = Instant::now();
                let removed = self.store.prune(&kind, BATCH).await.unwrap_or_else(|error| {
                    failure.get_or_insert(error);
                    0
                });
                if removed > 0 {
                    metrics::counter!("webhook_pruned_total", "kind" => label).increment(removed);
                    total += removed;
                    unfinished.push((label, kind));
                    // Leaves the store to other work for at least half the time.
                    sleep(began.elapsed()).await;
                }
            }
            kinds = unfinished;
        }
        failure.map_or(Ok(total), Err)
    }

    /// Sets the gauges of backlogs, dead events and endpoints now, as before a scrape.
    pub async fn set_gauges(&self) -> Result<(), StoreError> {
        gauges::set(&*self.store).await.map(drop)
    }

    async fn kinds(&self) -> Result<Vec<(&'static str, Expired)>, StoreError> {
        let is_full = self.store.ping().await.is_err_and(|it| it.kind() == StoreErrorKind::Full);
        let rounds = if is_full { ROUNDS_HELD_WHEN_FULL } else { ROUNDS_HELD };
        let hold = self.prune_interval.saturating_mul(rounds).min(LONGEST_WAIT);
        let agreed = Retentions::read(&*self.store, self.clock.now(), hold, is_full).await?;
        let deliveries = agreed.or_default("deliveries", self.deliveries, THIRTY_DAYS).await?;
        let mut kinds = vec![
            ("claims", Expired::Claims),
            ("records", Expired::Records),
            ("deliveries", Expired::Published { age: deliveries }),
            ("tallies", Expired::Tallies { age: THIRTY_DAYS }),
        ];
        let dead = agreed.set_for("dead", self.dead).await?.filter(|_| self.dead.is_some());

        let set_for_payloads = agreed.set_for("payloads", self.payloads).await?.unwrap_or_default();
        let payloads =
            self.payloads.unwrap_or(self.store.default_payload_age()).max(set_for_payloads);
        for (source, Keeping { chosen, default, keeps_keys }) in
            &self.keepings(self.all_routes().await?)
        {
            let (chosen, keeps_keys) = (*chosen, *keeps_keys);
            let default = set_for_payloads.max(*default);
            let age = agreed
                .or_default(&agreed::of_source(&source.without_route()), chosen, default)
                .await?;
            kinds.push(("events", Expired::Events { source: source.clone(), age, keeps_keys }));
            if let Some(age) = dead {
                kinds.push(("dead", Expired::Dead { source: source.clone(), age, keeps_keys }));
            }
            if payloads < age {
                kinds.push((
                    "payloads",
                    Expired::Payloads { source: source.clone(), age: payloads },
                ));
            }
        }
        Ok(kinds)
    }

    /// The store remembers each route, so that its copies are still pruned once it is removed.
    async fn all_routes(&self) -> Result<Vec<SourceName>, StoreError> {
        let known = self.store.records(ROUTES).await?;
        let own = self.follow_ups.iter().filter(|name| name.route().is_some());
        let new =
            own.map(|name| format!("{ROUTES}{name}")).filter(|name| !known.contains_key(name));
        let new = Vec::from_iter(new.map(|name| RecordChange::new(&name, None, Some("known"))));
        if !new.is_empty() {
            self.store.change_records(&new).await?;
        }
        Ok(known
            .keys()
            .filter_map(|name| name.strip_prefix(ROUTES))
            .map(SourceName::from_stored)
            .collect())
    }

    fn keepings(&self, routes: Vec<SourceName>) -> BTreeMap<SourceName, Keeping> {
        let mut all = lock(&self.sources).clone();
        for name in self.follow_ups.iter().chain(&routes) {
            let keeping = match name.route() {
                Some(_) => {
                    all.get(&name.without_route()).map(|it| Keeping { keeps_keys: false, ..*it })
                }
                None => Some(Keeping { chosen: None, default: FOLLOW_UPS, keeps_keys: false }),
            };
            all.extend(keeping.map(|keeping| (name.clone(), keeping)));
        }
        all
    }

    /// Checks the settings, as a run does at its start.
    pub fn validate(&self) -> Result<(), ConfigError> {
        check_duration("prune_interval", self.prune_interval)?;
        check_duration("save_interval", self.save_interval)
    }
}

fn warn_of(what: &str, result: Result<(), StoreError>) {
    if let Err(error) = result {
        tracing::warn!(%error, "{what}");
    }
}

impl fmt::Debug for Housekeeper {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Housekeeper").field("sources", &self.sources).finish_non_exhaustive()
    }
}
