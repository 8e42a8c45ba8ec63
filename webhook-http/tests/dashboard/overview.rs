//! The operator's first page.

use std::time::Duration;

use webhook_core::Clock;
use webhook_core::store::{Counts, Inbox, Tally, Token};
use webhook_http::{Backend, DangerouslyAllowEveryone, Dashboard};
use webhook_testkit::{Fault, FaultyStore, Operation};

use crate::scene::Scene;
use crate::visitor::Visitor;

#[tokio::test]
async fn each_concern_and_backlog_leads_to_its_records() {
    let mut operator = Scene::busy().await.visitor("operator");
    let page = operator.get("/overview").await;
    page.shows("An event has waited 19 min").shows("Oldest has waited 35 min").lacks("All clear");
    page.shows("replay or dismiss");
    for (what, url) in [
        ("1 dead event", "/inbox?state=dead"),
        ("1 disabled endpoint", "/endpoints?state=disabled"),
        ("1 failing endpoint", "/endpoints?state=failing"),
    ] {
        page.shows(&format!("href=\"{url}\"><strong>{what}<"));
        assert_eq!(operator.get(url).await.rows(), 1);
    }
}

#[tokio::test]
async fn the_charts_add_up_every_process_within_the_chosen_period() {
    let scene = Scene::empty();
    let mut operator = scene.visitor("operator");
    operator.get("/overview").await.shows("All clear").shows("Nothing was received");

    let counts = Counts::from([1_000, 2, 3, 4, 5, 6, 7, 8]);
    for (writer, hours_ago) in [(1, 0), (2, 0), (3, 2), (4, 30), (5, 200)] {
        let tally = Tally::new(scene.clock.now() - Duration::from_hours(hours_ago), counts);
        scene.store.save_tallies(Token::new([writer; 16]), &[tally]).await.unwrap();
    }
    for (range, totals) in [
        ("hour", "2,000 4 6 12 14 16 8 10"),
        ("day", "3,000 6 9 18 21 24 12 15"),
        ("week", "4,000 8 12 24 28 32 16 20"),
    ] {
        let page = operator.get(&format!("/overview?range={range}")).await;
        assert_eq!(page.between("<dd>", "</dd>").join(" "), totals);
    }
}

#[tokio::test]
async fn a_store_that_is_down_gives_a_page_that_says_to_try_again() {
    let store = FaultyStore::new(Scene::empty().store);
    let mut visitor =
        Visitor::new(Dashboard::new(store.clone(), DangerouslyAllowEveryone).router());
    for (operation, url) in [
        (Operation::Summary, "/overview"),
        (Operation::ListEndpoints, "/endpoints"),
        (Operation::ListDeliveries, "/deliveries"),
        (Operation::ListEvents, "/inbox"),
    ] {
        store.inject_next(operation, 1, Fault::DOWN);
        visitor.get(url).await.has_status(503).shows("Try again");
        visitor.get(url).await.has_status(200);
    }
}

#[tokio::test]
async fn with_an_inbox_alone_no_page_leads_to_sending() {
    let backend = Backend::inbox_only(Scene::busy().await.store);
    let mut operator = Visitor::new(Dashboard::new(backend, DangerouslyAllowEveryone).router());
    let pages = operator.crawl("/overview").await;
    assert!(pages.len() > 3);
    for page in pages {
        page.lacks("href=\"/endpoints").lacks("href=\"/deliveries");
    }
    for path in ["/endpoints", "/endpoints/new", "/deliveries"] {
        operator.get(path).await.has_status(404);
    }
}

#[tokio::test]
async fn a_paused_source_is_a_concern_until_it_is_resumed() {
    let scene = Scene::empty();
    scene.visitor("acme").post("/sources/stripe/pause", &[]).await.has_status(403);
    let mut operator = scene.visitor("operator");
    operator.submit("/sources/stripe/pause", &[]).await.shows("Source paused").shows("Resume");
    operator.get("/overview").await.shows("stripe: It is paused");
    operator.submit("/sources/stripe/resume", &[]).await.shows("Source resumed");
    operator.get("/overview").await.shows("All clear");
}
