use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use axum::Router;
use axum::body::Body;
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use http::{HeaderMap, StatusCode};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;
use webhook_core::store::{EventState, Outcome};
use webhook_core::{Bytes, Event, Request, RetryPolicy, Secret, Verdict};
use webhook_http::{Forwarder, Inline};
use webhook_retry::Worker;
use webhook_testkit::TestEvent;
use webhook_verify::providers;

use crate::support::*;
use crate::wire::serve;

/// A service that keeps what it is sent.
struct Target {
    url: String,
    requests: Arc<Mutex<Vec<(HeaderMap, Bytes)>>>,
}

impl Target {
    async fn answering<R: IntoResponse>(
        answer: impl Fn() -> R + Clone + Send + Sync + 'static,
    ) -> Self {
        let requests = Arc::new(Mutex::new(Vec::new()));
        let kept = Arc::clone(&requests);
        let handler = async move |headers: HeaderMap, body: Bytes| -> Response {
            kept.lock().unwrap().push((headers, body));
            answer().into_response()
        };
        Self { url: format!("http://{}/", serve(Router::new().fallback(handler)).await), requests }
    }

    fn forwarder(&self) -> Forwarder {
        Forwarder::new(&self.url).unwrap()
    }

    fn requests(&self) -> Vec<(HeaderMap, Bytes)> {
        self.requests.lock().unwrap().clone()
    }
}

fn event() -> Event {
    TestEvent::new("crm", "evt_1").event()
}

async fn headers_for(event: &Event) -> HeaderMap {
    let target = Target::answering(|| ()).await;
    assert_eq!(target.forwarder().forward(event).await.unwrap().status(), 200);
    target.requests().remove(0).0
}

#[tokio::test]
async fn the_target_gets_the_bytes_the_headers_and_a_signature_for_each_secret() {
    let event = TestEvent::new("crm", "evt_1").event_type("deal.won").header("X-Region", "eu");
    let mut arrival = event.payload(&b"\x00\xff{"[..]).arrival();
    arrival.envelope.query = Some("inn=King's%20Head".into());
    let event = Event::new(arrival.envelope, arrival.payload, SystemTime::now());
    let target = Target::answering(|| ()).await;
    let forwarder = target.forwarder().signed_with([SECRET, OTHER_SECRET].map(Secret::new));
    let event = event.with_verdict(Verdict::Tied);
    assert_eq!(forwarder.unwrap().forward(&event).await.unwrap().status(), 200);

    let (headers, body) = target.requests().remove(0);
    assert_eq!(body, event.payload());
    for (name, value) in [
        ("content-type", "application/json"),
        ("webhook-id", &event.key().to_string()),
        ("webhook-source", "crm"),
        ("webhook-event-id", "evt_1"),
        ("webhook-event-type", "deal.won"),
        ("webhook-order", "tied"),
        ("webhook-query", "inn=King's%20Head"),
        ("x-region", "eu"),
    ] {
        assert_eq!(headers[name], value);
    }
    assert!(!headers.contains_key("accept-encoding") && !headers.contains_key("webhook-omitted"));
    for secret in [SECRET, OTHER_SECRET] {
        let verifier = providers::standard([Secret::new(secret)]).unwrap();
        verifier.verify(&Request::new(&headers, &body), SystemTime::now()).unwrap();
    }
}

#[tokio::test]
async fn a_workers_retry_carries_the_same_id_and_bytes() {
    let ((receiver, store), request) = (receiver(crm()), signed("{ }"));
    assert_eq!(status(&receiver, &request).await, 200);
    let target = Target::answering(|| StatusCode::BAD_GATEWAY).await;
    let forwarder = target.forwarder();
    let worker = Worker::new(store.clone()).retry(RetryPolicy::schedule([Duration::ZERO]));
    let worker = worker.on("crm", async move |event| forwarder.forward(&event).await.map(drop));
    worker.run_until_idle().await.unwrap();

    let requests = target.requests();
    assert_eq!((requests.len(), &requests[0].1), (2, request.body()));
    assert_eq!(requests[0], requests[1]);
    assert_eq!(entries(&store).await[0].failures[0].error, "the target answered 502");
}

