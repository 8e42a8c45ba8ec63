//! Double clicks, reloads and two tabs, on each real store, with requests that take turns between two
//! dashboards.

use std::future::pending;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use axum::Router;
use axum::extract::Request;
use tower::ServiceExt;
use webhook_core::store::{EndpointFilter, Inbox, Outbox, Page, Tenants};
use webhook_core::{HandlerError, Secret};
use webhook_http::{AdminStore, Dashboard};
use webhook_retry::{Endpoints, SealingKeys, Worker};
use webhook_store_postgres::PostgresStore;
use webhook_store_sqlite::SqliteStore;
use webhook_testkit::TestEvent;
use webhook_testkit::servers::Database;

use super::chromium::{Chromium, eventually};
use super::serve;
use crate::scene::TOKEN;

#[tokio::test]
async fn each_form_acts_once_on_postgres() {
    let database = Database::create();
    let connect = async || PostgresStore::connect(database.url()).await.unwrap();
    connect().await.migrate().await.unwrap();
    each_form_acts_once([Arc::new(connect().await), Arc::new(connect().await)]).await;
}

#[tokio::test]
async fn each_form_acts_once_on_sqlite() {
    let folder = tempfile::tempdir().unwrap();
    let open = async || SqliteStore::open(folder.path().join("store.db")).await.unwrap();
    open().await.migrate().await.unwrap();
    each_form_acts_once([Arc::new(open().await), Arc::new(open().await)]).await;
}

/// While `loses_answer` is set, the next form is carried out and never answered. So the browser is
/// sure to be still waiting at the second click.
async fn balancer(stores: &[Arc<dyn AdminStore>; 2], loses_answer: Arc<AtomicBool>) -> String {
    let dashboards = stores.clone().map(|store| -> Router {
        let key = Secret::new("dGhlIGZpcnN0IGtleSwgd2hpY2ggaXMgMzIgbG9uZy4=");
        let endpoints =
            Endpoints::new(Arc::clone(&store)).sealing(SealingKeys::new([key]).unwrap());
        Dashboard::with_sign_in(store, &Secret::new(TOKEN)).unwrap().endpoints(endpoints).router()
    });
    let forms = Arc::new(AtomicUsize::new(0));
    let relay = async move |request: Request| {
        let is_form = request.method() == "POST";
        let is_lost = is_form && loses_answer.swap(false, Ordering::SeqCst);
        let dashboard = &dashboards[forms.fetch_add(is_form.into(), Ordering::SeqCst) % 2];
        let answer = dashboard.clone().oneshot(request).await;
        if is_lost { pending().await } else { answer }
    };
    serve(Router::new().fallback(relay)).await
}

async fn each_form_acts_once(stores: [Arc<dyn AdminStore>; 2]) {
    let (loses_answer, browser) = (Arc::new(AtomicBool::new(false)), Chromium::start().await);
    let (origin, store) = (balancer(&stores, Arc::clone(&loses_answer)).await, &stores[0]);
    let double_click = async |words| {
        loses_answer.store(true, Ordering::SeqCst);
        browser.click_impatiently(words).await;
    };
    let runs = Arc::new(AtomicUsize::new(0));
    let counted = Arc::clone(&runs);
    let worker = Worker::new(Arc::clone(store)).on("crm", async move |_| {
        counted.fetch_add(1, Ordering::SeqCst);
        Err(HandlerError::reject("no such contact"))
    });
    store.accept(&[TestEvent::new("crm", "evt_1").arrival()]).await.unwrap();
    worker.run_until_idle().await.unwrap();

    browser.open(&format!("{origin}/inbox?state=dead")).await;
    browser.fill("Admin token", TOKEN).await;
    browser.click("Sign in").await;
    browser.click("evt_1").await;
    let event = browser.client.current_url().await.unwrap();
    let other_tab = browser.new_tab().await;
    browser.open(event.as_str()).await;
    double_click("Replay event").await;
    browser.reads("1 event queued for replay").await;
    worker.run_until_idle().await.unwrap();
    browser.client.refresh().await.unwrap();
    assert_eq!(browser.run("document.querySelectorAll('.notice').length").await, 0);

    let first_tab = browser.client.window().await.unwrap();
    browser.client.switch_to_window(other_tab).await.unwrap();
    browser.click("Replay event").await;
    browser.reads("nothing more was done").await;
    worker.run_until_idle().await.unwrap();
    assert_eq!(runs.load(Ordering::SeqCst), 2);

    browser.open(event.as_str()).await;
    browser.click("Erase").await;
    double_click("Erase event").await;
    browser.reads("Event erased").await;
    assert_eq!(browser.run("location.search").await, "?state=dead");

    let endpoints = async || {
        store.list_endpoints(&EndpointFilter::new(Tenants::All), Page::first(9)).await.unwrap()
    };
    browser.open(&format!("{origin}/endpoints/new")).await;
    browser.fill("URL", "https://shop.example/hooks").await;
    for (button, next) in [("Create endpoint", "Rotate secret"), ("Rotate secret", "Delete")] {
        double_click(button).await;
        let (secret, before) =
            (browser.run("document.querySelector('#secret').value").await, endpoints().await);
        browser.run("window.isOld = true").await;
        browser.client.refresh().await.unwrap();
        eventually(async || {
            browser.run("!window.isOld").await.as_bool().filter(|it| *it).ok_or("no reload".into())
        })
        .await;
        assert_eq!(browser.run("document.querySelector('#secret').value").await, secret);
        assert_eq!((before.len(), endpoints().await), (1, before));
        browser.click("I have saved it").await;
        browser.click(next).await;
    }
    double_click("Delete endpoint").await;
    browser.reads("Endpoint deleted").await;

    browser.click("Sign out").await;
    browser.client.switch_to_window(first_tab).await.unwrap();
    browser.click("Inbox").await;
    browser.reads("Admin token").await;
    browser.quit().await;
}
