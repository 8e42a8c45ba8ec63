//! An endpoint's messages and a message's endpoints, which are both lists of deliveries.

use std::time::Duration;

use serde::Serialize;
use serde_json::json;
use webhook_core::store::{DeliveryFilter, PublishedEntry, Tenants};
use webhook_core::{Delivery, DeliveryState, Endpoint, EventId};

use super::call::{Call, bad_query};
use super::endpoints;
use super::error::{Answer, Result, if_found};
use super::lists::{Filter, Paging, Window, lost_iterator};
use super::messages::{Message, time_of};
use crate::admin::api::values::Time;
use crate::admin::operations::{Caller, PageRequest, Walk};

/// A page ends after looking at this many deliveries, however few passed its filter.
pub(super) const MOST_SEARCHED: usize = 2_000;
/// Sequence numbers rise with time only to within this.
pub(super) const DISORDER: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Status {
    Success = 0,
    Pending = 1,
    Fail = 2,
    Sending = 3,
    Canceled = 4,
}

impl Status {
    pub(super) fn wanted(call: &Call) -> Result<Option<Self>> {
        let all = [Self::Success, Self::Pending, Self::Fail, Self::Sending, Self::Canceled];
        let named =
            |code: usize| all.get(code).copied().ok_or_else(|| bad_query("status", "it is 0 to 4"));
        call.parameter("status")?.map(named).transpose()
    }

    /// Svix has no record of what a disabled endpoint was never sent.
    pub(super) fn of(delivery: &Delivery) -> Option<Self> {
        match (delivery.state, delivery.attempts.is_empty()) {
            (DeliveryState::Delivered, _) => Some(Self::Success),
            (DeliveryState::Pending, true) => Some(Self::Pending),
            (DeliveryState::Pending, false) => Some(Self::Sending),
            (DeliveryState::Skipped, true) => None,
            (DeliveryState::Failed | DeliveryState::Skipped, _) => Some(Self::Fail),
        }
    }

    /// The states of the deliveries that can have it.
    fn states(self) -> Vec<Option<DeliveryState>> {
        match self {
            Self::Success => vec![Some(DeliveryState::Delivered)],
            Self::Pending | Self::Sending => vec![Some(DeliveryState::Pending)],
            Self::Fail => vec![Some(DeliveryState::Failed), Some(DeliveryState::Skipped)],
            Self::Canceled => Vec::new(),
        }
    }

    pub(super) fn text(self) -> &'static str {
        ["success", "pending", "fail", "sending", "canceled"][self as usize]
    }
}

/// A message or an endpoint, with how the one fared at the other.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Standing<T> {
    #[serde(flatten)]
    subject: T,
    status: u8,
    status_text: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_attempt: Option<Time>,
}

impl<T> Standing<T> {
    fn new(subject: T, status: Status, delivery: &Delivery) -> Self {
        let next_attempt = delivery.next_attempt_at.map(Time);
        Self { subject, status: status as u8, status_text: status.text(), next_attempt }
    }
}

pub(super) fn to_endpoint(endpoint: &Endpoint) -> DeliveryFilter {
    let own = DeliveryFilter::new(Tenants::One(endpoint.tenant.clone()));
    DeliveryFilter { endpoint_id: Some(endpoint.id.clone()), ..own }
}

pub(super) fn with_message(message: &PublishedEntry) -> DeliveryFilter {
    let own = DeliveryFilter::new(Tenants::One(message.tenant.clone()));
    DeliveryFilter { event_id: Some(message.id.clone()), ..own }
}

/// Deliveries one by one, the nearest first.
pub(super) struct Search<'a> {
    caller: &'a Caller,
    filter: DeliveryFilter,
    walk: Walk,
    unread: std::vec::IntoIter<Delivery>,
    pub(super) seen: usize,
}

impl<'a> Search<'a> {
    pub(super) fn new(caller: &'a Caller, filter: DeliveryFilter, walk: Walk) -> Self {
        Self { caller, filter, walk, unread: Vec::new().into_iter(), seen: 0 }
    }

    pub(super) fn of_all(caller: &'a Caller, filter: DeliveryFilter) -> Self {
        Self::new(caller, filter, Walk::new(None, true, 250))
    }

    pub(super) async fn next(&mut self) -> Result<Option<Delivery>> {
        let (caller, filter) = (self.caller, &self.filter);
        while self.unread.as_slice().is_empty() {
            let list = |page| caller.list_deliveries(filter.clone(), page);
            let Some(found) = self.walk.next(list, |it| it.sequence).await? else {
                return Ok(None);
            };
            self.unread = found.into_iter();
        }
        self.seen += 1;
        Ok(self.unread.next())
    }
}