#[tokio::test]
async fn kept_headers_cannot_pose_as_ours_or_steer_the_connection() {
    let ours = ["id", "source", "event-id", "event-type", "order", "query", "signature", "omitted"];
    let framing = ["host", "content-length", "content-type", "transfer-encoding", "connection"];
    let names = ours.map(|name| format!("webhook-{name}")).into_iter();
    let names = names.chain(framing.map(String::from));
    let names =
        names.chain(["webhook-tenant", "webhook_tenant", "webhook-replay"].map(String::from));
    let event = names.fold(TestEvent::new("crm", "evt_1"), |event, name| event.header(&name, "1"));
    let headers = headers_for(&event.event()).await;
    assert!(headers.values().all(|value| value != "1"), "{headers:?}");
}

#[tokio::test]
async fn the_target_is_told_the_tenant_and_no_two_tenants_look_alike() {
    assert!(!headers_for(&event()).await.contains_key("webhook-tenant"));
    for (tenant, sent) in [("acme inc", "acme inc"), ("é", "%C3%A9"), ("%C3%A9", "%25C3%25A9")] {
        let event = TestEvent::new("crm", "evt_1").tenant(tenant).header("webhook-tenant", "other");
        let headers = headers_for(&event.header("x-filler", "x".repeat(6_100)).event()).await;
        assert_eq!(Vec::from_iter(headers.get_all("webhook-tenant")), [sent]);
    }
}

#[tokio::test]
async fn a_replay_names_the_state_that_it_came_from() {
    assert!(!headers_for(&event()).await.contains_key("webhook-replay"));
    let replayed = event().with_replayed_from(Some(EventState::Stale));
    let headers = headers_for(&replayed.with_verdict(Verdict::Stale)).await;
    assert_eq!([&headers["webhook-replay"], &headers["webhook-order"]], ["stale"; 2]);
}

#[tokio::test]
async fn a_query_arrives_whole_or_the_call_fails() {
    let with_query = |query: &str| {
        let mut arrival = TestEvent::new("sms", "evt_1").payload("").arrival();
        arrival.envelope.query = Some(query.into());
        Event::new(arrival.envelope, arrival.payload, SystemTime::now())
    };
    for length in [6_130, 7_000, 30_000] {
        let query = format!("Body={}", "x".repeat(length));
        let headers = headers_for(&with_query(&query)).await;
        assert_eq!([&headers["webhook-query"], &headers["webhook-event-id"]], [&*query, "evt_1"]);
    }
    let target = Target::answering(|| ()).await;
    let error = target.forwarder().forward(&with_query("Body=\0")).await.unwrap_err();
    assert!(error.to_string().contains("query") && target.requests().is_empty(), "{error}");
}

/// Nothing here is forwarded, so no name is looked up and no socket is opened.
#[test]
fn a_target_beyond_loopback_needs_a_signature_a_password_or_the_opt_out() {
    let new = |host| Forwarder::new(&format!("http://{host}/tulip")).unwrap();
    for host in ["127.9.0.1:80", "LocalHost", "[::1]", "[::ffff:127.0.0.1]", "a:b@app.example"] {
        new(host).validate().expect(host);
    }
    let lookalikes = ["localhost.example", "127.0.0.1.example", "localhost@app.example"];
    for host in ["app.example", "192.0.2.1", "[::]", "a:@app.example"].into_iter().chain(lookalikes)
    {
        let error = new(host).validate().expect_err(host).to_string();
        assert!(error.contains("signed_with") && !error.contains("tulip"), "{error}");
        new(host).signed_with([Secret::new(SECRET)]).unwrap().validate().unwrap();
        new(host).dangerously_forward_unsigned().validate().unwrap();
    }
    assert!(new("app.example").signed_with([]).is_err());
}

#[tokio::test]
async fn only_odd_ids_are_percent_encoded() {
    let ids: [(&[u8], &str); 5] = [
        (b"50% of a/b", "50% of a/b"),
        (b"a\x00\r\n%", "a%00%0D%0A%25"),
        ("é".as_bytes(), "%C3%A9"),
        (b"\xff\x7f", "%FF%7F"),
        (b"padded ", "padded%20"),
    ];
    for (id, sent) in ids {
        let headers = headers_for(&TestEvent::new("crm", id).event_type(id).event()).await;
        assert_eq!([&headers["webhook-event-id"], &headers["webhook-event-type"]], [sent; 2]);
    }
}

