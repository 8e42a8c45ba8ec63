//! A portal in your own application, where each customer manages their webhooks.
//!
//! ```text
//! export WEBHOOK_SEALING_KEY=$(openssl rand -base64 32)   # keep it for as long as webhooks.db
//! cargo run --example customer_portal --features admin,send,sqlite
//! ```
//!
//! It prints a link for each of two customers. Open one, add the endpoint that it suggests, and
//! place an order. Then open its delivery to see the request, and send it again.

use std::collections::HashMap;
use std::sync::Arc;

use axum::Router;
use axum::extract::{Path, State};
use axum::http::header::{COOKIE, SET_COOKIE};
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{Html, IntoResponse, Redirect};
use axum::routing::{get, post};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use uuid::Uuid;
use webhook_kit::{
    Access, AddressPolicy, BoxError, EventDefinition, NewEvent, Publisher, SealingKeys, Secret,
    Sending, SourceName, SqliteStore, Tenant, Webhooks, shutdown_signal,
};

const HOME: &str = r#"<!doctype html><title>Shop</title>
<p><a href="/settings/webhooks">Webhook settings</a></p>
<form method="post" action="/orders"><button>Place an order</button></form>"#;

struct Shop {
    /// Stands in for your own accounts and sessions.
    sessions: HashMap<String, Tenant>,
    publisher: Publisher<SqliteStore>,
}

impl Shop {
    fn customer(&self, headers: &HeaderMap) -> Option<Tenant> {
        let mut cookies = headers.get(COOKIE)?.to_str().ok()?.split("; ");
        self.sessions.get(cookies.find_map(|cookie| cookie.strip_prefix("session="))?).cloned()
    }
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    tracing_subscriber::fmt().init();
    let keys = SealingKeys::new([Secret::from_env("WEBHOOK_SEALING_KEY")?])?;
    let store = SqliteStore::open("webhooks.db").await?;
    store.migrate().await?;
    // Only so that you can try it on one machine. In production, keep the default policy:
    // customers must not be able to reach your own network.
    let addresses = AddressPolicy::default().allow("127.0.0.1")?;
    let placed = EventDefinition::new("order.placed", "Somebody has placed an order.")
        .schema(json!({ "type": "object", "required": ["type", "data"] }))
        .example(order());
    let sending = Sending::new(keys).addresses(addresses).event_type(placed);
    let webhooks = Webhooks::builder(store)
        .sending(sending)
        .on_type(SourceName::NOTICES, "endpoint.*", async |event, notice: Value| {
            println!("Tell {}: {:?} at {}", event.tenant(), event.event_type(), notice["url"]);
            Ok(())
        })
        .build()?;
    let session = |name| Tenant::new(name).map(|tenant| (Uuid::new_v4().to_string(), tenant));
    let shop = Arc::new(Shop {
        sessions: HashMap::from([session("acme")?, session("globex")?]),
        publisher: webhooks.publisher(),
    });

    // The authoriser is all that makes these pages a portal.
    let accounts = Arc::clone(&shop);
    let authorizer =
        async move |request: Parts| Ok(accounts.customer(&request.headers).map(Access::Customer));
    let portal =
        webhooks.dashboard(authorizer).title("Shop webhooks").back_link("Back to the shop", "/");

    let app = Router::new()
        .route("/", get(Html(HOME)))
        .route("/sign-in/{session}", get(sign_in))
        .route("/orders", post(place_order))
        .route("/their-server", post("Thanks"))
        .nest_service("/settings/webhooks", portal.router::<()>())
        .with_state(Arc::clone(&shop));
    let server = axum::serve(TcpListener::bind("127.0.0.1:3000").await?, app)
        .with_graceful_shutdown(webhooks.stopping());

    for (session, customer) in &shop.sessions {
        println!("Sign in as {customer}: http://127.0.0.1:3000/sign-in/{session}");
    }
    println!("An endpoint to try: http://127.0.0.1:3000/their-server");
    Ok(webhooks.run_with(server, shutdown_signal()).await?)
}

async fn sign_in(Path(session): Path<String>) -> Result<impl IntoResponse, StatusCode> {
    let session = Uuid::try_parse(&session).map_err(|_| StatusCode::NOT_FOUND)?;
    let cookie = format!("session={session}; Path=/; HttpOnly; SameSite=Lax");
    Ok(([(SET_COOKIE, cookie)], Redirect::to("/settings/webhooks")))
}

async fn place_order(
    State(shop): State<Arc<Shop>>,
    headers: HeaderMap,
) -> Result<Redirect, StatusCode> {
    let customer = shop.customer(&headers).ok_or(StatusCode::UNAUTHORIZED)?;

    let event = NewEvent::new("order.placed", order().to_string()).tenant(customer).channel("web");
    shop.publisher.publish(event).await.map_err(|_| StatusCode::SERVICE_UNAVAILABLE)?;
    Ok(Redirect::to("/settings/webhooks/deliveries"))
}

fn order() -> Value {
    json!({ "type": "order.placed", "data": { "total": 4200 } })
}
