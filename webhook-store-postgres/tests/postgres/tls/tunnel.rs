//! A store at work over verified TLS.

use futures_util::future::join_all;
use webhook_core::store::{Accepted, Inbox, Store};
use webhook_testkit::TestEvent;

use super::certificates::{Authority, HOST};
use super::rig::Rig;
use crate::support::{MINUTE, arrival, lease, patient};

#[tokio::test]
async fn verified_connections_carry_large_events_reconnect_and_close() {
    let authority = Authority::new("Ours");
    let root = authority.identity().certificate;
    let rig = Rig::start(Some((&authority.issue(HOST), &root)), &[]);
    let file = rig.write("root", &root);
    let query = format!("sslmode=verify-full&application_name=shop&sslrootcert={}", file.display());
    let store = patient().connect(rig.url(&query)).await.unwrap();
    store.migrate().await.unwrap();

    let payload: String = std::iter::repeat_with(fastrand::alphanumeric).take(1 << 20).collect();
    let large =
        |id: usize| [TestEvent::new("shop", id.to_string()).payload(payload.clone()).arrival()];
    let events: Vec<_> = (0..8).map(large).collect();
    for accepted in join_all(events.iter().map(|event| store.accept(event))).await {
        assert_eq!(accepted.unwrap(), [Accepted::Stored]);
    }
    let leased = lease(&store, 1).await;
    assert!(leased[0].event.payload() == payload.as_bytes());

    rig.server.restart();
    assert_eq!(store.accept(&[arrival("later")]).await.unwrap(), [Accepted::Stored]);

    // A new connection reads the file again.
    rig.server.restart();
    rig.write("root", &Authority::new("Other").identity().certificate);
    let error = store.ping().await.unwrap_err();
    assert!(error.to_string().contains("UnknownIssuer"), "{error}");
    rig.write("root", &root);
    store.ping().await.unwrap();

    let sessions = "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'shop'";
    assert_eq!(rig.server.sql(sessions), "1");
    drop(store);
    let closing = async {
        while rig.server.sql(sessions) != "0" {
            tokio::task::yield_now().await;
        }
    };
    tokio::time::timeout(MINUTE, closing).await.unwrap();
}
