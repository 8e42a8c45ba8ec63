//! A process that freezes in the middle of a call must hold up nobody.

use std::pin::pin;
use std::time::Duration;

use futures_util::poll;
use webhook_core::Bytes;
use webhook_core::store::{DeliveryLeaseRequest, DueRequest, Inbox, Outbox};

use crate::sending::{create_endpoint, lease_deliveries, publication};
use crate::support::{Db, MINUTE, arrival, lease, request, token};

/// Together they are more than the sockets' buffers hold.
const EVENTS: usize = 8;
const PAYLOAD: usize = 4 << 20;

/// Lets the call go on until Postgres is stuck in writing its reply, and does `meanwhile` then.
async fn while_frozen<T>(db: &Db, call: impl Future, meanwhile: impl Future<Output = T>) -> T {
    let stuck =
        "pg_stat_activity WHERE datname = current_database() AND wait_event = 'ClientWrite'";
    let working = "pg_stat_activity WHERE datname = current_database() AND state = 'active'
        AND application_name = 'webhook-kit' AND wait_event IS DISTINCT FROM 'ClientRead'";
    let mut call = pin!(call);
    let freezing = async {
        while db.count(stuck).await == 0 {
            // Polling drains the buffers, and a slow server would then never fill them.
            if db.count(working).await == 0 {
                assert!(poll!(&mut call).is_pending(), "the reply never filled the buffers");
            }
        }
    };
    tokio::time::timeout(MINUTE, freezing).await.unwrap();
    meanwhile.await
}

#[tokio::test]
async fn a_frozen_workers_events_go_to_another_when_their_leases_end() {
    let (db, payload) = (Db::migrated().await, Bytes::from(vec![0; PAYLOAD]));
    let mut arrivals = Vec::from_iter((0..EVENTS).map(|id| arrival(&id.to_string())));
    arrivals.iter_mut().for_each(|arrival| arrival.payload = payload.clone());
    db.store.accept(&arrivals).await.unwrap();

    let mut brief = request(EVENTS);
    brief.duration = Duration::ZERO;
    let taken = while_frozen(&db, db.store.lease_events(&brief), lease(&db.store, EVENTS)).await;
    assert_eq!(taken.len(), EVENTS);
}

#[tokio::test]
async fn a_frozen_dispatchers_deliveries_go_to_another_when_their_leases_end() {
    let (db, payload) = (Db::migrated().await, Bytes::from(vec![0; PAYLOAD]));
    let endpoint = create_endpoint(&db.store, "main").await;
    let mut events = Vec::from_iter((0..EVENTS).map(|id| publication(&id.to_string())));
    events.iter_mut().for_each(|one| one.event.payload = payload.clone());
    db.store.publish(&events).await.unwrap();

    db.store.due_endpoints(&DueRequest::new(1)).await.unwrap();
    let brief = DeliveryLeaseRequest::new(token(), vec![(endpoint, EVENTS)], Duration::ZERO);
    let frozen = db.store.lease_deliveries(&brief);
    assert_eq!(while_frozen(&db, frozen, lease_deliveries(&db.store)).await.len(), EVENTS);
}
