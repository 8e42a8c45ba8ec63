//! What is stored of an endpoint, while processes with different keys share a store.

use base64::prelude::{BASE64_STANDARD, Engine};
use tokio::time::sleep;
use webhook_core::store::{
    EndpointFilter, Fenced, Outbox, Page, RecordChange, Records, Tenants, Token,
};
use webhook_core::{DeliveryState, Endpoint, EndpointId, Secret};
use webhook_retry::{EndpointChange, Endpoints, NewEndpoint, SealingKeys, SendError};
use webhook_testkit::{Fault, Gate, Operation};

use crate::sender::{Sender, url};
use crate::support::*;

const ALL: &Tenants = &Tenants::All;
const ORIGIN: &str = "https://customer.example";

fn keys(bytes: &[u8]) -> SealingKeys {
    SealingKeys::new(bytes.iter().map(|&byte| Secret::new(BASE64_STANDARD.encode([byte; 32]))))
        .unwrap()
}

/// A process that has these keys, or else the opt-out.
fn with(sender: &Sender, bytes: &[u8]) -> Endpoints {
    sender.endpoints.clone().sealing(keys(bytes)).dangerously_store_secrets_in_clear()
}

async fn create(endpoints: &Endpoints) -> Result<EndpointId, SendError> {
    Ok(endpoints.create(NewEndpoint::new(&url("tulip?key=tulip"))).await?.0.id)
}

async fn stored(sender: &Sender) -> Vec<Endpoint> {
    sender.store.list_endpoints(&EndpointFilter::new(Tenants::All), Page::first(9)).await.unwrap()
}

