//! Every page, on a desktop and on a phone. With `WEBHOOK_TEST_SCREENSHOTS` set to a folder, it
//! also saves a picture of each, light and dark.

use std::path::{Path, PathBuf};
use std::{env, fs};

use axum::Router;
use serde_json::json;
use webhook_retry::NewEndpoint;
use webhook_testkit::TestEvent;

use super::chromium::Chromium;
use super::serve;
use crate::scene::{ACME_ERP, DEAD_EVENT, GLOBEX_API, SHARED_ID, Scene, TOKEN};

const SCREENS: [(&str, u64); 2] = [("wide", 1280), ("narrow", 320)];

const FAULTS: &str = "Object.entries({
    'it scrolls sideways': document.documentElement.scrollWidth > document.body.offsetWidth,
    'a search field hides its name': [...document.querySelectorAll('.search [aria-label]')]
        .some(field => field.offsetWidth < 100),
    'it has no style': getComputedStyle(document.body).margin != '0px',
    'its icon is missing': [...document.images].some(image => !image.naturalWidth),
    'it has no single heading': document.querySelectorAll('h1').length != 1,
    'a field has no label': [...document.querySelectorAll('input, select, textarea')]
        .some(field => field.type != 'hidden' && !field.labels.length && !field.ariaLabel),
}).filter(([, found]) => found).map(([fault]) => fault)";

struct Tour {
    browser: Chromium,
    screenshots: Option<PathBuf>,
}

impl Tour {
    async fn visit(&self, name: &str, url: &str) {
        self.browser.open(url).await;
        self.inspect(name).await;
    }

    async fn inspect(&self, name: &str) {
        for (screen, width) in SCREENS {
            self.resize(width, 600).await;
            if let Some(folder) = &self.screenshots {
                self.photograph(folder, &format!("{name}-{screen}"), width).await;
            }
            assert_eq!(self.browser.run(FAULTS).await, json!([]), "{name}, {screen}");
        }
    }

    async fn resize(&self, width: u64, height: u64) {
        let size =
            json!({ "width": width, "height": height, "deviceScaleFactor": 1, "mobile": false });
        self.browser.devtools("Emulation.setDeviceMetricsOverride", size).await;
    }

    async fn photograph(&self, folder: &Path, name: &str, width: u64) {
        let height = self.browser.run("document.documentElement.scrollHeight").await;
        self.resize(width, height.as_u64().unwrap()).await;
        fs::create_dir_all(folder).unwrap();
        for scheme in ["dark", "light"] {
            let media =
                json!({ "features": [{ "name": "prefers-color-scheme", "value": scheme }] });
            self.browser.devtools("Emulation.setEmulatedMedia", media).await;
            let picture = self.browser.client.screenshot().await.unwrap();
            fs::write(folder.join(format!("{name}-{scheme}.png")), picture).unwrap();
        }
    }
}

/// Names as long as they may be, with nowhere to break a line.
async fn long_names() -> (Scene, String, String) {
    let (scene, long) = (Scene::empty(), "W".repeat(128));
    let url = format!("https://long.example/{}", long.repeat(4));
    scene.add(NewEndpoint::new(&url).tenant(&*long).event_types([&long])).await;
    scene.publish(&long, &long, &long).await;
    let event = TestEvent::new(&long[..64], &*long).tenant(&long).event_type(&*long);
    scene.receive(event.payload(long.repeat(20))).await;
    scene.work(1).await;
    (scene, url, long)
}

