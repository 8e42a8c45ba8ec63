//! What the buttons on an endpoint's page do.

use std::time::Duration;

use axum::response::{IntoResponse, Redirect};
use webhook_core::time::LONGEST_WAIT;
use webhook_core::{Endpoint, EndpointId, EventId};

use super::super::confirm::{Button, Choice, Confirm};
use super::super::fields::Fields;
use super::super::notice::Notice;
use super::super::problem::Problem;

use super::super::visit::{Answer, Visit, render};
use super::pages::{SecretPage, find, path_of};
use crate::admin::operations::OperationError;

const OLD_SECRET: &str = "old_secret";
const LOCKED: &str = "locked";
const SHOWN: &str = "shown";

async fn ask(
    visit: &Visit,
    question: &str,
    consequences: &str,
    choice: Option<Choice<'_>>,
    button: Button,
) -> Answer {
    let endpoint = find(visit).await?;
    let about = (endpoint.settings.url, path_of(&endpoint.id));
    render(&Confirm { choice, ..Confirm::new(visit, about, question, consequences, button) })
}

pub(super) async fn enable(visit: Visit) -> Answer {
    let id = visit.id(EndpointId::new)?;
    visit.caller()?.enable(&id).await?;
    visit.finish(&path_of(&id), Notice::Enabled)
}

pub(super) async fn send_test(visit: Visit) -> Answer {
    let endpoint = find(&visit).await?;
    let event = visit.caller()?.send_test(&endpoint.id, visit.form.get("event_type")).await?;
    Ok(Redirect::to(&visit.event_url(&endpoint.tenant, &event, narrowed_to(&endpoint)))
        .into_response())
}

fn narrowed_to(endpoint: &Endpoint) -> Fields {
    Fields::default().with("endpoint", endpoint.id.as_str())
}

pub(super) async fn resend(visit: Visit) -> Answer {
    let endpoint = find(&visit).await?;
    let event =
        EventId::new(visit.form.text("event_id")).map_err(|_| Problem::BadField("event_id"))?;
    visit.caller()?.resend(&endpoint.id, &event).await?;
    let query = narrowed_to(&endpoint).with("tenant", visit.tenant_name(&endpoint.tenant));
    visit.finish_at(
        &format!("/events/{event}"),
        &query.with("back", visit.back()),
        Notice::Resending,
    )
}

pub(super) async fn ask_disable(visit: Visit) -> Answer {
    let consequences = "It will get no events until you enable it again. Waiting and new \
                        deliveries are kept as skipped, so that you can replay them.";
    let button = Button::Dangerous("Disable endpoint");
    let options = &[("", "Its owner, or an operator"), ("yes", "Only an operator")];
    let choice = visit.is_operator().then_some(Choice {
        name: LOCKED,
        legend: "Who can enable it",
        options,
    });
    ask(&visit, "Disable this endpoint?", consequences, choice, button).await
}

pub(super) async fn disable(visit: Visit) -> Answer {
    let id = visit.id(EndpointId::new)?;
    visit.caller()?.disable(&id, visit.form.get(LOCKED).is_some()).await?;
    visit.finish(&path_of(&id), Notice::Disabled)
}

pub(super) async fn ask_rotate(visit: Visit) -> Answer {
    let consequences = "The new secret is shown once, and signs every delivery from then on.";
    let button = Button::Plain("Rotate secret");
    let end = visit.now + visit.caller()?.usual_overlap().min(LONGEST_WAIT);
    let keep = format!("Keeps signing until {}, while you switch over", visit.moment(&end).exact());
    let options = &[("overlap", &*keep), ("revoke", "Stops now, because it may have leaked")];
    let choice = Choice { name: OLD_SECRET, legend: "The old secret", options };
    ask(&visit, "Rotate the signing secret?", consequences, Some(choice), button).await
}

pub(super) async fn rotate(visit: Visit) -> Answer {
    let (endpoint, caller) = (&find(&visit).await?, visit.caller()?);
    let overlap = match visit.form.text(OLD_SECRET) {
        "overlap" => caller.usual_overlap(),
        "revoke" => Duration::ZERO,
        _ => return Err(Problem::BadField(OLD_SECRET)),
    };
    let secret = caller.rotate(&endpoint.id, None, Some(overlap)).await?;
    // The secret must be shown whatever the store does now, so the end is not read back.
    let end = visit.moment(&(visit.now + overlap.min(LONGEST_WAIT))).exact();
    let advice = &match overlap {
        Duration::ZERO => "The old secret no longer signs.".to_owned(),
        _ => format!("The old secret signs too until {end}."),
    };
    render(&SecretPage { visit: &visit, heading: "Secret rotated", advice, endpoint, secret })
}

pub(super) async fn ask_replay(visit: Visit) -> Answer {
    let consequences = "Failed and skipped deliveries start again. Those that wait for a retry are \
        tried now, which uses up none of their attempts. Each event keeps its id. Test events are \
        left out.";
    let button = Button::Plain("Replay failures");
    ask(&visit, "Replay this endpoint’s failures?", consequences, None, button).await
}

pub(super) async fn replay(visit: Visit) -> Answer {
    let id = visit.id(EndpointId::new)?;
    let count = visit.caller()?.replay(&id, None, None).await?;
    visit.finish(&path_of(&id), Notice::ReplayedDeliveries(count))
}

pub(super) async fn ask_delete(visit: Visit) -> Answer {
    let consequences = "Its secret and headers are removed, and waiting deliveries are never \
                        sent. Its history stays under Deliveries. This cannot be undone.";
    let button = Button::Dangerous("Delete endpoint");
    let endpoint = find(&visit).await?;
    let (hidden, about) = (
        Fields::default().with(SHOWN, endpoint.id.as_str()),
        (endpoint.settings.url, path_of(&endpoint.id)),
    );
    render(&Confirm {
        hidden,
        ..Confirm::new(&visit, about, "Delete this endpoint?", consequences, button)
    })
}

pub(super) async fn delete(visit: Visit) -> Answer {
    let id = visit.id(EndpointId::new)?;
    match visit.caller()?.delete(&id).await {
        // The form's page showed the endpoint, so another tab has deleted it since.
        Err(OperationError::NotFound(_)) if visit.form.text(SHOWN) == id.as_str() => {}
        deleted => deleted?,
    }
    visit.finish_at_list("/endpoints", Notice::Deleted)
}
