//! A service built on the public API, as a user would write it.

mod durable;
mod inline;

use std::io;
use std::os::fd::AsFd;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use anyhow::Result;
use tokio::net::TcpListener;
use tracing_subscriber::filter::LevelFilter;
use webhook_kit::{
    AddressPolicy, Clock, PostgresStore, SealingKeys, Secret, Source, SqliteStore, providers,
};

pub(crate) const LEASE: Duration = Duration::from_secs(2);
pub(crate) const SECRETS_VARIABLE: &str = "CAMPAIGN_SECRETS";
pub(crate) const STORE_VARIABLE: &str = "CAMPAIGN_STORE";

/// A mistake that receivers often make.
#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Flaw {
    /// Answer the sender while the commit is still on its way
    AcknowledgeBeforeCommit,
    /// Commit the ledger row without checking the lease
    NoFencing,
    /// Mark the event done, and then write the ledger row
    DoneBeforeEffect,
}

#[derive(Debug, clap::Args)]
pub(crate) struct Settings {
    /// Where an inline handler leaves its trace.
    #[arg(long)]
    journal: PathBuf,
    #[arg(long, allow_negative_numbers = true)]
    clock_error_hours: i8,
    #[arg(long)]
    plant: Option<Flaw>,
}

#[derive(Debug, Clone, Copy)]
struct WrongClock(i8);

impl Clock for WrongClock {
    fn now(&self) -> SystemTime {
        let error = Duration::from_secs(3_600) * u32::from(self.0.unsigned_abs());
        if self.0 < 0 { SystemTime::now() - error } else { SystemTime::now() + error }
    }
}

pub(crate) fn loopback() -> Result<AddressPolicy> {
    Ok(AddressPolicy::default().allow("127.0.0.0/8")?)
}

pub(crate) fn sealing_keys() -> Result<SealingKeys> {
    Ok(SealingKeys::new([Secret::new("b25seSBhIGNhbXBhaWduIHNlYWxzIHdpdGggdGhpcyE=")])?)
}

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
        _ => inline::serve(listener, source, url, settings).await,
    }
}
