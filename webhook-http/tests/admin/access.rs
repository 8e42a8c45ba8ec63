//! Who is let in, and what every answer has in common.

use axum::Router;
use http::request::Parts;
use serde_json::json;
use webhook_core::{BoxError, Secret};
use webhook_http::{Access, AdminApi, Authorizer, BearerToken, DangerouslyAllowEveryone};
use webhook_testkit::{Fault, Operation as StoreCall};

use crate::document::{Operation, every_operation};
use crate::support::{Admin, TOKEN, URL};

#[tokio::test]
async fn no_route_answers_without_the_token() {
    let admin = Admin::new();
    let mut lines: Vec<_> = every_operation(&admin).await.into_iter().map(|o| o.line).collect();
    lines.extend(["GET /nowhere", "PUT /webhooks", "OPTIONS /webhooks"].map(str::to_owned));
    let wrong = [
        "",
        "Bearer",
        "Bearer ",
        "Bearer tulip-42-tulip-4",
        "Bearer tulip-42-tulip-421",
        "Basic tulip-42-tulip-42",
    ];
    let strangers = wrong.map(|value| admin.sending("authorization", value));
    for stranger in strangers.iter().chain([&admin.sending("x-token", TOKEN)]) {
        for line in &lines {
            let answer = stranger.call(line).await;
            answer.refused(401, "credentials");
            assert_eq!(answer.headers["www-authenticate"], "Bearer");
        }
    }
}

#[tokio::test]
async fn the_scheme_may_be_in_any_case_and_the_token_padded() {
    let padded = Admin::new().sending("authorization", "bearer  tulip-42-tulip-42 ");
    assert_eq!(padded.call("GET /webhooks").await.status, 200);
}

#[tokio::test]
async fn a_token_that_no_header_could_carry_is_refused_and_none_is_printed() {
    for token in ["", " \n", "tulipé-tulipé-tulipé", "two long lines\nof a token"] {
        assert!(BearerToken::new(&Secret::new(token)).is_err(), "{token:?}");
    }
    let saved = BearerToken::new(&Secret::new(format!("{TOKEN}\r\n"))).unwrap();
    let request = http::Request::builder().header("authorization", format!("Bearer {TOKEN}"));
    let access = saved.authorize(&request.body(()).unwrap().into_parts().0).await.unwrap();
    assert_eq!(access, Some(Access::Operator));
    assert!(!format!("{saved:?}").contains("tulip"));
}

#[test]
fn a_token_has_at_least_16_characters() {
    for token in ["x", "123456789012345", " 123456789012345 "] {
        let error = BearerToken::new(&Secret::untrimmed(token)).unwrap_err().to_string();
        assert!(error.contains("at least 16") && error.contains("openssl rand"), "{error}");
    }
    assert!(BearerToken::new(&Secret::new("1234567890123456")).is_ok());
}

#[tokio::test(start_paused = true)]
async fn an_authoriser_that_fails_or_hangs_is_a_503_that_keeps_its_cause_to_itself() {
    let authorizer = async |request: Parts| -> Result<Option<Access>, BoxError> {
        if request.uri.path() == "/inbox" {
            std::future::pending::<()>().await;
        }
        Err("the session store is down".into())
    };
    let admin = Admin::with(|_, store| AdminApi::new(store.clone(), authorizer));
    for line in ["GET /webhooks", "GET /inbox"] {
        let answer = admin.call(line).await;
        answer.refused(503, "cannot be identified");
        assert!(!answer.text().contains("session"));
    }
}

#[tokio::test]
async fn a_store_that_is_down_is_a_503_on_every_route_that_needs_it() {
    let admin = Admin::new();
    let operations = every_operation(&admin).await;
    admin.store.inject_with(|_| Some(Fault::DOWN));
    for Operation { name, line, body, .. } in operations {
        let answer = admin.call_with(&line, body).await;
        if !["GET /metrics", "GET /openapi.json"].contains(&&*name) {
            answer.refused(503, "store");
            assert!(answer.headers.contains_key("retry-after"));
            assert!(!answer.text().contains("injected"), "{name}");
        }
    }
}

#[tokio::test]
async fn a_write_in_doubt_says_so() {
    let admin = Admin::new();
    let endpoint = admin.endpoint(json!({})).await;
    admin.store.inject(StoreCall::DisableEndpoint, Fault::LoseReply);
    admin.call(&format!("POST {endpoint}/disable")).await.refused(503, "may have been made");
}

#[tokio::test]
async fn another_sites_page_cannot_write_with_a_customers_cookie() {
    let (acme, body) = (Admin::new().customer("acme"), json!({ "url": URL }).to_string());
    let form = "application/x-www-form-urlencoded";
    for (name, value, status) in [
        ("sec-fetch-site", "cross-site", 403),
        ("sec-fetch-site", "same-site", 403),
        ("origin", "https://other.example", 403),
        ("origin", "null", 403),
        ("content-type", form, 403),
        ("content-type", "text/plain", 403),
        ("sec-fetch-site", "same-origin", 201),
        ("origin", "https://app.example", 201),
        ("content-type", "application/json", 201),
    ] {
        let request = acme.request("POST /webhooks").header("host", "app.example");
        let answer = acme.send(request.header(name, value), body.clone()).await;
        assert_eq!(answer.status, status, "{name}: {value}");
    }
    assert_eq!(acme.column("/webhooks", "id").await.len(), 3);
}

#[tokio::test]
async fn no_answer_may_be_cached_or_rendered() {
    let admin = Admin::new();
    for (caller, line) in [
        (&admin, "GET /webhooks"),
        (&admin, "GET /nowhere"),
        (&admin.sending("authorization", ""), "GET /webhooks"),
    ] {
        let headers = caller.call(line).await.headers;
        assert_eq!(headers["cache-control"], "no-store");
        assert_eq!(headers["x-content-type-options"], "nosniff");
        assert!(headers["content-security-policy"].as_bytes().starts_with(b"sandbox"));
    }
}

#[tokio::test]
async fn metrics_are_there_only_if_they_are_given() {
    let answer = Admin::new().call("GET /metrics").await;
    assert_eq!((answer.status, answer.text().as_str()), (200, "webhook_up 1\n"));
    assert!(answer.headers["content-type"].as_bytes().starts_with(b"text/plain; version=0.0.4"));

    let bare = Admin::with(|_, store| AdminApi::new(store.clone(), DangerouslyAllowEveryone));
    bare.call("GET /metrics").await.refused(404, "no such route");
    assert!(bare.get("/openapi.json").await["paths"].get("/metrics").is_none());
}

#[tokio::test]
async fn it_can_be_mounted_under_a_path_that_has_an_id_of_its_own() {
    let mut admin = Admin::new();
    let endpoint = admin.endpoint(json!({})).await;
    admin.router = Router::new().nest("/teams/{id}/api", admin.router);
    assert_eq!(admin.get(&format!("/teams/7/api{endpoint}")).await["url"], URL);
    admin.call("GET /teams/7/api/nowhere").await.refused(404, "no such route");
    let stranger = admin.sending("authorization", "");
    stranger.call("GET /teams/7/api/webhooks").await.refused(401, "credentials");
}
