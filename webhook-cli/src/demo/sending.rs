//! The sending scenes: the demo publishes, and then looks at what its customers got.

use std::collections::BTreeMap;
use std::time::SystemTime;

use reqwest::Method;
use serde_json::{Value, json};
use webhook_kit::{Request, Secret, SourceName, providers};

use super::Stage;
use super::operator::{Endpoint, text};
use super::report::{Report, times};

pub(super) async fn play(stage: &Stage, report: &mut Report) -> anyhow::Result<()> {
    let healthy = stage.endpoint("acme", "healthy", &["order.paid"]).await?;
    let flaky = stage.endpoint("acme", "flaky", &["invoice.sent"]).await?;
    let down = stage.endpoint("globex", "down", &[]).await?;

    let title = "A published event is signed and delivered";
    let expected = "delivered; called once (200); the customer's secret verifies it";
    report.play(title, deliver(stage, "order.paid", &healthy), expected).await?;

    let title = "A failing endpoint is called again, with the same id and bytes";
    let expected = "delivered; called 3 times (503, 503, 200); the customer's secret verifies it";
    report.play(title, deliver(stage, "invoice.sent", &flaky), expected).await?;

    let title = "The customer's secret is rotated";
    let expected = "the old secret verifies it; the new secret verifies it";
    report.play(title, rotate(stage, &healthy), expected).await?;

    let title = "An endpoint that stays down is disabled, and your application is told";
    let expected = "10 failed; called 70 times; disabled for too_many_failures; told once";
    report.play(title, exhaust(stage, &down), expected).await?;

    let title = "A test event gets one attempt, also while the endpoint is disabled";
    let expected = "failed; called once (502); failures in a row stay at 10";
    report.play(title, test(stage, &down), expected).await?;

    let title = "The customer corrects the URL, enables the endpoint and replays";
    let expected = "11 replayed, with 1 that was skipped meanwhile; 11 delivered";
    report.play(title, recover(stage, &down), expected).await
}

async fn deliver(stage: &Stage, event_type: &str, to: &Endpoint) -> anyhow::Result<String> {
    let id = stage.operator.publish("acme", event_type, json!({ "amount": 4200 })).await?;
    let outcome = outcome(stage, &id).await?;
    Ok(format!("{outcome}; the customer's secret {}", verdict(stage, &id, &to.secret)?))
}

async fn rotate(stage: &Stage, endpoint: &Endpoint) -> anyhow::Result<String> {
    let rotated = stage.operator.post(&format!("{}/rotate-secret", endpoint.path)).await?;
    let id = stage.operator.publish("acme", "order.paid", json!({ "amount": 1800 })).await?;
    outcome(stage, &id).await?;
    let old = verdict(stage, &id, &endpoint.secret)?;
    let new = verdict(stage, &id, &Secret::new(text(&rotated, "secret")?))?;
    Ok(format!("the old secret {old}; the new secret {new}"))
}

async fn exhaust(stage: &Stage, endpoint: &Endpoint) -> anyhow::Result<String> {
    let mut ids = Vec::new();
    for number in 1..=10 {
        ids.push(stage.operator.publish("globex", "order.paid", json!({ "order": number })).await?);
    }
    let states = states(stage, endpoint).await?;
    let calls = ids.iter().map(|id| stage.customers.calls_with("webhook-id", id).len()).sum();
    let now = stage.operator.get(&endpoint.path).await?;
    stage.operator.settled(&format!("/inbox?source={}", SourceName::NOTICES)).await?;
    let notices = stage.application.calls_with("webhook-event-type", "endpoint.disabled").len();
    let reason = now["disabled_reason"].as_str().unwrap_or("nothing");
    Ok(format!("{states}; called {}; disabled for {reason}; told {}", times(calls), times(notices)))
}

async fn test(stage: &Stage, endpoint: &Endpoint) -> anyhow::Result<String> {
    let sent = stage.operator.post(&format!("{}/test", endpoint.path)).await?;
    let outcome = outcome(stage, text(&sent, "event_id")?).await?;
    let failures = stage.operator.get(&endpoint.path).await?["consecutive_failures"].take();
    Ok(format!("{outcome}; failures in a row stay at {failures}"))
}

async fn recover(stage: &Stage, endpoint: &Endpoint) -> anyhow::Result<String> {
    let (operator, path) = (&stage.operator, &endpoint.path);
    operator.publish("globex", "order.paid", json!({ "order": 11 })).await?;
    let skipped = operator.settled(&format!("{path}/deliveries?state=skipped")).await?.len();

    let change = json!({ "url": stage.customer_url("globex", "healthy") });
    operator.call(Method::PATCH, path, Some(&change)).await?;
    operator.post(&format!("{path}/enable")).await?;
    let replayed = operator.post(&format!("{path}/replay")).await?["replayed"].take();
    let states = states(stage, endpoint).await?;
    Ok(format!("{replayed} replayed, with {skipped} that was skipped meanwhile; {states}"))
}

/// How an event's one delivery ended, and what the customer saw of it.
async fn outcome(stage: &Stage, event_id: &str) -> anyhow::Result<String> {
    let deliveries = stage.operator.settled(&format!("/events/{event_id}/deliveries")).await?;
    let [delivery] = &deliveries[..] else { return Ok(format!("{} deliveries", deliveries.len())) };
    let calls = stage.customers.calls_with("webhook-id", event_id);
    let is_unchanged = calls.windows(2).all(|pair| pair[0].0.body == pair[1].0.body);
    anyhow::ensure!(is_unchanged, "the payload changed");
    let answers = Vec::from_iter(calls.iter().map(|(_, status)| status.as_str())).join(", ");
    Ok(format!("{}; called {} ({answers})", text(delivery, "state")?, times(calls.len())))
}

/// How many of an endpoint's deliveries ended in each state, test events aside.
async fn states(stage: &Stage, endpoint: &Endpoint) -> anyhow::Result<String> {
    let deliveries = stage.operator.settled(&format!("{}/deliveries", endpoint.path)).await?;
    let is_real = |delivery: &&Value| delivery["event_type"] != "webhook.test";
    let mut counts = BTreeMap::<_, usize>::new();
    for delivery in deliveries.iter().filter(is_real) {
        *counts.entry(text(delivery, "state")?).or_default() += 1;
    }
    Ok(Vec::from_iter(counts.iter().map(|(state, count)| format!("{count} {state}"))).join(", "))
}

pub(super) fn verdict(
    stage: &Stage,
    event_id: &str,
    secret: &Secret,
) -> anyhow::Result<&'static str> {
    let verifier = providers::standard([secret.clone()])?;
    let calls = stage.customers.calls_with("webhook-id", event_id);
    let passes = calls.iter().all(|(call, _)| {
        verifier.verify(&Request::new(&call.headers, &call.body), SystemTime::now()).is_ok()
    });
    Ok(if passes && !calls.is_empty() { "verifies it" } else { "does not verify it" })
}
