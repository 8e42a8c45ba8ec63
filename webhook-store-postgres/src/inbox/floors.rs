//! Where the live rows of a busy source's queue begin.
//!
//! A finished event leaves dead rows in the queue until they are vacuumed, and any old snapshot in the
//! database prevents that. A lease that began at the start of the line would step over them all. So the
//! store remembers a *floor* for each busy source, and reads from there on.
//!
//! An event whose commit was slow can appear below the floor. A *sweep* from the very start finds it.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::Duration;

use sqlx::FromRow;
use tokio::time::Instant;
use webhook_core::SourceName;
use webhook_core::store::{LeasedEvent, StoreError};

use crate::error::not_done;
use crate::{PostgresStore, lock};

const FIND: &str = "
    SELECT floor, micros_spent
    FROM unnest($1::text[], $2::bigint[]) WITH ORDINALITY busy (source, former, place),
        {schema}.inbox_find_floor(source, former)
    ORDER BY place";

/// A source is swept for the first time after this many of its events were leased here.
const BUSY_AFTER: usize = 5000;
/// If a sweep is quicker than this, the source needs no floor.
const QUICK_SWEEP: Duration = Duration::from_millis(2);
/// The pause after a sweep, in lengths of that sweep.
const REST: u32 = 10;
const RAISE_EVERY: Duration = Duration::from_millis(25);

#[derive(Default)]
pub(crate) struct Floors(Mutex<State>);

#[derive(Default)]
struct State {
    /// For each source that is not busy, how many events were leased.
    leased: BTreeMap<SourceName, usize>,
    busy: BTreeMap<SourceName, Busy>,
    raised_at: Option<Instant>,
}

#[derive(Clone, Copy)]
struct Busy {
    /// In microseconds since 1970.
    floor: Option<i64>,
    next_sweep: Instant,
}

impl Floors {
    pub(super) fn note(&self, leased: &[LeasedEvent]) {
        let mut state = lock(&self.0);
        let source = |leased: &LeasedEvent| leased.event.envelope().source.clone();
        for run in leased.chunk_by(|a, b| a.event.envelope().source == b.event.envelope().source) {
            let count = state.leased.entry(source(&run[0])).or_default();
            *count += run.len();
            if *count >= BUSY_AFTER {
                *count = 0;
                let unswept = Busy { floor: None, next_sweep: Instant::now() };
                state.busy.entry(source(&run[0])).or_insert(unswept);
            }
        }
    }

    /// The floors of the sources that have one, raised first if that is due.
    pub(super) async fn current(
        &self,
        store: &PostgresStore,
    ) -> Result<BTreeMap<SourceName, i64>, StoreError> {
        let (sources, formers) = self.due_for_raising();
        if !sources.is_empty() {
            let names = Vec::from_iter(sources.iter().map(SourceName::as_str));
            let find = |_| store.statement(FIND).bind(&names).bind(&formers);
            let rows = store.shared.inbox.run(find).await?;
            for ((source, former), row) in sources.iter().zip(&formers).zip(rows) {
                let (floor, spent) = <(i64, i64)>::from_row(&row).map_err(not_done)?;
                self.record(source, *former, floor, Duration::from_micros(spent.unsigned_abs()));
            }
        }
        let floor = |(source, busy): (&SourceName, &Busy)| Some((source.clone(), busy.floor?));
        Ok(lock(&self.0).busy.iter().filter_map(floor).collect())
    }

    /// The busy sources, each with the floor to search from, or none for a sweep.
    fn due_for_raising(&self) -> (Vec<SourceName>, Vec<Option<i64>>) {
        let (mut state, now) = (lock(&self.0), Instant::now());
        if state.raised_at.is_some_and(|at| now < at + RAISE_EVERY) {
            return Default::default();
        }
        state.raised_at = Some(now);
        let former = |busy: &Busy| busy.floor.filter(|_| now < busy.next_sweep);
        state.busy.iter().map(|(source, busy)| (source.clone(), former(busy))).unzip()
    }

    fn record(&self, source: &SourceName, former: Option<i64>, floor: i64, spent: Duration) {
        let mut state = lock(&self.0);
        let Some(busy) = state.busy.get_mut(source) else { return };
        match former {
            None if spent < QUICK_SWEEP => drop(state.busy.remove(source)),
            None => *busy = Busy { floor: Some(floor), next_sweep: Instant::now() + spent * REST },
            // Another caller's sweep may have lowered it meanwhile.
            Some(_) if former == busy.floor => busy.floor = Some(floor),
            Some(_) => {}
        }
    }
}
