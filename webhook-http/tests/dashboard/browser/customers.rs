//! Two customers in the portal, on each real store, with deliveries over TLS.

use std::future::pending;
use std::sync::Arc;

use axum::Router;
use axum::response::Redirect;
use axum::routing::post;
use axum::serve::Listener;
use http::request::Parts;
use rustls::pki_types::PrivateKeyDer;
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;
use webhook_core::store::{DeliveryFilter, Page, Tenants};
use webhook_core::{DeliveryPolicy, NewEvent, RetryPolicy, Secret};
use webhook_http::{Access, AdminStore, Dashboard, HttpTransport};
use webhook_retry::{
    AddressPolicy, Dispatcher, Endpoints, EventDefinition, Publisher, SealingKeys,
};
use webhook_store_postgres::PostgresStore;
use webhook_store_sqlite::SqliteStore;
use webhook_testkit::servers::Database;

use super::chromium::Chromium;
use super::journey::reload_until;
use super::serve;
use crate::scene::by_account;

#[tokio::test]
async fn two_customers_use_the_portal_on_postgres() {
    let database = Database::create();
    let store = PostgresStore::connect(database.url()).await.unwrap();
    store.migrate().await.unwrap();
    two_customers_use_the_portal(Arc::new(store), "failing").await;
}

#[tokio::test]
async fn two_customers_use_the_portal_on_sqlite() {
    let folder = tempfile::tempdir().unwrap();
    let store = SqliteStore::open(folder.path().join("store.db")).await.unwrap();
    store.migrate().await.unwrap();
    two_customers_use_the_portal(Arc::new(store), "hanging").await;
}

struct Tls(TcpListener, TlsAcceptor);

impl Listener for Tls {
    type Io = tokio_rustls::server::TlsStream<TcpStream>;
    type Addr = ();

    async fn accept(&mut self) -> (Self::Io, ()) {
        (self.1.accept(self.0.accept().await.unwrap().0).await.unwrap(), ())
    }

    fn local_addr(&self) -> std::io::Result<()> {
        Ok(())
    }
}

/// A server that has moved from `/old` to `/new`. It answers with its origin and its certificate.
async fn customers_server() -> (String, String) {
    let own = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let key = PrivateKeyDer::Pkcs8(own.signing_key.serialize_der().into());
    let provider = rustls::crypto::aws_lc_rs::default_provider();
    let config = rustls::ServerConfig::builder_with_provider(provider.into())
        .with_safe_default_protocol_versions();
    let config =
        config.unwrap().with_no_client_auth().with_single_cert(vec![own.cert.der().clone()], key);
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let origin = format!("https://{}", listener.local_addr().unwrap());
    let echo = async |body: String| format!("Got {body}");
    let app =
        Router::new().route("/old", post(Redirect::permanent("/new"))).route("/new", post(echo));
    tokio::spawn(axum::serve(Tls(listener, Arc::new(config.unwrap()).into()), app).into_future());
    (origin, own.cert.pem())
}

async fn troubled(request: Parts) -> Result<Option<Access>, webhook_core::BoxError> {
    match by_account(request).await? {
        Some(Access::Customer(it)) if it.as_str() == "failing" => Err("a private cause".into()),
        Some(Access::Customer(it)) if it.as_str() == "hanging" => pending().await,
        access => Ok(access),
    }
}

async fn two_customers_use_the_portal(store: Arc<dyn AdminStore>, trouble: &str) {
    let ((server, certificate), browser) = (customers_server().await, Chromium::start().await);
    let keys = SealingKeys::new([Secret::new("A".repeat(43) + "=")]).unwrap();
    let loopback = AddressPolicy::default().allow("127.0.0.1").unwrap();
    let transport =
        HttpTransport::builder().addresses(loopback.clone()).root_certificates(certificate);
    let dispatcher =
        Dispatcher::new(store.clone(), transport.build().unwrap()).sealing(keys.clone());
    tokio::spawn(
        dispatcher
            .policy(DeliveryPolicy::default().retry(RetryPolicy::schedule([])))
            .run(pending::<()>()),
    );
    let endpoints = Endpoints::new(store.clone()).sealing(keys).addresses(loopback);
    let paid = EventDefinition::new("order.paid", "An order was paid.").example(r#"{"order":0}"#);
    let _declared = endpoints.catalogue().declare(paid).await.unwrap();
    let portal = serve(Dashboard::new(store.clone(), troubled).endpoints(endpoints).router()).await;

    browser.become_account(&portal, "acme").await;
    browser.open(&portal).await;
    browser.click("Add your first endpoint").await;
    browser.fill("URL", &format!("{server}/old")).await;
    browser.find("//input[@value = 'order.paid']").await.send_keys(" ").await.unwrap();
    browser.click("Create endpoint").await;
    browser.find("//code[@class = 'secret']").await.click().await.unwrap();
    assert_eq!(browser.run("getSelection().toString()").await, browser.run("secret.value").await);
    browser.click("I have saved it").await;
    let endpoint = browser.client.current_url().await.unwrap();

    let event = NewEvent::new("order.paid", r#"{"order":1}"#).tenant("acme").id("paid-1");
    Publisher::new(store.clone()).publish(event).await.unwrap();
    reload_until(&browser, "1 event was missed").await;
    let stored = store.list_deliveries(&DeliveryFilter::new(Tenants::All), Page::first(1)).await;
    let details = stored.unwrap().remove(0).attempts.remove(0).details;
    assert!(
        !details.to_stored().unwrap().contains("/old") && details.response_headers[0].1 == "/…"
    );
    assert!(details.sealed_location.unwrap().len() > 60, "it has a key's id, a nonce and a tag");
    browser.click("Edit").await;
    browser.find("//input[@id = 'url']").await.clear().await.unwrap();
    browser.fill("URL", &format!("{server}/new")).await;
    browser.click("Save changes").await;
    browser.click("order.paid").await;
    browser.reads("Your server redirects to /new").await;
    browser.reads(&format!("POST {server}/old")).await;
    browser.click("Send again").await;
    reload_until(&browser, r#"Got {\"order\":1}"#).await;

    browser.open(endpoint.as_str()).await;
    browser.reads("50%").await;
    browser.find("//select").await.select_by_value("order.paid").await.unwrap();
    browser.click("Send test event").await;
    browser.reads(r#"Got {"order":0}"#).await;

    browser.open(&format!("{portal}/endpoints/new")).await;
    browser.fill("URL", &format!("{server}/new")).await;
    browser.become_account(&portal, "globex").await;
    browser.click("Create endpoint").await;
    browser.reads("That form is for another account").await;
    for (url, text) in [
        (endpoint.to_string(), "There is nothing here"),
        (format!("{portal}/events/paid-1/payload?tenant=acme"), "There is nothing here"),
        (portal.clone(), "No endpoints yet"),
    ] {
        browser.open(&url).await;
        browser.reads(text).await;
    }

    browser.become_account(&portal, trouble).await;
    browser.open(endpoint.as_str()).await;
    browser.reads("Temporarily unavailable").await;
    assert!(!browser.client.source().await.unwrap().contains("private"));
    browser.quit().await;
}
