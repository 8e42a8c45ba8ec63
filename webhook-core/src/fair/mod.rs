//! Shares a process's slots and bytes among lanes, so that none holds up another.
//!
//! A lane is a member of a group: one of a tenant's endpoints, or a source, which is the only member
//! of its own group. Each free slot goes to the group that holds the fewest, and there to the member
//! that holds the fewest. A job cannot be taken back once it hangs, so it must also fit three
//! [`Pool`]s, each with a reserve for those who come later:
//!
//! - All the slots and bytes, which the groups share.
//! - What its group could have of those, which the members share.
//! - If its lane is failing, half the slots and bytes, which the groups' failing lanes share.

mod pool;
mod running;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::time::Instant;

pub use self::pool::{Holder, Pool};
pub use self::running::Load;
use self::running::{Party, Running, Usage};

/// A job, while it holds a slot.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Job<G, M> {
    /// Its group and member.
    pub lane: (G, M),
    /// The size of its payload.
    pub bytes: usize,
    /// Whether its lane's last attempt had failed when it began.
    pub is_failing: bool,
}

/// A lane that has work which can start.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Demand<G, M> {
    /// Its group and member.
    pub lane: (G, M),
    /// How many jobs it could start.
    pub due: usize,
    /// The most that it may have running.
    pub concurrency: usize,
    /// Whether its last attempt failed.
    pub is_failing: bool,
}

/// What may start now.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Shares {
    /// The index of each demand that gets slots, and how many. Serve them in this order.
    pub quotas: Vec<(usize, usize)>,
    /// Stop once the payloads add up to this. Their sizes are not known before they are leased.
    pub max_bytes: usize,
}

/// Decides what may start from what is running, what is due and the time. It does no I/O.
#[derive(Debug, Clone)]
pub struct Scheduler<G, M> {
    size: Load,
    /// How many sources there are, if each group is one.
    sources: Option<usize>,
    total: Usage,
    groups: Running<G>,
    members: Running<(G, M)>,
}

impl<G: Ord + Clone, M: Ord + Clone> Scheduler<G, M> {
    /// For any number of groups, each with any number of members.
    pub fn for_tenants(size: Load, now: Instant) -> Self {
        let (groups, members) = (Running::new(now), Running::new(now));
        Self { size, sources: None, total: Usage::default(), groups, members }
    }

    /// For this many groups of one member each. It keeps nothing for lanes that cannot come.
    pub fn for_sources(size: Load, sources: usize, now: Instant) -> Self {
        Self { sources: Some(sources), ..Self::for_tenants(size, now) }
    }

    /// Tells it the time. Lanes that have had no success for a second or two stop counting as moving.
    pub fn advance(&mut self, now: Instant) {
        self.groups.advance(now);
        self.members.advance(now);
    }

    /// Counts a job as running.
    pub fn start(&mut self, job: &Job<G, M>) {
        let usage = Usage::of_one(job.bytes, job.is_failing);
        self.total += usage;
        self.groups.start(&job.lane.0, usage);
        self.members.start(&job.lane, usage);
    }

    /// Frees what a job held.
    pub fn end(&mut self, job: &Job<G, M>, has_succeeded: bool) {
        let usage = Usage::of_one(job.bytes, job.is_failing);
        self.total -= usage;
        self.groups.end(&job.lane.0, usage, has_succeeded);
        self.members.end(&job.lane, usage, has_succeeded);
    }

    /// How many jobs could start, if each were of a group that has none running.
    pub fn free_slots(&self, is_failing: bool) -> usize {
        let free = |size: Load, used: Load| match used.bytes < size.bytes {
            true => size.slots.saturating_sub(used.slots),
            false => 0,
        };
        let all = free(self.size, self.total.all);
        if is_failing { all.min(free(self.for_failing(), self.total.failing)) } else { all }
    }

    /// The groups with running jobs that may start no more, so that a search can leave them out.
    pub fn full_groups(&self, is_failing: bool) -> impl Iterator<Item = &G> {
        let room = move |group| self.group_room(self.total, self.groups.party(group), is_failing);
        self.groups.usage.keys().filter(move |group| is_none(room(group)))
    }

    /// The same for members of the other groups, given the most that one may have running.
    pub fn full_members(&self, concurrency: usize) -> impl Iterator<Item = &M> {
        let is_full = move |lane: &(G, M)| {
            let (group, member) = (self.groups.party(&lane.0), self.members.party(lane));
            let room = self.group_room(self.total, group, false);
            let is_at_limit = member.usage.all.slots >= concurrency;
            !is_none(room) && (is_at_limit || is_none(self.member_room(room, group, member)))
        };
        self.members.usage.keys().filter(move |lane| is_full(lane)).map(|lane| &lane.1)
    }

