//! The server's peak resident memory, under a flood and over a backlog.

use axum::Router;
use axum::body::Body;
use futures_util::TryStreamExt;
use futures_util::future::{join_all, ok};
use tokio::net::TcpListener;
use tokio::sync::mpsc;
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;
use webhook_kit::Bytes;
use webhook_kit::store::EventState;
use webhook_kit::testkit::TestEvent;

use super::{MIB, head_of, is_told_to_retry};
use crate::harness::*;

const BODY: usize = 5 * MIB;
const PROMISED_MIB: usize = 512;

fn peak_mib(node: &Node) -> usize {
    let status = std::fs::read_to_string(format!("/proc/{}/status", node.process.id())).unwrap();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    peak.trim_end_matches("kB").trim().parse::<usize>().unwrap().div_ceil(1024)
}

/// Each holds back its last byte until all have sent the rest, so that all are in flight at once.
#[tokio::test]
async fn three_hundred_large_forgeries_fit() {
    let node = Setup::new(&format!("{CRM}[limits]\nbody_timeout = \"1h\"")).serve().await;
    let (head, body) = (head_of(&event("evt_1", "another body"), BODY), vec![b' '; BODY]);

    // All heads go first, or those that wait behind this test's own bodies miss their deadline.
    let mut clients = Vec::new();
    for _ in 0..300 {
        clients.push(RawClient::sending(&node, &head).await);
    }
    // A refused client may be closed while it sends. Its answer is checked all the same.
    join_all(clients.iter_mut().map(|client| client.send(&body[1..]))).await;
    node.deliver(&event("evt_2", "{}")).await;
    join_all(clients.iter_mut().map(|client| client.send(" "))).await;

    let mut verified = 0;
    for mut client in clients {
        match client.head().await {
            answer if answer.starts_with("HTTP/1.1 401") => verified += 1,
            answer => assert!(is_told_to_retry(&answer), "{answer}"),
        }
    }
    let peak = peak_mib(&node);
    println!("300 forgeries: {verified} got 401 and the rest 503, peak {peak} MiB");
    assert!(verified > 0, "the flood crowded out every body");
    assert!(peak < PROMISED_MIB, "{peak} MiB");
}

on_stores!(a_backlog_is_never_in_memory_whole: sqlite, postgres);
async fn a_backlog_is_never_in_memory_whole(store: TestStore) {
    // Fewer than the worker's concurrency, so only its limit on bytes keeps it from leasing all.
    // The allocator can keep that much for each thread, so the backlog must be several times as large.
    let events = 63;
    let peak = peak_mib_of_draining(&store, events).await;
    assert!(peak < events * BODY / MIB, "{peak} MiB");
}

#[tokio::test]
#[ignore = "stores 1.5 GB in each store"]
async fn a_backlog_of_three_hundred_fits() {
    for store in [TestStore::sqlite, TestStore::postgres] {
        let peak = peak_mib_of_draining(&store(), 300).await;
        assert!(peak < PROMISED_MIB, "{peak} MiB");
    }
}

async fn peak_mib_of_draining(store: &TestStore, events: usize) -> usize {
    let mut application = Application::start().await;
    let setup = Setup::on(store, &format!("{CRM}forward_to = \"{}\"", application.url));
    assert_eq!(setup.run("migrate --config webhook.toml").await.code, Some(0));
    // Straight into the store, since an unoptimised server takes long to verify this much.
    let (inbox, payload) = (store.open().await, Bytes::from(vec![b' '; BODY]));
    for id in 0..events {
        let event = TestEvent::new("crm", id.to_string()).payload(payload.clone());
        inbox.accept(&[event.arrival()]).await.unwrap();
    }

    let node = setup.serve().await;
    for _ in 0..events {
        assert_eq!(timeout(PATIENCE, application.lengths.recv()).await, Ok(Some(BODY)));
    }
    let states = Vec::from_iter(store.settled_events().await.iter().map(|event| event.state));
    assert_eq!(states, vec![EventState::Done; events]);

    let (peak, (kind, _)) = (peak_mib(&node), store.url().split_once(':').unwrap());
    println!("a backlog of {events} on {kind}: peak {peak} MiB");
    peak
}

/// Unlike a [`Target`], it keeps only the length of each body.
struct Application {
    url: String,
    lengths: mpsc::UnboundedReceiver<usize>,
    _server: AbortOnDropHandle<std::io::Result<()>>,
}

impl Application {
    async fn start() -> Self {
        let (report, lengths) = mpsc::unbounded_channel();
        let routes = Router::new().fallback(async move |body: Body| {
            let add = |sum: usize, chunk: Bytes| ok(sum + chunk.len());
            report.send(body.into_data_stream().try_fold(0, add).await.unwrap()).unwrap();
        });
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/events", listener.local_addr().unwrap());
        let server = tokio::spawn(axum::serve(listener, routes).into_future());
        Self { url, lengths, _server: AbortOnDropHandle::new(server) }
    }
}
