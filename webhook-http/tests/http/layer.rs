use axum::response::IntoResponse;
use axum::{Extension, Router, routing::post};
use http::{HeaderMap, StatusCode, Uri};
use tower::{Layer, service_fn};
use webhook_core::{Answer, Bytes, Event};
use webhook_http::{Inline, WebhookLayer};
use webhook_testkit::TestRequest;

use crate::support::*;

/// An app whose handler answers as the request's own headers say.
fn obedient(layer: WebhookLayer) -> Router {
    let handler = async |mut headers: HeaderMap| {
        let status = StatusCode::from_bytes(headers["x-status"].as_bytes()).unwrap();
        let delivery = headers.remove("x-delivery").map(|value| [("webhook-delivery", value)]);
        (status, delivery, "ran").into_response()
    };
    Router::new().route("/", post(handler).layer(layer))
}

async fn ask(app: &Router, status: &str, delivery: &str) -> (u16, Bytes) {
    let mut request = custom_request("/", SECRET, "{}");
    request.headers_mut().insert("x-status", status.parse().unwrap());
    request.headers_mut().insert("x-delivery", delivery.parse().unwrap());
    let response = call(app, request).await;
    (response.status().as_u16(), response.into_body())
}

#[tokio::test]
async fn the_handler_gets_the_original_request_and_its_answer_passes_through() {
    let handler = async |Extension(event): Extension<Event>, uri: Uri, body: String| {
        let headers = [("x-mine", "yes"), ("x-request-id", "mine")];
        (StatusCode::CREATED, headers, format!("{} {uri} {body}", event.event_id().unwrap()))
    };
    let layer = WebhookLayer::new(crm(), store()).unwrap();
    let app = Router::new().route("/crm", post(handler).layer(layer));
    let request = sign(TestRequest::new("{ }").id("evt_1").url("/crm?a=1"));

    let response = call(&app, chunked(&request, 1)).await;
    assert_eq!(response.status(), 201);
    assert_eq!(response.body(), "evt_1 /crm?a=1 { }");
    assert_eq!(response.headers()["x-mine"], "yes");
    assert_ne!(response.headers()["x-request-id"], "mine");

    let duplicate = call(&app, request.to_http()).await;
    assert_eq!((duplicate.status().as_u16(), duplicate.body().len()), (200, 0));
    assert_eq!(call(&app, forged("{}").to_http()).await.status(), 401);
    let response = call(&app, http::Request::get("/crm").body(String::new()).unwrap()).await;
    assert_eq!(response.status(), 405);
    assert_eq!(response.headers()["allow"], "POST");
}

#[tokio::test]
async fn any_other_status_frees_the_key_and_becomes_503() {
    let source = source_of("any", &custom().build().unwrap());
    let app = obedient(WebhookLayer::new(source, store()).unwrap());
    for status in ["302", "400", "410", "500"] {
        assert_eq!(ask(&app, status, "retry").await, (503, "".into()));
    }
    assert_eq!(ask(&app, "200", "").await, (200, "ran".into()));
}

#[tokio::test]
async fn abort_message_rejects_the_event_for_good() {
    let provider = custom().rejection(Answer::empty(406)).build().unwrap();
    let inline = Inline::new(source_of("any", &provider), store()).unwrap();
    let app = obedient(inline.clone().into());
    assert_eq!(ask(&app, "422", "Abort-Message").await, (406, "".into()));
    assert_eq!(ask(&app, "200", "").await, (200, "".into()));
    assert_eq!(inline.rejections(), 1);
}

#[tokio::test]
async fn an_error_of_the_inner_service_is_503() {
    let failing = service_fn(async |_| Err::<http::Response<axum::body::Body>, _>("no"));
    let service = WebhookLayer::new(crm(), store()).unwrap().layer(failing);
    assert_eq!(call(&service, signed("{}").to_http()).await.status(), 503);
}

#[tokio::test]
async fn a_handler_can_extract_any_body_that_its_source_allows() {
    let layer = WebhookLayer::new(crm(), store()).unwrap();
    let app =
        Router::new().route("/", post(async |body: Bytes| body.len().to_string()).layer(layer));
    let response = call(&app, sign(TestRequest::new(vec![b' '; 3_000_000])).to_http()).await;
    assert_eq!((response.status().as_u16(), response.into_body()), (200, "3000000".into()));
}
