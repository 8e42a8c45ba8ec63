//! Storing new events, and knowing copies.

use std::collections::HashSet;

use webhook_core::store::{Accepted, Claim, DedupStore, StoreError, StoreErrorKind};
use webhook_core::{Arrival, Key, Proof};

use super::layout::field_of;
use super::record::facts_of;
use super::scripts::{ACCEPT, Order, Weight, all};
use crate::RedisStore;

/// An arrival on its way into a script.
struct Entrant<'a> {
    arrival: &'a Arrival,
    facts: Vec<u8>,
    is_copy: bool,
}

impl RedisStore {
    pub(super) async fn accept_all(
        &self,
        arrivals: &[Arrival],
    ) -> Result<Vec<Accepted>, StoreError> {
        let (inbox, layout) = (&*self.inbox, &self.inbox.layout);
        let mut entrants = Vec::with_capacity(arrivals.len());
        for arrival in arrivals {
            entrants.push(Entrant { arrival, facts: self.facts(arrival)?, is_copy: false });
        }
        inbox.open().await?;
        self.find_copies(&mut entrants).await?;

        let weigh = |Entrant { arrival, facts, .. }: &Entrant<'_>| Weight {
            partition: layout.partition_of(arrival.envelope.key),
            events: 1,
            bytes: facts.len() + arrival.payload.len(),
        };
        let call = |partition, part: &[&Entrant<'_>]| {
            let claimed = part.iter().filter(|_| layout.is_whole());
            let claims = Vec::from_iter(claimed.map(|it| self.name(it.arrival.envelope.key)));
            let mut call = inbox.call_with_keys(&ACCEPT, partition, &claims);
            for Entrant { arrival, facts, is_copy } in part {
                call.arg(is_copy).arg(facts).arg(&arrival.payload[..]);
            }
            call.is_awaited = true;
            call
        };
        let answers = inbox.spread(&entrants, Order::Kept, weigh, call).await?;
        let mut stored = HashSet::new();
        let answer = |(arrival, answer): (&Arrival, u8)| match answer {
            1 if stored.insert(arrival.envelope.key) => Accepted::Stored,
            1 | 2 => Accepted::Duplicate,
            _ => Accepted::passed_over(arrival),
        };
        Ok(arrivals.iter().zip(answers).map(answer).collect())
    }

    pub(super) fn facts(&self, arrival: &Arrival) -> Result<Vec<u8>, StoreError> {
        if arrival.position.is_some()
            && let Err(error) = self.inbox.check_ordering()
        {
            return Err(StoreError::not_done(StoreErrorKind::Refused, error.inner().to_string()));
        }
        facts_of(arrival)
    }

    /// Looks at what lies outside an event's partition: its proof, its former key, and on a cluster
    /// its claim. None of that needs to be atomic with storing it. A proof that is bound to an event
    /// which then fails to be stored lets that event's retry in, and the rest is only read.
    async fn find_copies(&self, entrants: &mut [Entrant<'_>]) -> Result<(), StoreError> {
        let mut proofs = HashSet::new();
        let (mut at_once, mut afterwards) = (Vec::new(), Vec::new());
        for entrant in entrants {
            let Arrival { proof, former_key, .. } = entrant.arrival;
            // Of two events with one proof, the first gets it.
            if proof.is_some_and(|proof| !proofs.insert(proof.key)) {
                afterwards.push(entrant);
            } else if proof.is_some() || former_key.is_some() || !self.inbox.layout.is_whole() {
                at_once.push(self.look_for_copy(entrant));
            }
        }
        all(at_once).await?;
        for entrant in afterwards {
            self.look_for_copy(entrant).await?;
        }
        Ok(())
    }

    async fn look_for_copy(&self, entrant: &mut Entrant<'_>) -> Result<(), StoreError> {
        let (arrival, key) = (entrant.arrival, entrant.arrival.envelope.key);
        if let Some(Proof { key: proof, lifetime }) = arrival.proof {
            entrant.is_copy =
                self.claim(proof, Proof::token_of(key), lifetime).await? != Claim::Claimed;
        }
        if let Some(former) = arrival.former_key.as_ref().map(|former| former.key()) {
            entrant.is_copy |= self.is_done(former).await? || self.has_event(former).await?;
        }
        if !self.inbox.layout.is_whole() {
            // An event with its key outranks a done claim, so that a repeated request is told that it
            // stored it.
            entrant.is_copy |= self.is_done(key).await? && !self.has_event(key).await?;
        }
        Ok(())
    }

    pub(crate) async fn has_event(&self, key: Key) -> Result<bool, StoreError> {
        let [known, ..] = self.inbox.layout.keys(self.inbox.layout.partition_of(key));
        self.inbox.glance(known, field_of(&key)).await
    }
}
