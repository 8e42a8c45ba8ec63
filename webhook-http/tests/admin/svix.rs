//! Svix's API, where the SDKs do not reach. `evidence/interop` drives those through every operation.

use std::time::Duration;

use axum::Router;
use base64::prelude::{BASE64_STANDARD, Engine};
use futures_util::future::join_all;
use serde_json::{Value, json};
use webhook_core::store::Records;
use webhook_core::{NewEvent, Reply, Secret};
use webhook_http::{Backend, DangerouslyAllowEveryone, SvixApi};
use webhook_retry::{Endpoints, NewEndpoint, Publisher, SealingKeys};
use webhook_testkit::{Fault, Operation as StoreCall};

use crate::support::{Admin, Answer, MINUTE, PUBLISH_KEY, READ_KEY, URL, id_in};

impl Admin {
    async fn svix(&self, line: &str, body: Value) -> Answer {
        self.call_with(&line.replacen(' ', " /api/v1", 1), body).await
    }

    async fn svix_get(&self, path: &str) -> Value {
        self.get(&format!("/api/v1{path}")).await
    }

    async fn keyed(&self, path: &str, key: &str, body: Value) -> Answer {
        self.send(
            self.request(&format!("POST /api/v1{path}")).header("idempotency-key", key),
            body.to_string(),
        )
        .await
    }

    /// Adds an application with this uid, which has the endpoint `main`.
    async fn application(&self, uid: &str) -> Value {
        let app = self.svix("POST /app", json!({ "name": "Shop", "uid": uid })).await.json(201);
        let endpoint = json!({ "url": URL, "uid": "main", "headers": { "x-team": "blue" } });
        self.svix(&format!("POST /app/{uid}/endpoint"), endpoint).await.json(201);
        app
    }

    /// The ids of a whole list, in its order. It is read to one end, and must give the same backwards.
    async fn both_ways(&self, path: &str) -> Vec<String> {
        let ids = |page: &Value| {
            Vec::from_iter(page["data"].as_array().unwrap().iter().map(|it| text(&it["id"])))
        };
        let mut page = self.svix_get(path).await;
        let mut forwards = ids(&page);
        while page["done"] == false {
            page = self.svix_get(&format!("{path}&iterator={}", text(&page["iterator"]))).await;
            forwards.extend(ids(&page));
        }
        let Some(last) = forwards.last() else { return forwards };
        let (mut backwards, mut iterator) = (vec![last.clone()], format!("-{last}"));
        loop {
            let page = self.svix_get(&format!("{path}&iterator={iterator}")).await;
            backwards.splice(..0, ids(&page));
            if page["done"] == true {
                assert_eq!(backwards, forwards, "{path}");
                return forwards;
            }
            iterator = text(&page["prevIterator"]);
        }
    }
}

fn text(value: &Value) -> String {
    value.as_str().unwrap().to_owned()
}

fn paid() -> Value {
    json!({ "eventType": "order.paid", "payload": { "n": 1 } })
}

