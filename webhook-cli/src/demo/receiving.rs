//! The receiving scenes: the demo plays a provider, and then looks at what came of each request.

use std::time::Duration;

use serde_json::json;

use super::Stage;
use super::answers::FLAKY_TYPE;
use super::operator::text;
use super::provider::{Post, SHOP};
use super::report::{Report, times};

pub(super) async fn play(stage: &Stage, report: &mut Report) -> anyhow::Result<()> {
    let order = |version| json!({ "id": "order_1", "version": version, "amount": 4200 });
    let updated = Post::new(SHOP, "evt_1", "order.updated", order(2));
    let forged = Post { id: "evt_2".into(), is_forged: true, ..updated.clone() };
    let an_hour_ago = updated.time - Duration::from_secs(3600);
    let replayed = Post { id: "evt_3".into(), time: an_hour_ago, ..updated.clone() };
    let flaky = Post::new(SHOP, "evt_4", FLAKY_TYPE, json!({ "id": "invoice_1", "version": 1 }));
    let late = Post::new(SHOP, "evt_5", "order.created", order(1));

    let handled_once = "answered 200; stored once, now done; handler ran once (200)";
    let refused = "answered 401; not stored; handler never ran";
    let retried = "answered 200; stored once, now done; handler ran 3 times (500, 500, 200)";
    let skipped = "answered 200; stored once, now stale; handler never ran";
    for (title, post, expected) in [
        ("A signed event is accepted", &updated, handled_once),
        ("The provider sends it again, and the duplicate is absorbed", &updated, handled_once),
        ("A forgery, signed with another secret, is refused", &forged, refused),
        ("An old request, signed an hour ago, is refused", &replayed, refused),
        ("A failing handler is retried until it succeeds", &flaky, retried),
        ("An older version of the order comes late, and is skipped", &late, skipped),
    ] {
        report.play(title, observe(stage, post), expected).await?;
    }
    Ok(())
}

async fn observe(stage: &Stage, post: &Post) -> anyhow::Result<String> {
    let status = stage.providers.send(post).await?;
    let stored = match &stage.operator.settled(&format!("/inbox?event_id={}", post.id)).await?[..] {
        [] => "not stored".into(),
        all @ [first, ..] => format!("stored {}, now {}", times(all.len()), text(first, "state")?),
    };
    let calls = stage.application.calls_with("webhook-event-id", &post.id);
    anyhow::ensure!(calls.iter().all(|(call, _)| call.body == post.body()), "the payload changed");
    let answers: Vec<_> = calls.iter().map(|(_, status)| status.as_str()).collect();
    let handled = match calls.len() {
        0 => "never ran".into(),
        count => format!("ran {} ({})", times(count), answers.join(", ")),
    };
    Ok(format!("answered {status}; {stored}; handler {handled}"))
}
