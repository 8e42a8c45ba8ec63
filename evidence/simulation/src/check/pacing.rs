use std::time::Duration;

use super::checker::Checker;
use crate::customers::{Customer, RATE_LIMIT};
use crate::history::{Entry, Step};
use crate::scenario::LEASE;

impl<'a> Checker<'a> {
    pub(super) fn pacing(&mut self) {
        self.rate();
        self.order();
    }

    fn calls_to(&self, called: Customer) -> Vec<(Duration, &'a String)> {
        let call = |entry: &'a Entry| match &entry.step {
            Step::CallBegan { customer, event, .. } if *customer == called => {
                Some((entry.at, event))
            }
            _ => None,
        };
        self.ending.history.iter().filter_map(call).collect()
    }

    /// The limit counts leases. A call whose lease's reply was lost starts up to a lease later.
    fn rate(&mut self) {
        let calls = self.calls_to(Customer::Limited);
        let slack = if self.ending.rates.can_delay_calls() { LEASE } else { Duration::ZERO };
        for (first, (from, _)) in calls.iter().enumerate() {
            for (count, (to, event)) in (1_u32..).zip(&calls[first..]) {
                let most = f64::from(RATE_LIMIT) * ((*to - *from + slack).as_secs_f64() + 1.0);
                self.require("S13", f64::from(count) <= most, event, "passed the rate limit");
            }
        }
    }

    /// Each handler's commit publishes one event, so the ledger has the order of publication.
    fn order(&mut self) {
        let place = |event: &String| self.ending.ledger.iter().position(|row| row == event);
        for pair in self.calls_to(Customer::Ordered).windows(2) {
            let is_in_order = place(pair[0].1) <= place(pair[1].1);
            self.require("S14", is_in_order, pair[1].1, "was called after a later event");
        }
        for step in self.steps() {
            if let Step::CallOverlapped { event } = step {
                let is_excused = self.ending.rates.can_delay_calls();
                self.require("S14", is_excused, event, "was called during another call");
            }
        }
    }
}