#[tokio::test]
async fn both_apis_show_the_same_records() {
    let admin = Admin::new();
    let app = admin.application("acme").await;
    assert_eq!(admin.get("/tenants/acme").await["id"], app["id"]);
    assert_eq!(admin.column("/webhooks?tenant=acme", "uid").await, ["main"]);
    let body = r#"{"eventType": "order.paid", "payload": {"z": 1.10,  "a": 1e400}}"#;
    assert_eq!(admin.send(admin.request("POST /api/v1/app/acme/msg/"), body).await.status, 202);
    assert_eq!(admin.deliver().await[0].event.payload, r#"{"z": 1.10,  "a": 1e400}"#);
    admin.publish("tenant=acme&id=ours").await;
    assert_eq!(admin.svix_get("/app/acme/msg/ours").await["eventType"], "order.paid");

    let by_library = NewEndpoint::new(URL).tenant("globex");
    let id = Endpoints::new(admin.store.clone()).create(by_library).await.unwrap().0.id;
    assert_eq!(admin.both_ways("/app/globex/endpoint?").await, [id.as_str()]);
    assert_eq!(admin.both_ways("/app?limit=1").await.len(), 2);
}

#[tokio::test]
async fn errors_have_svixs_shapes() {
    let admin = Admin::new();
    admin.application("acme").await;
    for (line, status, code) in [
        ("GET /app/nobody", 404, "not_found"),
        ("GET /app/acme/endpoint/ep_0", 404, "not_found"),
        ("GET /app/acme/endpoint/%00", 404, "not_found"),
        ("GET /app/acme/msg?limit=many", 400, "generic_error"),
        ("GET /app/acme/msg?iterator=msg_0", 400, "generic_error"),
        ("GET /app/acme/endpoint/main/stats?until=2031-01-01T00:00:00Z", 400, "invalid_range"),
        ("POST /auth/logout", 501, "not_implemented"),
        ("PUT /app/acme/msg", 501, "not_implemented"),
    ] {
        assert_eq!(admin.svix(line, json!({})).await.json(status)["code"], code, "{line}");
    }
    for (line, body, place) in [
        ("GET /app?limit=251", json!({}), "query.limit"),
        (
            "GET /app?exclude_apps_with_svix_play_endpoints=true",
            json!({}),
            "query.exclude_apps_with_svix_play_endpoints",
        ),
        ("POST /app", json!({ "name": 7 }), "body.name"),
        ("POST /app", json!({ "name": "A", "uid": "app_1" }), "body.uid"),
        ("POST /app", json!({ "name": "A", "rateLimit": 5 }), "body.throttleRate"),
        ("POST /app/acme/endpoint", json!({ "url": "ftp://x" }), "body.url"),
        ("POST /app/acme/endpoint", json!({ "url": URL, "filterTypes": [] }), "body.eventTypes"),
        ("POST /app/acme/msg", json!({ "eventType": "a", "payload": [] }), "body.payload"),
        (
            "POST /app/new/msg",
            json!({ "eventType": "a", "data": {}, "application": { "name": "A" } }),
            "body.application.uid",
        ),
        (
            "POST /auth/app-portal-access/acme",
            json!({ "capabilities": ["ViewBase", "ManageEndpoint"] }),
            "body.capabilities",
        ),
    ] {
        let found = admin.svix(line, body).await.json(422);
        assert_eq!(found["detail"][0]["loc"], json!(Vec::from_iter(place.split('.'))), "{line}");
    }
    let stranger = admin.bearing("nobody");
    assert_eq!(
        stranger.svix("GET /app", json!({})).await.json(401)["code"],
        "authentication_failed"
    );
    assert_eq!(stranger.svix_get("/health").await["queue"]["status"], "ok");
    admin.store.inject_with(|_| Some(Fault::DOWN));
    stranger.svix("GET /health", json!({})).await.json(500);
    admin.svix("GET /app", json!({})).await.json(503);
}

#[tokio::test]
async fn a_token_reaches_only_its_own_application_and_a_reader_no_secret() {
    let admin = Admin::new();
    let (globex, _) = (admin.application("globex").await, admin.application("acme").await);
    let acme = admin.linked("acme", json!({})).await;
    let theirs = admin.svix_get("/app/globex/endpoint/main").await;
    for path in [
        "/app/globex".to_owned(),
        format!("/app/{}/endpoint/main/secret", text(&globex["id"])),
        format!("/app/acme/endpoint/{}/secret", text(&theirs["id"])),
    ] {
        acme.svix(&format!("GET {path}"), json!({})).await.json(404);
    }
    for line in
        ["GET /app", "DELETE /app/acme", "POST /app/acme/msg", "POST /auth/app-portal-access/acme"]
    {
        assert_eq!(acme.svix(line, paid()).await.json(403)["code"], "insufficient access");
    }
    assert_eq!(acme.svix_get("/app/acme/endpoint/main/headers").await["headers"]["x-team"], "blue");

    let viewing = admin
        .svix("POST /auth/app-portal-access/acme", json!({ "capabilities": ["ViewBase"] }))
        .await;
    for reader in [admin.bearing(READ_KEY), admin.bearing(&text(&viewing.json(200)["token"]))] {
        reader.svix("GET /app/acme/endpoint/main/secret", json!({})).await.json(403);
        let headers = reader.svix_get("/app/acme/endpoint/main/headers").await;
        assert_eq!(headers, json!({ "headers": {}, "sensitive": ["x-team"] }));
    }

    let (shop, mut with_application) = (admin.bearing(PUBLISH_KEY), paid());
    with_application["application"] = json!({ "name": "New", "uid": "new" });
    shop.svix("POST /app/acme/msg", paid()).await.json(202);
    shop.svix("GET /app/acme/msg", json!({})).await.json(403);
    shop.svix("POST /app/new/msg", with_application.clone()).await.json(403);
    admin.svix("POST /app/new/msg", with_application).await.json(202);
}

#[tokio::test]
async fn a_key_publishes_once_for_a_day_and_writes_no_record() {
    let admin = Admin::new();
    admin.application("acme").await;
    admin
        .store
        .inject_with(|call| (call.operation == StoreCall::ChangeRecords).then_some(Fault::DOWN));
    let copies = join_all((0..4).map(|_| admin.keyed("/app/acme/msg", "daily", paid()))).await;
    let other = json!({ "eventType": "other", "payload": {} });
    let first = admin.keyed("/app/acme/msg", "daily", other).await.json(202);
    assert!(copies.iter().all(|copy| copy.json(202) == first));
    assert_eq!(admin.deliver().await.len(), 1);

    admin.store.inject_with(|_| None);
    admin.clock.advance(Duration::from_hours(25));
    let next = admin.keyed("/app/acme/msg", "daily", paid()).await.json(202);
    assert_ne!(next["id"], first["id"]);
    assert_eq!(admin.keyed("/app/acme/msg", "daily", paid()).await.json(202), next);
    assert_eq!(admin.deliver().await.len(), 1);
}

#[tokio::test]
async fn a_repeat_shows_no_payload_that_is_erased_or_that_its_key_may_not_read() {
    let (admin, path) = (Admin::new(), "/app/acme/msg");
    admin.application("acme").await;
    let (shop, guess) = (admin.bearing(PUBLISH_KEY), json!({ "eventType": "a", "payload": {} }));
    // On the second day the key is used again, and a record finds its repeats.
    for _ in 0..2 {
        let first = admin.keyed(path, "daily", paid()).await.json(202);
        assert_eq!(first["payload"], paid()["payload"]);
        assert_eq!(shop.keyed(path, "daily", paid()).await.json(202), first);
        let guessed = shop.keyed(path, "daily", guess.clone()).await.json(202);
        assert_eq!([&guessed["id"], &guessed["payload"]], [&first["id"], &json!({})]);

        admin.svix(&format!("DELETE {path}/{}/content", text(&first["id"])), json!({})).await;
        let repeated = admin.keyed(path, "daily", paid()).await.json(202);
        assert_eq!(repeated["payload"], json!({ "expired": true }));
        admin.clock.advance(Duration::from_hours(25));
    }
}

#[tokio::test(start_paused = true)]
async fn a_kept_answer_holds_no_token_in_clear_and_goes_with_its_application() {
    let (mut admin, new) = (Admin::new(), json!({ "name": "Shop", "uid": "acme" }));
    let keys = SealingKeys::new([Secret::new(BASE64_STANDARD.encode([7; 32]))]).unwrap();
    let (store, endpoints) = (&admin.store, Endpoints::new(admin.store.clone()).sealing(keys));
    let backend = Backend::from(store.clone()).sending(endpoints, Publisher::new(store.clone()));
    let svix = SvixApi::new(backend, DangerouslyAllowEveryone);
    admin.router = Router::new().nest("/api/v1", svix.router());

    let grant = || admin.keyed("/auth/app-portal-access/acme", "k", json!({ "application": new }));
    let link = grant().await.json(200);
    assert_eq!(grant().await.json(200), link);
    let (_, record) = admin.store.records("once/").await.unwrap().pop_first().unwrap();
    let answer = text(&record.parse::<Value>().unwrap()["state"]["answered"]["answer"]);
    let stored = BASE64_STANDARD.decode(answer).unwrap();
    assert!(!String::from_utf8_lossy(&stored).contains(&text(&link["token"])));

    admin.keyed("/app?get_if_exists=true", "k", new.clone()).await.json(200);
    assert_eq!(admin.svix("DELETE /app/acme", json!({})).await.status, 204);
    assert!(admin.store.records("once/").await.unwrap().is_empty());
}

#[tokio::test]
async fn an_endpoint_that_is_created_disabled_takes_nothing_meanwhile() {
    let (admin, path) = (Admin::new(), "/app/acme/endpoint");
    admin.svix("POST /app", json!({ "name": "Shop", "uid": "acme" })).await.json(201);
    let mut new = json!({ "url": URL, "disabled": true });
    admin
        .store
        .inject_with(|call| (call.operation == StoreCall::DisableEndpoint).then_some(Fault::DOWN));
    admin.keyed(path, "k", new.clone()).await.json(503);
    admin.publish("tenant=acme").await;
    assert!(admin.deliver().await.is_empty());

    admin.store.inject_with(|_| None);
    let made = admin.keyed(path, "k", new.clone()).await.json(201);
    assert_eq!([&made["disabled"], &made["channels"]], [&json!(true), &Value::Null]);
    new["channels"] = json!(Vec::from_iter((0..65).map(|n| n.to_string())));
    admin.keyed(path, "too many", new).await.json(422);
    assert_eq!(admin.both_ways(&format!("{path}?")).await, [text(&made["id"])]);
}

#[tokio::test(start_paused = true)]
async fn a_uid_has_one_holder_and_leads_to_no_earlier_ones_records() {
    let admin = Admin::new();
    let new = json!({ "name": "Shop", "uid": "acme" });
    let raced =
        join_all((0..4).map(|_| admin.svix("POST /app?get_if_exists=true", new.clone()))).await;
    assert_eq!(raced.iter().filter(|it| it.status == 201).count(), 1);
    admin.svix("POST /app/acme/endpoint", json!({ "url": URL })).await.json(201);

    admin.svix("PATCH /app/acme", json!({ "uid": "renamed" })).await.json(200);
    admin.svix("POST /app/acme/msg", paid()).await.json(404);
    admin.svix("POST /app", new).await.json(201);
    admin.svix("PATCH /app/acme", json!({ "uid": "renamed" })).await.json(409);
    admin.svix("POST /app/acme/msg", paid()).await.json(202);
    assert!(admin.deliver().await.is_empty());
    assert_eq!(admin.both_ways("/app/renamed/endpoint?").await.len(), 1);

    assert_eq!(admin.svix("DELETE /app/renamed", json!({})).await.status, 204);
    admin.svix("POST /app/renamed/msg", paid()).await.json(404);
    assert!(admin.column("/webhooks", "id").await.is_empty());
}

#[tokio::test]
async fn a_put_keeps_an_id_only_for_an_operator_and_only_if_nothing_has_it() {
    let (admin, body) = (Admin::new(), json!({ "url": URL }));
    let app = "app_1srOrx2ZWZBpBUvZwXKQmoEYga2";
    assert_eq!(
        admin.svix(&format!("PUT /app/{app}"), json!({ "name": "A" })).await.json(201)["id"],
        app
    );
    let used = admin.endpoint(json!({ "tenant": "acme" })).await;
    admin.publish("tenant=acme").await;
    admin.call(&format!("DELETE {used}")).await;
    let customer = admin.linked(app, json!({})).await;
    for (caller, id, is_kept) in
        [(&customer, "ep_1", false), (&admin, "ep_1", true), (&admin, id_in(&used), false)]
    {
        let made =
            caller.svix(&format!("PUT /app/{app}/endpoint/{id}"), body.clone()).await.json(201);
        assert_eq!(made["id"] == id, is_kept, "{id}");
    }
}

#[tokio::test]
async fn long_lists_are_paged_both_ways_past_what_their_filters_leave_out() {
    let admin = Admin::new();
    admin.application("acme").await;
    let (publisher, mut random, mut rare) =
        (Publisher::new(admin.store.clone()), fastrand::Rng::with_seed(7), Vec::new());
    for number in 0..2_300 {
        let is_rare = number < 3 || number > 2_150 && random.u8(..4) == 0;
        let event = NewEvent::new(if is_rare { "rare" } else { "common" }, "{}").tenant("acme");
        let id = publisher.publish(event).await.unwrap().to_string();
        rare.splice(..0, is_rare.then_some(id));
    }
    for list in ["msg", "endpoint/main/msg"] {
        assert_eq!(
            admin.both_ways(&format!("/app/acme/{list}?event_types[]=rare&limit=9")).await,
            rare
        );
    }
    assert_eq!(
        admin.both_ways("/app/acme/msg?event_types=rare,common&limit=250").await.len(),
        2_300
    );
}

#[tokio::test]
async fn recovery_keeps_to_its_span_and_sends_no_erased_payload() {
    let admin = Admin::new();
    admin.application("acme").await;
    for id in ["early", "erased", "within", "late"] {
        admin.publish(&format!("tenant=acme&id={id}")).await;
        admin.dispatch(Ok(Reply::new(500, ""))).await;
        admin.clock.advance(MINUTE / 6);
    }
    let list = "/app/acme/endpoint/main/msg?limit=2&after=2030-01-01T00:00:05Z";
    let page = admin.svix_get(list).await;
    assert_eq!([&page["data"][0]["id"], &page["iterator"]], ["within", "erased"]);
    assert_eq!(
        admin.both_ways(&format!("{list}&before=2030-01-01T00:00:25Z")).await,
        ["within", "erased"]
    );
    assert_eq!(admin.both_ways("/app/acme/attempt/endpoint/main?limit=1&status=2").await.len(), 4);

    assert_eq!(admin.svix("DELETE /app/acme/msg/erased/content", json!({})).await.status, 204);
    let span = json!({ "since": "2030-01-01T00:00:05Z", "until": "2030-01-01T00:00:25Z" });
    admin.svix("POST /app/acme/endpoint/main/recover", span).await.json(202);
    assert_eq!(
        Vec::from_iter(admin.deliver().await.iter().map(|it| it.event.id.to_string())),
        ["within"]
    );
    assert_eq!(admin.column("/events/erased/deliveries", "state").await, ["skipped"]);
    admin.call("GET /events/erased/payload?tenant=acme").await.refused(404, "erased");
}
