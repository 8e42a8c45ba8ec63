#![doc = include_str!("../README.md")]
#![cfg_attr(docsrs, feature(doc_cfg))]

mod clock;
pub mod conformance;
mod event;
mod faulty;
mod memory;
mod request;
pub mod servers;

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

pub use clock::{ManualClock, TokioClock};
pub use event::TestEvent;
pub use faulty::{Fault, FaultyStore, Gate, Operation, StoreCall};
pub use memory::{MemoryConnection, MemoryStore};
pub use request::{SignedRequest, TestRequest};

/// Ignores poisoning, so that a failing test reports its first panic and no echoes of it.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A number that this process has not used before.
fn unique_number() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}
