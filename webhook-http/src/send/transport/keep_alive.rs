//! A bound on idle connections. The client's pool bounds them for each origin alone, so one event
//! for thousands of endpoints would leave thousands of sockets open.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};

use tokio::time::Instant;
use url::Origin;

use crate::send::client::IDLE_TIMEOUT;

const MAX_ORIGINS: usize = 32;

/// The origins that may have idle connections, and when the last of each one's will be closed.
#[derive(Default)]
pub(super) struct KeepAlive(Mutex<HashMap<Origin, Instant>>);

impl KeepAlive {
    /// Whether a call that ends by this deadline may leave its connection open.
    pub(super) fn admits(&self, origin: Origin, deadline: Instant) -> bool {
        let mut origins = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if !origins.contains_key(&origin) {
            let now = Instant::now();
            origins.retain(|_, closed| *closed > now);
            if origins.len() == MAX_ORIGINS {
                return false;
            }
        }
        // The pool looks for expired connections once in each timeout.
        origins.insert(origin, deadline + 2 * IDLE_TIMEOUT);
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_quiet_origin_gives_up_its_place() {
        let keep_alive = KeepAlive::default();
        let admits = |n: usize| {
            let origin = url::Url::parse(&format!("https://{n}.example")).unwrap().origin();
            keep_alive.admits(origin, Instant::now())
        };
        assert!((0..MAX_ORIGINS).all(admits));
        assert!(!admits(MAX_ORIGINS));
        assert!(admits(0));
        tokio::time::advance(2 * IDLE_TIMEOUT).await;
        assert!(admits(MAX_ORIGINS));
    }
}
