//! Durable mode without tower, in actix-web.
//!
//! ```text
//! export STRIPE_SECRET=whsec_example
//! cargo run --example durable_actix --features receive,sqlite
//! echo '{"id":"evt_1","type":"invoice.paid"}' |
//!     webhook send http://127.0.0.1:3000/in/stripe --provider stripe --secret-env STRIPE_SECRET --body -
//! ```

use actix_web::http::StatusCode;
use actix_web::web::{self, Bytes, Data, PayloadConfig};
use actix_web::{App, HttpRequest, HttpResponse, HttpServer};
use webhook_kit::{
    BoxError, Receiver, Request, Secret, Source, SqliteStore, Webhooks, providers, shutdown_signal,
};

async fn receive(receiver: Data<Receiver>, http: HttpRequest, body: Bytes) -> HttpResponse {
    let request = Request::shared(http.headers(), &body)
        .with_method(http.method().as_str())
        .with_target(http.uri().path_and_query().map_or("/", |target| target.as_str()));
    let answer = receiver.handle(request).await;

    let status = StatusCode::from_u16(answer.status()).unwrap_or(StatusCode::SERVICE_UNAVAILABLE);
    let mut response = HttpResponse::build(status);
    for header in answer.headers() {
        response.insert_header(header);
    }
    response.body(answer.body().clone())
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    tracing_subscriber::fmt().init();
    let stripe = Source::new("stripe", providers::stripe([Secret::from_env("STRIPE_SECRET")?])?)?;
    let store = SqliteStore::open("webhooks.db").await?;
    store.migrate().await?;

    // actix-web reads the body, and would stop at 256 KiB.
    let body_limit = PayloadConfig::new(stripe.get_max_body());
    let webhooks = Webhooks::builder(store)
        .source(stripe)
        .on("stripe", async |event| {
            println!("{:?} of type {:?}", event.event_id(), event.event_type());
            Ok(())
        })
        .build()?;

    let receiver = Data::new(webhooks.receiver());
    let app = move || {
        let app = App::new().app_data(receiver.clone()).app_data(body_limit.clone());
        app.route("/in/{source}", web::route().to(receive))
    };
    let server =
        HttpServer::new(app).shutdown_signal(webhooks.stopping()).bind("127.0.0.1:3000")?;
    Ok(webhooks.run_with(server.run(), shutdown_signal()).await?)
}