async fn assert_only_opened_by(sender: &Sender, key: u8, count: usize) {
    let all = stored(sender).await;
    assert_eq!(all.len(), count);
    for endpoint in &all {
        assert_eq!(endpoint.settings.url, ORIGIN);
        assert!(with(sender, &[key]).header_names(endpoint).is_ok());
        assert!(with(sender, &[]).header_names(endpoint).is_err());
    }
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(result: Result<T, SendError>, cause: &str) {
    let error = result.unwrap_err();
    assert!(matches!(error, SendError::CannotSeal(text) if text.contains(cause)), "{error}");
}

/// Format 1 has whole URLs in clear, and no records.
async fn leave_as_format_1(sender: &Sender) {
    for Endpoint { id, mut settings, .. } in stored(sender).await {
        let before = std::mem::replace(&mut settings.revision, Token::new([1; 16]));
        settings.url = url("tulip?key=tulip");
        let updated = sender.store.update_endpoint(&id, before, &settings).await;
        assert_eq!(updated.unwrap(), Fenced::Applied);
    }
    for (name, value) in sender.store.records("").await.unwrap() {
        RecordChange::new(&name, Some(&value), None).make(&sender.store).await.unwrap();
    }
}

#[tokio::test(start_paused = true)]
async fn sealed_parts_are_not_stored_in_clear_and_survive_a_change_of_key() {
    let sender = Sender::new();
    let with = |bytes| sender.endpoints.clone().sealing(keys(bytes));
    let new = NewEndpoint::new(&url("200")).headers([("x-api-key", "tulip-42")]);
    let (endpoint, secret) = with(&[1]).create(new).await.unwrap();
    let stored = sender.get(&endpoint.id).await.settings.credentials;
    let stored = String::from_utf8_lossy(stored.as_bytes());
    assert!(!stored.contains(secret.expose()) && !stored.contains("tulip-42"));

    sender.publish("200", 1).await;
    let dispatcher = sender.dispatcher().sealing(keys(&[2]));
    dispatcher.run_until_idle().await.unwrap();
    let waiting = sender.deliveries(&endpoint.id).await.remove(0);
    assert_eq!((waiting.state, waiting.attempts.len()), (DeliveryState::Pending, 0));

    assert_eq!(with(&[2, 1]).reseal_all().await.unwrap(), 1);
    assert_eq!(with(&[2, 1]).reseal_all().await.unwrap(), 0);
    sleep(secs(60)).await;
    dispatcher.run_until_idle().await.unwrap();
    let [call] = &sender.wire.calls.all()[..] else { panic!("not one call") };
    assert_eq!(call.secrets, [secret.expose()]);
    assert_eq!(call.headers, [("x-api-key".to_owned(), "tulip-42".to_owned())]);
}

#[tokio::test(start_paused = true)]
async fn only_a_urls_origin_is_stored_in_clear_and_the_key_shows_the_rest() {
    let sender = Sender::new();
    let endpoints = with(&sender, &[1]);
    let new = NewEndpoint::new("https://ann:tulip@customer.example/tulip?key=tulip");
    let created = endpoints.create(new).await.unwrap().0;
    assert_eq!(created.settings.url, "https://***@customer.example/tulip?key=tulip");
    assert_eq!(endpoints.get(ALL, &created.id).await.unwrap(), created);
    assert_eq!(sender.get(&created.id).await.settings.url, ORIGIN);

    let edited = endpoints.update(ALL, &created.id, EndpointChange::default()).await.unwrap();
    assert_eq!(edited.settings.url, created.settings.url);
    assert_only_opened_by(&sender, 1, 1).await;
}

#[tokio::test(start_paused = true)]
async fn resealing_cuts_down_the_url_of_an_endpoint_that_has_the_right_key() {
    let sender = Sender::new();
    let endpoints = with(&sender, &[1]);
    let id = create(&endpoints).await.unwrap();
    leave_as_format_1(&sender).await;

    assert_eq!(endpoints.reseal_all().await.unwrap(), 1);
    assert_only_opened_by(&sender, 1, 1).await;
    assert_eq!(endpoints.get(ALL, &id).await.unwrap().settings.url, url("tulip?key=tulip"));
}

#[tokio::test(start_paused = true)]
async fn a_store_that_was_sealed_takes_no_secret_in_clear() {
    for is_format_1 in [false, true] {
        let sender = Sender::new();
        let careless = with(&sender, &[]);
        let clear = create(&careless).await.unwrap();
        let sealed = create(&with(&sender, &[1])).await.unwrap();
        if is_format_1 {
            leave_as_format_1(&sender).await;
        }
        let before = stored(&sender).await;

        assert_refused(create(&careless).await, "the store is sealed");
        assert_refused(careless.rotate_secret(ALL, &clear, secs(0)).await, "the store is sealed");
        assert_refused(careless.reseal_all().await, "the store is sealed");
        assert_eq!(stored(&sender).await, before);
        careless.delete(ALL, &sealed).await.unwrap();
        assert_refused(create(&careless).await, "the store is sealed");
    }
}

#[tokio::test(start_paused = true)]
async fn a_process_with_the_old_key_first_cannot_undo_a_change_of_key() {
    let sender = Sender::new();
    let (behind, far_behind) = (with(&sender, &[1, 2]), with(&sender, &[1]));
    let id = create(&behind).await.unwrap();
    assert_eq!(with(&sender, &[2, 1]).reseal_all().await.unwrap(), 1);

    create(&behind).await.unwrap();
    behind.rotate_secret(ALL, &id, secs(0)).await.unwrap();
    assert_refused(behind.reseal_all().await, "was replaced");
    assert_refused(create(&far_behind).await, "was replaced");
    assert_only_opened_by(&sender, 2, 2).await;
}

#[tokio::test(start_paused = true)]
async fn an_endpoint_that_is_created_during_a_resealing_is_not_left_behind() {
    for (slow_keys, is_kept) in [(&[1, 2][..], true), (&[1], false), (&[], false)] {
        let (sender, gate) = (Sender::new(), Gate::new());
        let slow = with(&sender, slow_keys);
        create(&slow).await.unwrap();
        sender.store.inject_next(Operation::CreateEndpoint, 1, Fault::Stall(gate.clone()));
        let resealing = async {
            gate.reached(1).await;
            assert_eq!(with(&sender, &[2, 1]).reseal_all().await.unwrap(), 1);
            gate.open();
        };
        let (created, ()) = tokio::join!(create(&slow), resealing);

        assert_eq!(created.is_ok(), is_kept, "{created:?}");
        assert_only_opened_by(&sender, 2, 1 + usize::from(is_kept)).await;
    }
}

#[tokio::test(start_paused = true)]
async fn an_unrelated_key_is_refused_until_the_stores_own_seals_nothing() {
    let sender = Sender::new();
    let (id, other) = (create(&with(&sender, &[1])).await.unwrap(), with(&sender, &[2]));
    assert_refused(create(&other).await, "another key");

    other.delete(ALL, &id).await.unwrap();
    create(&other).await.unwrap();
    assert_only_opened_by(&sender, 2, 1).await;
}

#[tokio::test(start_paused = true)]
async fn an_endpoint_that_cannot_be_opened_keeps_no_other_in_clear() {
    let sender = Sender::new();
    create(&with(&sender, &[])).await.unwrap();
    let lost = create(&with(&sender, &[1])).await.unwrap();
    create(&with(&sender, &[2, 1])).await.unwrap();

    let endpoints = with(&sender, &[2]);
    assert!(matches!(endpoints.reseal_all().await, Err(SendError::Sealed(_))));
    endpoints.delete(ALL, &lost).await.unwrap();
    assert_only_opened_by(&sender, 2, 2).await;
}
