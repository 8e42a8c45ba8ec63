//! Finding due events, leasing them, and ending their leases.

use std::collections::BTreeMap;
use std::time::Duration;

use webhook_core::store::{
    Due, DueSource, Ending, Fenced, Lease, LeaseRequest, LeasedEvent, MANY, Quota, Settlement,
    SourceLine, StoreError, StoreErrorKind,
};
use webhook_core::time::{from_unix_micros, micros};
use webhook_core::{Arrival, Failure, RateLimit, SourceName};

use super::Partitions;
use super::layout::FIRST;
use super::record::{Record, letter_of};
use super::scripts::{BYTES, EXTEND, GATE, LEASE, Order, PAUSE, Reply, SETTLE, STEPS, Weight, all};
use crate::RedisStore;

/// A worker takes a short answer for the end of a backlog, and searches again. This many fill the
/// requests of one that runs 500 handlers.
const LEASE_STEPS: usize = STEPS * 3 / 2;

/// What a lease request asks of one partition.
#[derive(Default)]
struct Part {
    quotas: Vec<Quota>,
    bytes: usize,
    may_overshoot: bool,
}

/// A settlement on its way into a script.
struct Closing<'a> {
    settlement: &'a Settlement,
    /// Those of its follow-ups.
    facts: Vec<Vec<u8>>,
}

impl Partitions {
    pub(super) async fn due_sources(&self) -> Result<Due<DueSource>, StoreError> {
        self.sweep().await?;
        let ask = |source| Quota { source, limit: 1, rate_limit: None };
        let quotas = Vec::from_iter(self.lookout.sources().into_iter().map(ask));
        let Reply { now, answer } = self.gate(&quotas).await?;
        let line = |(Quota { source, .. }, (allowed, opens_at)): (Quota, (usize, i64))| {
            let (due, first) = self.lookout.outlook(&source, now).filter(|_| allowed > 0)?;
            Some(SourceLine {
                source: DueSource { name: source, due: due.min(MANY) },
                next_due: from_unix_micros(first),
                allowed_at: Some(from_unix_micros(opens_at)),
            })
        };
        Ok(Due::of_sources(quotas.into_iter().zip(answer).filter_map(line), from_unix_micros(now)))
    }

    /// How much of each quota may start now, which is spent, and when its rate limit opens.
    async fn gate(&self, quotas: &[Quota]) -> Result<Reply<Vec<(usize, i64)>>, StoreError> {
        let mut whole = Reply { now: 0, answer: Vec::new() };
        for some in quotas.chunks(STEPS) {
            let call = some.iter().fold(self.call(&GATE, FIRST), |call, it| call.with(terms(it)));
            let Reply { now, answer } = self.run::<Vec<(usize, i64)>>(call).await?;
            whole.now = now;
            whole.answer.extend(answer);
        }
        Ok(whole)
    }

    pub(super) async fn lease(
        &self,
        request: &LeaseRequest,
    ) -> Result<Vec<LeasedEvent>, StoreError> {
        let LeaseRequest { quotas, max_bytes, is_repeat, token: _, duration: _ } = request;
        if self.layout.is_whole() {
            let part = Part { quotas: quotas.clone(), bytes: *max_bytes, may_overshoot: true };
            return self.lease_from(FIRST, part, request).await;
        }
        if *is_repeat {
            let everywhere = (0..self.layout.partitions()).map(|at| (at, Part::default()));
            let earlier = self.lease_parts(everywhere.collect(), request).await?;
            if !earlier.is_empty() {
                return Ok(earlier);
            }
        }
        self.sweep().await?;
        let without_rate = |quota: &Quota| Quota { rate_limit: None, ..quota.clone() };
        let Reply { now, answer } =
            self.gate(&Vec::from_iter(quotas.iter().map(without_rate))).await?;
        let mut quotas = quotas.clone();
        quotas.iter_mut().zip(answer).for_each(|(quota, (allowed, _))| quota.limit = allowed);
        // A rate is spent before the partitions are asked, and so only on events that seem to be there.
        if quotas.iter().any(|quota| quota.rate_limit.is_some()) {
            for quota in &mut quotas {
                quota.limit = self.lookout.next(&quota.source, quota.limit, now).len();
            }
            let allowed = self.gate(&quotas).await?.answer;
            quotas.iter_mut().zip(allowed).for_each(|(quota, (allowed, _))| quota.limit = allowed);
        }
        self.lease_parts(self.plan(&quotas, *max_bytes, now), request).await
    }

    /// Shares the quotas and the bytes among the partitions that have the next turns.
    fn plan(&self, quotas: &[Quota], max_bytes: usize, now: i64) -> BTreeMap<usize, Part> {
        let (mut parts, mut bytes, mut last) = (BTreeMap::<usize, Part>::new(), 0, None);
        for Quota { source, limit, .. } in quotas {
            for (partition, turn) in self.lookout.next(source, *limit, now) {
                if last.is_some() && bytes >= max_bytes {
                    break;
                }
                let part = parts.entry(partition).or_default();
                if part.bytes >= BYTES {
                    continue;
                }
                match part.quotas.last_mut().filter(|quota| quota.source == *source) {
                    Some(quota) => quota.limit += 1,
                    None => part.quotas.push(Quota {
                        source: source.clone(),
                        limit: 1,
                        rate_limit: None,
                    }),
                }
                (part.bytes, bytes, last) =
                    (part.bytes + turn.size, bytes + turn.size, Some(partition));
            }
        }
        // Another worker may take those very events first, and the next ones may be larger.
        let spare = max_bytes.saturating_sub(bytes) / parts.len().max(1);
        for (partition, part) in &mut parts {
            part.bytes += spare.min(BYTES.saturating_sub(part.bytes));
            part.may_overshoot = last == Some(*partition);
        }
        parts
    }

