//! What floods cost in resident memory, as Linux counts it.
#![cfg(target_os = "linux")]

#[path = "http/wire.rs"]
mod wire;

use std::time::Duration;

use axum::Router;
use axum::body::Body;
use futures_util::future::join_all;
use futures_util::{StreamExt, stream};
use tokio::io::AsyncWriteExt;
use tower::ServiceExt;
use webhook_core::{Bytes, Secret, Source};
use webhook_http::{Limits, Receiver};
use webhook_testkit::{MemoryStore, SignedRequest, TestRequest};
use webhook_verify::providers::{self, catalogue};

const MIB: usize = 1 << 20;

fn peak_mib() -> usize {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    line.trim_end_matches("kB").trim().parse::<usize>().unwrap() / 1024
}

fn signed(secret: &str, body: Vec<u8>) -> SignedRequest {
    let signer = catalogue::stripe().signer([Secret::new(secret)]).unwrap();
    TestRequest::new(body).url("/pay").sign(&*signer).unwrap()
}

/// The peak only rises, so the floods run in one test, smallest first.
#[tokio::test(flavor = "multi_thread")]
async fn floods_cost_no_more_than_the_budget_allows() {
    let limits = Limits::default().body_timeout(Duration::from_secs(600));
    let source = Source::new("pay", providers::stripe([Secret::new("right")]).unwrap()).unwrap();
    let builder = Receiver::builder(MemoryStore::new()).source(source);
    let receiver = builder.limits(limits.clone()).build().unwrap();

    a_million_tiny_chunks(&receiver).await;
    three_hundred_forgeries(&receiver).await;
    assert_eq!(limits.bytes_in_use(), 0);
}

async fn a_million_tiny_chunks(receiver: &Receiver) {
    let request = signed("wrong", vec![b' '; 1_000_000]).to_http();
    let chunks = stream::repeat_with(|| std::io::Result::Ok(Bytes::copy_from_slice(b" ")));
    let request = request.map(|_| Body::from_stream(chunks.take(1_000_000)));
    let before = peak_mib();
    assert_eq!(receiver.clone().oneshot(request).await.unwrap().status(), 401);
    // A list of the chunks would take 32 MB by itself.
    assert!(peak_mib() - before < 16, "from {before} MiB to {} MiB", peak_mib());
}

/// Each holds back its last byte until all have sent the rest, so that all are in flight at once.
async fn three_hundred_forgeries(receiver: &Receiver) {
    let address = wire::serve(Router::new().fallback_service(receiver.clone())).await;
    let forged = signed("wrong", vec![b' '; 5 * MIB]);
    let clients = (0..300).map(async |_| {
        let mut stream =
            wire::open(address, "/pay", forged.headers(), "content-length: 5242880").await;
        stream.write_all(&forged.body()[1..]).await.unwrap();
        stream
    });
    let clients = join_all(clients).await;

    let honest = signed("right", b"{}".into());
    assert_eq!(wire::post(address, "/pay", honest.headers(), honest.body()).await, 200);
    for mut stream in clients {
        stream.write_all(b" ").await.unwrap();
        assert!(matches!(wire::read_status(&mut stream).await, 401 | 503));
    }
    println!("peak resident memory: {} MiB", peak_mib());
    assert!(peak_mib() < 400, "{} MiB", peak_mib());
}
