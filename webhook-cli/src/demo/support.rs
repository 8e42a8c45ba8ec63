//! The scenes of a support desk: moving a customer here, a mistyped type, and sending once more.

use reqwest::Method;
use serde_json::{Value, json};

use super::operator::text;
use super::report::{Report, times};
use super::sending::verdict;
use super::{Stage, new_secret};

const TYPES: [(&str, &str); 5] = [
    ("order.paid", "A customer has paid for an order."),
    ("order.shipped", "An order has left the warehouse."),
    ("order.refunded", "An order's money has gone back."),
    ("invoice.sent", "An invoice was sent by mail."),
    ("customer.created", "Somebody has signed up."),
];

pub(super) async fn play(stage: &Stage, report: &mut Report) -> anyhow::Result<()> {
    let title = "With a catalogue of event types, a typo is refused";
    report.play(title, mistype(stage), "“order.payed” is not among the event types").await?;

    let title = "A customer moves here with their secret, and takes order.* of one project";
    let expected = "a second import is refused; 1 of 2 events taken; their old secret verifies it";
    report.play(title, import(stage), expected).await?;

    let title = "Support finds that event, and sends it once more";
    report.play(title, resend(stage), "called 2 times; the last was manual").await
}

async fn mistype(stage: &Stage) -> anyhow::Result<String> {
    for (name, description) in TYPES {
        let declared = json!({
            "description": description,
            "schema": { "type": "object", "required": ["type", "data"] },
            "example": { "type": name, "data": { "number": 1001, "amount": 4200 } },
        });
        stage.operator.call(Method::PUT, &format!("/event-types/{name}"), Some(&declared)).await?;
    }
    Ok(match stage.endpoint("acme", "healthy", &["order.payed"]).await {
        Ok(_) => "it was saved".to_owned(),
        Err(refusal) => refusal.to_string().split('"').nth(1).unwrap_or_default().to_owned(),
    })
}

async fn import(stage: &Stage) -> anyhow::Result<String> {
    let (operator, secret) = (&stage.operator, new_secret());
    let new = json!({
        "url": stage.customer_url("stark", "healthy"), "tenant": "stark", "uid": "shop",
        "secret": secret.expose(), "event_types": ["order.*"], "channels": ["berlin"],
    });
    operator.call(Method::POST, "/webhooks", Some(&new)).await?;
    let again =
        operator.call(Method::POST, "/webhooks", Some(&new)).await.map_or("refused", |_| "taken");

    let mut taken = 0;
    for project in ["berlin", "paris"] {
        let path =
            format!("/events?tenant=stark&type=order.shipped&id={project}-1&channel={project}");
        operator.call(Method::POST, &path, Some(&json!({ "project": project }))).await?;
        taken += operator.settled(&format!("/events/{project}-1/deliveries")).await?.len();
    }

    let verdict = verdict(stage, "berlin-1", &secret)?;
    Ok(format!("a second import is {again}; {taken} of 2 events taken; their old secret {verdict}"))
}

async fn resend(stage: &Stage) -> anyhow::Result<String> {
    let operator = &stage.operator;
    let first = async |list: &str| operator.get(list).await.map(|mut page| page["items"][0].take());
    let (event, endpoint) =
        (first("/events?channel=berlin").await?, first("/webhooks?uid=shop").await?);
    let (id, path) = (text(&event, "id")?, format!("/webhooks/{}/resend", text(&endpoint, "id")?));
    operator.call(Method::POST, &path, Some(&json!({ "event_id": id }))).await?;
    loop {
        if let Value::Bool(is_manual) =
            first(&format!("/events/{id}/deliveries")).await?["attempts"][1]["manual"]
        {
            let calls = times(stage.customers.calls_with("webhook-id", id).len());
            return Ok(format!(
                "called {calls}; the last was {}",
                if is_manual { "manual" } else { "not" }
            ));
        }
        tokio::time::sleep(std::time::Duration::from_millis(20)).await;
    }
}
