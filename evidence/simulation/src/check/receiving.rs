use std::collections::{BTreeMap, BTreeSet};

use webhook_kit::receive::Failure;
use webhook_kit::store::{EventState, InboxEntry};

use super::checker::Checker;
use crate::history::Step;
use crate::provider::{Origin, Sent};
use crate::scenario::MAX_ATTEMPTS;
use crate::sources::LEDGER;

impl<'a> Checker<'a> {
    pub(super) fn receiving(&mut self) {
        let parents = Vec::from_iter(self.ending.inbox.iter().map(|it| (it.envelope.parent(), it)));
        for sent in &self.ending.sent {
            self.acknowledgement(sent);
            self.handlers(sent);
            if let Some(record) = self.records(sent).next() {
                self.attempts(sent, record);
                self.effect(sent, record);
                self.staleness(sent, record);
                let left =
                    parents.iter().filter(|(parent, _)| *parent == Some(record.envelope.key));
                self.follow_up(sent, record, &Vec::from_iter(left.map(|(_, it)| *it)));
            }
        }
        self.ledger_order();
    }

    fn records(&self, sent: &'a Sent) -> impl Iterator<Item = &'a InboxEntry> + use<'a> {
        let id = Some(sent.id.as_str().into());
        let with_id = self.ending.inbox.iter().filter(move |record| record.envelope.event_id == id);
        with_id.filter(|record| record.envelope.parent().is_none())
    }

    fn acknowledgement(&mut self, sent: &'a Sent) {
        let was_acknowledged = self.steps().any(
            |step| matches!(step, Step::Answered { event, status: 200, .. } if *event == sent.id),
        );
        let (id, records) = (&sent.id, self.records(sent).count());
        let was_refused = !was_acknowledged && records == 0;
        match sent.origin {
            Origin::Forged => self.require("R1", was_refused, id, "was forged, and taken"),
            Origin::Replayed => self.require("R2", was_refused, id, "was too old, and taken"),
            Origin::Authentic => {
                self.require("R5", was_acknowledged, id, "was never acknowledged");
                self.require("R3", !was_acknowledged || records > 0, id, "was lost");
                self.require("R4", records <= 1, id, "has several records");
            }
        }
    }

    fn handlers(&mut self, sent: &Sent) {
        let mut effect_keys = BTreeSet::new();
        for step in self.steps() {
            if let Step::HandlerBegan { event, payload, effect_key, .. } = step
                && *event == sent.id
            {
                effect_keys.insert(*effect_key);
                self.require("R5", *payload == sent.payload, event, "changed its bytes");
            }
        }
        self.require("R8", effect_keys.len() <= 1, &sent.id, "changed its effect key");
    }

    fn attempts(&mut self, Sent { id, .. }: &Sent, record: &InboxEntry) {
        let (attempts, failures) = (record.attempts as usize, record.failures.len());
        let was_rejected =
            self.steps().any(|s| matches!(s, Step::HandlerRejected { event } if event == id));
        let adds_up = match record.state {
            EventState::Pending | EventState::Dismissed | EventState::Ignored => false,
            EventState::Done => attempts == failures + 1,
            EventState::Stale => attempts == failures,
            EventState::Dead => attempts == failures && (was_rejected || attempts >= MAX_ATTEMPTS),
        };
        let seen = format!("is {:?} after {attempts} attempts, {failures} failed", record.state);
        self.require("R6", adds_up, id, &seen);

        // Only a lease that a crash left behind can take an event past its schedule.
        let is_expiry = |failure: &Failure| failure.error == Failure::LEASE_EXPIRED;
        let is_within_schedule = record.failures.iter().skip(MAX_ATTEMPTS).all(is_expiry);
        self.require("R6", is_within_schedule, id, "ran more often than its schedule allows");
        let may_expire = self.ending.rates.can_expire_leases();
        let has_expired = record.failures.iter().any(is_expiry);
        self.require("R7", may_expire || !has_expired, id, "lost its lease with no fault");
    }

    fn effect(&mut self, Sent { id, source, .. }: &Sent, record: &InboxEntry) {
        let is_done = record.state == EventState::Done;
        let succeeded =
            self.steps().any(|s| matches!(s, Step::HandlerSucceeded { event } if event == id));
        self.require("R6", !is_done || succeeded, id, "is done, but no handler succeeded");
        let rows = self.ending.ledger.iter().filter(|row| *row == id).count();
        let expected = usize::from(is_done && *source == LEDGER);
        let seen = format!("is {:?}, with {rows} ledger rows", record.state);
        self.require("R8", rows == expected, id, &seen);
    }

    fn follow_up(&mut self, Sent { id, .. }: &Sent, record: &InboxEntry, left: &[&InboxEntry]) {
        let (key, is_done) = (Some(record.envelope.key), record.state == EventState::Done);
        let seen = format!("is {:?}, with {} follow-ups", record.state, left.len());
        self.require("R14", left.len() == usize::from(is_done), id, &seen);

        let has_ended = |it: &&InboxEntry| matches!(it.state, EventState::Done | EventState::Dead);
        self.require("R14", left.iter().all(has_ended), id, "has a follow-up that never ended");
        let is_orphan = self.steps().any(|step| {
            matches!(*step, Step::FollowUpBegan { parent, left_by } if parent == key && (!is_done || left_by != record.attempts))
        });
        self.require("R14", !is_orphan, id, "ran the follow-up of an attempt that did not succeed");
    }

    fn staleness(&mut self, sent: &Sent, record: &InboxEntry) {
        let is_overtaken = self.ending.sent.iter().any(|other| {
            (other.source, other.account) == (sent.source, sent.account)
                && other.version > sent.version
                && self.records(other).next().is_some()
        });
        let may_be_stale = sent.source == LEDGER && is_overtaken;
        let is_stale = record.state == EventState::Stale;
        self.require("R10", may_be_stale || !is_stale, &sent.id, "is stale, with nothing newer");
    }

    fn ledger_order(&mut self) {
        let mut versions = BTreeMap::new();
        for row in &self.ending.ledger {
            let Some(sent) = self.ending.sent.iter().find(|sent| sent.id == *row) else {
                self.require("R1", false, row, "is in the ledger, but was never sent");
                continue;
            };
            let before = versions.insert(sent.account, sent.version);
            self.require("R10", before <= Some(sent.version), row, "overwrote a newer version");
        }
    }
}