#[tokio::test]
async fn a_value_that_cannot_be_sent_is_left_out_and_named() {
    for id in ["x".repeat(10_000), "x".repeat(1 << 20), "\0".repeat(3_000)] {
        let event = TestEvent::new("crm", id).event_type("kept").header("x-odd", "\0");
        let headers = headers_for(&event.event()).await;
        assert_eq!(headers["webhook-omitted"], "x-odd, webhook-event-id");
        assert_eq!(headers["webhook-event-type"], "kept");
        assert!(!headers.contains_key("webhook-event-id"));
    }
}

#[tokio::test]
async fn any_other_status_is_one_failed_call_and_only_abort_message_is_final() {
    let elsewhere = Target::answering(|| ()).await;
    for status in [301, 302, 307, 308, 400, 410, 429, 500] {
        for (delivery, is_final) in [("later", false), ("abort-message", true)] {
            let headers =
                [("location", elsewhere.url.clone()), ("webhook-delivery", delivery.into())];
            let status = StatusCode::from_u16(status).unwrap();
            let target = Target::answering(move || (status, headers.clone())).await;
            let error = target.forwarder().forward(&event()).await.unwrap_err();
            assert!(error.to_string().contains(status.as_str()));
            assert_eq!((error.is_rejection(), target.requests().len()), (is_final, 1));
        }
    }
    assert!(elsewhere.requests().is_empty());
}

#[tokio::test]
async fn in_inline_mode_a_2xx_goes_back_to_the_provider_and_a_failure_is_503() {
    let inline = Inline::new(crm(), store()).unwrap();
    let request = signed("{}");
    let relay = async |status: StatusCode| {
        let headers =
            [("content-type", "text/xml"), ("set-cookie", "a=b"), ("stripe-version", "1")];
        let forwarder = Target::answering(move || (status, headers, "<a/>")).await.forwarder();
        let forward = async move |event: Event| forwarder.forward(&event).await;
        inline.handle(request.request(), forward).await
    };
    assert_eq!(relay(StatusCode::NOT_FOUND).await.status(), 503);
    let reply = relay(StatusCode::ACCEPTED).await;
    assert_eq!((reply.status(), &reply.body()[..]), (202, &b"<a/>"[..]));
    let headers = http::Response::from(reply).into_parts().0.headers;
    assert_eq!(headers["content-type"], "text/xml");
    assert_eq!(headers["stripe-version"], "1");
    assert!(!headers.contains_key("set-cookie"));
}

#[tokio::test]
async fn a_2xx_succeeds_even_if_its_body_never_ends() {
    let chunks = || stream::repeat_with(|| std::io::Result::Ok(vec![b'x'; 4096]));
    let fast = Target::answering(move || Body::from_stream(chunks())).await;
    let silent = move || Body::from_stream(chunks().take(1).chain(stream::pending()));
    for target in [fast, Target::answering(silent).await] {
        let reply = target.forwarder().forward(&event()).await.unwrap();
        assert_eq!((reply.status(), reply.body().len()), (200, 0));
    }
    for (sent, kept) in [(256 << 10, 256 << 10), ((256 << 10) + 1, 0)] {
        let target = Target::answering(move || vec![b'x'; sent]).await;
        assert_eq!(target.forwarder().forward(&event()).await.unwrap().body().len(), kept);
    }
}

#[tokio::test]
async fn a_target_that_never_answers_times_out() {
    let address = serve(Router::new().fallback(std::future::pending::<()>)).await;
    let forwarder = Forwarder::new(&format!("http://{address}")).unwrap();
    let error = forwarder.timeout(Duration::from_millis(50)).forward(&event()).await.unwrap_err();
    assert!(error.to_string().contains("timed out") && !error.is_rejection(), "{error}");
}

#[tokio::test]
async fn a_password_in_the_url_is_sent_as_basic_authorisation() {
    let target = Target::answering(|| ()).await;
    let url = target.url.replace("http://", " http://ann:tulip%4042@") + "\n";
    assert_eq!(Forwarder::new(&url).unwrap().forward(&event()).await.unwrap().status(), 200);
    assert_eq!(target.requests()[0].0["authorization"], "Basic YW5uOnR1bGlwQDQy");
}

