//! A bound on open connections. The client's pool bounds them for each origin alone, so one event
//! for thousands of endpoints would leave thousands of sockets open.
//!
//! Each connection that may stay open has a place here. A call that finds none closes its own.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use tokio::time::Instant;
use url::Origin;
use webhook_core::fair::{Holder, Pool};

use crate::send::client::IDLE_TIMEOUT;

/// With a dispatcher's calls, this stays below the usual limit of 1,024 open files.
const PLACES: usize = 512;

#[derive(Default)]
pub(super) struct KeepAlive(Mutex<Places>);

#[derive(Default)]
struct Places {
    origins: HashMap<Origin, Held>,
    taken: usize,
    swept_at: Option<Instant>,
}

/// One origin's places.
#[derive(Default)]
struct Held {
    busy: usize,
    /// When each idle connection will have been closed. The pool reuses the latest first.
    idle: Vec<Instant>,
}

/// A call's right to leave its connection open.
pub(super) struct Place<'a>(&'a KeepAlive, Option<Origin>);

impl KeepAlive {
    /// `per_origin` is the most idle connections that the pool itself keeps for one origin.
    pub(super) fn admit(&self, origin: Origin, per_origin: usize) -> Option<Place<'_>> {
        let mut places = self.places();
        places.sweep();
        let pool = Pool::new(PLACES, places.taken);
        let is_known = places.origins.contains_key(&origin);
        if !is_known && pool.free == 0 {
            return None;
        }
        let held = places.origins.entry(origin.clone()).or_default();
        let is_new = held.idle.pop().is_none();
        if is_new && held.busy >= per_origin.max(1) {
            return Some(Place(self, None));
        } else if is_new && is_known && pool.room_for(Holder::default()) == 0 {
            return None;
        }
        held.busy += 1;
        places.taken += usize::from(is_new);
        Some(Place(self, Some(origin)))
    }

    fn places(&self) -> MutexGuard<'_, Places> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Places {
    /// Frees the places of closed connections, but not on every call.
    fn sweep(&mut self) {
        let now = Instant::now();
        if self.swept_at.is_none_or(|at| now - at >= IDLE_TIMEOUT / 4) {
            self.origins.retain(|_, held| {
                held.idle.retain(|closed| *closed > now);
                held.busy + held.idle.len() > 0
            });
            self.taken = self.origins.values().map(|held| held.busy + held.idle.len()).sum();
            self.swept_at = Some(now);
        }
    }
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        let Some(origin) = &self.1 else { return };
        if let Some(held) = self.0.places().origins.get_mut(origin) {
            held.busy -= 1;
            // The pool looks for expired connections once in each timeout.
            held.idle.push(Instant::now() + 2 * IDLE_TIMEOUT);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn origin(number: usize) -> Origin {
        url::Url::parse(&format!("https://{number}.example")).unwrap().origin()
    }

    #[tokio::test(start_paused = true)]
    async fn a_quiet_origin_gives_up_its_place() {
        let keep_alive = KeepAlive::default();
        let admits = |number| keep_alive.admit(origin(number), 16).is_some();
        assert!((0..PLACES).all(admits));
        assert!(!admits(PLACES));
        assert!(admits(0));
        tokio::time::advance(2 * IDLE_TIMEOUT).await;
        assert!(admits(PLACES));
    }

    #[tokio::test(start_paused = true)]
    async fn busy_origins_leave_a_place_for_each_of_many_others() {
        let keep_alive = KeepAlive::default();
        let at_once = |number| {
            let calls = Vec::from_iter((0..16).map(|_| keep_alive.admit(origin(number), 16)));
            calls.iter().flatten().count()
        };
        let kept = Vec::from_iter((0..152).map(at_once));
        assert_eq!(kept, [[16; 24].as_slice(), &[1; 128]].concat());
    }
}
