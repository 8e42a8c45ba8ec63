//! Opening, reusing and closing connections.

use futures_util::future::try_join_all;
use tokio::net::TcpSocket;
use webhook_core::Transport;

use super::target::{Target, Then, answer};
use super::{builder, send, transport};
use crate::support::until;

#[tokio::test]
async fn a_connection_is_reused() {
    let (transport, target) = (transport(), Target::ok().await);
    for _ in 0..20 {
        send(&transport, &target.url()).await.unwrap();
    }
    // A call may start before the last one's connection is back in the pool.
    assert!(target.seen().opened < 10);
}

#[tokio::test]
async fn idle_per_origin_sets_how_many_connections_are_kept() {
    let (transport, target) = (builder().idle_per_origin(0).build().unwrap(), Target::ok().await);
    transport.prepare(64).await.unwrap();
    for _ in 0..20 {
        send(&transport, &target.url()).await.unwrap();
    }
    assert_eq!(target.seen().opened, 20);
}

#[tokio::test]
async fn as_many_connections_are_kept_as_the_dispatcher_uses_at_once() {
    let (transport, target) = (transport(), Target::ok().await);
    transport.prepare(64).await.unwrap();
    let url = target.url();
    for _ in 0..3 {
        try_join_all((0..64).map(|_| send(&transport, &url))).await.unwrap();
    }
    // With only 16 kept, each later round would open 48 more.
    assert!(target.seen().opened < 128);
}

#[tokio::test]
async fn a_connection_that_the_endpoint_closed_while_idle_costs_no_attempt() {
    let target = Target::answering(answer("200 OK", "thanks"), Then::Close).await;
    let transport = transport();
    for calls in 1..=20 {
        assert_eq!(send(&transport, &target.url()).await.unwrap().status, 200);
        until(|| target.seen().closed == calls).await;
        // Lets the runtime poll its sockets, as it does while idle.
        tokio::task::yield_now().await;
    }
    assert_eq!(target.seen().requests.len(), 20);
}

#[tokio::test]
async fn a_hundred_origins_each_keep_a_connection() {
    let (transport, mut targets) = (transport(), Vec::new());
    for _ in 0..100 {
        targets.push(Target::ok().await);
    }
    for target in &targets {
        for _ in 0..4 {
            send(&transport, &target.url()).await.unwrap();
        }
    }
    // A call may start before the last one's connection is back in the pool.
    assert!(targets.iter().map(|target| target.seen().opened).sum::<usize>() <= 200);
}

#[tokio::test]
async fn past_the_bound_on_connections_a_call_closes_its_own() {
    let transport = transport();
    for origins in 1..9_999 {
        let target = Target::ok().await;
        send(&transport, &target.url()).await.unwrap();
        if let Some(value) = target.last().headers.get("connection") {
            return assert!(value == "close" && origins > 512);
        }
    }
    panic!("every connection was kept");
}

#[tokio::test]
async fn a_refused_connection_says_so_without_the_url() {
    let not_listening = TcpSocket::new_v4().unwrap();
    not_listening.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let url = format!("http://ann:tulip-42@{}/?token=rose", not_listening.local_addr().unwrap());
    let error = send(&transport(), &url).await.unwrap_err();
    assert_eq!(error, "connection refused: nothing listens on the port");
}

#[tokio::test]
async fn the_environment_cannot_name_a_proxy() {
    let proxy = Target::answering(answer("502 X", ""), Then::Close).await;
    let mut child = tokio::process::Command::new(std::env::current_exe().unwrap());
    child.args(["a_connection_is_reused", "a_trusted_authority_is_accepted"]);
    child.env_remove("NO_PROXY").env_remove("no_proxy");
    for name in ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"] {
        child.env(name, proxy.url()).env(name.to_lowercase(), proxy.url());
    }
    let output = String::from_utf8(child.output().await.unwrap().stdout).unwrap();
    assert!(output.contains("ok. 2 passed"), "{output}");
    assert_eq!(proxy.seen().opened, 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_answer_counts_although_the_endpoint_closed_without_reading_the_body() {
    use std::io::{Read, Write};
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten().take(40) {
            stream.read_exact(&mut [0; 100]).unwrap();
            stream.write_all(&answer("202 Accepted\r\nconnection: close", "early")).unwrap();
        }
    });
    let (transport, forwarder) = (transport(), webhook_http::Forwarder::new(&url).unwrap());
    let payload = webhook_core::Bytes::from(vec![b'1'; 4 << 20]);
    for _ in 0..20 {
        let event = webhook_core::NewEvent::new("order.paid", payload.clone());
        let reply = super::Sending { event, ..Default::default() }.to(&transport, &url).await;
        assert_eq!(reply.unwrap().status, 202);
        let event = webhook_testkit::TestEvent::new("shop", "a").payload(payload.clone()).event();
        assert!(forwarder.forward(&event).await.is_ok());
    }
}
