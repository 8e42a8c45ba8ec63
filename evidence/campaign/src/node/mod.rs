//! A service built on the public API, as a user would write it.

mod durable;
mod inbox;
mod inline;
mod settings;

use std::io;
use std::os::fd::AsFd;

use anyhow::Result;
use tokio::net::TcpListener;
use tracing_subscriber::filter::LevelFilter;
use webhook_kit::{PostgresStore, Secret, Source, SqliteStore, providers};

pub(crate) use self::settings::Settings;
use crate::setup::{SECRETS_VARIABLE, STORE_VARIABLE};

/// Serves on the socket that is its standard output, until its standard input closes.
pub(crate) async fn run(settings: Settings) -> Result<()> {
    let logs = tracing_subscriber::fmt().with_writer(io::stderr).with_ansi(false);
    logs.with_max_level(LevelFilter::WARN).init();
    std::thread::spawn(|| {
        let _closed = io::copy(&mut io::stdin(), &mut io::sink());
        std::process::exit(0);
    });
    let listener = std::net::TcpListener::from(io::stdout().as_fd().try_clone_to_owned()?);
    listener.set_nonblocking(true)?;
    let listener = TcpListener::from_std(listener)?;

    let (url, secrets) = (std::env::var(STORE_VARIABLE)?, std::env::var(SECRETS_VARIABLE)?);
    let source = Source::new("ledger", providers::standard(secrets.split(' ').map(Secret::new))?)?;
    match url.split(':').next() {
        Some("postgres") => durable::serve::<PostgresStore>(listener, source, url, settings).await,
        Some("sqlite") => durable::serve::<SqliteStore>(listener, source, url, settings).await,
        _ => match settings.durable_with_replicas {
            Some(replicas) => inbox::serve(listener, source, url, settings, replicas).await,
            None => inline::serve(listener, source, url, settings).await,
        },
    }
}
