//! `webhook serve` or the baseline, as a process of its own.

use std::fs::{self, File};
use std::net::SocketAddr;
use std::process::{Child, Command};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use tempfile::TempDir;

use crate::admin::{Admin, TOKEN};
use crate::baseline;
use crate::bench::{Bench, wait_until};
use crate::database::{Database, STORE_VARIABLE};
use crate::events::{NOISY, SOURCE};
use crate::generator::Route;
use crate::sink::Sink;
use crate::workload;

pub(crate) const SEALING_KEY: &str = "b25seSBiZW5jaG1hcmtzIHNlYWwgd2l0aCB0aGlzISE=";

/// Linux reports CPU time in these, whatever its timer's rate.
const TICK: Duration = Duration::from_millis(10);

/// How a configuration differs from the defaults with one source and metrics on.
#[derive(Default, Clone, Copy)]
pub(crate) struct Setup<'a> {
    pub(crate) forward_to: Option<&'a Sink>,
    /// Where a second source, [`NOISY`], forwards to.
    pub(crate) noisy_to: Option<&'a Sink>,
    /// How many more sources there are, which get no events.
    pub(crate) idle_sources: usize,
    pub(crate) delivers: bool,
    pub(crate) has_svix: bool,
    /// For a store that has a [crowd](crate::crowd).
    pub(crate) has_no_key: bool,
    pub(crate) calls_per_endpoint: Option<usize>,
    /// The certificate of the endpoints, in PEM.
    pub(crate) trusts: Option<&'a str>,
}

impl Setup<'_> {
    fn toml(self) -> String {
        let svix = if self.has_svix { "[svix]\n" } else { "" };
        let mut text = format!(
            "store_env = '{STORE_VARIABLE}'\nlisten = '127.0.0.1:0'\n\
             {svix}[admin]\nlisten = '127.0.0.1:0'\ntoken_env = 'BENCH_TOKEN'\n\
             [sources.{SOURCE}]\nmode = 'durable'\nprovider = 'standard'\nsecret_env = ['BENCH_SECRET']\n"
        );
        text.extend(self.forward_to.map(|sink| format!("forward_to = '{}'\n", sink.url())));
        let source = |name: &str, sink: &Sink| {
            let keys = "provider = 'standard'\nsecret_env = ['BENCH_SECRET']";
            format!("[sources.{name}]\n{keys}\nforward_to = '{}'\n", sink.url())
        };
        text.extend(self.noisy_to.map(|sink| source(NOISY, sink)));
        for number in 0..self.idle_sources {
            text.extend(self.forward_to.map(|sink| source(&format!("idle-{number}"), sink)));
        }
        let delivery = "[delivery]\nallow_networks = ['127.0.0.0/8']\n";
        text.extend(self.delivers.then_some(delivery));
        text.extend(self.has_no_key.then_some("dangerously_store_secrets_in_clear = true\n"));
        text.extend(self.calls_per_endpoint.map(|n| format!("concurrency_per_endpoint = {n}\n")));
        text.extend(self.trusts.map(|_| "ca_file = ['ca.pem']\n"));
        text
    }
}

/// It is killed, with no chance to flush, when it is dropped.
pub(crate) struct Server {
    child: Child,
    folder: TempDir,
}

impl Server {
    pub(crate) async fn ours(bench: &Bench, database: &Database, setup: Setup<'_>) -> Result<Self> {
        Self::ours_at(bench, database.url(), setup).await
    }

    pub(crate) async fn ours_at(bench: &Bench, url: &str, setup: Setup<'_>) -> Result<Self> {
        let folder = tempfile::tempdir()?;
        let config = folder.path().join("webhook.toml");
        fs::write(&config, setup.toml())?;
        fs::write(folder.path().join("ca.pem"), setup.trusts.unwrap_or_default())?;
        let mut command = Command::new(&bench.programs.webhook);
        command.args(["serve", "--config"]).arg(config).env_remove("RUST_LOG");
        command.current_dir(&folder);
        command.env("BENCH_TOKEN", TOKEN).env("BENCH_SECRET", workload::secret());
        command.envs((!setup.has_no_key).then_some(("WEBHOOK_SEALING_KEY", SEALING_KEY)));
        Self::start(command, url, folder).await
    }

    pub(crate) async fn baseline(database: &Database) -> Result<Self> {
        database.run(baseline::table(database.kind())).await?;
        Self::baseline_at(database.url()).await
    }

    pub(crate) async fn baseline_at(url: &str) -> Result<Self> {
        let mut command = Command::new(std::env::current_exe()?);
        command.arg("--serve-baseline");
        Self::start(command, url, tempfile::tempdir()?).await
    }

    async fn start(mut command: Command, url: &str, folder: TempDir) -> Result<Self> {
        let log = File::create(folder.path().join("log"))?;
        command.env(STORE_VARIABLE, url).stdout(log.try_clone()?).stderr(log);
        let mut server = Self { child: command.spawn().context("start the server")?, folder };
        let is_listening = async || match server.child.try_wait()? {
            Some(status) => bail!("the server ended with {status}: {}", server.log()?.trim()),
            None => Ok(server.receiver().is_ok()),
        };
        wait_until("the server was listening", is_listening).await?;
        Ok(server)
    }

    pub(crate) fn receiver(&self) -> Result<Route> {
        self.address_after("listening on http://").map(Route::Receive)
    }

    pub(crate) fn publisher(&self, event_type: &'static str) -> Result<Route> {
        Ok(Route::Publish(self.admin_address()?, event_type))
    }

    pub(crate) fn publisher_for(&self, tenants: usize) -> Result<Route> {
        Ok(Route::Spread(self.admin_address()?, tenants))
    }

    pub(crate) fn svix_publisher(&self) -> Result<Route> {
        self.admin_address().map(Route::Svix)
    }

    pub(crate) fn admin(&self) -> Result<Admin> {
        self.admin_address().map(Admin::new)
    }

    pub(crate) fn resident_mib(&self) -> Result<f64> {
        self.status_mib("VmRSS:")
    }

    pub(crate) fn peak_mib(&self) -> Result<f64> {
        self.status_mib("VmHWM:")
    }

    pub(crate) fn cpu_time(&self) -> Result<Duration> {
        let stat = self.kernel_file("stat")?;
        let (_, after_name) = stat.rsplit_once(')').context("no process name")?;
        let user_and_system = after_name.split_whitespace().skip(11).take(2);
        Ok(TICK * user_and_system.map(str::parse::<u32>).sum::<Result<u32, _>>()?)
    }

    fn admin_address(&self) -> Result<SocketAddr> {
        self.address_after("admin at http://")
    }

    fn address_after(&self, words: &str) -> Result<SocketAddr> {
        let log = self.log()?;
        let address = log.split_once(words).and_then(|(_, rest)| rest.split_once([' ', '\n']));
        Ok(address.with_context(|| format!("the log has no {words:?}"))?.0.parse()?)
    }

    fn log(&self) -> Result<String> {
        Ok(fs::read_to_string(self.folder.path().join("log"))?)
    }

    fn status_mib(&self, name: &str) -> Result<f64> {
        let status = self.kernel_file("status")?;
        let kib = status.split_whitespace().skip_while(|&word| word != name).nth(1);
        Ok(kib.context("the server has ended")?.parse::<f64>()? / 1024.0)
    }

    fn kernel_file(&self, name: &str) -> Result<String> {
        fs::read_to_string(format!("/proc/{}/{name}", self.child.id()))
            .context("memory and CPU time are read from Linux's /proc")
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
