//! Which mode a source gets, and what a change of mode does to its events.

use reqwest::Method;
use serde_json::json;

use crate::harness::*;

fn inline_to(target: &Target) -> String {
    format!("{}mode = 'inline'\n{ADMIN}", crm_to(target))
}

fn ids(target: &Target) -> Vec<String> {
    target.calls().iter().map(|call| call.event_id().to_owned()).collect()
}

on_stores!(going_inline_strands_no_event_and_repeats_none: sqlite, postgres, redis_inbox);
async fn going_inline_strands_no_event_and_repeats_none(store: TestStore) {
    let before = Target::replying(&[Reply::Abort]).await;
    let mut durable = Setup::on(&store, &crm_to(&before)).serve().await;
    for id in ["dead", "done"] {
        durable.deliver(&event(id, "{}")).await;
        store.settled_events().await;
    }
    durable.stop(Signal::TERM).await;
    let mut without_target = Setup::on(&store, CRM).serve().await;
    without_target.deliver(&event("pending", "{}")).await;
    without_target.stop(Signal::TERM).await;

    let after = Target::replying(&[Reply::Held]).await;
    let node = Setup::on(&store, &inline_to(&after)).serve().await;
    after.wait_for(1).await;
    for copy in ["pending", "done", "dead"] {
        node.deliver(&event(copy, "{}")).await;
    }
    after.release();
    assert_eq!(node.admin().call(Method::POST, "/inbox/replay", json!({})).await.1["replayed"], 1);
    let states = Vec::from_iter(store.settled_events().await.iter().map(|e| e.state.as_str()));
    node.deliver(&event("new", "{}")).await;

    assert_eq!(states, ["done"; 3]);
    assert_eq!(ids(&after), ["pending", "dead", "new"]);
    assert!(!node.process.log().contains("ERROR"), "{}", node.process.log());
}

on_stores!(going_durable_repeats_no_event: sqlite, postgres, redis_inbox, cluster_inbox);
async fn going_durable_repeats_no_event(store: TestStore) {
    let target = Target::replying(&[Reply::Status(500)]).await;
    let mut inline = Setup::on(&store, &inline_to(&target)).serve().await;
    assert_eq!(inline.post(&event("failed", "{}")).await, 503);
    inline.deliver(&event("done", "{}")).await;
    inline.stop(Signal::TERM).await;

    let node = Setup::on(&store, &crm_to(&target)).serve().await;
    for copy in ["done", "failed"] {
        node.deliver(&event(copy, "{}")).await;
    }

    assert_eq!(store.settled_events().await.len(), 1);
    assert_eq!(ids(&target), ["failed", "done", "failed"]);
}

/// Checks a source on Redis, which opens no connection.
async fn check_on_redis(provider: &str, more: &str) -> Finished {
    let config = format!(
        "store = 'redis://127.0.0.1'\n[sources.a]\nprovider = '{provider}'\n\
         secret_env = ['CRM_SECRET']\nforward_to = 'http://127.0.0.1/'\n{more}\n"
    );
    Setup::new(&config).run("serve --config webhook.toml --check").await
}

#[tokio::test]
async fn inline_is_no_default_for_a_provider_that_would_lose_events_by_it() {
    let scheme = "scheme = { signature_header = 'X-Signature', signed_content = '{body}' }";
    for (provider, more, cause) in [
        ("github", "", "github never retries"),
        ("gitlab", "", "gitlab never retries"),
        ("twilio", "public_url = 'https://example.test/in/a'", "only 15 s"),
        ("lemonsqueezy", "", "only 155 s"),
        ("custom", scheme, "retry_horizon"),
    ] {
        let Finished { code, stderr, .. } = check_on_redis(provider, more).await;
        assert_eq!(code, Some(2), "{stderr}");
        for fragment in ["sources.a.mode:", cause, "`mode = \"inline\"`"] {
            assert!(stderr.contains(fragment), "{fragment:?} is not in: {stderr}");
        }
        let chosen = check_on_redis(provider, &format!("{more}\nmode = 'inline'")).await;
        assert_eq!(chosen.code, Some(0), "{chosen:?}");
    }
    for provider in ["stripe", "shopify", "slack"] {
        assert_eq!(check_on_redis(provider, "").await.code, Some(0), "{provider}");
    }
}
