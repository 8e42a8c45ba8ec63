//! What the Sources page and the overview say of real receivers and workers.

use std::time::Duration;

use axum::body::Body;
use http::Request;
use tower::ServiceExt;
use webhook_core::store::{Announcement, Role, Store};
use webhook_core::{Clock, HandlerError, Secret, Source};
use webhook_http::{Inline, Receiver};
use webhook_retry::Worker;
use webhook_testkit::{SignedRequest, TestRequest};
use webhook_verify::providers;

use crate::scene::Scene;
use crate::visitor::Page;

const NEW: &str = "whsec_the-new-one";
const OLD: &str = "whsec_the-old-one";

struct Shop {
    scene: Scene,
    receiver: Receiver,
    _worker: Announcement,
}

fn source(secrets: &[&str]) -> Source {
    Source::new("pay", providers::stripe(secrets.iter().map(Secret::new)).unwrap()).unwrap()
}

impl Shop {
    fn new(secrets: &[&str]) -> Self {
        let (scene, source) = (Scene::empty(), source(secrets));
        let _worker = scene.store.activity().unwrap().announce(source.name(), Role::Worker);
        let receiver =
            Receiver::builder(scene.store.clone()).source(source).clock(scene.clock.clone());
        Self { receiver: receiver.build().unwrap(), scene, _worker }
    }

