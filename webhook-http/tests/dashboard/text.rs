//! Outside text stays text.

use webhook_core::{Attempt, BoxError, Call, NewEvent, Reply, Transport, async_trait};
use webhook_retry::{Dispatcher, NewEndpoint, Publisher, Worker};
use webhook_testkit::TestEvent;

use crate::scene::Scene;

/// It would end an attribute or a text area, and open an element. It has no white space, so it
/// is also an event type.
const MARKUP: &str = "\"'></textarea><marquee>";
const ESCAPED: &str = "&#34;&#39;&#62;&#60;/textarea&#62;&#60;marquee&#62;";

struct Rude;

#[async_trait]
impl Transport for Rude {
    async fn send(&self, call: &Call<'_>) -> Result<Reply, BoxError> {
        if call.url.contains("answers") { Ok(Reply::new(500, MARKUP)) } else { Err(MARKUP.into()) }
    }
}

#[tokio::test]
async fn markup_in_any_field_is_escaped_on_every_page() {
    let scene = Scene::empty();
    let definition = webhook_retry::EventDefinition::new(&format!("a{MARKUP}"), MARKUP)
        .example(serde_json::json!(MARKUP));
    for host in ["answers", "refuses"] {
        let endpoint = NewEndpoint::new(&format!("https://{host}.example/{MARKUP}"));
        scene
            .add(endpoint.tenant(MARKUP).event_types([MARKUP]).uid(&format!("{host}{MARKUP}")))
            .await;
    }
    let _declared = scene.endpoints.catalogue().declare(definition).await.unwrap();
    let event = NewEvent::new(MARKUP, MARKUP).tenant(MARKUP).id("sent");
    Publisher::new(scene.store.clone()).publish(event).await.unwrap();
    Dispatcher::new(scene.store.clone(), Rude).run_until_idle().await.unwrap();
    let event = TestEvent::new("crm", MARKUP).tenant(MARKUP).event_type(MARKUP);
    scene.receive(event.header("x-region", MARKUP).payload(MARKUP)).await;
    let worker = Worker::new(scene.store.clone()).on("crm", async |_| Err(MARKUP.into()));
    worker.run_until_idle().await.unwrap();

    let mut operator = scene.visitor("operator");
    let mut pages = operator.crawl("/").await;
    pages.retain(|page| page.header("content-type").starts_with("text/html"));
    let typed: String = form_urlencoded::byte_serialize(MARKUP.as_bytes()).collect();
    for url in [
        "/inbox?event_id=",
        "/inbox/replay?source=",
        "/deliveries?event_id=x",
        "/endpoints/new?back=x&tenant=",
    ] {
        pages.push(operator.get(&format!("{url}{typed}")).await);
        pages.last().unwrap().shows(ESCAPED);
    }
    let fields = ["url", "tenant", "event_types", "description"].map(|name| (name, MARKUP));
    pages.push(operator.post("/endpoints/new", &fields).await);
    operator
        .cookies
        .insert("webhook_notice".into(), format!("at=/inbox&done=replayed&count={typed}"));
    pages.push(operator.get(&format!("/inbox?back={typed}")).await);
    for page in &pages {
        page.lacks("<marquee");
    }

    // Each page does show the text: these counts are of its fields.
    let received = scene.event_path(MARKUP).await + "?payload=show";
    for (url, fields) in [("/events/sent", 8), (&received, 6)] {
        assert_eq!(operator.get(url).await.html.matches(ESCAPED).count(), fields, "{url}");
    }
}

struct Binary;

#[async_trait]
impl Transport for Binary {
    async fn send(&self, _: &Call<'_>) -> Result<Reply, BoxError> {
        let filler = vec![b'x'; Attempt::MAX_RESPONSE_BODY - 4];
        Ok(Reply::new(200, [b"\x00\xc3\x28", &filler[..], "€".as_bytes()].concat()))
    }
}

#[tokio::test]
async fn a_binary_response_that_is_cut_inside_a_character_is_shown() {
    let scene = Scene::empty();
    scene.add(NewEndpoint::new("https://binary.example/")).await;
    let event = NewEvent::new("order.paid", "{}").id("sent");
    Publisher::new(scene.store.clone()).publish(event).await.unwrap();
    Dispatcher::new(scene.store.clone(), Binary).run_until_idle().await.unwrap();

    let page = scene.visitor("operator").get("/events/sent").await;
    page.shows("200 OK").shows("\\u{0}\u{fffd}(xxx").shows("x\u{fffd}</pre>").lacks("Attempt 2");
}
