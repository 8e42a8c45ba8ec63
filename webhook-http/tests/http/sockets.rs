//! What only a real connection shows.

use std::net::SocketAddr;
use std::time::Duration;

use axum::{Router, routing};
use http::HeaderMap;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use webhook_http::{Limits, Receiver, WebhookLayer};
use webhook_testkit::{Fault, Gate, Operation, SignedRequest, TestRequest};

use crate::support::*;
use crate::wire::{open, post, read_status, serve};

const MIB: usize = 1 << 20;

/// No deadline passes however busy the machine is.
fn patient() -> Limits {
    Limits::default().body_timeout(Duration::from_secs(600))
}

async fn serve_receiver(receiver: &Receiver) -> SocketAddr {
    serve(Router::new().fallback_service(receiver.clone())).await
}

/// Sends a request, and hangs up once it has reached the gate and the server has noticed.
async fn hang_up_at(gate: &Gate, address: SocketAddr, request: &SignedRequest) {
    let framing = format!("content-length: {}", request.body().len());
    let mut stream = open(address, "/crm", request.headers(), &framing).await;
    stream.write_all(request.body()).await.unwrap();
    gate.reached(1).await;
    stream.shutdown().await.unwrap();
    assert_eq!(stream.read(&mut [0]).await.unwrap(), 0);
}

#[tokio::test]
async fn a_refusal_reaches_a_client_that_sends_all_before_it_reads() {
    let address = serve_receiver(&limited(crm().max_body(MIB), &patient()).0).await;
    // More than the sockets' buffers hold.
    let body = vec![b' '; 32 * MIB];
    let compressed = sign(TestRequest::new("").header("content-encoding", "gzip"));
    assert_eq!(post(address, "/nope", &HeaderMap::new(), &body).await, 404);
    assert_eq!(post(address, "/crm", compressed.headers(), &body).await, 415);
    assert_eq!(post(address, "/crm", &HeaderMap::new(), &body).await, 413);

    let mut stream = open(address, "/crm", &HeaderMap::new(), "transfer-encoding: chunked").await;
    for part in [format!("{:x}\r\n", body.len()).as_bytes(), &body, b"\r\n0\r\n\r\n"] {
        stream.write_all(part).await.unwrap();
    }
    assert_eq!(read_status(&mut stream).await, 413);

    let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
    let response = client.post(format!("http://{address}/crm")).body(body).send().await.unwrap();
    assert_eq!(response.status(), 413);
}

#[tokio::test]
async fn a_client_that_asks_first_is_refused_without_being_told_to_continue() {
    let address = serve_receiver(&limited(crm(), &patient()).0).await;
    let framing = "expect: 100-continue\r\ncontent-length: 99999999";
    assert_eq!(
        read_status(&mut open(address, "/crm", &HeaderMap::new(), framing).await).await,
        413
    );
}

#[tokio::test]
async fn a_late_body_gets_408_and_its_connection_is_closed() {
    let limits = Limits::default().body_timeout(Duration::from_millis(50));
    let address = serve_receiver(&limited(crm(), &limits).0).await;
    let mut stream = open(address, "/crm", &HeaderMap::new(), "content-length: 2").await;
    let mut answer = String::new();
    stream.read_to_string(&mut answer).await.unwrap();
    assert!(answer.starts_with("HTTP/1.1 408"), "{answer}");
}

#[tokio::test]
async fn tricklers_that_declare_5_mib_crowd_out_no_honest_request() {
    // With both ends in this process, 500 connections would pass a usual limit of 1,024 files.
    const TRICKLERS: usize = 200;
    let limits = patient().max_buffered(16 * MIB);
    let address = serve_receiver(&limited(crm(), &limits).0).await;
    let mut tricklers = Vec::new();
    for _ in 0..TRICKLERS {
        let mut stream = open(address, "/crm", &HeaderMap::new(), "content-length: 5242880").await;
        stream.write_all(b"{").await.unwrap();
        tricklers.push(stream);
    }
    until(|| limits.bytes_in_use() == TRICKLERS).await;

    for request in [signed("{}"), signed(vec![b' '; MIB])] {
        assert_eq!(post(address, "/crm", request.headers(), request.body()).await, 200);
    }
    drop(tricklers);
    until(|| (limits.requests_in_flight(), limits.bytes_in_use()) == (0, 0)).await;
}

#[tokio::test]
async fn a_hang_up_cancels_no_commit() {
    let ((receiver, store), gate) = (receiver(crm()), Gate::new());
    store.inject(Operation::Accept, Fault::Stall(gate.clone()));
    hang_up_at(&gate, serve_receiver(&receiver).await, &signed("{}")).await;
    gate.open();
    receiver.flush().await;
    assert_eq!(entries(&store).await.len(), 1);
}

#[tokio::test]
async fn a_hang_up_cancels_no_inline_handler() {
    let (store, gate) = (store(), Gate::new());
    let (layer, waiting) = (WebhookLayer::new(crm(), store.clone()).unwrap(), gate.clone());
    let handler = routing::post(async move || waiting.pass().await).layer(layer.clone());
    hang_up_at(&gate, serve(Router::new().route("/crm", handler)).await, &signed("{}")).await;
    gate.open();
    layer.flush().await;
    assert_eq!(store.calls(Operation::Complete), 1);
}