#[test]
fn a_bad_url_is_refused_without_being_quoted() {
    let urls = ["", "localhost:3000/tulip", "ftp://a:tulip@host", "http://a:tulip%ff@host"];
    for url in urls.into_iter().chain(["http://a:tulip@", "/tulip"]) {
        let error = Forwarder::new(url).unwrap_err().to_string();
        assert!(error.contains("URL") && !error.contains("tulip"), "{error}");
    }
}

/// The environment belongs to the whole process, so another test runs in a child.
#[tokio::test]
async fn proxy_variables_are_ignored() {
    let proxy = Target::answering(|| StatusCode::BAD_GATEWAY).await;
    let mut child = tokio::process::Command::new(std::env::current_exe().unwrap());
    child.arg("a_password_in_the_url").env_remove("NO_PROXY").env_remove("no_proxy");
    child.envs(["HTTP_PROXY", "http_proxy", "ALL_PROXY"].map(|name| (name, &proxy.url)));
    let output = String::from_utf8(child.output().await.unwrap().stdout).unwrap();
    assert!(output.contains("ok. 1 passed"), "{output}");
    assert!(proxy.requests().is_empty());
}

#[tokio::test]
async fn an_empty_body_has_a_length() {
    let empty = TestEvent::new("crm", "evt_1").payload("").event();
    assert_eq!(headers_for(&empty).await["content-length"], "0");
}

#[tokio::test]
async fn an_idle_connection_is_not_kept_for_long() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let forwarder = Forwarder::new(&format!("http://{}/", listener.local_addr().unwrap())).unwrap();
    let answering = async {
        let (mut socket, _) = listener.accept().await.unwrap();
        while socket.read_u8().await.unwrap() != b'~' {}
        socket.write_all(b"HTTP/1.1 204 No Content\r\n\r\n").await.unwrap();
        socket
    };
    let event = TestEvent::new("crm", "evt_1").payload("~").event();
    let (reply, mut socket) = tokio::join!(forwarder.forward(&event), answering);
    assert_eq!(reply.unwrap().status(), 204);

    tokio::time::pause();
    tokio::time::sleep(Duration::from_secs(10)).await;
    tokio::time::resume();
    let closed = tokio::time::timeout(Duration::from_secs(30), socket.read_u8()).await;
    closed.expect("the connection was kept").unwrap_err();
}

#[tokio::test]
async fn retry_after_lengthens_the_wait_and_the_answer_is_stored_but_not_shown() {
    let policy = RetryPolicy::schedule([Duration::from_secs(5)]);
    for (header, seconds) in [("120", 120), ("1", 5), ("soon", 5), ("99999999", 86_400)] {
        let body = format!("{}\nin maintenance{}", "-".repeat(497), "!".repeat(9_000));
        let answer =
            move || (StatusCode::SERVICE_UNAVAILABLE, [("retry-after", header)], body.clone());
        let error =
            Target::answering(answer).await.forwarder().forward(&event()).await.unwrap_err();
        let Outcome::Retry { wait, error: stored } = error.outcome(&policy, 1, 0.0) else {
            panic!("{error}")
        };
        assert_eq!(wait.as_secs(), seconds);
        assert!(
            stored.starts_with("the target answered 503: --")
                && stored.ends_with(r"-\nin maintenance"),
            "{stored}"
        );
        assert!(!format!("{error} {error:?}").contains("--"));
    }
}

#[tokio::test]
async fn a_workflow_of_hubspot_gets_the_answer_in_inline_mode_and_a_batch_does_not() {
    let (hubspot, url) = (webhook_verify::providers::catalogue::hubspot(), "https://h.test/x");
    let inline = Inline::new(source_of("x", &hubspot).public_url(url).unwrap(), store()).unwrap();
    let forwarder = Target::answering(|| r#"{"outputFields":{}}"#).await.forwarder();
    for (body, status, answer) in [
        (r#"{"callbackId":"a"}"#, 200, r#"{"outputFields":{}}"#),
        ("[]", 200, ""),
        (r#"[{"eventId":1},{"eventId":2}]"#, 503, ""),
    ] {
        let request = sign_as(&hubspot, SECRET, webhook_testkit::TestRequest::new(body).url(url));
        let forwarder = forwarder.clone();
        let forward = async move |event: Event| forwarder.forward(&event).await;
        let reply = inline.handle(request.request(), forward).await;
        assert_eq!((reply.status(), &reply.body()[..]), (status, answer.as_bytes()));
    }
}
