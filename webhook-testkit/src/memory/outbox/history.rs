//! Lists and figures of what was sent.

use std::cmp::Reverse;

use webhook_core::store::{
    CallFigure, DeliveryFilter, EndpointFigures, Page, PublishedEntry, PublishedFilter,
};
use webhook_core::{Attempt, Delivery, DeliveryState, EndpointId};

use super::records::{Published, Records};

impl Records {
    /// Newest first.
    fn deliveries(&self) -> impl Iterator<Item = &Delivery> {
        self.jobs.values().rev().filter(|job| job.resend_of.is_none()).map(|job| &job.delivery)
    }

    pub(super) fn list(&self, filter: &DeliveryFilter, page: Page) -> Vec<Delivery> {
        let passes = |delivery: &&Delivery| {
            delivery.sequence < page.below()
                && filter.tenants.includes(&delivery.tenant)
                && filter.endpoint_id.as_ref().is_none_or(|id| *id == delivery.endpoint_id)
                && filter.event_id.as_ref().is_none_or(|id| *id == delivery.event_id)
                && filter.state.is_none_or(|state| state == delivery.state)
        };
        let mut bytes = 0;
        let if_it_fits = |mut delivery: Delivery| {
            let has_room = bytes < Delivery::BYTES_ON_A_PAGE;
            bytes += delivery.attempts.iter().map(weight).sum::<usize>();
            delivery.earlier_attempts =
                delivery.attempts.len().saturating_sub(Delivery::LISTED_ATTEMPTS);
            delivery.attempts.drain(..delivery.earlier_attempts);
            let older = delivery.attempts.iter_mut().rev().skip(Delivery::LISTED_BODIES);
            older.for_each(|attempt| attempt.response_body.clear());
            has_room.then_some(delivery)
        };
        self.deliveries().filter(passes).take(page.limit()).cloned().map_while(if_it_fits).collect()
    }

    pub(super) fn list_published(
        &self,
        filter: &PublishedFilter,
        page: Page,
    ) -> Vec<PublishedEntry> {
        let PublishedFilter { tenants, id, event_type, channel, since, until, only_taken } = filter;
        let passes = |it: &PublishedEntry| {
            it.sequence < page.below()
                && tenants.includes(&it.tenant)
                && id.as_ref().is_none_or(|id| *id == it.id)
                && (event_type.is_none() || *event_type == it.event_type)
                && channel.as_ref().is_none_or(|channel| it.details.channels.contains(channel))
                && since.is_none_or(|since| since <= it.published_at)
                && until.is_none_or(|until| it.published_at < until)
                && (it.is_taken || !only_taken)
        };
        let mut found = Vec::from_iter(self.published.values().map(entry).filter(passes));
        found.sort_by_key(|entry| Reverse(entry.sequence));
        found.truncate(page.limit());
        found
    }

    pub(super) fn figures(&self, id: &EndpointId) -> EndpointFigures {
        let own = || self.deliveries().filter(|delivery| delivery.endpoint_id == *id);
        let is_missed = |it: &&Delivery| {
            matches!(it.state, DeliveryState::Failed | DeliveryState::Skipped)
                && !it.event_type.is_test()
        };
        let newest = own().take(EndpointFigures::DELIVERIES);
        let attempts =
            newest.flat_map(|it| it.attempts.iter().rev().take(EndpointFigures::ATTEMPTS));
        let call = |it: &Attempt| CallFigure {
            started_at: it.started_at,
            duration: it.duration,
            has_succeeded: it.has_succeeded(),
        };
        EndpointFigures {
            missed: EndpointFigures::MOST_MISSED.min(own().filter(is_missed).count() as u64),
            calls: attempts.map(call).collect(),
        }
    }
}

fn weight(attempt: &Attempt) -> usize {
    let details = attempt.details.to_stored().unwrap_or_default();
    Delivery::BYTES_OF_AN_ATTEMPT + attempt.response_body.len() + details.len()
}

fn entry(Published { sequence, publication, at, deliveries }: &Published) -> PublishedEntry {
    let event = publication.event.clone();
    PublishedEntry {
        sequence: *sequence,
        tenant: event.tenant,
        id: event.id,
        event_type: Some(event.event_type),
        content_type: event.content_type,
        details: event.details,
        published_at: *at,
        is_taken: !deliveries.is_empty(),
    }
}
