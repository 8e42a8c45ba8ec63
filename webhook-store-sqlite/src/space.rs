//! Keeps enough of a filling disk for the store to work its way out.
//!
//! Removing a record is a write too: it goes to the log, which must first be copied into the file.
//! So while the disk has little room, a reserve is held in a file beside the database. When the rest
//! runs out, whoever took it, the reserve is given up. From then on new events get only the pages
//! that pruning has freed, and all other writes get the reserve's room.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use fs4::FileExt;

use crate::permissions::open_companion;

const LARGEST_RESERVE: u64 = 64 << 20;
/// With this much room, no reserve is held.
const PLENTY: u64 = 1 << 30;
/// What a write takes beyond its payloads, in the pages of indexes.
const OVERHEAD: u64 = 32 << 10;

#[derive(Debug)]
pub(crate) struct Space {
    database: PathBuf,
    reserve: PathBuf,
    /// The reserve's size. It is zero on a file system that does not tell its own.
    size: u64,
    /// What new events may take before the disk is looked at again.
    allowance: AtomicU64,
    is_short: AtomicBool,
}

#[derive(Debug, PartialEq, Eq)]
enum Plan {
    Plenty,
    Hold,
    GiveUp,
}

impl Space {
    /// The database need not exist yet.
    pub(crate) fn of(database: &Path) -> Self {
        let database = database.canonicalize().unwrap_or_else(|_| database.to_owned());
        let mut reserve = database.clone().into_os_string();
        reserve.push("-reserve");
        let total = fs4::total_space(database.parent().unwrap_or(&database)).unwrap_or(0);
        Self {
            database,
            reserve: reserve.into(),
            size: LARGEST_RESERVE.min(total / 8),
            allowance: AtomicU64::new(0),
            is_short: AtomicBool::new(false),
        }
    }

    /// How large the log may grow before it is copied into the file, which the reserve must allow.
    pub(crate) fn log_size(&self) -> u64 {
        if self.size == 0 { LARGEST_RESERVE / 2 } else { self.size / 2 }
    }

    /// Holds the reserve or gives it up. Answers whether the disk has just become short.
    pub(crate) fn look(&self) -> bool {
        let available = self.available();
        let held = self.reserve.metadata().map_or(0, |file| file.len());
        let (plan, allowance) = plan(available.saturating_add(held), self.size);
        // Without a reserve, the allowance still keeps our own events from filling the disk.
        let _best_effort = match plan {
            Plan::Hold if held < self.size => self.hold(),
            Plan::Plenty | Plan::GiveUp if held > 0 => std::fs::remove_file(&self.reserve),
            _ => Ok(()),
        };
        self.allowance.store(allowance, Ordering::Relaxed);
        let is_short = plan == Plan::GiveUp;
        let has_changed = self.is_short.swap(is_short, Ordering::Relaxed) != is_short;
        if has_changed && is_short {
            tracing::error!(
                "the disk of {:?} is full; make room, or lower the retention",
                self.database
            );
        }
        has_changed && is_short
    }

    /// Whether the file may grow by payloads of this size.
    pub(crate) fn admits(&self, bytes: u64) -> bool {
        // They are written twice, to the log and then to the file.
        let spend = |left: u64| left.checked_sub(2 * (bytes + OVERHEAD));
        self.allowance.fetch_update(Ordering::Relaxed, Ordering::Relaxed, spend).is_ok()
    }

    /// Whether such payloads fit in the file's free pages, and the log can carry them there.
    pub(crate) fn fits_inside(&self, bytes: u64, free_in_file: u64) -> bool {
        bytes + OVERHEAD <= free_in_file.min(self.available() / 2)
    }

    fn available(&self) -> u64 {
        let folder = self.database.parent().filter(|_| self.size > 0);
        folder.and_then(|folder| fs4::available_space(folder).ok()).unwrap_or(u64::MAX)
    }

    fn hold(&self) -> io::Result<()> {
        open_companion(&self.reserve, &self.database)?.allocate(self.size)
    }
}

/// What to do with a reserve of this `size`, and how much new events may take. `room` is what would
/// be free without the reserve. Half as much again is left for the writes that are not rationed.
fn plan(room: u64, size: u64) -> (Plan, u64) {
    match room.checked_sub(size + size / 2) {
        Some(allowance) if room >= PLENTY => (Plan::Plenty, allowance),
        Some(allowance) if allowance >= 2 * OVERHEAD => (Plan::Hold, allowance),
        _ => (Plan::GiveUp, 0),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_reserve_is_held_only_between_plenty_and_too_little() {
        const MIB: u64 = 1 << 20;
        assert_eq!(plan(2048 * MIB, 64 * MIB), (Plan::Plenty, 1952 * MIB));
        assert_eq!(plan(100 * MIB, 64 * MIB), (Plan::Hold, 4 * MIB));
        assert_eq!(plan(96 * MIB, 64 * MIB), (Plan::GiveUp, 0));
        assert_eq!(plan(0, 64 * MIB), (Plan::GiveUp, 0));
        assert_eq!(plan(u64::MAX, 0).0, Plan::Plenty);
    }
}