pub(super) async fn message_of(
    caller: &Caller,
    delivery: &Delivery,
) -> Result<Option<PublishedEntry>> {
    if_found(caller.published(Some(delivery.tenant.clone()), delivery.event_id.clone()).await)
}

/// The sequence number that a search starts past, so that it does not read what is too new.
pub(super) async fn start_before(
    caller: &Caller,
    all: &DeliveryFilter,
    filter: &Filter,
) -> Result<Option<i64>> {
    let Some(before) = filter.before else { return Ok(None) };
    Ok(Some(caller.last_delivery_before(all, before + DISORDER).await? + 1))
}

pub(super) async fn of_endpoint(call: Call) -> Answer {
    let (caller, endpoint, filter) = (&call.caller, call.endpoint().await?, Filter::of(&call)?);
    let (all, paging, wanted) =
        (to_endpoint(&endpoint), Paging::in_time(&call, &filter)?, Status::wanted(&call)?);
    let goes_down = paging.goes_down();
    let past = match (&paging.past, filter.after) {
        (Some(id), _) => {
            let event_id = Some(EventId::new(id).map_err(|_| lost_iterator())?);
            let its = DeliveryFilter { event_id, ..all.clone() };
            let found = caller.list_deliveries(its, PageRequest { limit: 1, cursor: None }).await?;
            Some(found.records.first().ok_or_else(lost_iterator)?.sequence)
        }
        (None, Some(after)) if !goes_down => {
            Some(caller.last_delivery_before(&all, after - DISORDER).await?)
        }
        (None, _) => start_before(caller, &all, &filter).await?,
    };
    let is_out_of_time = |it: &Delivery| match goes_down {
        true => filter.after.is_some_and(|after| it.published_at + DISORDER < after),
        false => filter.before.is_some_and(|before| before + DISORDER < it.published_at),
    };

    let mut window = Window::new(paging, past);
    for state in wanted.map_or(vec![None], Status::states) {
        let mut search = Search::new(
            caller,
            DeliveryFilter { state, ..all.clone() },
            window.paging().walk(past),
        );
        while let Some(mut delivery) = search.next().await?.filter(|it| !is_out_of_time(it)) {
            let (place, id) = (delivery.sequence, delivery.event_id.to_string());
            let status =
                Status::of(&delivery).filter(|it| wanted.is_none_or(|wanted| wanted == *it));
            if let Some(status) = status.filter(|_| filter.takes_type(&delivery.event_type))
                && let Some(entry) = message_of(caller, &delivery).await?
                && filter.takes_time(time_of(&entry))
                && filter.takes_channels(&entry.details.channels)
            {
                delivery.attempts.clear();
                window.offer(place, id.clone(), (entry, status, delivery));
            }
            if window.ends_by(&place) {
                break;
            } else if search.seen == MOST_SEARCHED {
                window.stop_at(place, id);
                break;
            }
        }
    }

    let (rows, mut page) = window.into_rows();
    for (id, (entry, status, delivery)) in rows {
        if page.has_room() {
            let message = Message::of(caller, entry, filter.with_content).await?;
            page.push(id, &Standing::new(message, status, &delivery));
        }
    }
    page.answer()
}

pub(super) async fn of_message(call: Call) -> Answer {
    let (message, paging) = (call.message().await?, Paging::of(&call, true)?);
    let past = paging.past.clone();
    let (mut window, mut search) =
        (Window::new(paging, past), Search::of_all(&call.caller, with_message(&message)));
    while let Some(mut delivery) = search.next().await? {
        if let Some(status) = Status::of(&delivery) {
            let last_url =
                std::mem::take(&mut delivery.attempts).pop().and_then(|it| it.details.url);
            let id = delivery.endpoint_id.to_string();
            window.offer(id.clone(), id, (status, last_url, delivery));
        }
    }

    let (rows, mut page) = window.into_rows();
    for (id, (status, last_url, delivery)) in rows {
        if page.has_room() {
            // Of a deleted endpoint, only this much is known.
            let deleted = || {
                let time = Time(delivery.published_at);
                json!({
                    "id": id, "url": last_url.unwrap_or_default(), "description": "", "version": 1,
                    "disabled": true, "createdAt": time, "updatedAt": time,
                })
            };
            let endpoint = if_found(call.caller.endpoint(&delivery.endpoint_id).await)?;
            let row =
                Standing::new(endpoint.map_or_else(deleted, endpoints::shown), status, &delivery);
            page.push(id, &row);
        }
    }
    page.answer()
}