    fn signed(&self, id: &str, secret: &str) -> SignedRequest {
        let signer = providers::catalogue::stripe().signer([Secret::new(secret)]).unwrap();
        let request = TestRequest::new(format!(r#"{{"id":"{id}"}}"#)).url("/in/pay");
        request.time(self.scene.clock.now()).sign(&*signer).unwrap()
    }

    async fn send(
        &self,
        request: Request<impl http_body::Body<Data: Send> + Send + 'static>,
    ) -> u16 {
        let status = self.receiver.clone().oneshot(request).await.unwrap().status().as_u16();
        self.receiver.flush().await;
        self.scene.clock.advance(Duration::from_secs(3));
        status
    }

    async fn page(&self, path: &str) -> Page {
        self.scene.visitor("operator").get(path).await
    }
}

#[tokio::test]
async fn a_wrong_secret_is_an_alarm_from_its_third_refusal_until_an_event_is_accepted() {
    let shop = Shop::new(&[NEW]);
    for id in 0..40 {
        assert_eq!(shop.page("/overview").await.html.contains("All clear"), id < 3);
        assert_eq!(shop.send(shop.signed(&id.to_string(), OLD).to_http()).await, 401);
    }
    let page = shop.page("/overview").await;
    page.shows("pay: Requests are refused").shows("2 min ago").shows("Copy the secret");
    shop.page("/sources").await.shows("40 refused in the last hour").shows("bad_signature");

    shop.send(shop.signed("good", NEW).to_http()).await;
    shop.page("/overview").await.shows("All clear");
    let page = shop.page("/sources/pay").await;
    assert_eq!(page.between("<dd>", "</dd>")[4..7], ["1", "0", "40"]);
}

#[tokio::test]
async fn one_authentic_request_that_is_refused_is_an_alarm_with_its_cause() {
    let shop = Shop::new(&[NEW]);
    let rewritten = shop.signed("a", NEW).to_http().map(|_| Body::from(r#"{"id": "a"}"#));
    assert_eq!(shop.send(rewritten).await, 401);
    shop.send(shop.signed("b", NEW).to_http()).await;
    for path in ["/overview", "/sources"] {
        shop.page(path).await.shows("a proxy re-encodes the body");
    }

    let late = shop.signed("c", NEW);
    shop.scene.clock.advance(Duration::from_hours(2));
    shop.page("/overview").await.lacks("Requests are refused");
    assert_eq!(shop.send(late.to_http()).await, 401);
    shop.page("/overview").await.shows("authentic but too old").shows("tolerance");
}

#[tokio::test]
async fn a_flood_gets_one_diagnosis_and_a_large_body_none() {
    for first in [Body::from("junk"), Body::from(format!(r#"{{"id":"a"}}{}"#, " ".repeat(200_000)))]
    {
        let (shop, is_sampled) =
            (Shop::new(&[NEW]), http_body::Body::size_hint(&first).lower() < 9);
        shop.send(shop.signed("a", NEW).to_http().map(|_| first)).await;
        shop.page("/sources").await.lacks("They are authentic");
        shop.send(shop.signed("a", NEW).to_http().map(|_| Body::from("{\"id\":\"a\"}\n"))).await;
        assert_eq!(shop.page("/sources").await.html.contains("newline"), !is_sampled);
    }
}

#[tokio::test]
async fn a_rotation_shows_which_secret_matched() {
    let shop = Shop::new(&[NEW, OLD]);
    shop.send(shop.signed("a", OLD).to_http()).await;
    let old = format!("Secret 2 <code>{}</code>", source(&[OLD]).secret_ids()[0]);
    shop.page(&shop.scene.event_path("a").await).await.shows(&old);
    let page = shop.page("/sources").await;
    page.shows(&format!("{old}</dt><dd>Last matched")).shows("Has not matched yet").lacks(OLD);
    assert_eq!(shop.scene.event("a").await.envelope.headers.iter().count(), 0);

    let _sharing = Receiver::new(source(&[OLD]), shop.scene.store.clone()).unwrap();
    shop.page("/overview").await.shows("All clear");
    let _rival = Receiver::new(source(&["whsec_staging"]), shop.scene.store.clone()).unwrap();
    shop.page("/overview").await.shows("pay: Two running processes share no secret");
}

#[tokio::test]
async fn failing_handlers_and_missing_workers_are_never_all_clear() {
    let shop = Shop::new(&[NEW]);
    shop.send(shop.signed("a", NEW).to_http()).await;
    let error = format!("{}: the ledger is locked", "while saving: ".repeat(40));
    let worker = Worker::new(shop.scene.store.clone()).on("pay", async move |_| Err(error.into()));
    worker.run_until_idle().await.unwrap();
    for path in ["/overview", "/sources", "/inbox"] {
        shop.page(path).await.shows("the ledger is locked").lacks("All clear");
    }

    let Shop { scene, receiver, .. } = { shop };
    drop(receiver);
    scene.visitor("operator").get("/overview").await.shows("pay: No worker is running");
}

#[tokio::test]
async fn an_inline_source_whose_application_is_down_is_an_alarm() {
    let Shop { scene, _worker, .. } = { Shop::new(&[NEW]) };
    let shop =
        Shop { receiver: Receiver::builder(scene.store.clone()).build().unwrap(), scene, _worker };
    let inline = Inline::new(source(&[NEW]), shop.scene.store.clone())
        .unwrap()
        .clock(shop.scene.clock.clone());
    let down = async |_| Err::<(), HandlerError>("connection refused".into());
    assert_eq!(inline.handle(shop.signed("a", NEW).request(), down).await.status(), 503);
    shop.page("/overview").await.shows("The application fails or is down");
    assert_eq!(
        inline.handle(shop.signed("a", NEW).request(), async |_| Ok(())).await.status(),
        200
    );
    shop.page("/overview").await.shows("All clear");
    let reject = async |_| Err::<(), _>(HandlerError::reject("no such order"));
    assert_eq!(inline.handle(shop.signed("b", NEW).request(), reject).await.status(), 200);
    shop.page("/overview").await.shows("rejects events for good");
}

#[tokio::test]
async fn a_mistyped_path_is_counted_and_named_but_a_visit_is_no_alarm() {
    let shop = Shop::new(&[NEW]);
    assert_eq!(shop.send(Request::get("/in/robots").body(Body::empty()).unwrap()).await, 404);
    shop.page("/overview").await.shows("All clear");
    assert_eq!(shop.send(Request::post("/in/strpe").body(Body::empty()).unwrap()).await, 404);
    shop.page("/overview").await.shows("Their paths end in /strpe.");
    shop.page("/sources/_unknown").await.shows("2 refused in the last hour").lacks("Pause");
}
