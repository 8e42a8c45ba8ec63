//! Finding, reading, replaying, dismissing and erasing received events.

use std::time::Duration;

use webhook_core::SourceName;
use webhook_core::store::{EventState, Expired, Retention};
use webhook_testkit::TestEvent;

use crate::scene::{DEAD_EVENT, Scene};

const DONE_EVENT: &str = "evt_1QfUa2LkdIwHu7ixNc44e";

#[tokio::test]
async fn the_list_is_searched_and_filtered() {
    let scene = Scene::busy().await;
    scene.clock.advance(Duration::from_mins(58));
    let mut operator = scene.visitor("operator");
    for (query, rows) in [
        ("", 7),
        (&format!("event_id=+{DEAD_EVENT}%0A&source=&since="), 1),
        ("state=dead", 1),
        ("state=stale", 1),
        ("state=done&source=stripe", 2),
        ("event_type=orders%2Ffulfilled", 1),
        ("since=hour", 1),
        ("tenant=globex", 1),
        ("source=no+such+name", 0),
    ] {
        let page = operator.get(&format!("/inbox?{query}")).await;
        assert_eq!(page.has_status(200).rows(), rows, "{query}");
    }
    for field in ["state", "since", "cursor"] {
        operator.get(&format!("/inbox?{field}=x")).await.has_status(400).shows(field);
    }
}

#[tokio::test]
async fn paging_keeps_the_filter_and_repeats_nothing_while_events_arrive() {
    let scene = Scene::empty();
    for number in 0..60 {
        scene.receive(TestEvent::new(["stripe", "github"][number % 2], format!("e{number}"))).await;
    }
    let mut operator = scene.visitor("operator");
    let first = operator.get("/inbox?source=stripe").await;
    scene.receive(TestEvent::new("stripe", "late")).await;
    let older = first.links().into_iter().find(|link| link.contains("cursor=")).unwrap();
    let second = operator.get(&older).await;
    assert_eq!((first.shows(">e10<").rows(), second.shows(">e8<").rows()), (25, 5));
    second.shows("Newest").lacks("Older");
}

