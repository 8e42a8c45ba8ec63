//! Finds an id that was searched for under the wrong filter or tab.

use axum::response::{IntoResponse, Redirect, Response};
use webhook_core::store::{DeliveryFilter, InboxFilter, Tenants};
use webhook_core::{EventId, Key};

use super::fields::Fields;
use super::notice::Notice;
use super::problem::Problem;
use super::visit::Visit;
use crate::admin::operations::PageRequest;

/// For a list that came out empty: the way to where the query's `event_id` can be seen, if anywhere.
pub(super) async fn elsewhere(visit: &Visit) -> Result<Option<Response>, Problem> {
    let Some(id) = visit.query.get("event_id").filter(|_| visit.query.get("cursor").is_none())
    else {
        return Ok(None);
    };
    let by_id = Fields::default().with("event_id", id);
    let lead_to = |path: &str| visit.finish_at(path, &by_id, Notice::FoundElsewhere).map(Some);
    if let Ok(operator) = visit.operator() {
        let all = InboxFilter::new(Tenants::All);
        // An application knows a forwarded event by our key, which it gets as `webhook-id`.
        if let Ok(key) = id.parse::<Key>()
            && operator.count_events(&InboxFilter { key: Some(key), ..all.clone() }, 1).await? > 0
        {
            return Ok(Some(Redirect::to(&visit.url(&format!("/inbox/{key}"))).into_response()));
        }
        if operator.count_events(&InboxFilter { event_id: Some(id.into()), ..all }, 1).await? > 0 {
            return lead_to("/inbox");
        }
    }
    if let Some(id) = EventId::new(id).ok().filter(|_| visit.site.backend.sends()) {
        let filter = DeliveryFilter { event_id: Some(id), ..DeliveryFilter::new(Tenants::All) };
        let page = PageRequest { limit: 1, cursor: None };
        if !visit.caller()?.list_deliveries(filter, page).await?.records.is_empty() {
            return lead_to("/deliveries");
        }
    }
    Ok(None)
}