    async fn lease_parts(
        &self,
        parts: BTreeMap<usize, Part>,
        request: &LeaseRequest,
    ) -> Result<Vec<LeasedEvent>, StoreError> {
        let calls = parts.into_iter().map(|(at, part)| self.lease_from(at, part, request));
        Ok(all(Vec::from_iter(calls)).await?.into_iter().flatten().collect())
    }

    async fn lease_from(
        &self,
        partition: usize,
        Part { quotas, bytes, may_overshoot }: Part,
        request: &LeaseRequest,
    ) -> Result<Vec<LeasedEvent>, StoreError> {
        let mut call = self.call(&LEASE, partition);
        call.arg(request.token.as_bytes()).arg(micros(request.duration));
        call.arg(Failure::LEASE_EXPIRED).arg(LEASE_STEPS);
        call.arg(if may_overshoot { bytes.min(BYTES) } else { bytes }).arg(may_overshoot);
        call.arg(self.layout.is_whole());
        let call = quotas.iter().fold(call, |call, quota| call.with(terms(quota)));
        let Reply { now, answer } = self.run::<Vec<[Vec<u8>; 4]>>(call).await?;
        let leased = |[stamp, record, failures, payload]: [Vec<u8>; 4]| {
            let sequence = |stamp| self.layout.sequence(partition, stamp);
            let record = Record::read([&stamp, &record, &failures], sequence, now)?;
            let lease = Lease::new(record.entry.sequence, request.token);
            Ok(record.into_leased(lease, payload.into()))
        };
        answer.into_iter().map(leased).collect()
    }

    pub(super) async fn extend(
        &self,
        leases: &[Lease],
        duration: Duration,
    ) -> Result<Vec<Fenced>, StoreError> {
        let place = |lease: &Lease| self.layout.place_of(lease.sequence);
        let weigh = |lease: &Lease| Weight { partition: place(lease).0, events: 1, bytes: 0 };
        let call = |partition, part: &[&Lease]| {
            let mut call = self.call(&EXTEND, partition).with(micros(duration));
            for lease in part {
                call.arg(&place(lease).1.to_be_bytes()).arg(lease.token.as_bytes());
            }
            call
        };
        self.spread(leases, Order::Any, weigh, call).await.map(fenced)
    }

    pub(super) async fn set_paused(
        &self,
        source: &SourceName,
        is_paused: bool,
    ) -> Result<(), StoreError> {
        self.ask(self.call(&PAUSE, FIRST).with((source.as_str(), is_paused))).await
    }
}

impl RedisStore {
    pub(super) async fn settle(&self, all: &[Settlement]) -> Result<Vec<Fenced>, StoreError> {
        let (inbox, layout) = (&*self.inbox, &self.inbox.layout);
        let place = |settlement: &Settlement| layout.place_of(settlement.lease.sequence);
        let mut closings = Vec::with_capacity(all.len());
        for settlement in all {
            let mut keys = settlement.follow_ups.iter().map(|it| it.envelope.key);
            if keys.any(|key| layout.partition_of(key) != place(settlement).0) {
                let cause = "a follow-up's key must be derived from its parent's";
                return Err(StoreError::not_done(StoreErrorKind::Refused, cause));
            }
            let facts = settlement.follow_ups.iter().map(|it| self.facts(it));
            closings.push(Closing { settlement, facts: facts.collect::<Result<_, _>>()? });
        }
        let weigh = |Closing { settlement, facts }: &Closing<'_>| Weight {
            partition: place(settlement).0,
            events: 1 + facts.len(),
            bytes: settlement.follow_ups.iter().map(|it| it.payload.len()).sum(),
        };
        let call = |partition, part: &[&Closing<'_>]| {
            let mut call = inbox.call(&SETTLE, partition);
            for Closing { settlement, facts } in part {
                call.arg(&place(settlement).1.to_be_bytes()).arg(ending_of(settlement));
                let mut previous = None;
                for (Arrival { payload, .. }, facts) in settlement.follow_ups.iter().zip(facts) {
                    let is_repeated = previous.replace(payload) == Some(payload);
                    call.arg(facts).arg(if is_repeated { &[] } else { &payload[..] });
                }
            }
            call
        };
        inbox.spread(&closings, Order::Any, weigh, call).await.map(fenced)
    }
}

/// A source's name, its rate limit or else zero, and its quota.
fn terms(Quota { source, limit, rate_limit }: &Quota) -> (&str, u32, u32) {
    let limit = u32::try_from(*limit).unwrap_or(u32::MAX);
    (source.as_str(), rate_limit.map_or(0, RateLimit::get), limit)
}

fn ending_of(Settlement { lease, outcome, follow_ups }: &Settlement) -> Vec<u8> {
    let Ending { state, refund, wait, error } = outcome.ending();
    [
        &lease.token.as_bytes()[..],
        &[letter_of(state), refund],
        &micros(wait).to_be_bytes(),
        &(follow_ups.len() as u32).to_be_bytes(),
        &[error.is_some().into()],
        error.unwrap_or_default().as_bytes(),
    ]
    .concat()
}

fn fenced(answers: Vec<u8>) -> Vec<Fenced> {
    answers.into_iter().map(|answer| Fenced::applied_if(answer == 1)).collect()
}
