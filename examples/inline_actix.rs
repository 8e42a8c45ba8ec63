//! Inline mode without tower, in actix-web.
//!
//! ```text
//! export STRIPE_SECRET=whsec_example REDIS_URL=redis://127.0.0.1
//! cargo run --example inline_actix --features receive,redis
//! echo '{"id":"evt_1","type":"invoice.paid"}' |
//!     webhook send http://127.0.0.1:3000/stripe --provider stripe --secret-env STRIPE_SECRET --body -
//! ```

use actix_web::http::StatusCode;
use actix_web::web::{self, Bytes, Data, PayloadConfig};
use actix_web::{App, HttpRequest, HttpResponse, HttpServer};
use tokio::runtime::Handle;
use webhook_kit::{
    BoxError, Event, HandlerError, Inline, RedisStore, Request, Secret, Source, providers,
};

/// `Ok` marks the event done. After an error, Stripe sends it again.
async fn my_handler(event: Event) -> Result<(), HandlerError> {
    println!("{:?} of type {:?}", event.event_id(), event.event_type());
    Ok(())
}

async fn webhook(inline: Data<Inline>, http: HttpRequest, body: Bytes) -> HttpResponse {
    let request = Request::shared(http.headers(), &body)
        .with_method(http.method().as_str())
        .with_target(http.uri().path_and_query().map_or("/", |target| target.as_str()));
    let answer = inline.handle(request, my_handler).await;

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
    let source = Source::new("stripe", providers::stripe([Secret::from_env("STRIPE_SECRET")?])?)?;
    let url = std::env::var("REDIS_URL").map_err(|_| "set REDIS_URL")?;
    // actix-web reads the body, and would stop at 256 KiB.
    let body_limit = PayloadConfig::new(source.get_max_body());
    // actix-web ends its workers' runtimes at shutdown, so the handlers run on this one.
    let inline = Inline::new(source, RedisStore::connect(url).await?)?.runtime(Handle::current());

    let shared = Data::new(inline.clone());
    let app = move || {
        let app = App::new().app_data(shared.clone()).app_data(body_limit.clone());
        app.route("/stripe", web::route().to(webhook))
    };
    HttpServer::new(app).bind("127.0.0.1:3000")?.run().await?;
    inline.flush().await;
    Ok(())
}
