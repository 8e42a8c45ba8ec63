//! Logs, on standard error.

use std::io::{self, Write};

use anstream::{AutoStream, ColorChoice};
use anstyle::{AnsiColor, Style};
use tracing::level_filters::LevelFilter;
use tracing::{Level, Metadata};
use tracing_subscriber::filter::filter_fn;
use tracing_subscriber::prelude::*;
use tracing_subscriber::{EnvFilter, fmt};

const RED: Style = AnsiColor::Red.on_default().bold();

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum LogFormat {
    Text,
    Json,
}

/// Starts to log at the level of `RUST_LOG`, or else at this one.
pub(crate) fn start(format: LogFormat, default: LevelFilter) {
    let level = EnvFilter::builder().with_default_directive(default.into()).from_env_lossy();
    // The report of a failed write would panic on a closed pipe.
    let lines = fmt::layer().with_writer(io::stderr).log_internal_errors(false);
    let lines = match format {
        LogFormat::Text => {
            lines.with_ansi(AutoStream::choice(&io::stderr()) != ColorChoice::Never).boxed()
        }
        LogFormat::Json => lines.json().flatten_event(true).boxed(),
    };
    tracing_subscriber::registry().with(level).with(filter_fn(is_discreet)).with(lines).init();
}

/// Says why the command failed, whatever the level.
pub(crate) fn report_failure(format: LogFormat, error: &anyhow::Error) {
    match format {
        LogFormat::Text => drop(writeln!(anstream::stderr(), "{RED}error:{RED:#} {error:#}")),
        LogFormat::Json => {
            let lines = fmt().with_writer(io::stderr).log_internal_errors(false).json();
            let lines = lines.flatten_event(true).finish();
            tracing::subscriber::with_default(lines, || tracing::error!("{error:#}"));
        }
    }
}

/// Other crates' detailed logs can hold URLs and bytes from the wire. So can two of sqlx's
/// warnings, which quote a URL's unknown parameters and a password file's malformed lines.
fn is_discreet(line: &Metadata<'_>) -> bool {
    let target = line.target();
    target.starts_with("webhook")
        || (*line.level() <= Level::WARN && !target.starts_with("sqlx_postgres::options"))
}
