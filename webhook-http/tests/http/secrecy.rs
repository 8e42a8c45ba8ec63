//! No secret, signature, credential or payload reaches a log, an error or `Debug` output.

use std::io::Read;
use std::sync::Arc;

use axum::Router;
use http::StatusCode;
use tower::Layer;
use webhook_core::{Event, Secret};
use webhook_http::{Forwarder, Inline, WebhookLayer};
use webhook_testkit::{Fault, Operation, TestEvent, TestRequest};
use webhook_verify::providers::catalogue;

use crate::support::*;
use crate::wire::serve;

/// It stands in every payload, query and credential here.
const MARK: &str = "s3cr3t-mark";

#[tokio::test]
async fn logs_errors_and_debug_output_hold_nothing_secret() {
    let mut log = tempfile::NamedTempFile::new().unwrap();
    let writer = Arc::new(log.reopen().unwrap());
    tracing_subscriber::fmt().with_max_level(tracing::Level::TRACE).with_writer(writer).init();

    let request = TestRequest::new(format!(r#"{{"card":"{MARK}"}}"#))
        .url(&format!("/crm?token={MARK}"))
        .header("authorization", MARK)
        .header("x-region", "eu");
    let wrong = sign_as(&catalogue::standard(), OTHER_SECRET, request.clone());
    let request = sign(request);
    let (receiver, store) = receiver(crm().keep_headers(["x-region"]).unwrap());
    let refused = call(&receiver, wrong.to_http()).await;
    store.inject(Operation::Accept, Fault::DOWN);
    assert_eq!(status(&receiver, &request).await, 503);
    store.heal_all();
    assert_eq!(status(&receiver, &request).await, 200);
    let event = handled(&store, "crm").await.remove(0);
    assert_eq!(event.envelope().headers.as_bytes(), b"x-region:eu\n");

    let inline = Inline::new(crm(), crate::support::store()).unwrap();
    let service = WebhookLayer::from(inline.clone()).layer(());
    let mut shown = format!("{receiver:?} {event:?} {service:?}");
    for (forwarder, is_reachable) in forwarders().await {
        let error = forwarder.forward(&TestEvent::new("crm", "1").event()).await.unwrap_err();
        assert_eq!(error.to_string().contains("answered 500"), is_reachable);
        shown += &format!("{forwarder:?} {error} {error:?}");
        let forward = async move |event: Event| forwarder.forward(&event).await;
        assert_eq!(inline.handle(request.request(), forward).await.status(), 503);
    }
    let echo =
        async |event: Event| Ok(webhook_core::Answer::new(200, "a/b", event.payload().clone()));
    shown += &format!("{:?}", inline.handle(request.request(), echo).await);

    log.read_to_string(&mut shown).unwrap();
    let id = refused.headers()["x-request-id"].to_str().unwrap();
    assert!(shown.lines().any(|line| line.contains(id) && line.contains("no signature matches")));
    let signatures = [&request, &wrong].map(|sent| sent.headers()["webhook-signature"].clone());
    let signatures = signatures.iter().map(|value| &value.to_str().unwrap()["v1,".len()..]);
    for secret in signatures.chain([MARK, &SECRET["whsec_".len()..]]) {
        assert!(!shown.contains(secret), "{secret} is shown");
    }
}

/// One to a target that fails with a telling body, and one to a target that hangs up.
async fn forwarders() -> [(Forwarder, bool); 2] {
    let failing = serve(Router::new().fallback((StatusCode::INTERNAL_SERVER_ERROR, MARK))).await;
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let rude = listener.local_addr().unwrap();
    tokio::spawn(async move { while listener.accept().await.is_ok() {} });
    [(failing, true), (rude, false)].map(|(address, is_reachable)| {
        let url = format!("http://{MARK}:{MARK}@{address}/{MARK}?token={MARK}");
        (Forwarder::new(&url).unwrap().signed_with([Secret::new(SECRET)]).unwrap(), is_reachable)
    })
}
