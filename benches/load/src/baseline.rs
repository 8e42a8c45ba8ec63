//! The receiver that people write by hand: axum, a default sqlx pool, an HMAC check and one
//! `INSERT ... ON CONFLICT DO NOTHING` for each request. It is as durable as ours.

use anyhow::Result;
use axum::Router;
use axum::body::Bytes;
use axum::routing::post;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hmac::Mac;
use http::{HeaderMap, StatusCode};
use tokio::net::TcpListener;

use crate::database::{Kind, Pool, STORE_VARIABLE, on_either};
use crate::events::SOURCE;
use crate::workload::BareHmac;

pub(crate) const INSERT: &str =
    "INSERT INTO received (event_id, payload) VALUES ($1, $2) ON CONFLICT DO NOTHING";

pub(crate) fn table(kind: Kind) -> &'static str {
    match kind {
        Kind::Postgres => {
            "CREATE TABLE received (event_id text PRIMARY KEY, payload bytea NOT NULL)"
        }
        Kind::Sqlite => "CREATE TABLE received (event_id TEXT PRIMARY KEY, payload BLOB NOT NULL)",
    }
}

pub(crate) async fn serve() -> Result<()> {
    let (pool, hmac) = (Pool::connect(&std::env::var(STORE_VARIABLE)?).await?, BareHmac::new());
    let receive = async move |headers: HeaderMap, body: Bytes| {
        let Some(id) = authentic_id(&hmac, &headers, &body) else {
            return StatusCode::UNAUTHORIZED;
        };
        let stored = on_either!(Pool, &pool, pool => {
            sqlx::query(INSERT).bind(id).bind(&body[..]).execute(pool).await.is_ok()
        });
        if stored { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE }
    };
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    eprintln!("listening on http://{}", listener.local_addr()?);
    Ok(axum::serve(listener, Router::new().route(&format!("/in/{SOURCE}"), post(receive))).await?)
}

fn authentic_id<'a>(hmac: &BareHmac, headers: &'a HeaderMap, body: &[u8]) -> Option<&'a str> {
    let header = |name: &str| headers.get(name)?.to_str().ok();
    let (id, timestamp) = (header("webhook-id")?, header("webhook-timestamp")?);
    let tag = BASE64_STANDARD.decode(header("webhook-signature")?.strip_prefix("v1,")?).ok()?;
    hmac.over(id, timestamp, body).verify_slice(&tag).ok().map(|()| id)
}
