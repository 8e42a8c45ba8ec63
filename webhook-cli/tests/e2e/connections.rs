//! TLS, and clients that are slow, silent or too many.

use futures_util::future::join_all;

use crate::harness::*;

const HEALTH: &str = "GET /healthz HTTP/1.1\r\nhost: test\r\n\r\n";

fn head(path: &str, length: usize, more: &str) -> String {
    format!("POST {path} HTTP/1.1\r\nhost: test\r\ncontent-length: {length}\r\n{more}\r\n")
}

async fn serve_tls(limits: &str) -> Node {
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let config = format!("tls = {{ cert = \"cert.pem\", key = \"key.pem\" }}\n{CRM}{limits}");
    let setup = Setup::new(&config)
        .file("cert.pem", format!("\u{feff}{}", made.cert.pem().replace('\n', "\r\n")))
        .file("key.pem", made.signing_key.serialize_pem());
    setup.serve().await.trusting(&made.cert.pem())
}

#[tokio::test]
async fn tls_serves_https_and_nothing_else() {
    let node = serve_tls("").await;

    assert!(node.url().starts_with("https://"));
    assert!(!RawClient::sending(&node, HEALTH).await.until_closed().await.contains("200"));
    assert_eq!(node.post(&event("evt_1", "{}")).await, 200);
    assert_eq!(node.post(&event("evt_2", vec![0; 6 << 20])).await, 413);
}

#[tokio::test]
async fn a_handshake_that_stalls_is_closed() {
    let node = serve_tls("[limits]\nheader_timeout = \"200ms\"").await;

    for start in [&b""[..], b"\x16\x03\x01"] {
        assert_eq!(RawClient::sending(&node, start).await.until_closed().await, "");
    }
}

#[tokio::test]
async fn clients_that_stall_are_closed() {
    let limits =
        "[limits]\nheader_timeout = \"2s\"\nbody_timeout = \"200ms\"\nidle_timeout = \"1s\"";
    let node = Setup::new(&format!("{CRM}{limits}")).serve().await;
    let sent = async |bytes: &str| RawClient::sending(&node, bytes).await.until_closed().await;
    let half_a_body = head("/in/crm", 10, "") + "12345";

    let (silent, in_headers, in_body, idle) =
        tokio::join!(sent(""), sent("POST /in/crm HT"), sent(&half_a_body), sent(HEALTH));

    assert_eq!([silent, in_headers], ["", ""]);
    assert!(in_body.starts_with("HTTP/1.1 408"), "{in_body}");
    assert!(idle.starts_with("HTTP/1.1 200"), "{idle}");
}

#[tokio::test]
async fn an_idle_connection_outlasts_the_limit_on_headers_which_then_holds_again() {
    let node = Setup::new("[limits]\nheader_timeout = \"1s\"\nidle_timeout = \"1h\"").serve().await;
    let request = "HEAD /livez HTTP/1.1\r\nhost: test\r\n\r\n";
    let mut balancer = RawClient::sending(&node, request).await;
    balancer.head().await;

    RawClient::sending(&node, "").await.until_closed().await;
    balancer.send(request).await.unwrap();
    assert!(balancer.head().await.starts_with("HTTP/1.1 200"));
    balancer.send("HEAD /liv").await.unwrap();
    assert_eq!(balancer.until_closed().await, "");
}

#[tokio::test]
async fn a_client_that_never_reads_is_closed() {
    let node = Setup::new("[limits]\nheader_timeout = \"500ms\"").serve().await;
    let requests = "GET / HTTP/1.1\r\nhost: test\r\n\r\n".repeat(1_000);
    let mut client = RawClient::sending(&node, "").await;

    let mut rounds = 0..10_000;
    while client.send(&requests).await.is_ok() {
        assert!(rounds.next().is_some(), "the server never stopped reading");
    }
}

#[tokio::test]
async fn five_hundred_tricklers_keep_no_honest_request_out() {
    rlimit::increase_nofile_limit(u64::MAX).unwrap();
    let limits = "[limits]\nheader_timeout = \"1h\"\nbody_timeout = \"1h\"";
    let node = Setup::new(&format!("{CRM}{limits}")).serve().await;
    let starts = [String::new(), "POST /in/crm HT".into(), head("/in/crm", 5 << 20, "") + "{"];

    let mut tricklers = Vec::new();
    for start in &starts {
        tricklers.extend(join_all((0..500).map(|_| RawClient::sending(&node, start))).await);
    }

    assert_eq!(node.post(&event("evt_1", vec![b' '; 1 << 20])).await, 200);
}

#[tokio::test]
async fn a_connection_past_the_limit_gets_a_503_until_there_is_room() {
    let node = Setup::new("[limits]\nmax_connections = 1\nheader_timeout = \"1h\"").serve().await;
    let mut first = RawClient::sending(&node, HEALTH).await;
    assert!(first.head().await.starts_with("HTTP/1.1 200"));

    let refused = node.get("/healthz").await;
    assert_eq!(refused.status(), 503);
    assert!(
        ["retry-after", "x-request-id"].iter().all(|name| refused.headers().contains_key(*name))
    );

    drop(first);
    node.wait_for_health(200).await;
}

#[tokio::test]
async fn running_out_of_file_descriptors_passes() {
    let setup = Setup::new("[limits]\nheader_timeout = \"1h\"");
    let mut command = setup.program("/bin/sh");
    let script = "ulimit -n 48 && exec \"$0\" serve --config webhook.toml";
    command.args(["-c", script, env!("CARGO_BIN_EXE_webhook")]);
    let mut node = Node::start(&setup, command).await;

    let crowd = join_all((0..64).map(|_| RawClient::sending(&node, ""))).await;
    node.process.logged("cannot accept connections").await;
    drop(crowd);

    node.wait_for_health(200).await;
}

#[tokio::test]
async fn a_refusal_reaches_a_client_that_sends_everything_before_it_reads() {
    let node = Setup::new(&format!("{CRM}max_body = \"16MiB\"")).serve().await;
    let long_header = format!("x-long: {}\r\n", "a".repeat(70 << 10));
    let cases = [
        (413, "/in/crm", 24 << 20, ""),
        (415, "/in/crm", 16 << 20, "content-encoding: gzip\r\n"),
        (401, "/in/crm", 16 << 20, ""),
        (404, "/in/nobody", 16 << 20, ""),
        (431, "/in/crm", 16 << 20, &long_header),
    ];

    for (status, path, length, more) in cases {
        let request = head(path, length, more) + &" ".repeat(length);
        let answer = RawClient::sending(&node, request).await.head().await;
        assert!(answer.starts_with(&format!("HTTP/1.1 {status}")), "{answer}");
    }
}
