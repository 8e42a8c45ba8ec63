//! Retrying and replaying, and finding one's way to an event and back.

use std::time::Duration;

use webhook_core::store::{EventState, Expired, Retention};
use webhook_core::{Clock, SourceName};
use webhook_testkit::TestEvent;

use crate::scene::{ACME_ERP, DEAD_EVENT, SHARED_ID, Scene};

const WAITING: &str = "98880550-7158-44d4-b7cd-2c97c8a091b5";

async fn finish(scene: &Scene, ids: std::ops::Range<u8>) {
    for id in ids {
        scene.receive(TestEvent::new("stripe", id.to_string())).await;
    }
    scene.work(60).await;
}

#[tokio::test]
async fn a_bulk_replay_takes_exactly_the_events_that_it_counted() {
    let (scene, source) = (Scene::empty(), SourceName::new("stripe").unwrap());
    finish(&scene, 0..3).await;
    scene.store.prune(&Expired::Payloads { source, age: Duration::ZERO }, 9).await.unwrap();
    finish(&scene, 3..18).await;
    let mut operator = scene.visitor("operator");
    let url = "/inbox/replay?state=done&since=day";
    let (question, other_tab) = (operator.get(url).await, operator.get(url).await);
    question.shows("Replay 15 done events?");
    scene.clock.advance(Duration::from_hours(30));
    finish(&scene, 18..23).await;

    for _ in 0..2 {
        operator.press(&question, "/inbox/replay", &[]).await.shows("15 events queued");
        scene.work(1).await;
    }
    operator.press(&other_tab, "/inbox/replay", &[]).await.shows("no events to replay");
    assert_eq!(scene.records().await.2.iter().map(|entry| entry.attempts).sum::<u32>(), 23 + 15);
}

#[tokio::test]
async fn a_replay_has_a_start_and_an_end() {
    let scene = Scene::empty();
    for id in 0..4 {
        finish(&scene, id..id + 1).await;
    }
    assert_eq!(scene.clock.now(), std::time::UNIX_EPOCH + Duration::from_secs(1_790_014_440));
    let mut operator = scene.visitor("operator");
    let window = "state=done&from=2026-09-21T15:00&until=2026-09-21T19:00:00%2B02:00";
    let question = operator.get(&format!("/inbox/replay?{window}")).await;
    operator.press(question.shows("Replay 2 done events?"), "/inbox/replay", &[]).await;
    assert_eq!(
        operator.get("/inbox?state=pending").await.shows(">1</a>").shows(">2</a>").rows(),
        2
    );
    operator.get("/inbox?until=noon").await.has_status(400).shows("until");
    // They were received hours ago, but have waited only since the replay.
    operator.get("/overview").await.lacks("An event has waited").shows("Oldest has waited 0 s");
}

#[tokio::test]
async fn a_waiting_event_says_why_and_is_retried_now_once() {
    let scene = Scene::busy().await;
    let (mut operator, path) = (scene.visitor("operator"), scene.event_path(WAITING).await);
    let (page, other_tab) = (operator.get(&path).await, operator.get(&path).await);
    page.shows("Next attempt").shows("in 3 h").shows("No running worker handles its source");
    operator.get("/inbox/retry?source=shopify").await.shows("Retry 1 pending event?");

    let retry = format!("{path}/retry");
    operator.press(&page, &retry, &[]).await.shows("1 event made due now").shows("Due now");
    scene.work(1).await;
    operator
        .press(&other_tab, &retry, &[])
        .await
        .has_status(409)
        .shows("since that page was opened");
    assert_eq!(scene.event(WAITING).await.attempts, 2);

    operator.submit("/sources/shopify/pause", &[]).await;
    operator.get(&path).await.shows("Its source is paused");
    operator.get(&scene.event_path(DEAD_EVENT).await).await.shows("Finished").lacks("Next attempt");
}

#[tokio::test]
async fn an_id_is_found_under_any_tab_and_by_its_webhook_id() {
    let scene = Scene::busy().await;
    let (mut operator, key) =
        (scene.visitor("operator"), scene.event(DEAD_EVENT).await.envelope.key);
    for (search, place) in [
        (format!("/inbox?state=done&event_id={key}"), format!("/inbox/{key}")),
        (
            format!("/inbox?state=done&event_id={DEAD_EVENT}"),
            format!("/inbox?event_id={DEAD_EVENT}"),
        ),
        (format!("/deliveries?event_id={DEAD_EVENT}"), format!("/inbox?event_id={DEAD_EVENT}")),
        (format!("/inbox?event_id={SHARED_ID}"), format!("/deliveries?event_id={SHARED_ID}")),
    ] {
        assert_eq!(operator.get(&search).await.location(), place);
    }
    for id in [DEAD_EVENT, &key.to_string(), "globex-order-8801"] {
        scene
            .visitor("acme")
            .get(&format!("/deliveries?event_id={id}"))
            .await
            .shows("No deliveries match");
    }
}

#[tokio::test]
async fn the_way_back_keeps_the_filter_and_a_notice_shows_once() {
    let scene = Scene::busy().await;
    let (mut operator, path) = (scene.visitor("operator"), scene.event_path(DEAD_EVENT).await);
    let links = operator.get("/inbox?state=dead&source=stripe").await.links();
    let page = operator.get(links.iter().find(|link| link.starts_with(&path)).unwrap()).await;
    let page = operator.press(&page, &format!("{path}/dismiss"), &[]).await;
    assert!(
        page.shows("1 event dismissed").links().contains(&"/inbox?state=dead&source=stripe".into())
    );
    operator.get(&page.url).await.lacks("1 event dismissed");
    assert_eq!(scene.event(DEAD_EVENT).await.state, EventState::Dismissed);
}

#[tokio::test]
async fn a_second_tab_is_told_that_its_deletion_or_erasure_is_done() {
    let scene = Scene::busy().await;
    let mut operator = scene.visitor("operator");
    let (delete, erase) = (
        scene.endpoint_path(ACME_ERP).await + "/delete",
        scene.event_path(DEAD_EVENT).await + "/erase",
    );
    for (path, notice) in [(delete, "Endpoint deleted"), (erase, "Event erased")] {
        for tab in [operator.get(&path).await, operator.get(&path).await] {
            operator.press(&tab, &path, &[]).await.shows(notice);
        }
    }
}
