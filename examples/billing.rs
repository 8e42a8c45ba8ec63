//! A billing service. Stripe's payments go to a ledger, with a receipt as a follow-up and an event
//! of our own for the customer. Subscriptions stay in order, each Shopify shop has its own secret,
//! and customers manage their webhooks in a portal. Ctrl-C or SIGTERM stops it cleanly.
//!
//! ```text
//! export STRIPE_SECRET=whsec_example DATABASE_URL=postgres://localhost/billing
//! export WEBHOOK_SEALING_KEY=$(openssl rand -base64 32)   # keep it for as long as the database
//! cargo run --example billing --features admin,postgres,receive,send
//! echo '{"id":"evt_1","type":"invoice.paid","data":{"object":
//!        {"id":"in_1","customer":"cus_1","customer_email":"a@example.com","amount_paid":1200}}}' |
//!     webhook send http://127.0.0.1:3000/in/stripe --provider stripe --secret-env STRIPE_SECRET --body -
//! ```
//!
//! The portal is at `/portal`, for a request with the cookie `session=TOKEN` of a row in `sessions`.

use axum::http::request::Parts;
use serde::{Deserialize, Serialize};
use webhook_kit::sqlx::{self, PgConnection, PgPool};
use webhook_kit::*;

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    tracing_subscriber::fmt().init();
    let pool = PgPool::connect(&std::env::var("DATABASE_URL")?).await?;
    sqlx::raw_sql(SCHEMA).execute(&pool).await?;
    let store = PostgresStore::builder().connect_with(&pool.connect_options()).await?;
    store.migrate().await?;

    let stripe = Source::new("stripe", providers::stripe([Secret::from_env("STRIPE_SECRET")?])?)?;
    let shops = pool.clone();
    let shop = async move |request: Request<'_>| shop_secret(&shops, request).await;
    let keys = SealingKeys::new([Secret::from_env("WEBHOOK_SEALING_KEY")?])?;

    let builder = Webhooks::builder(store).sending(Sending::new(keys));
    let outbox = builder.publisher();
    let webhooks = builder
        .source(stripe.order(orders::stripe_subscriptions())?)
        .source(Source::with_lookup("shopify", providers::catalogue::shopify(), shop)?)
        .on_type_in_transaction("stripe", "invoice.paid", async move |event, paid, tx| {
            record_payment(&outbox, event, paid, tx).await
        })
        .on_type_in_transaction("stripe", "customer.subscription.*", save_subscription)
        .on_type_in_transaction("shopify", "orders/paid", record_order)
        .on_follow_up("receipt", send_receipt)
        .build()?;

    let portal = webhooks.portal(async move |request| signed_in(&pool, request).await);
    let app = axum::Router::new().route_service("/in/{source}", webhooks.receiver());
    let listener = tokio::net::TcpListener::bind("127.0.0.1:3000").await?;
    let server = axum::serve(listener, app.nest_service("/portal", portal));
    let server = server.with_graceful_shutdown(webhooks.stopping());
    Ok(webhooks.run_with(server, shutdown_signal()).await?)
}

// All that follows is the service's own logic.

const SCHEMA: &str = "
    CREATE TABLE IF NOT EXISTS ledger (customer text, reference text, cents bigint);
    CREATE TABLE IF NOT EXISTS subscriptions (id text PRIMARY KEY, status text);
    CREATE TABLE IF NOT EXISTS orders (shop text, number bigint, total text);
    CREATE TABLE IF NOT EXISTS shops (domain text PRIMARY KEY, secret text);
    CREATE TABLE IF NOT EXISTS sessions (token text PRIMARY KEY, customer text)";

#[derive(Deserialize)]
struct Stripe<T> {
    data: Data<T>,
}

#[derive(Deserialize)]
struct Data<T> {
    object: T,
}

#[derive(Deserialize, Serialize)]
struct Invoice {
    id: String,
    customer: String,
    customer_email: Option<String>,
    amount_paid: i64,
}

/// The row, the customer's event and the receipt's follow-up commit together, or not at all.
async fn record_payment(
    outbox: &Publisher<PostgresStore>,
    event: Event,
    paid: Stripe<Invoice>,
    tx: &mut PgConnection,
) -> Result<(), HandlerError> {
    let invoice = paid.data.object;
    let insert = sqlx::query("INSERT INTO ledger VALUES ($1, $2, $3)").bind(&invoice.customer);
    insert.bind(&invoice.id).bind(invoice.amount_paid).execute(&mut *tx).await?;
    let ours = NewEvent::json("payment.recorded", &invoice)?.tenant(&*invoice.customer);
    outbox.publish_in(tx, ours.id(event.effect_key("recorded"))).await?;
    event.follow_up(FollowUp::new("receipt", &invoice))?;
    Ok(())
}

/// It runs after the commit and holds no connection, so a slow mail service delays no payment.
async fn send_receipt(event: Event, invoice: Invoice) -> Result<(), HandlerError> {
    println!("Mail the receipt for {}, under the idempotency key {}", invoice.id, event.key());
    Ok(())
}

#[derive(Deserialize)]
struct Subscription {
    id: String,
    status: String,
}

/// An older snapshot never gets here after a newer one. Other types, such as the notice that a
/// trial will end, are not ordered, so what they carry may be out of date.
async fn save_subscription(
    event: Event,
    snapshot: Stripe<Subscription>,
    tx: &mut PgConnection,
) -> Result<(), HandlerError> {
    if event.verdict() == Verdict::Unordered {
        return Ok(());
    }
    let Subscription { id, status } = snapshot.data.object;
    let upsert =
        "INSERT INTO subscriptions VALUES ($1, $2) ON CONFLICT (id) DO UPDATE SET status = $2";
    sqlx::query(upsert).bind(id).bind(status).execute(tx).await?;
    Ok(())
}

#[derive(Deserialize)]
struct ShopOrder {
    id: i64,
    total_price: String,
}

async fn record_order(
    event: Event,
    order: ShopOrder,
    tx: &mut PgConnection,
) -> Result<(), HandlerError> {
    let insert =
        sqlx::query("INSERT INTO orders VALUES ($1, $2, $3)").bind(event.tenant().as_str());
    insert.bind(order.id).bind(order.total_price).execute(tx).await?;
    Ok(())
}

async fn shop_secret(
    pool: &PgPool,
    request: Request<'_>,
) -> Result<Option<TenantSecrets>, BoxError> {
    let domain =
        String::from_utf8_lossy(request.header("x-shopify-shop-domain").unwrap_or_default());
    let Ok(shop) = Tenant::new(&domain) else { return Ok(None) };
    let query = sqlx::query_scalar("SELECT secret FROM shops WHERE domain = $1");
    let secret: Option<String> = query.bind(shop.as_str()).fetch_optional(pool).await?;
    Ok(secret.map(|secret| TenantSecrets::new(shop, [Secret::new(secret)])))
}

/// Stands in for your own sign-in.
async fn signed_in(pool: &PgPool, request: Parts) -> Result<Option<Tenant>, BoxError> {
    let cookies = request.headers.get("cookie").and_then(|value| value.to_str().ok()).unwrap_or("");
    let token = cookies.split("; ").find_map(|cookie| cookie.strip_prefix("session="));
    let query = sqlx::query_scalar("SELECT customer FROM sessions WHERE token = $1").bind(token);
    let customer: Option<String> = query.fetch_optional(pool).await?;
    Ok(customer.as_deref().map(Tenant::new).transpose()?)
}