    /// Hands out at most `most` slots. A tie goes to the earlier demand.
    pub fn share(&self, demands: &[Demand<G, M>], most: usize) -> Shares {
        let mut members = Vec::from_iter(demands.iter().map(|it| self.members.party(&it.lane)));
        let mut groups = BTreeMap::new();
        for (index, Demand { lane: (name, _), .. }) in demands.iter().enumerate() {
            let new = || (index, self.groups.party(name), BinaryHeap::new());
            let (_, _, waiting) = groups.entry(name).or_insert_with(new);
            waiting.push(Reverse((members[index].usage.all.slots, index)));
        }
        let turn = |first, group: &Party| Reverse((group.usage.all.slots, first));
        let mut turns = BinaryHeap::from_iter(groups.values().map(|(at, it, _)| turn(*at, it)));

        let (mut total, mut counts, mut order) = (self.total, vec![0; demands.len()], Vec::new());
        let (has_company, mut max_bytes) = (groups.len() > 1, usize::MAX);
        while total.all.slots - self.total.all.slots < most
            && let Some(Reverse((_, first))) = turns.pop()
            && let Some((_, group, waiting)) = groups.get_mut(&demands[first].lane.0)
        {
            group.is_alone &= !has_company;
            // Room only shrinks as slots are handed out, so a member that is refused once is out.
            while let Some(Reverse((held, index))) = waiting.pop() {
                let Demand { due, concurrency, is_failing, .. } = demands[index];
                let room = self.group_room(total, *group, is_failing);
                let room = self.member_room(room, *group, members[index]);
                if counts[index] >= due || held >= concurrency || is_none(room) {
                    continue;
                }
                for usage in [&mut total, &mut group.usage, &mut members[index].usage] {
                    *usage += Usage::of_one(0, is_failing);
                }
                order.extend((counts[index] == 0).then_some(index));
                counts[index] += 1;
                max_bytes = max_bytes.min(room.bytes);
                waiting.push(Reverse((held + 1, index)));
                turns.push(turn(first, group));
                break;
            }
        }
        Shares {
            quotas: order.into_iter().map(|index| (index, counts[index])).collect(),
            max_bytes,
        }
    }

    fn for_failing(&self) -> Load {
        Load { slots: self.size.slots.div_ceil(2), bytes: self.size.bytes.div_ceil(2) }
    }

    fn group_room(&self, total: Usage, group: Party, is_failing: bool) -> Load {
        let pools = |size: Load, used: Load| {
            let mut pools = [Pool::new(size.slots, used.slots), Pool::new(size.bytes, used.bytes)];
            match self.sources {
                Some(..=1) => pools = pools.map(|pool| Pool::keeping(pool.free, 0)),
                Some(sources) => pools[0].floor = pools[0].floor.min(sources - 1),
                None => {}
            }
            pools
        };
        let all = room(pools(self.size, total.all), group.usage.all, group);
        if !is_failing {
            return all;
        }
        // The group's successes are those of its other lanes, and say nothing of the failing ones.
        let stuck = Party { is_moving: false, ..group };
        least(all, room(pools(self.for_failing(), total.failing), group.usage.failing, stuck))
    }

    /// An eighth of what the group could have is in reserve for its other members.
    fn member_room(&self, of_group: Load, group: Party, member: Party) -> Load {
        if self.sources.is_some() {
            return of_group;
        }
        let pool = |free: usize, held: usize| Pool::keeping(free, free.saturating_add(held) / 8);
        let Load { slots, bytes } = group.usage.all;
        let pools = [pool(of_group.slots, slots), pool(of_group.bytes, bytes)];
        room(pools, member.usage.all, member)
    }
}

/// What a party that holds this much may take from a pool of slots and one of bytes.
fn room([slots, bytes]: [Pool; 2], held: Load, party: Party) -> Load {
    let holder = |held| Holder { held, is_moving: party.is_moving, is_alone: party.is_alone };
    let more = slots.room_for(holder(held.slots));
    match held.slots {
        // A first job may use the reserves, whatever its size.
        0 => Load { slots: more.max(slots.free.min(1)), bytes: bytes.free },
        _ => Load { slots: more, bytes: bytes.room_for(holder(held.bytes)) },
    }
}

fn least(one: Load, other: Load) -> Load {
    Load { slots: one.slots.min(other.slots), bytes: one.bytes.min(other.bytes) }
}

fn is_none(room: Load) -> bool {
    room.slots == 0 || room.bytes == 0
}
