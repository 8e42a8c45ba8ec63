//! Managing endpoints, and reading their deliveries.

use std::time::Duration;

use webhook_core::{DeliveryState, Secret};
use webhook_retry::{NewEndpoint, SealingKeys};

use crate::scene::{ACME_ERP, ACME_SHOP, GLOBEX_API, SHARED_ID, Scene};

const URL: &str = "https://new.example/hooks";

#[tokio::test]
async fn a_new_endpoint_shows_its_secret_once_and_its_credentials_never() {
    let scene = Scene::empty();
    let mut acme = scene.visitor("acme");
    acme.get("/endpoints").await.shows("No endpoints yet");
    let typed = [
        ("url", " https://user:hunter2@new.example/hooks "),
        ("event_types", "order.paid, order.shipped\r\nrefund.issued\r\n"),
        ("headers", "X-Api-Key: key:123\r\n\r\n"),
    ];
    acme.post("/endpoints/new", &typed).await.shows("whsec_").lacks("hunter2");

    let endpoint = scene.endpoint("https://***@new.example/hooks").await;
    let types: Vec<_> = endpoint.settings.event_types.iter().map(|name| name.as_str()).collect();
    assert_eq!(types, ["order.paid", "order.shipped", "refund.issued"]);
    assert_eq!(scene.endpoints.header_names(&endpoint).unwrap(), ["x-api-key"]);
    for page in acme.crawl("/").await {
        page.lacks("whsec_").lacks("hunter2").lacks("key:123");
    }
}

#[tokio::test]
async fn without_the_stores_key_no_endpoint_is_created_and_only_an_operator_reads_why() {
    let scene = Scene::empty();
    let keys = SealingKeys::new([Secret::new("A".repeat(43) + "=")]).unwrap();
    scene.endpoints.clone().sealing(keys).reseal_all().await.unwrap();

    let page = scene.visitor("operator").post("/endpoints/new", &[("url", URL)]).await;
    page.has_status(503).shows("WEBHOOK_SEALING_KEY");
    let page = scene.visitor("acme").post("/endpoints/new", &[("url", URL)]).await;
    page.has_status(503).shows("Nothing was changed").lacks("WEBHOOK_SEALING_KEY");
    assert_eq!(scene.records().await.0, []);
}

#[tokio::test]
async fn a_refused_form_names_the_cause_at_its_field() {
    let scene = Scene::empty();
    let mut operator = scene.visitor("operator");
    for (field, typed, cause) in [
        ("url", "new.example/hooks", "https://"),
        ("url", "http://new.example/", "must use https"),
        ("url", "https://127.0.0.1/", "not public"),
        ("url", "", "URL"),
        ("event_types", "order*", "pattern"),
        ("channels", "é", "channel"),
        ("secret", "hunter2", "whsec_"),
        ("rate_limit", "0", "from 1 to 100000"),
        ("headers", "Bearer hunter2", "line 1"),
        ("headers", "Host: hunter2", "host"),
        ("headers", "X-Key: hunter2\nx-key: hunter2", "twice"),
        ("tenant", &"t".repeat(256), "255"),
    ] {
        let page = operator.post("/endpoints/new", &[(field, typed), ("url", URL)]).await;
        page.has_status(422).shows(typed);
        let error = page.between(&format!("id=\"{field}-error\""), "</p>").concat();
        assert!(
            error.contains(cause) && !error.contains("hunter2"),
            "{typed}: {:?}",
            page.between("class=\"error\"", "</p>")
        );
    }
    assert_eq!(scene.records().await.0, []);
}

#[tokio::test]
async fn an_edit_changes_saved_headers_only_when_told_to() {
    let scene = Scene::empty();
    scene.add(NewEndpoint::new(URL).headers([("X-Old", "1")])).await;
    let (mut operator, edit) =
        (scene.visitor("operator"), scene.endpoint_path(URL).await + "/edit");
    let moved = operator.post(&edit, &[("url", ACME_SHOP), ("saved_headers", "keep")]).await;
    moved.has_status(422).shows("give them again or remove them");
    for (choice, typed, status, names) in [
        ("keep", "", 303, "x-old"),
        ("keep", "X-New: 2", 422, "x-old"),
        ("replace", "", 422, "x-old"),
        ("replace", "X-New: 2", 303, "x-new"),
        ("remove", "", 303, ""),
    ] {
        let fields = [("url", URL), ("saved_headers", choice), ("headers", typed)];
        operator.post(&edit, &fields).await.has_status(status);
        let saved = scene.endpoints.header_names(&scene.endpoint(URL).await).unwrap();
        assert_eq!(saved.concat(), names, "{choice} {typed}");
    }
}

#[tokio::test]
async fn rotation_shows_a_new_secret_and_the_configured_overlap() {
    let mut scene = Scene::empty();
    scene.endpoints = scene.endpoints.rotation_overlap(Duration::from_hours(60));
    let (_, old) = scene.endpoints.create(NewEndpoint::new(URL)).await.unwrap();
    let (mut operator, rotate) =
        (scene.visitor("operator"), scene.endpoint_path(URL).await + "/rotate");
    operator.get(&rotate).await.shows("Keeps signing until 2026-09-24 02:14:00 UTC");
    let page = operator.post(&rotate, &[("old_secret", "overlap")]).await;
    page.shows("whsec_").lacks(old.expose()).shows("until 2026-09-24 02:14:00 UTC");
    operator
        .get(&scene.endpoint_path(URL).await)
        .await
        .shows("The old secret signs until")
        .shows("2026-09-24 02:14:00 UTC");
    operator.post(&rotate, &[("old_secret", "revoke")]).await.shows("no longer signs");
    operator.post(&rotate, &[]).await.has_status(400);
}