#[tokio::test]
async fn every_page_fits_a_desktop_and_a_phone() {
    let (busy, (odd, long_url, long)) = (Scene::busy().await, long_names().await);
    let portal = busy.portal().title("Northwind webhooks").back_link("Your account", "/account");
    let app = Router::new()
        .nest("/ui", busy.with_sign_in().router())
        .nest("/portal", portal.router())
        .nest("/new", Scene::empty().portal().router())
        .nest("/odd", odd.portal().router());
    let origin = serve(app).await;
    let screenshots = env::var_os("WEBHOOK_TEST_SCREENSHOTS").map(PathBuf::from);
    let tour = Tour { browser: Chromium::start().await, screenshots };
    let browser = &tour.browser;

    tour.visit("sign-in", &format!("{origin}/ui")).await;
    browser.fill("Admin token", TOKEN).await;
    browser.click("Sign in").await;
    browser.become_account(&origin, "operator").await;
    let (failing, disabled) =
        (busy.endpoint_path(ACME_ERP).await, busy.endpoint_path(GLOBEX_API).await);
    let dead = busy.event_path(DEAD_EVENT).await;
    for (name, path) in [
        ("overview", "/ui/overview"),
        ("overview-week", "/ui/overview?range=week"),
        ("endpoints", "/ui/endpoints"),
        ("endpoint-failing", &format!("/ui{failing}")),
        ("endpoint-disabled", &format!("/ui{disabled}")),
        ("endpoint-new", "/ui/endpoints/new"),
        ("endpoint-disable", &format!("/ui{failing}/disable")),
        ("endpoint-edit", &format!("/ui{failing}/edit")),
        ("endpoint-rotate", &format!("/ui{failing}/rotate")),
        ("endpoint-replay", &format!("/ui{failing}/replay")),
        ("endpoint-delete", &format!("/ui{failing}/delete")),
        ("deliveries", "/ui/deliveries"),
        ("event", &format!("/ui/events/{SHARED_ID}?tenant=acme")),
        ("events", "/ui/events"),
        ("event-types", "/ui/event-types"),
        ("event-type", "/ui/event-types?name=order.paid"),
        ("verify", "/ui/verify"),
        ("long-events", "/odd/events"),
        ("event-failed", "/ui/events/globex-order-8801"),
        ("inbox", "/ui/inbox"),
        ("sources", "/ui/sources"),
        ("source", "/ui/sources/shopify"),
        ("inbox-retry", "/ui/inbox/retry"),
        ("long-overview", "/odd/overview"),
        ("long-sources", "/odd/sources"),
        ("inbox-no-match", "/ui/inbox?event_id=evt_0"),
        ("inbox-dead", &format!("/ui{dead}?payload=show")),
        ("inbox-dead-replay", &format!("/ui{dead}/replay")),
        ("inbox-dead-erase", &format!("/ui{dead}/erase")),
        ("inbox-replay", "/ui/inbox/replay?source=stripe&since=day"),
        ("inbox-replay-done", "/ui/inbox/replay?state=done"),
        ("inbox-dismiss", "/ui/inbox/dismiss?source=stripe"),
        ("not-found", "/ui/nothing"),
        ("empty-overview", "/new/overview"),
        ("empty-endpoints", "/new/endpoints"),
        ("empty-deliveries", "/new/deliveries"),
        ("empty-inbox", "/new/inbox"),
        ("long-endpoints", "/odd/endpoints"),
        ("long-endpoint", &format!("/odd{}", odd.endpoint_path(&long_url).await)),
        ("long-deliveries", "/odd/deliveries"),
        ("long-event", &format!("/odd/events/{long}")),
        ("long-inbox", "/odd/inbox"),
        ("long-received", &format!("/odd{}?payload=show", odd.event_path(&long).await)),
    ] {
        tour.visit(name, &format!("{origin}{path}")).await;
    }

    browser.become_account(&origin, "acme").await;
    tour.visit("portal", &format!("{origin}/portal")).await;
    tour.visit("portal-endpoint", &format!("{origin}/portal{failing}")).await;
    for (name, url) in [("refused", "http://new.example"), ("created", "https://new.example")] {
        browser.open(&format!("{origin}/portal/endpoints/new")).await;
        browser.fill("URL", url).await;
        browser.click("Create endpoint").await;
        tour.inspect(&format!("portal-{name}")).await;
    }
    tour.browser.quit().await;
}
