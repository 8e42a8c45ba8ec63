//! The transport under a dispatcher.

use std::time::Duration;

use axum::Router;
use webhook_core::store::{DeliveryFilter, Page, Tenants};
use webhook_core::{Delivery, DeliveryState, Endpoint, NewEvent, Secret, Source};
use webhook_http::{HttpTransport, Receiver};
use webhook_retry::{Dispatcher, Endpoints, NewEndpoint, Publisher};
use webhook_testkit::{ManualClock, MemoryStore};
use webhook_verify::providers;

use super::target::{Target, Then, answer};
use super::{PAYLOAD, builder, loopback, transport};
use crate::support::{handled, store};
use crate::wire::serve;

struct Sender {
    clock: ManualClock,
    store: MemoryStore,
    endpoints: Endpoints,
    endpoint: Endpoint,
    secret: Secret,
}

impl Sender {
    async fn to(url: &str) -> Self {
        let clock = ManualClock::new();
        let store = MemoryStore::with_clock(clock.clone());
        let endpoints = Endpoints::new(store.clone()).addresses(loopback()).clock(clock.clone());
        let (endpoint, secret) = endpoints.create(NewEndpoint::new(url)).await.unwrap();
        Self { clock, store, endpoints, endpoint, secret }
    }

    async fn publish(&self, id: &str) {
        let event = NewEvent::new("order.paid", PAYLOAD).id(id);
        Publisher::new(self.store.clone()).publish(event).await.unwrap();
    }

    /// Sends what is due, and answers with the newest delivery.
    async fn dispatch(&self, transport: HttpTransport) -> Delivery {
        let dispatcher = Dispatcher::new(self.store.clone(), transport).clock(self.clock.clone());
        dispatcher.run_until_idle().await.unwrap();
        let all = DeliveryFilter::new(Tenants::All);
        self.endpoints.deliveries(&all, Page::first(1)).await.unwrap().remove(0)
    }

    /// The status that our own receiver gives a new event, when it knows only this secret.
    async fn status_from_receiver(&self, secret: &Secret, id: &str) -> Option<u16> {
        let source = Source::new("shop", providers::standard([secret.clone()]).unwrap()).unwrap();
        let (source, inbox) = (source.id_header("X-Kwill-Event-Id").unwrap(), store());
        let receiver = Receiver::builder(inbox.clone()).source(source).clock(self.clock.clone());
        let address = serve(Router::new().fallback_service(receiver.build().unwrap())).await;
        let moved = webhook_retry::EndpointChange::default().url(&format!("http://{address}/shop"));
        self.endpoints.update(&Tenants::All, &self.endpoint.id, moved).await.unwrap();

        self.publish(id).await;
        let transport = builder().event_id_header("X-Kwill-Event-Id").build().unwrap();
        let delivery = self.dispatch(transport).await;
        let events = handled(&inbox, "shop").await;
        let got: Vec<_> = events.iter().map(|e| (e.event_id(), &e.payload()[..])).collect();
        let is_delivered = delivery.state == DeliveryState::Delivered;
        assert_eq!(got, Vec::from_iter(is_delivered.then_some((Some(id), PAYLOAD.as_bytes()))));
        delivery.attempts[0].status
    }
}

#[tokio::test]
async fn our_receiver_takes_either_secret_during_a_rotation_and_only_the_new_one_after() {
    let sender = Sender::to(&Target::ok().await.url()).await;
    let (id, old, overlap) =
        (&sender.endpoint.id, &sender.secret, Endpoints::DEFAULT_ROTATION_OVERLAP);
    let new = sender.endpoints.rotate_secret(&Tenants::All, id, overlap).await.unwrap();

    sender.clock.advance(overlap - Duration::from_secs(1));
    assert_eq!(sender.status_from_receiver(old, "a").await, Some(200));
    assert_eq!(sender.status_from_receiver(&new, "b").await, Some(200));

    sender.clock.advance(Duration::from_secs(2));
    assert_eq!(sender.status_from_receiver(old, "c").await, Some(401));
    assert_eq!(sender.status_from_receiver(&new, "d").await, Some(200));
}

#[tokio::test]
async fn a_retry_and_a_replay_carry_the_same_id_and_bytes_with_a_fresh_signature() {
    let target = Target::answering(answer("500 X", b"\x00\xc3\x28"), Then::NextRequest).await;
    let sender = Sender::to(&target.url()).await;
    sender.publish("evt_1").await;
    sender.dispatch(transport()).await;
    sender.clock.advance(Duration::from_secs(60));
    sender.dispatch(transport()).await;
    sender.clock.advance(Duration::from_secs(1));
    sender.endpoints.replay(&Tenants::All, &sender.endpoint.id, None).await.unwrap();
    let delivery = sender.dispatch(transport()).await;

    let kept: Vec<_> = delivery.attempts.iter().map(|a| (a.status, &a.response_body[..])).collect();
    assert_eq!(kept, [(Some(500), &b"\x00\xc3\x28"[..]); 3]);
    let requests = target.seen().requests.clone();
    assert_eq!(requests.len(), 3);
    assert!(requests.iter().all(|r| r.body == PAYLOAD.as_bytes()));
    assert!(requests.iter().all(|r| r.headers["webhook-id"] == "evt_1"));
    for name in ["webhook-timestamp", "webhook-signature"] {
        assert!(requests.windows(2).all(|pair| pair[0].headers[name] != pair[1].headers[name]));
    }
}

#[tokio::test]
async fn an_address_that_is_no_longer_allowed_is_a_recorded_failure() {
    let target = Target::ok().await;
    let sender = Sender::to(&target.url().replace("//", "//ann:tulip-42@")).await;
    sender.publish("evt_1").await;
    let delivery = sender.dispatch(HttpTransport::new().unwrap()).await;
    let error = delivery.attempts[0].error.as_deref().unwrap();
    assert!(error.starts_with("address not allowed") && !error.contains("tulip"), "{error}");
    assert_eq!((delivery.state, delivery.attempts[0].status), (DeliveryState::Pending, None));
    assert_eq!(target.seen().opened, 0);
}

#[cfg(unix)]
#[tokio::test]
async fn running_out_of_our_own_sockets_costs_the_endpoint_nothing() {
    const HOST_FOR_CHILD: &str = "WEBHOOK_TEST_HOST_WITH_FEW_FILES";
    let Ok(host) = std::env::var(HOST_FOR_CHILD) else {
        for host in ["127.0.0.1", "localhost"] {
            let mut child = tokio::process::Command::new("/bin/sh");
            child.args(["-c", "ulimit -n 64 && exec \"$0\" running_out_of_our_own_sockets"]);
            child.arg(std::env::current_exe().unwrap()).env(HOST_FOR_CHILD, host);
            let output = String::from_utf8(child.output().await.unwrap().stdout).unwrap();
            assert!(output.contains("ok. 1 passed"), "{host}: {output}");
        }
        return;
    };
    let (target, transport) = (Target::ok().await, transport());
    let sender = Sender::to(&format!("http://{host}:{}/", target.port)).await;
    sender.publish("a").await;
    let files: Vec<_> = std::iter::from_fn(|| std::fs::File::open("/dev/null").ok()).collect();
    let waiting = sender.dispatch(transport.clone()).await;
    assert_eq!((waiting.state, waiting.attempts), (DeliveryState::Pending, vec![]));

    drop(files);
    sender.clock.advance(Duration::from_secs(5));
    let sent = sender.dispatch(transport).await;
    assert_eq!((sent.state, sent.attempts.len()), (DeliveryState::Delivered, 1));
}
