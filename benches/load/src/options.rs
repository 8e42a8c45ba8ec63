use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Parser, ValueEnum};

use crate::database::Kind;
use crate::row::Row;

#[derive(Parser)]
#[command(bin_name = "scripts/bench", override_help = include_str!("../usage.txt"))]
pub(crate) struct Options {
    #[arg(value_name = "ROW")]
    rows: Vec<Row>,
    #[arg(long, conflicts_with = "rows")]
    all: bool,
    #[arg(long)]
    store: Option<Kind>,
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u8).range(1..))]
    pub(crate) rounds: u8,
    #[arg(long, default_value_t = 3.0, value_parser = |text: &str| between(0.01, 600.0, text))]
    pub(crate) seconds: f64,
    #[arg(long, default_value_t = 1.0, value_parser = |text: &str| between(0.001, 10.0, text))]
    pub(crate) scale: f64,
    #[arg(long, value_parser = |path: &str| fs::canonicalize(path))]
    pub(crate) webhook: Option<PathBuf>,
    #[arg(long, value_parser = |path: &str| fs::canonicalize(path))]
    pub(crate) peers: Option<PathBuf>,
    #[arg(long)]
    pub(crate) payloads: Option<PathBuf>,
    #[arg(long, value_parser = |text: &str| between(0.1, 100.0, text))]
    pub(crate) latency: Option<f64>,
    #[arg(long, conflicts_with = "peers")]
    pub(crate) no_peers: bool,
    /// How this program starts the baseline as a process of its own.
    #[arg(long, hide = true)]
    pub(crate) serve_baseline: bool,
    /// How the `verify` row takes a sample in a process that has no SHA instructions.
    #[arg(long, hide = true)]
    pub(crate) sample_verifying: bool,
}

impl Options {
    pub(crate) fn rows(&self) -> Vec<Row> {
        if !self.rows.is_empty() {
            return self.rows.clone();
        }
        Row::value_variants()
            .iter()
            .copied()
            .filter(|&row| self.all || row != Row::Memory)
            .collect()
    }

    pub(crate) fn stores(&self) -> Vec<Kind> {
        self.store.map_or_else(|| Kind::value_variants().to_vec(), |only| vec![only])
    }

    pub(crate) fn sample_length(&self) -> Duration {
        Duration::from_secs_f64(self.seconds)
    }

    pub(crate) fn scaled(&self, count: usize) -> usize {
        (count as f64 * self.scale).ceil() as usize
    }

    pub(crate) fn scaled_length(&self, length: Duration) -> Duration {
        length.mul_f64(self.scale).max(self.sample_length())
    }
}

fn between(least: f64, most: f64, text: &str) -> Result<f64, String> {
    let number = text.parse().ok().filter(|number| (least..=most).contains(number));
    number.ok_or_else(|| format!("give a number from {least} to {most}"))
}
