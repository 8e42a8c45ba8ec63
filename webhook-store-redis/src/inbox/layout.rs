//! Where the inbox is in Redis. Stored data depends on all of this.
//!
//! One server has one partition. A cluster has 256, each in a slot of its own, and an event's is the
//! first byte of its key. A partition is three keys, however many events and sources it has, so every
//! script can declare all that it touches. That is what keeps it right while its slot moves.
//!
//! A *stamp* is an event's number within its partition. Numbers are big-endian, and times are
//! microseconds since 1970. A name inside a member ends with a zero byte.
//!
//! `known` is a hash from the first 20 bytes of each event's key to its stamp, or to nothing once the
//! key is all that is left.
//!
//! `data` is a hash:
//!
//! | Field | Holds |
//! | --- | --- |
//! | Empty | The latest stamp |
//! | `e`, `b`, `f` and a stamp | An event's record, payload and failures |
//! | `l` and a stamp | Its parent's stamp, and how many of its follow-ups are stored, if it has either |
//! | `u` and a stamp | How many events use its payload, if several do. A follow-up with no `b` uses its parent's |
//! | `h` and an object | Its holder |
//! | `m`, an object and a scope | Its marks there. The scope is empty for none, and `*` for the highest of all scopes |
//! | `c` and a source | How far its rate limit is spent, and when it opens |
//! | `n` and a name | An expiring record |
//!
//! `index` is a sorted set whose scores are all zero, so that it sorts by bytes:
//!
//! | Member | Finds |
//! | --- | --- |
//! | `q` source, line, due time, stamp, size | Pending events, in their turn |
//! | `r` token, stamp | What a lease request took |
//! | `p` or `x`, object, due time, stamp | An object's parked events, and its waiting replays |
//! | `w` time, stamp | The replay that has waited longest |
//! | `s` state, `o` source, `t` tenant or `i` digest of an id, then the stamp | Events for lists |
//! | `f` or `d`, source, time, stamp | Finished and dead events, for pruning |
//! | `g` source, time, stamp | Finished events that stay, without their payloads, for their follow-ups |
//! | `k` source, time, many fields of `known` | Bare keys, for pruning |
//! | `m` tenant, a zero byte, object, scope | Marks, for erasure |
//! | `h` source | A pause |
//! | `n` name; `e` expiry, name; `u` tenant, name | Expiring records |
//! | `y=` subject, start, writer, counts | Tallies |
//!
//! Pauses, rate limits, expiring records and tallies are in the first partition.

use webhook_core::Key;

/// The partition that keeps what is not about one event.
pub(super) const FIRST: usize = 0;

#[derive(Debug)]
pub(crate) struct Layout {
    /// Each partition's `known`, `data` and `index`.
    keys: Vec<[String; 3]>,
    /// The key whose value says that there is an inbox, and in what layout.
    pub(super) marker: String,
}

impl Layout {
    pub(crate) fn new(prefix: &str, is_cluster: bool) -> Self {
        let tags = if is_cluster { tags() } else { vec![String::new()] };
        let keys = |tag| ["known", "data", "index"].map(|key| format!("{prefix}inbox:{tag}{key}"));
        Self { keys: tags.into_iter().map(keys).collect(), marker: format!("{prefix}inbox") }
    }

    pub(super) fn partitions(&self) -> usize {
        self.keys.len()
    }

    /// Whether one partition holds it all, so that a script can see any two events.
    pub(super) fn is_whole(&self) -> bool {
        self.partitions() == 1
    }

    /// The marker's value.
    pub(super) fn name(&self) -> String {
        format!("format=2 partitions={}", self.partitions())
    }

    pub(crate) fn keys(&self, partition: usize) -> &[String; 3] {
        &self.keys[partition]
    }

    pub(super) fn partition_of(&self, key: Key) -> usize {
        usize::from(key.as_bytes()[0]) % self.partitions()
    }

    /// Sequences sort as their stamps do, and so by arrival over all partitions.
    pub(super) fn sequence(&self, partition: usize, stamp: i64) -> i64 {
        stamp.saturating_mul(self.partitions() as i64).saturating_add(partition as i64)
    }

    /// The partition and the stamp of a sequence.
    pub(super) fn place_of(&self, sequence: i64) -> (usize, i64) {
        let partitions = self.partitions() as i64;
        (sequence.rem_euclid(partitions) as usize, sequence.div_euclid(partitions))
    }
}

/// An event's field in `known`.
pub(super) fn field_of(key: &Key) -> &[u8] {
    &key.as_bytes()[..20]
}

/// The start of the members that have this letter and name.
pub(super) fn named(letter: &str, name: &str) -> Vec<u8> {
    format!("{letter}{name}\0").into_bytes()
}

/// For each run of 64 slots, the lowest number that hashes into it. So a shard has as large a share
/// of the partitions as of the slots.
#[cfg(feature = "cluster")]
fn tags() -> Vec<String> {
    use std::collections::{BTreeMap, HashMap};

    use redis::cluster_routing::Slot;

    let runs: HashMap<_, _> = (0..).map_while(|slot| Some((Slot::new(slot)?, slot / 64))).collect();
    let (mut tags, mut number) = (BTreeMap::new(), 0);
    while tags.len() < runs.len() / 64 {
        let run = runs[&Slot::for_key(number.to_string())];
        tags.entry(run).or_insert_with(|| format!("{{{number}}}:"));
        number += 1;
    }
    tags.into_values().collect()
}

#[cfg(not(feature = "cluster"))]
fn tags() -> Vec<String> {
    unreachable!("a cluster's address is refused without the feature")
}
