//! The pages in headless Chromium.

mod chromium;
mod customers;
mod frames;
mod journey;
mod layout;
mod repeats;

use axum::Router;
use tokio::net::TcpListener;

/// Serves on loopback until the test ends, and returns the origin.
async fn serve(app: Router) -> String {
    serve_knowing(|_| app).await
}

/// The same, for an application that must know its origin.
async fn serve_knowing(app: impl FnOnce(&str) -> Router) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let origin = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, app(&origin)).into_future());
    origin
}
