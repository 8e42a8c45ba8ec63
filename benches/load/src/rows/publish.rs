//! Publishing through Svix's API, beside our own.

use anyhow::{Result, ensure};
use serde_json::json;

use super::accept::CONNECTIONS;
use crate::bench::Bench;
use crate::database::{Database, Engine, Kind};
use crate::events::EVENT_TYPE;
use crate::generator::{APPLICATION, flood};
use crate::report::{Line, Target};
use crate::server::{Server, Setup};

#[derive(Debug, Clone, Copy, PartialEq)]
enum Api {
    Svix,
    Ours,
}

pub(super) async fn run(bench: &Bench, kind: Kind) -> Result<()> {
    let engine = Engine::start(kind);
    let on_new_database = async |api| measure(bench, api, &engine.database().await?).await;
    let samples = bench.alternate(&[Api::Svix, Api::Ours], on_new_database).await?;
    let rate = |api| samples.figure(api, "/s", |per_second| *per_second);
    let line = Line::new(format_args!("Publish through Svix's API, {kind}"), rate(Api::Svix));
    bench.report(line.beside("our own API", rate(Api::Ours)).target(Target::AtLeast(0.8)));
    Ok(())
}

/// Floods a new server, kills it, and counts the events that it has stored.
async fn measure(bench: &Bench, api: Api, database: &Database) -> Result<f64> {
    // It has no dispatcher, so the figure is that of publishing alone.
    let server =
        Server::ours(bench, database, Setup { has_svix: true, ..Setup::default() }).await?;
    let endpoint = json!({ "url": "https://never-called.invalid/", "tenant": APPLICATION });
    server.admin()?.post("/webhooks", &endpoint).await?;
    let route = match api {
        Api::Svix => server.svix_publisher()?,
        Api::Ours => server.publisher(format!("{EVENT_TYPE}&tenant={APPLICATION}").leak())?,
    };
    let flood = flood(route, CONNECTIONS, bench.options.sample_length()).await?;
    drop(server);
    let table = match database.kind() {
        Kind::Postgres => "webhook_kit.outbox_queue",
        Kind::Sqlite => "webhook_outbox_queue",
    };
    let (stored, acknowledged) = (
        database.number(&format!("SELECT count(*) FROM {table}")).await?,
        flood.acknowledged.len(),
    );
    ensure!(
        usize::try_from(stored)? >= acknowledged,
        "{acknowledged} were acknowledged, and {stored} stored"
    );
    Ok(flood.per_second())
}
