//! What the buttons on an endpoint's page do.

use std::time::Duration;

use axum::response::{IntoResponse, Redirect};
use webhook_core::EndpointId;

use super::super::confirm::{Button, Choice, Confirm};
use super::super::fields::{Fields, period};
use super::super::notice::Notice;
use super::super::problem::Problem;
use super::super::show::span;
use super::super::visit::{Answer, Visit, render};
use super::pages::{SecretPage, find, path_of};
use crate::admin::operations::OperationError;

const OLD_SECRET: &str = "old_secret";
const SINCE: &str = "since";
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
    let id = visit.id(EndpointId::new)?;
    let event = visit.caller()?.send_test(&id).await?;
    Ok(Redirect::to(&visit.url(&format!("/events/{event}"))).into_response())
}

pub(super) async fn ask_disable(visit: Visit) -> Answer {
    let consequences = "It will get no events until you enable it again. Waiting and new \
                        deliveries are kept as skipped, so that you can replay them.";
    let button = Button::Dangerous("Disable endpoint");
    ask(&visit, "Disable this endpoint?", consequences, None, button).await
}

pub(super) async fn disable(visit: Visit) -> Answer {
    let id = visit.id(EndpointId::new)?;
    visit.caller()?.disable(&id).await?;
    visit.finish(&path_of(&id), Notice::Disabled)
}

pub(super) async fn ask_rotate(visit: Visit) -> Answer {
    let consequences = "The new secret is shown once, and signs every delivery from then on.";
    let button = Button::Plain("Rotate secret");
    let overlap = span(visit.caller()?.usual_overlap());
    let keep = format!("Keeps signing for {overlap}, while you switch over");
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
    let advice = &match overlap {
        Duration::ZERO => "The old secret no longer signs.".to_owned(),
        _ => format!("The old secret signs too for the next {}.", span(overlap)),
    };
    let secret = caller.rotate(&endpoint.id, Some(overlap)).await?;
    render(&SecretPage { visit: &visit, heading: "Secret rotated", advice, endpoint, secret })
}

pub(super) async fn ask_replay(visit: Visit) -> Answer {
    let consequences = "Failed and skipped deliveries start again, and those that wait for a \
                        retry are sent now. Each event keeps its id. Test events are left out.";
    let button = Button::Plain("Replay failures");
    let options = &[
        ("", "Any time"),
        ("week", "The last 7 days"),
        ("day", "The last 24 hours"),
        ("hour", "The last hour"),
    ];
    let choice = Choice { name: SINCE, legend: "Events from", options };
    ask(&visit, "Replay this endpoint’s failures?", consequences, Some(choice), button).await
}

pub(super) async fn replay(visit: Visit) -> Answer {
    let id = visit.id(EndpointId::new)?;
    let since = visit.form.read(SINCE, |name| visit.now.checked_sub(period(name)?))?;
    let count = visit.caller()?.replay(&id, since).await?;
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