#[tokio::test]
async fn a_disabled_endpoint_says_why_and_is_enabled_and_replayed() {
    let scene = Scene::busy().await;
    let (mut globex, path) = (scene.visitor("globex"), scene.endpoint_path(GLOBEX_API).await);
    let page = globex.get(&path).await;
    page.shows("Disabled since 2026-09-22 22:50:00 UTC").shows("3 deliveries in a row failed");
    globex.post(&format!("{path}/replay"), &[]).await.has_status(409).shows("enable it first");

    globex.submit(&format!("{path}/enable"), &[]).await.shows("Endpoint enabled");
    let page = globex.get(&path).await;
    page.shows("4 events were missed").shows("Success rate</dt><dd>0%");
    globex
        .press(&page, &format!("{path}/replay"), &[])
        .await
        .shows("4 deliveries queued")
        .lacks("were missed");
    assert_eq!(globex.get(&format!("{path}?state=pending")).await.rows(), 4);
}

#[tokio::test]
async fn disabling_and_deleting_keep_the_history() {
    let scene = Scene::busy().await;
    let (mut acme, path) = (scene.visitor("acme"), scene.endpoint_path(ACME_ERP).await);
    acme.submit(&format!("{path}/disable"), &[]).await.shows("Someone turned it off");
    assert!(scene.records().await.1.iter().all(|found| found.state != DeliveryState::Pending));
    acme.submit(&format!("{path}/delete"), &[]).await.shows("Endpoint deleted").lacks(ACME_ERP);
    acme.get(&format!("/events/{SHARED_ID}")).await.shows("Deleted endpoint").shows("503");
}

#[tokio::test]
async fn an_event_shows_every_attempt_and_the_next() {
    let scene = Scene::busy().await;
    let page = scene.visitor("acme").get(&format!("/events/{SHARED_ID}")).await;
    page.shows("Attempt 3").lacks("Attempt 4").shows("503 Service Unavailable").shows("200 OK");
    page.shows("down for maintenance").shows("Next attempt").shows("in 1 min");
    let page = scene.visitor("globex").get("/events/globex-order-8801").await;
    page.shows("Attempt 7").shows("No response").shows("the connection was refused");
}

#[tokio::test]
async fn a_test_events_page_reloads_until_the_result_is_in() {
    let scene = Scene::busy().await;
    let mut acme = scene.visitor("acme");
    let waiting = acme.submit(&(scene.endpoint_path(ACME_SHOP).await + "/test"), &[]).await;
    assert_eq!(waiting.shows("webhook.test").header("refresh"), "1");
    scene.work(0).await;
    assert_eq!(acme.get(&waiting.url).await.shows("200 OK").header("refresh"), "");

    let waiting = acme.submit(&(scene.endpoint_path(ACME_SHOP).await + "/test"), &[]).await;
    scene.clock.advance(Duration::from_secs(30));
    assert_eq!(acme.get(&waiting.url).await.header("refresh"), "");
}

#[tokio::test]
async fn lists_are_narrowed_by_their_filters() {
    let mut operator = Scene::busy().await.visitor("operator");
    for (url, rows) in [
        ("/endpoints", 4),
        ("/endpoints?state=active", 2),
        ("/endpoints?state=failing", 1),
        ("/endpoints?state=disabled&tenant=globex", 1),
        ("/endpoints?state=disabled&tenant=acme", 0),
        ("/deliveries?state=failed", 3),
        ("/deliveries?event_id=+invoice-1042+", 4),
        ("/deliveries?event_id=invoice-1042&tenant=acme", 2),
        ("/deliveries?event_id=not+an+id", 0),
    ] {
        assert_eq!(operator.get(url).await.has_status(200).rows(), rows, "{url}");
    }
}

#[tokio::test]
async fn the_form_edits_the_description_and_leaves_the_metadata() {
    let (scene, url) = (Scene::empty(), "https://shop.example/described");
    scene
        .add(webhook_retry::NewEndpoint::new(url).description("Old").metadata([("a", "<b>")]))
        .await;
    let (path, mut operator) = (scene.endpoint_path(url).await, scene.visitor("operator"));
    let edit = format!("{path}/edit");
    operator.get(&edit).await.shows(">Old</textarea>");
    operator.post(&edit, &[("url", url), ("description", "<i>New\r\nline")]).await.has_status(303);
    operator.get(&path).await.shows("New\nline").shows("<code>a: ").lacks("<i>").lacks("<b>");
}

#[tokio::test]
async fn the_form_sets_shows_and_lifts_a_rate_limit_and_the_order() {
    let scene = Scene::empty();
    let mut acme = scene.visitor("acme");
    acme.post("/endpoints/new", &[("url", URL), ("rate_limit", " 25 "), ("ordered", "yes")]).await;
    let path = scene.endpoint_path(URL).await;
    acme.get(&path).await.shows("25 a second").shows("One call at a time");
    acme.get(&format!("{path}/edit"))
        .await
        .shows("value=\"25\"")
        .shows(" checked>Deliver in order");
    acme.post(&format!("{path}/edit"), &[("url", URL)]).await;
    acme.get(&path).await.lacks("25 a second").lacks("One call at a time");
}