#[tokio::test]
async fn an_event_shows_each_failure_and_its_payload_only_on_request() {
    let scene = Scene::busy().await;
    let (mut operator, path) = (scene.visitor("operator"), scene.event_path(DEAD_EVENT).await);
    let page = operator.get(&path).await;
    assert_eq!(page.lacks("fraudulent").html.matches("no order has the charge").count(), 3);
    operator.get(&format!("{path}?payload=show")).await.shows("fraudulent");

    let file = operator.get(&format!("{path}/payload")).await;
    assert_eq!(file.shows(r#""amount":12900"#).header("content-type"), "application/octet-stream");
    assert!(file.header("content-disposition").starts_with("attachment"));
}

#[tokio::test]
async fn a_large_payload_is_cut_on_the_page_and_whole_in_the_download() {
    let scene = Scene::empty();
    scene.receive(TestEvent::new("stripe", "big").payload("é".repeat(500_000))).await;
    let (mut operator, path) = (scene.visitor("operator"), scene.event_path("big").await);
    let page = operator.get(&format!("{path}?payload=show")).await;
    assert!(page.shows("1,000,000 bytes, of which the first 64 KiB").html.len() < 80_000);
    assert_eq!(operator.get(&format!("{path}/payload")).await.html.len(), 1_000_000);
}

#[tokio::test]
async fn one_event_is_replayed_unless_it_is_pending_or_pruned() {
    let scene = Scene::busy().await;
    let mut operator = scene.visitor("operator");
    let replay = scene.event_path(DEAD_EVENT).await + "/replay";
    operator.submit(&replay, &[]).await.shows("1 event queued");
    assert_eq!(scene.event(DEAD_EVENT).await.state, EventState::Pending);
    assert_eq!(scene.event(DONE_EVENT).await.state, EventState::Done);
    operator.post(&replay, &[]).await.has_status(409).shows("waiting or running");

    let source = SourceName::new("stripe").unwrap();
    scene.store.prune(&Expired::Payloads { source, age: Duration::ZERO }, 10).await.unwrap();
    let path = scene.event_path(DONE_EVENT).await;
    operator.get(&path).await.shows("pruned").lacks("Replay event");
    operator.post(&format!("{path}/replay"), &[]).await.has_status(409).shows("pruned");
}

#[tokio::test]
async fn a_bulk_replay_says_what_it_will_take_and_takes_only_that() {
    let scene = Scene::busy().await;
    let mut operator = scene.visitor("operator");
    let question = operator.get("/inbox/replay?source=stripe").await;
    question.shows("Replay 1 dead event?").shows("Only dead events are replayed");
    question.shows("name=\"source\" value=\"stripe\"");
    operator.get("/inbox/replay?source=none").await.shows("Nothing to replay");

    operator.post("/inbox/replay", &[("state", "daed")]).await.has_status(400);
    operator.submit("/inbox/replay", &[("source", "stripe")]).await.shows("1 event queued");
    assert_eq!(operator.get("/inbox?state=pending").await.rows(), 2);

    operator.get("/inbox?state=done").await.shows("Replay done events").lacks("Dismiss dead");
    let question = operator.get("/inbox/replay?source=stripe&state=done").await;
    question.shows("Replay 2 done events?").shows("effects will happen again");
    question.shows("name=\"state\" value=\"done\"");
    let done = [("source", "stripe"), ("state", "done")];
    operator.submit("/inbox/replay", &done).await.shows("2 events queued");
    operator.get("/inbox/replay?state=pending").await.shows("Nothing to replay");
}

#[tokio::test]
async fn a_done_event_is_replayed_only_by_the_form_that_warns_of_its_effects() {
    let scene = Scene::busy().await;
    let (mut operator, path) = (scene.visitor("operator"), scene.event_path(DONE_EVENT).await);
    let replay = format!("{path}/replay");
    assert!(operator.get(&path).await.shows(&replay).actions().is_empty());
    operator.post(&replay, &[]).await.has_status(409).shows("The event is done");

    let question = operator.get(&replay).await;
    question.shows("effects will happen again").shows("name=\"state\" value=\"done\"");
    operator.submit(&replay, &[("state", "done")]).await.shows("1 event queued");
    operator.get(&replay).await.has_status(409).shows("waiting or running");
}

#[tokio::test]
async fn a_dismissed_event_leaves_the_overview_and_can_still_be_replayed() {
    let scene = Scene::busy().await;
    let (mut operator, path) = (scene.visitor("operator"), scene.event_path(DEAD_EVENT).await);
    let (dismiss, replay) = (format!("{path}/dismiss"), format!("{path}/replay"));
    assert!(operator.get(&path).await.actions().contains(&&*dismiss));

    let page = operator.submit(&dismiss, &[]).await;
    page.shows("1 event dismissed").shows("This event was dismissed").lacks(&dismiss);
    operator.post(&dismiss, &[]).await.has_status(409).shows("only a dead one");
    operator.get("/overview").await.lacks("dead event");
    assert_eq!(operator.get("/inbox?state=dismissed").await.shows(">Dismissed</a>").rows(), 1);

    operator.get(&replay).await.shows("name=\"state\" value=\"dismissed\"");
    operator.submit(&replay, &[("state", "dismissed")]).await.shows("1 event queued");
}

#[tokio::test]
async fn a_bulk_dismissal_asks_first_and_takes_only_dead_events() {
    let scene = Scene::busy().await;
    let mut operator = scene.visitor("operator");
    operator.get("/inbox?source=stripe").await.shows("href=\"/inbox/dismiss?source=stripe\"");
    let question = operator.get("/inbox/dismiss?source=stripe").await;
    question.shows("Dismiss 1 dead event?").shows("name=\"source\" value=\"stripe\"");
    for query in ["source=github", "state=done"] {
        operator.get(&format!("/inbox/dismiss?{query}")).await.shows("Nothing to dismiss");
    }
    operator.submit("/inbox/dismiss", &[("source", "github")]).await.shows("no events to dismiss");
    operator.submit("/inbox/dismiss", &[("source", "stripe")]).await.shows("1 event dismissed");
    assert_eq!(scene.event(DEAD_EVENT).await.state, EventState::Dismissed);
    assert_eq!(scene.event(DONE_EVENT).await.state, EventState::Done);
    scene.visitor("acme").post("/inbox/dismiss", &[]).await.has_status(403);
}

#[tokio::test]
async fn an_ordered_event_says_if_its_version_could_not_be_read() {
    let scene = Scene::busy().await;
    scene.receive(TestEvent::new("shopify", "unreadable").object("order-1", None)).await;
    let (mut operator, warning) = (scene.visitor("operator"), "version could not be read");
    operator.get(&scene.event_path("unreadable").await).await.shows(warning);
    operator.get(&scene.event_path(DONE_EVENT).await).await.lacks(warning);
}

#[tokio::test]
async fn an_erased_event_is_gone() {
    let scene = Scene::busy().await;
    let (mut operator, path) = (scene.visitor("operator"), scene.event_path(DEAD_EVENT).await);
    let list = operator.submit(&format!("{path}/erase"), &[]).await;
    assert_eq!(list.shows("Event erased").lacks(DEAD_EVENT).rows(), 6);
    operator.get(&format!("{path}/payload")).await.has_status(404);
}
