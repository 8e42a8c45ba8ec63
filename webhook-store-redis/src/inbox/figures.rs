//! Counts of what is waiting, and the tallies behind the charts.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use webhook_core::SourceName;
use webhook_core::store::{Counts, SourceState, StoreError, Subject, Summary, Tally, Token};
use webhook_core::time::{micros, to_unix_micros};

use super::Partitions;
use super::layout::{FIRST, named};
use super::record::Reader;
use super::scripts::{
    CENSUS, COUNT, MEMBERS, PRUNE_TALLIES, SAVE_TALLIES, STEPS, SUBJECTS, SUMMARY, all, unreadable,
};

/// How many members one script reads, where it does nothing else with them.
const MEMBERS_AT_ONCE: usize = 1_000;

impl Partitions {
    /// The first partition's clock, in microseconds.
    pub(super) async fn now(&self) -> Result<i64, StoreError> {
        Ok(self.run::<()>(self.call(&COUNT, FIRST)).await?.now)
    }

    pub(super) async fn summary(&self, up_to: u64) -> Result<Summary, StoreError> {
        let mut summary = Summary::default();
        let each: Vec<(u64, u64, i64)> = self.ask_all(|at| self.call(&SUMMARY, at)).await?;
        for (pending, dead, longest) in each {
            summary.inbox.pending = up_to.min(summary.inbox.pending + pending);
            summary.dead_events = up_to.min(summary.dead_events + dead);
            let longest = u64::try_from(longest).ok().filter(|_| up_to > 0);
            summary.inbox.oldest = summary.inbox.oldest.max(longest.map(Duration::from_micros));
        }
        Ok(summary)
    }

    pub(super) async fn source_states(&self, up_to: u64) -> Result<Vec<SourceState>, StoreError> {
        let mut states = BTreeMap::new();
        for member in self.members(b"h", b"").await? {
            let name = SourceName::from_stored(&String::from_utf8_lossy(&member));
            states.insert(name.clone(), SourceState { is_paused: true, ..SourceState::idle(name) });
        }
        let counts = (0..self.layout.partitions()).map(|at| self.walk::<[u64; 3]>(&CENSUS, at));
        let counts = all(Vec::from_iter(counts)).await?.into_iter().flat_map(|it| it.answer);
        for (name, [pending, retrying, dead]) in counts.filter(|(_, counts)| *counts != [0; 3]) {
            let name = SourceName::from_stored(&name);
            let state = states.entry(name.clone()).or_insert_with(|| SourceState::idle(name));
            state.pending = up_to.min(state.pending + pending);
            state.retrying = up_to.min(state.retrying + retrying);
            state.dead = up_to.min(state.dead + dead);
        }
        Ok(states.into_values().collect())
    }

    pub(super) async fn save_tallies(
        &self,
        writer: Token,
        tallies: &[Tally],
    ) -> Result<(), StoreError> {
        for some in tallies.chunks(STEPS) {
            let mut call = self.call(&SAVE_TALLIES, FIRST);
            for Tally { subject, start, counts } in some {
                let name = [&prefix_of(subject)[..], &time_of(*start), writer.as_bytes()].concat();
                // As text, most counts take two bytes.
                call.arg(name).arg(<[u64; 8]>::from(*counts).map(|it| it.to_string()).join(" "));
            }
            self.ask::<()>(call).await?;
        }
        Ok(())
    }

    pub(super) async fn read_tallies(
        &self,
        subject: Option<&Subject>,
        since: SystemTime,
        width: Duration,
    ) -> Result<Vec<Tally>, StoreError> {
        let subjects = match subject {
            Some(subject) => vec![subject.clone()],
            None => {
                let names = self.subjects().await?;
                names.iter().filter_map(|name| Subject::from_stored(name.get(1..)?)).collect()
            }
        };
        let (width, mut periods) = (width.as_secs().max(1), BTreeMap::<_, Counts>::new());
        for subject in subjects {
            for member in self.members(&prefix_of(&subject), &time_of(since)).await? {
                let (start, counts) = read_tally(&member).ok_or_else(|| unreadable("tally"))?;
                let offset = start.duration_since(since).unwrap_or_default().as_secs();
                let period = since + Duration::from_secs(offset / width * width);
                *periods.entry((period, subject.clone())).or_default() += counts;
            }
        }
        let tally = |((start, subject), counts)| Tally { subject, start, counts };
        Ok(periods.into_iter().map(tally).collect())
    }

    pub(super) async fn prune_tallies(
        &self,
        age: Duration,
        limit: usize,
    ) -> Result<u64, StoreError> {
        for subjects in self.subjects().await?.chunks(STEPS) {
            let terms = (micros(age), limit.min(MEMBERS_AT_ONCE), subjects);
            if let pruned @ 1.. = self.ask(self.call(&PRUNE_TALLIES, FIRST).with(terms)).await? {
                return Ok(pruned);
            }
        }
        Ok(0)
    }

    /// Each with the `=` in front that keeps it from being empty.
    async fn subjects(&self) -> Result<Vec<String>, StoreError> {
        let found = self.walk::<u8>(&SUBJECTS, FIRST).await?.answer;
        Ok(found.into_iter().map(|(name, _)| name).collect())
    }

    /// What follows `prefix` in the first partition's members, from `lowest` on.
    async fn members(&self, prefix: &[u8], lowest: &[u8]) -> Result<Vec<Vec<u8>>, StoreError> {
        let (mut from, to) = ([b"[", prefix, lowest].concat(), [b"(", prefix, b"\xFF"].concat());
        let mut found = Vec::new();
        loop {
            let call = self.call(&MEMBERS, FIRST).with((&from, &to, MEMBERS_AT_ONCE));
            let page: Vec<Vec<u8>> = self.ask(call).await?;
            found.extend(page.iter().filter_map(|it| it.strip_prefix(prefix)).map(<[u8]>::to_vec));
            match page.last().filter(|_| page.len() == MEMBERS_AT_ONCE) {
                Some(last) => from = [b"(", &last[..]].concat(),
                None => return Ok(found),
            }
        }
    }
}

fn prefix_of(subject: &Subject) -> Vec<u8> {
    named("y=", &subject.to_stored())
}

fn time_of(time: SystemTime) -> [u8; 8] {
    to_unix_micros(time).max(0).to_be_bytes()
}

fn read_tally(member: &[u8]) -> Option<(SystemTime, Counts)> {
    let mut member = Reader(member);
    let (start, _writer) = (member.time()?, member.array::<16>()?);
    let counts = str::from_utf8(member.0).ok()?.split(' ').map(|count| count.parse().ok());
    let counts: [u64; 8] = counts.collect::<Option<Vec<_>>>()?.try_into().ok()?;
    Some((start, counts.into()))
}
