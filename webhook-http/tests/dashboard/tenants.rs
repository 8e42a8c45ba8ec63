//! A customer reaches nothing of another tenant, by any route or id.

use crate::scene::{ACME_ERP, ACME_SHOP, GLOBEX_API, GLOBEX_CHAT, SHARED_ID, Scene};

#[tokio::test]
async fn a_customer_sees_all_their_own_records_and_no_dead_link() {
    let scene = Scene::busy().await;
    let mut acme = scene.visitor("acme");
    assert_eq!(acme.get("/").await.location(), "/endpoints");
    let endpoints = acme.get("/endpoints").await;
    assert_eq!(endpoints.shows(ACME_SHOP).shows(ACME_ERP).rows(), 2);
    for page in &acme.crawl("/").await[1..] {
        page.has_status(200).lacks("globex").lacks("Tenant").lacks("/inbox");
    }
}

/// The operator's pages name every route and every id that there is.
#[tokio::test]
async fn no_link_or_form_of_the_operator_takes_a_customer_to_another_tenant() {
    let scene = Scene::busy().await;
    let (mut stranger, before) = (scene.visitor("initech"), scene.records().await);
    let fields = [("url", "https://new.example/"), ("old_secret", "revoke"), ("tenant", "globex")];
    let is_for_operators = |url: &str| {
        ["/inbox", "/overview", "/sources"].iter().any(|it| url.starts_with(it))
            || url.split('?').next() == Some("/events")
    };
    let mut forms = 0;
    for page in scene.visitor("operator").crawl("/").await {
        let seen = stranger.get(&page.url).await;
        seen.lacks(".example").lacks("evt_").lacks("globex").lacks("acme");
        assert_eq!(seen.rows(), 0, "{}", page.url);
        if is_for_operators(&page.url) {
            seen.has_status(403);
        } else if page.url.starts_with("/endpoints/ep_") || page.url.starts_with("/events/") {
            seen.has_status(404);
        }
        for action in page.actions().into_iter().filter(|&action| action != "/endpoints/new") {
            let status = if is_for_operators(action) { 403 } else { 404 };
            stranger.post(action, &fields).await.has_status(status);
            forms += 1;
        }
    }
    assert!(forms > 30, "{forms}");
    assert_eq!(scene.records().await, before);
}

#[tokio::test]
async fn another_tenants_record_looks_like_one_that_does_not_exist() {
    let scene = Scene::busy().await;
    let mut acme = scene.visitor("acme");
    let theirs = acme.get(&scene.endpoint_path(GLOBEX_API).await).await;
    assert_eq!(theirs.html, acme.get("/endpoints/ep_0").await.html);
    let theirs = acme.get("/events/globex-order-8801").await;
    assert_eq!(theirs.html, acme.get("/events/none").await.html);
}

#[tokio::test]
async fn an_event_id_that_two_tenants_use_shows_each_their_own() {
    let scene = Scene::busy().await;
    let (mut acme, event) = (scene.visitor("acme"), format!("/events/{SHARED_ID}"));
    acme.get(&format!("{event}?tenant=globex")).await.shows(ACME_ERP).lacks("globex");
    let theirs = scene.endpoint(GLOBEX_CHAT).await.id;
    acme.get(&format!("{event}?endpoint={theirs}")).await.has_status(404);
    scene.visitor("globex").get(&event).await.shows(GLOBEX_CHAT).lacks("acme");
    let mut operator = scene.visitor("operator");
    let either = operator.get(&event).await;
    assert_eq!(operator.get(either.location()).await.rows(), 2);
    let own = webhook_core::NewEvent::new("order.paid", "{}").id(SHARED_ID);
    webhook_retry::Publisher::new(scene.store.clone()).publish(own).await.unwrap();
    operator.get(&event).await.shows("No deliveries").lacks(GLOBEX_CHAT).lacks(ACME_ERP);
}

#[tokio::test]
async fn a_customer_cannot_choose_the_tenant_of_an_endpoint() {
    let scene = Scene::empty();
    let fields = [("url", "https://new.example/"), ("tenant", "globex")];
    let mut acme = scene.visitor("acme");
    acme.post("/endpoints/new?tenant=globex", &fields).await.has_status(200);
    acme.submit(&(scene.endpoint_path(fields[0].1).await + "/edit"), &fields).await;
    assert_eq!(scene.endpoint(fields[0].1).await.tenant.as_str(), "acme");
}
