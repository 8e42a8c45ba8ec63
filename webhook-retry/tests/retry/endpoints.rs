use futures_util::future::join_all;
use tokio::time::sleep;
use webhook_core::Tenant;
use webhook_core::store::Tenants;
use webhook_retry::{AddressPolicy, EndpointChange, NewEndpoint, SendError};
use webhook_testkit::{Fault, Operation};

use crate::sender::{Sender, url};
use crate::support::*;

const ALL: &Tenants = &Tenants::All;

async fn secrets_of_next_call(sender: &Sender) -> Vec<String> {
    sender.publish("200", 1).await;
    sender.dispatcher().run_until_idle().await.unwrap();
    sender.wire.calls.all().pop().unwrap().secrets
}

#[tokio::test(start_paused = true)]
async fn what_is_not_allowed_is_refused_with_the_cause() {
    let sender = Sender::new();
    let endpoints = sender.endpoints.clone().reserve_header("X-Event-Id").max_per_tenant(0);
    let good = || NewEndpoint::new(&url("200"));
    for (new, cause) in [
        (NewEndpoint::new("http://customer.example/"), "https"),
        (good().headers([("Webhook-Signature", "v1,x")]), "set by the sender"),
        (good().headers([("x-event-id", "1")]), "set by the sender"),
        (good().headers([("x-a", "1\r\nx-b: 2")]), "line break"),
        (good().headers([("x-a", "1"), ("X-A", "2")]), "twice"),
        (good().headers((0..33).map(|n| (format!("x-{n}"), "1"))), "at most 32"),
        (good().event_types(["order*"]), "a pattern is"),
        (good(), "at most 0 endpoints"),
    ] {
        let Err(SendError::Invalid(error)) = endpoints.create(new).await else { panic!("{cause}") };
        assert!(error.to_string().to_lowercase().contains(cause), "{error}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_refusal_names_the_field_whatever_its_text_mentions() {
    use webhook_retry::EndpointField::{EventTypes, Headers, Tenant, Url};
    let endpoints = Sender::new().endpoints.max_per_tenant(0);
    let good = || NewEndpoint::new(&url("200"));
    let both =
        NewEndpoint::new("https://ann:pw@customer.example/").headers([("authorization", "x")]);
    for (new, field) in [
        (EndpointChange::default().into(), Some(Url)),
        (both, Some(Url)),
        (good().tenant(""), Some(Tenant)),
        (good().event_types(["order paid"]), Some(EventTypes)),
        (good().headers([("URL event type", "1")]), Some(Headers)),
        (good(), None),
    ] {
        let Err(SendError::Invalid(error)) = endpoints.create(new).await else {
            panic!("{field:?}")
        };
        assert_eq!(error.field, field, "{error}");
    }
}

#[tokio::test(start_paused = true)]
async fn another_tenants_endpoint_is_not_found_by_any_method() {
    let sender = Sender::new();
    let (endpoints, id) = (&sender.endpoints, &sender.endpoint("200").await);
    let (before, other) = (sender.get(id).await, &Tenants::One(Tenant::new("globex").unwrap()));
    for result in [
        endpoints.get(other, id).await.map(drop),
        endpoints.update(other, id, EndpointChange::default()).await.map(drop),
        endpoints.rotate_secret(other, id, secs(0)).await.map(drop),
        endpoints.enable(other, id).await.map(drop),
        endpoints.disable(other, id).await.map(drop),
        endpoints.send_test(other, id).await.map(drop),
        endpoints.replay(other, id, None).await.map(drop),
        endpoints.delete(other, id).await,
    ] {
        assert!(matches!(result, Err(SendError::NotFound)), "{result:?}");
    }
    assert_eq!(sender.get(id).await, before);
}

#[tokio::test(start_paused = true)]
async fn both_secrets_sign_until_the_overlap_ends() {
    let sender = Sender::new();
    let (endpoint, old) = sender.endpoints.create(NewEndpoint::new(&url("200"))).await.unwrap();
    sender.store.inject_next(Operation::UpdateEndpoint, 1, Fault::LoseReply);
    let new = sender.endpoints.rotate_secret(ALL, &endpoint.id, secs(60)).await.unwrap();

    assert_eq!(secrets_of_next_call(&sender).await, [new.expose(), old.expose()]);
    sleep(secs(60)).await;
    assert_eq!(secrets_of_next_call(&sender).await, [new.expose()]);
}

#[tokio::test(start_paused = true)]
async fn concurrent_rotations_lose_no_secret() {
    let sender = Sender::new();
    let id = sender.endpoint("200").await;
    sender.store.inject(Operation::UpdateEndpoint, Fault::Delay(secs(1)));
    let rotations = (0..5).map(|_| sender.endpoints.rotate_secret(ALL, &id, secs(600)));
    let rotated = join_all(rotations).await;

    let live = secrets_of_next_call(&sender).await;
    assert_eq!(live.len(), 6);
    assert!(rotated.iter().all(|new| live.iter().any(|s| s == new.as_ref().unwrap().expose())));
}

#[tokio::test(start_paused = true)]
async fn credentials_in_a_url_are_masked_and_stay_with_their_host() {
    let sender = Sender::new();
    let new = NewEndpoint::new("https://ann:hunter2@customer.example/old");
    let endpoint = sender.endpoints.create(new).await.unwrap().0;
    assert_eq!(endpoint.settings.url, "https://***@customer.example/old");

    let edit = |url| sender.endpoints.update(ALL, &endpoint.id, EndpointChange::default().url(url));
    assert!(matches!(edit("https://***@thief.example/").await, Err(SendError::Invalid(_))));
    edit("https://***@customer.example/200").await.unwrap();
    secrets_of_next_call(&sender).await;
    assert_eq!(sender.wire.calls.all()[0].url, "https://ann:hunter2@customer.example/200");
}

#[tokio::test(start_paused = true)]
async fn custom_headers_leave_their_host_only_when_given_again() {
    let loopback = AddressPolicy::default().allow("127.0.0.0/8").unwrap();
    let endpoints = Sender::new().endpoints.clone().addresses(loopback);
    let new = NewEndpoint::new("http://127.0.0.1/a").headers([("x-api-key", "tulip-42")]);
    let id = endpoints.create(new).await.unwrap().0.id;
    let to = |url| EndpointChange::default().url(url);
    for (change, is_allowed) in [
        (to("http://127.0.0.2/a"), false),
        (to("http://127.0.0.1:8080/b"), true),
        (to("https://127.0.0.1/b"), true),
        (to("http://127.0.0.1/b"), false),
        (to("https://127.0.0.2/b").headers([("x-api-key", "rose")]), true),
        (to("https://127.0.0.3/b").headers([("", ""); 0]), true),
        (to("https://127.0.0.4/b"), true),
    ] {
        let before = endpoints.get(ALL, &id).await.unwrap();
        match endpoints.update(ALL, &id, change).await {
            Ok(after) => assert!(is_allowed, "{}", after.settings.url),
            Err(error) => {
                assert!(!is_allowed && error.to_string().contains("give them again"), "{error}");
                assert_eq!(endpoints.get(ALL, &id).await.unwrap(), before);
            }
        }
    }
}
