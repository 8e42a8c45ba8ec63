//! Looking up host names without tokio's blocking pool.
//!
//! The system's resolver cannot be cancelled, and takes long to give up on a dead name server. On
//! the shared pool, such lookups would pile up and hold back the application's file I/O. Both
//! reqwest's default resolver and tokio's `lookup_host` use that pool. An asynchronous resolver
//! such as hickory needs no thread, but it bypasses the system's name services, so a name could
//! resolve differently here than in the host's other programs. A thread is cheap beside what
//! follows it, since only a new connection needs a lookup.

use std::collections::HashMap;
use std::io;
use std::net::{SocketAddr, ToSocketAddrs};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::sync::watch;

use super::failure::Failure;

const MAX_RUNNING: usize = 1024;

type Found = Result<Vec<SocketAddr>, Failure>;
type Running = HashMap<String, watch::Receiver<Option<Found>>>;
type LookUp = dyn Fn(&str) -> io::Result<Vec<SocketAddr>> + Send + Sync;

/// Runs each lookup on a thread of its own. Calls for the same name share one.
#[derive(Clone)]
pub(super) struct Lookups {
    look_up: Arc<LookUp>,
    running: Arc<Mutex<Running>>,
    max_running: usize,
}

impl Lookups {
    pub(super) fn system() -> Self {
        Self::new(Arc::new(|name| Ok((name, 0).to_socket_addrs()?.collect())), MAX_RUNNING)
    }

    pub(super) fn new(look_up: Arc<LookUp>, max_running: usize) -> Self {
        Self { look_up, running: Arc::default(), max_running }
    }

    pub(super) async fn find(&self, name: &str) -> Found {
        let mut lookup = self.join_or_start(name)?;
        let found = lookup.wait_for(Option::is_some).await.ok().and_then(|found| found.clone());
        found.unwrap_or_else(|| Err(Failure::Dns("the lookup ended with no answer".to_owned())))
    }

    fn join_or_start(&self, name: &str) -> Result<watch::Receiver<Option<Found>>, Failure> {
        let mut running = self.running();
        if let Some(lookup) = running.get(name) {
            return Ok(lookup.clone());
        } else if running.len() >= self.max_running {
            return Err(Failure::Shortage("it is waiting on too many other lookups".to_owned()));
        }
        let (answer, lookup) = watch::channel(None);
        let (this, host) = (self.clone(), name.to_owned());
        let run = move || {
            let found = (this.look_up)(&host).map_err(Failure::of_lookup);
            this.running().remove(&host);
            answer.send_replace(Some(found));
        };
        let thread = std::thread::Builder::new().name("webhook-dns".to_owned());
        thread.spawn(run).map_err(|error| Failure::Shortage(error.to_string()))?;
        running.insert(name.to_owned(), lookup.clone());
        Ok(lookup)
    }

    fn running(&self) -> MutexGuard<'_, Running> {
        self.running.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use super::*;

    #[test]
    fn hanging_lookups_are_shared_bounded_and_off_the_blocking_pool() {
        let (release, released) = mpsc::channel::<()>();
        let released = Mutex::new(released);
        let look_up = move |name: &str| {
            if name.starts_with("dead") {
                released.lock().unwrap().recv().unwrap_err();
                return Err(io::Error::other("no name server answered"));
            }
            Ok(vec![([127, 0, 0, 1], 0).into()])
        };
        let lookups = Lookups::new(Arc::new(look_up), 2);
        let runtime = tokio::runtime::Builder::new_current_thread().max_blocking_threads(1).build();
        runtime.unwrap().block_on(async {
            for _ in 0..100 {
                lookups.join_or_start("dead-1").unwrap();
            }
            assert_eq!(lookups.find("healthy").await.unwrap().len(), 1);
            tokio::task::spawn_blocking(|| ()).await.unwrap();

            lookups.join_or_start("dead-2").unwrap();
            assert!(lookups.find("dead-3").await.unwrap_err().to_string().contains("too many"));

            drop(release);
            let failure = lookups.find("dead-1").await.unwrap_err();
            assert_eq!(failure.to_string(), "DNS lookup failed: no name server answered");
            assert!(lookups.find("healthy").await.is_ok());
        });
    }
}
