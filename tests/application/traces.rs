//! One trace from request to handler to delivery.

use opentelemetry::trace::TracerProvider;
use opentelemetry_sdk::trace::{InMemorySpanExporter, SdkTracerProvider, SpanData};
use serde::de::IgnoredAny;
use tower::ServiceExt;
use tracing_subscriber::layer::SubscriberExt;
use webhook_kit::*;

use crate::support::*;

const TRACE: &str = "4bf92f3577b34da6a3ce929d0e0e4736";
const CALLER: &str = "00f067aa0ba902b7";

/// Receives an event whose handler publishes one and leaves a follow-up, which forwards. Answers
/// with the `traceparent` that was forwarded, and the one that was delivered.
async fn play(sends_context: bool) -> [Option<String>; 2] {
    let folder = tempfile::tempdir().unwrap();
    let store = SqliteStore::open(folder.path().join("webhooks.db")).await.unwrap();
    store.migrate().await.unwrap();
    let ((service, forwarded), (customer, delivered)) = (target().await, target().await);

    let sending = sending_with("a").http(|http| http.send_trace_context(sends_context));
    let builder = Webhooks::builder(store).sending(sending);
    let (outbox, forwarder) = (builder.publisher(), Forwarder::new(&service).unwrap());
    let webhooks = builder
        .source(stripe(&["whsec_a"]).tenant(Tenant::new("acme").unwrap()))
        .on_in_transaction("stripe", async move |event, tx| {
            outbox
                .publish_in(tx, NewEvent::new("paid", "{}").tenant(event.tenant().clone()))
                .await?;
            event.follow_up(FollowUp::new("tell", "them"))?;
            Ok(())
        })
        .on_follow_up("tell", async move |event, _: IgnoredAny| {
            forwarder.forward(&event).await.map(drop)
        })
        .build()
        .unwrap();
    webhooks.endpoints().create(NewEndpoint::new(&customer).tenant("acme")).await.unwrap();

    let request = payment("a").header("traceparent", format!("00-{TRACE}-{CALLER}-01"));
    let request = signed(request.header("tracestate", "shop=1"), "whsec_a");
    assert_eq!(webhooks.receiver().oneshot(request.to_http()).await.unwrap().status(), 200);
    webhooks.run_until_idle().await.unwrap();

    [forwarded, delivered].map(|calls| {
        let headers = calls.lock().unwrap().remove(0);
        let parent = headers.get("traceparent")?.to_str().unwrap().to_owned();
        assert_eq!(headers["tracestate"], "shop=1");
        Some(parent)
    })
}

#[tokio::test]
async fn the_spans_of_both_queues_are_one_trace_and_carry_the_tenant() {
    let exporter = InMemorySpanExporter::default();
    let provider = SdkTracerProvider::builder().with_simple_exporter(exporter.clone()).build();
    let layer = tracing_opentelemetry::layer().with_tracer(provider.tracer("test"));
    let _tracing = observe(tracing_subscriber::registry().with(layer));
    let sent = play(true).await;

    let spans = exporter.get_finished_spans().unwrap();
    let child = |name: &str, parent: &str| {
        let is_it =
            |span: &&SpanData| span.name == name && span.parent_span_id.to_string() == parent;
        let span = spans.iter().find(is_it).unwrap_or_else(|| panic!("no {name} under {parent}"));
        let tenant = span.attributes.iter().find(|it| it.key.as_str() == "tenant").unwrap();
        assert_eq!(
            [span.span_context.trace_id().to_string(), tenant.value.to_string()],
            [TRACE, "acme"]
        );
        span.span_context.span_id().to_string()
    };
    let handler = child("handle", &child("webhook", CALLER));
    let callers = [child("handle", &handler), child("deliver", &handler)];
    assert_eq!(sent, callers.map(|span| Some(format!("00-{TRACE}-{span}-01"))));
}

#[tokio::test]
async fn with_no_tracer_the_callers_context_is_passed_on_but_to_endpoints_only_if_asked() {
    let context = Some(format!("00-{TRACE}-{CALLER}-01"));
    assert_eq!(play(false).await, [context.clone(), None]);
    assert_eq!(play(true).await, [context.clone(), context]);
}
