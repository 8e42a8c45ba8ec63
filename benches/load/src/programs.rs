//! The other programs that rows run. Each is built only if a chosen row needs it.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use crate::options::Options;
use crate::row::Row;

pub(crate) struct Programs {
    pub(crate) webhook: PathBuf,
    pub(crate) peers: PathBuf,
    pub(crate) allocations: PathBuf,
}

impl Programs {
    pub(crate) fn prepare(options: &Options) -> Result<Self> {
        let own = std::env::current_exe()?;
        let target = own.ancestors().nth(2).context("this program is not in a target folder")?;
        let provide = |given: &Option<PathBuf>, is_needed, manifest, name| match given {
            Some(path) => Ok(path.clone()),
            None if is_needed => {
                build(manifest, target).map(|()| target.join("release").join(name))
            }
            None => Ok(PathBuf::new()),
        };
        let needs_webhook = options.rows().into_iter().any(Row::needs_webhook);
        let needs_peers = !options.no_peers && options.rows().into_iter().any(Row::has_peers);
        Ok(Self {
            webhook: provide(&options.webhook, needs_webhook, "../../webhook-cli", "webhook")?,
            peers: provide(&options.peers, needs_peers, "../peers", "webhook-load-peers")?,
            allocations: own.with_file_name("webhook-load-allocations"),
        })
    }
}

fn build(package: &str, target: &Path) -> Result<()> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join(package);
    let mut cargo = Command::new("cargo");
    cargo.args(["build", "--release", "--locked", "--target-dir"]).arg(target).current_dir(&folder);
    ensure!(cargo.status().context("run cargo")?.success(), "cannot build {}", folder.display());
    Ok(())
}

/// Runs a program that prints one number.
pub(crate) async fn figure_from(program: &Path, arguments: &[&str]) -> Result<f64> {
    let mut command = tokio::process::Command::new(program);
    command.args(arguments).stdout(Stdio::piped()).kill_on_drop(true);
    let child = command.spawn().with_context(|| format!("start {}", program.display()))?;
    let output = child.wait_with_output().await?;
    ensure!(output.status.success(), "{} ended with {}", program.display(), output.status);
    Ok(String::from_utf8(output.stdout)?.trim().parse()?)
}
