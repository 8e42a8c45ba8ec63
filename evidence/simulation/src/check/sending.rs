use webhook_kit::send::{Attempt, Endpoint};
use webhook_kit::{Delivery, DeliveryState, SourceName};

use super::checker::Checker;
use crate::customers::Customer;
use crate::history::Step;
use crate::scenario::{CALLS_PER_ENDPOINT, DISABLE_AFTER, MAX_ATTEMPTS, RETRY_WAITS};

impl Checker<'_> {
    pub(super) fn sending(&mut self) {
        self.calls();
        for (customer, endpoint) in &self.ending.endpoints {
            let all = self.ending.deliveries.iter();
            let deliveries: Vec<_> = all.filter(|d| d.endpoint_id == endpoint.id).collect();
            self.fan_out(*customer, &deliveries);
            self.health(*customer, endpoint, &deliveries);
            for delivery in deliveries {
                self.schedule(*customer, endpoint, delivery);
                self.charges(*customer, delivery);
            }
        }
        let is_disabled = |(_, e): &&(Customer, Endpoint)| !e.health.is_enabled();
        let disabled = self.ending.endpoints.iter().filter(is_disabled).count();
        let sources = self.ending.inbox.iter().map(|record| record.envelope.source.as_str());
        let notices = sources.filter(|&source| source == SourceName::NOTICES).count();
        let seen = format!("came for {disabled} disabled endpoints");
        self.require("S4", notices == disabled, &format!("{notices} notices"), &seen);
    }

    fn calls(&mut self) {
        for step in self.steps() {
            let Step::CallBegan { customer, event, payload, in_flight, .. } = step else {
                continue;
            };
            let is_as_published =
                self.ending.sent.iter().any(|sent| sent.id == *event && sent.payload == *payload);
            self.require("S1", is_as_published, event, "was sent with another id or other bytes");
            self.require("S1", self.ending.ledger.contains(event), event, "was sent uncommitted");
            self.require("S8", *in_flight <= CALLS_PER_ENDPOINT, event, "passed the cap on calls");
            self.require("S9", customer.is_subscribed(), event, "reached the wrong endpoint");
        }
    }

    fn fan_out(&mut self, customer: Customer, deliveries: &[&Delivery]) {
        let oldest_first = deliveries.iter().rev().map(|delivery| delivery.event_id.as_str());
        let committed = self.ending.ledger.iter().filter(|_| customer.is_subscribed());
        let matches = oldest_first.eq(committed.map(String::as_str));
        self.require("S1", matches, &format!("{customer:?}"), "has not one delivery per commit");
    }

    fn health(&mut self, customer: Customer, endpoint: &Endpoint, deliveries: &[&Delivery]) {
        let count = |state| deliveries.iter().filter(|d| d.state == state).count() as u32;
        let (failed, delivered) = (count(DeliveryState::Failed), count(DeliveryState::Delivered));
        let (health, name) = (endpoint.health, format!("{customer:?}"));
        let is_right = health.consecutive_failures <= failed.min(DISABLE_AFTER)
            && (delivered > 0 || health.consecutive_failures == failed.min(DISABLE_AFTER))
            && health.is_enabled() == (health.consecutive_failures < DISABLE_AFTER);
        self.require("S4", is_right, &name, &format!("is {health:?} after {failed} failures"));
    }

    fn schedule(&mut self, customer: Customer, endpoint: &Endpoint, delivery: &Delivery) {
        let (attempts, name) = (&delivery.attempts, name(customer, delivery));
        let is_success = |attempt: &Attempt| matches!(attempt.status, Some(200..=299));
        let first_success = attempts.iter().position(is_success).map(|index| index + 1);
        let (promise, is_right) = match delivery.state {
            DeliveryState::Pending => ("S1", false),
            DeliveryState::Delivered => ("S2", first_success == Some(attempts.len())),
            DeliveryState::Failed => {
                ("S3", first_success.is_none() && attempts.len() == MAX_ATTEMPTS)
            }
            DeliveryState::Skipped => {
                ("S7", first_success.is_none() && !endpoint.health.is_enabled())
            }
        };
        let seen = format!("is {:?} after {} attempts", delivery.state, attempts.len());
        self.require(promise, is_right && attempts.len() <= MAX_ATTEMPTS, &name, &seen);
        for (pair, wait) in attempts.windows(2).zip(RETRY_WAITS) {
            let has_waited = pair[0].started_at + wait <= pair[1].started_at;
            self.require("S3", has_waited, &name, "was tried again too soon");
        }
    }

    /// Every kept attempt is a call that really ended so, and with no faults every such call is
    /// kept.
    fn charges(&mut self, customer: Customer, delivery: &Delivery) {
        let ended = self.steps().filter_map(|step| match step {
            Step::CallEnded { customer: called, event, status } => {
                (*called == customer && event == delivery.event_id.as_str()).then_some(*status)
            }
            _ => None,
        });
        let (ended, name): (Vec<_>, _) = (ended.collect(), name(customer, delivery));
        let mut remaining = ended.iter();
        let are_real = delivery.attempts.iter().all(|kept| remaining.any(|s| *s == kept.status));
        self.require("S3", are_real, &name, "was charged for a call that did not end so");
        let are_all =
            self.ending.rates.can_expire_leases() || ended.len() == delivery.attempts.len();
        self.require("S6", are_all, &name, "has a finished call that was not kept");
    }
}

fn name(customer: Customer, delivery: &Delivery) -> String {
    format!("{} to {customer:?}", delivery.event_id)
}
