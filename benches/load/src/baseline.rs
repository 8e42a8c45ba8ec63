//! The receiver that people write by hand: axum, a default sqlx pool, an HMAC check and one
//! `INSERT ... ON CONFLICT DO NOTHING` for each request. It is as durable as ours. On Redis it runs one
//! script for each request instead, on one multiplexed connection.

use anyhow::Result;
use axum::Router;
use axum::body::Bytes;
use axum::routing::post;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hmac::Mac;
use http::{HeaderMap, StatusCode};
use redis::aio::MultiplexedConnection;
use tokio::net::TcpListener;

use crate::bench::PATIENCE;
use crate::database::{Kind, Pool, STORE_VARIABLE, on_either};
use crate::events::SOURCE;
use crate::workload::BareHmac;

pub(crate) const INSERT: &str =
    "INSERT INTO received (event_id, payload) VALUES ($1, $2) ON CONFLICT DO NOTHING";

pub(crate) const STREAM: &str = "received";

pub(crate) fn table(kind: Kind) -> &'static str {
    match kind {
        Kind::Postgres => {
            "CREATE TABLE received (event_id text PRIMARY KEY, payload bytea NOT NULL)"
        }
        Kind::Sqlite => "CREATE TABLE received (event_id TEXT PRIMARY KEY, payload BLOB NOT NULL)",
    }
}

#[derive(Clone)]
enum Store {
    Sql(Pool),
    /// With the script's hash.
    Redis(MultiplexedConnection, String),
}

impl Store {
    async fn connect(url: &str) -> Result<Self> {
        if !url.starts_with("redis:") {
            return Ok(Self::Sql(Pool::connect(url).await?));
        }
        let mut connection = connect_to_redis(url).await?;
        let load = redis::cmd("SCRIPT").arg("LOAD").arg(include_str!("baseline.lua")).take();
        let hash = load.query_async(&mut connection).await?;
        Ok(Self::Redis(connection, hash))
    }

    async fn keep(self, id: &str, body: &[u8]) -> bool {
        match self {
            Self::Sql(pool) => on_either!(Pool, &pool, pool => {
                sqlx::query(INSERT).bind(id).bind(body).execute(pool).await.is_ok()
            }),
            Self::Redis(mut connection, hash) => {
                let mut script = redis::cmd("EVALSHA");
                script.arg(hash).arg(2).arg(format!("seen:{id}")).arg(STREAM).arg(id).arg(body);
                script.exec_async(&mut connection).await.is_ok()
            }
        }
    }
}

pub(crate) async fn connect_to_redis(url: &str) -> Result<MultiplexedConnection> {
    let patient = redis::AsyncConnectionConfig::new().set_response_timeout(Some(PATIENCE));
    Ok(redis::Client::open(url)?.get_multiplexed_async_connection_with_config(&patient).await?)
}

pub(crate) async fn serve() -> Result<()> {
    let (store, hmac) = (Store::connect(&std::env::var(STORE_VARIABLE)?).await?, BareHmac::new());
    let receive = async move |headers: HeaderMap, body: Bytes| {
        let Some(id) = authentic_id(&hmac, &headers, &body) else {
            return StatusCode::UNAUTHORIZED;
        };
        if store.keep(id, &body).await { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE }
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
