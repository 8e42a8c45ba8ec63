//! What an operator and a customer do, with a real dispatcher, worker and customer's server.

use std::future::pending;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use axum::Router;
use axum::response::Html;
use axum::routing::{get, post};
use fantoccini::key::Key;
use http::StatusCode;
use serde_json::json;
use webhook_core::store::Inbox;
use webhook_core::{DeliveryPolicy, HandlerError, NewEvent, RetryPolicy, Secret};
use webhook_http::{Dashboard, HttpTransport};
use webhook_retry::{AddressPolicy, Dispatcher, Endpoints, Publisher, Worker};
use webhook_testkit::{MemoryStore, TestEvent};

use super::chromium::{Chromium, eventually};
use super::serve;
use crate::scene::{ACME_ERP, DEAD_EVENT, GLOBEX_API, Scene, TOKEN};

const MARKUP: &str = "</pre><script>window.ran = true</script>\
                      <img class=\"planted\" src=\"x\" onerror=\"window.ran = true\">";

struct Service {
    store: MemoryStore,
    dashboard_url: String,
    customer_url: String,
    /// Until this is set, the customer's server and the handler both fail.
    is_fixed: Arc<AtomicBool>,
}

impl Service {
    async fn start() -> Self {
        let (store, is_fixed) = (MemoryStore::new(), Arc::new(AtomicBool::new(false)));
        let fixed = Arc::clone(&is_fixed);
        let customer = post(async move || match fixed.load(Ordering::SeqCst) {
            true => (StatusCode::OK, Html("Thanks")),
            false => (StatusCode::INTERNAL_SERVER_ERROR, Html(MARKUP)),
        });
        let customer_url = serve(Router::new().route("/hooks", customer)).await + "/hooks";

        let loopback = AddressPolicy::default().allow("127.0.0.1/32").unwrap();
        let transport = HttpTransport::builder().addresses(loopback.clone()).build().unwrap();
        let one_chance = DeliveryPolicy::default().retry(RetryPolicy::schedule([]));
        let dispatcher =
            Dispatcher::new(store.clone(), transport).policy(one_chance.disable_after(1));
        tokio::spawn(dispatcher.run(pending::<()>()));

        let fixed = Arc::clone(&is_fixed);
        let worker = Worker::new(store.clone()).on("crm", move |_| async move {
            let is_fixed = fixed.load(Ordering::SeqCst);
            if is_fixed { Ok(()) } else { Err(HandlerError::reject("no such contact")) }
        });
        tokio::spawn(worker.run(pending::<()>()));

        let dashboard = Dashboard::with_sign_in(store.clone(), &Secret::new(TOKEN)).unwrap();
        let dashboard = dashboard.endpoints(Endpoints::new(store.clone()).addresses(loopback));
        let dashboard_url = serve(Router::new().nest("/ui", dashboard.router())).await + "/ui";
        Self { store, dashboard_url, customer_url, is_fixed }
    }
}

async fn assert_markup_is_only_text(browser: &Chromium) {
    browser.reads(MARKUP).await;
    let effects = "[!!window.ran, document.querySelectorAll('script, .planted').length]";
    assert_eq!(browser.run(effects).await, json!([false, 0]));
}

/// Reloads until the background work shows.
pub(super) async fn reload_until(browser: &Chromium, text: &str) {
    eventually(async || {
        browser.client.refresh().await.unwrap();
        let shown = browser.run("document.body.innerText").await.to_string();
        if shown.contains(text) { Ok(()) } else { Err(format!("{text:?} is not in {shown}")) }
    })
    .await;
}

