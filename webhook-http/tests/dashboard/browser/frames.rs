//! A portal link in a tab, and in the frames of two other loopback origins.

use std::sync::{Arc, Mutex};

use axum::Router;
use axum::extract::{RawQuery, Request};
use axum::middleware::map_request;
use axum::response::Html;
use axum::routing::get;
use webhook_core::Tenant;
use webhook_http::PortalAddress;

use super::chromium::{Chromium, eventually};
use super::{serve, serve_knowing};
use crate::links::terms;
use crate::scene::{ACME_ERP, GLOBEX_API, Scene};

/// Frames the URL that is its query.
fn application() -> Router {
    let page = async |RawQuery(url): RawQuery| {
        Html(format!("<iframe width=1000 height=2000 src='{}'></iframe>", url.unwrap()))
    };
    Router::new().route("/", get(page))
}

#[tokio::test]
async fn only_a_listed_origin_frames_the_portal_and_the_key_shows_nowhere() {
    let (scene, browser) = (Scene::busy().await, Chromium::start().await);
    // Under this name it is another site than the portal, and not only another origin.
    let listed = serve(application()).await.replace("127.0.0.1", "localhost");
    let (unlisted, referers) = (serve(application()).await, Arc::<Mutex<String>>::default());
    let (mut links, noted) = (None, Arc::clone(&referers));
    let portal = serve_knowing(|origin| {
        let address = PortalAddress::new(&format!("{origin}/portal"))
            .unwrap()
            .frame_ancestor(&listed)
            .unwrap();
        let note = move |request: Request| {
            noted
                .lock()
                .unwrap()
                .extend(request.headers().get("referer").map(|it| it.to_str().unwrap()));
            async { request }
        };
        let pages: Router = links.insert(scene.links(address)).pages().router();
        Router::new().nest_service("/portal", pages).layer(map_request(note))
    })
    .await;
    let links = links.unwrap();
    let acme = links.create(terms("acme")).await.unwrap().url;

    browser.open(links.create(terms("globex")).await.unwrap().url.expose()).await;
    browser.reads(GLOBEX_API).await;
    assert_eq!(browser.run("location.href").await, format!("{portal}/portal/endpoints"));
    browser.click("Deliveries").await;
    assert!(
        referers.lock().unwrap().contains("/portal/endpoints")
            && !referers.lock().unwrap().contains("key=")
    );

    browser.open(&format!("{listed}/?{}", acme.expose())).await;
    browser.client.enter_frame(0).await.unwrap();
    browser.reads(ACME_ERP).await;
    browser.click("Add endpoint").await;
    browser.fill("URL", "https://framed.acme.example/").await;
    browser.click("Create endpoint").await;
    browser.reads("whsec_").await;
    links.revoke(&Tenant::new("acme").unwrap()).await.unwrap();
    browser.click("Deliveries").await;
    browser.reads("no longer works").await;

    let live = links.create(terms("acme")).await.unwrap().url;
    browser.open(&format!("{unlisted}/?{}", live.expose())).await;
    browser.client.enter_frame(0).await.unwrap();
    eventually(async || match browser.run("location.protocol").await {
        blocked if blocked == "chrome-error:" => Ok(()),
        other => Err(format!("the frame was not blocked: {other}")),
    })
    .await;
    browser.quit().await;
}