#[tokio::test]
async fn an_operator_repairs_an_endpoint_and_replays_a_dead_event() {
    let (service, browser) = (Service::start().await, Chromium::start().await);
    let event = TestEvent::new("crm", "evt_1").payload(MARKUP);
    service.store.accept(&[event.arrival()]).await.unwrap();

    // Signing in takes only the keyboard.
    browser.open(&service.dashboard_url).await;
    browser.fill("Admin token", &format!("a guess{}", Key::Enter)).await;
    browser.reads("That is not the token").await;
    browser.fill("Admin token", &format!("{TOKEN}{}", Key::Enter)).await;
    browser.reads("Needs attention").await;
    assert_eq!(browser.run("document.cookie").await, "");

    browser.click("Endpoints").await;
    browser.click("Add your first endpoint").await;
    browser.fill("URL", &service.customer_url).await;
    browser.click("Create endpoint").await;
    let secret = browser.run("document.querySelector('#secret').value").await;
    assert!(secret.as_str().unwrap().starts_with("whsec_"));
    browser.click("I have saved it").await;

    browser.click("Send test event").await;
    browser.reads("500 Internal Server Error").await;
    browser.reads("Attempt 1").await;
    assert_markup_is_only_text(&browser).await;

    Publisher::new(service.store.clone()).publish(NewEvent::new("order.paid", "{}")).await.unwrap();
    browser.click(&service.customer_url).await;
    reload_until(&browser, "Disabled since").await;
    browser.reads("1 delivery failed").await;

    browser.click("Inbox").await;
    browser.click("evt_1").await;
    reload_until(&browser, "no such contact").await;
    browser.click("Show payload").await;
    assert_markup_is_only_text(&browser).await;

    service.is_fixed.store(true, Ordering::SeqCst);
    browser.click("Replay event").await;
    browser.reads("1 event queued for replay").await;
    reload_until(&browser, "Done").await;

    browser.click("Endpoints").await;
    browser.click(&service.customer_url).await;
    browser.click("Enable endpoint").await;
    browser.reads("Endpoint enabled").await;
    browser.click("Replay failures").await;
    browser.click("Replay failures").await;
    browser.click("order.paid").await;
    reload_until(&browser, "200 OK").await;

    browser.click("Sign out").await;
    browser.open(&format!("{}/inbox", service.dashboard_url)).await;
    browser.reads("Admin token").await;
    browser.quit().await;
}

#[tokio::test]
async fn a_customer_cannot_reach_another_tenant_nor_another_site_their_forms() {
    let (scene, browser) = (Scene::busy().await, Chromium::start().await);
    let origin = serve(Router::new().nest("/hooks", scene.portal().router())).await;
    let (portal, before) = (format!("{origin}/hooks"), scene.records().await);
    let (own, theirs) =
        (scene.endpoint_path(ACME_ERP).await, scene.endpoint_path(GLOBEX_API).await);
    browser.become_account(&origin, "acme").await;

    for (path, answer) in [
        ("/endpoints?tenant=globex", ACME_ERP),
        ("/deliveries?tenant=globex", "refund.issued"),
        (&theirs, "There is nothing here"),
        ("/events/globex-order-8801", "There is nothing here"),
        (&scene.event_path(DEAD_EVENT).await, "You cannot open this page"),
    ] {
        browser.open(&format!("{portal}{path}")).await;
        browser.reads(answer).await;
        assert!(!browser.client.source().await.unwrap().contains("globex"), "{path}");
    }

    // Their own form, with the id changed.
    browser.open(&format!("{portal}{own}/delete")).await;
    let token = browser.run("document.forms[0].form_token.value").await;
    browser.run(&format!("document.forms[0].action = '{portal}{theirs}/delete'")).await;
    browser.click("Delete endpoint").await;
    browser.reads("There is nothing here").await;

    // Another port is another origin, but it gets the cookies sent, and here it knows the token.
    let form = format!(
        "<form method=post action='{portal}{own}/delete'>\
         <input name=form_token value={token}><button>Win a prize</button></form>"
    );
    browser.open(&serve(Router::new().route("/", get(Html(form)))).await).await;
    browser.click("Win a prize").await;
    browser.reads("That form came from another site").await;

    assert_eq!(scene.records().await, before);
    browser.quit().await;
}
