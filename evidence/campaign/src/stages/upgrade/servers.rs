//! Three `webhook serve` processes of either release, which share one configuration file.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result, bail, ensure};
use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use crate::load::wait_until_none;
use crate::setup::{LEASE, NODES, Plan, SEALING_KEY, SECRET, STORE_VARIABLE};

pub(super) const ADMIN_TOKEN: &str = "the-fault-campaigns-own-token";

#[derive(Clone, Copy)]
pub(super) enum Release {
    Old,
    New,
}

/// Where a running process listens. Each start takes free ports.
#[derive(Clone)]
pub(super) struct Address {
    pub(super) public: String,
    /// It is empty in inline mode.
    pub(super) admin: String,
}

pub(super) type Addresses = Arc<Mutex<[Option<Address>; NODES]>>;

pub(super) struct Servers {
    processes: [Option<Child>; NODES],
    addresses: Addresses,
    binaries: [PathBuf; 2],
    store: String,
    logs: PathBuf,
    folder: TempDir,
}

impl Servers {
    pub(super) fn new(
        store: &str,
        application: &str,
        is_inline: bool,
        plan: &Plan,
    ) -> Result<Self> {
        let find = |path: &Option<PathBuf>, option| {
            let path = path.as_ref().with_context(|| format!("this stage needs {option}"))?;
            path.canonicalize().with_context(|| format!("cannot find {}", path.display()))
        };
        let folder = TempDir::new()?;
        fs::write(folder.path().join("webhook.toml"), configuration(application, is_inline))?;
        Ok(Self {
            processes: Default::default(),
            addresses: Addresses::default(),
            binaries: [
                find(&plan.old_binary, "--old-binary")?,
                find(&plan.new_binary, "--new-binary")?,
            ],
            store: store.to_owned(),
            logs: plan.logs_or(folder.path())?,
            folder,
        })
    }

    pub(super) fn addresses(&self) -> Addresses {
        Arc::clone(&self.addresses)
    }

    /// Starts a process, and waits until it listens.
    pub(super) fn start(&mut self, node: usize, release: Release) -> Result<()> {
        let (log, start) = self.spawn(node, release)?;
        let (mut text, mut address) = (vec![0; 1 << 20], None);
        wait_until_none(|| {
            let length = log.read_at(&mut text, start).ok()?;
            let text = String::from_utf8_lossy(&text[..length]);
            let word_after = |words| {
                let (word, _) = text.split_once(words)?.1.split_once(char::is_whitespace)?;
                Some(word.to_owned())
            };
            let admin = word_after("admin at ").unwrap_or_default();
            address = word_after("listening on ").map(|public| Address { public, admin });
            let has_ended = self.processes[node].as_mut()?.try_wait().ok()?.is_some();
            (address.is_some() || has_ended).then_some(0)
        })?;
        ensure!(address.is_some(), "node {node} did not start; run with --logs to see why");
        self.set_address(node, address);
        Ok(())
    }

    /// Answers with the node's log, and the place where this process begins to write it.
    pub(super) fn spawn(&mut self, node: usize, release: Release) -> Result<(File, u64)> {
        let path = self.logs.join(format!("node-{node}.log"));
        let log = File::options().create(true).read(true).append(true).open(path)?;
        let start = log.metadata()?.len();
        let mut command = Command::new(&self.binaries[release as usize]);
        command.args(["serve", "--config", "webhook.toml"]).current_dir(self.folder.path());
        // Release 1 reads no key unless told to, so today's release also seals what that left in clear.
        command.env_clear().envs([
            (STORE_VARIABLE, self.store.as_str()),
            ("SECRET", SECRET),
            ("ADMIN_TOKEN", ADMIN_TOKEN),
            ("WEBHOOK_SEALING_KEY", SEALING_KEY),
        ]);
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(log.try_clone()?);
        self.processes[node] = Some(command.spawn()?);
        Ok((log, start))
    }

    /// Asks the process to stop, as an operator does, and waits for that.
    pub(super) fn stop(&mut self, node: usize) -> Result<()> {
        self.set_address(node, None);
        let Some(process) = &mut self.processes[node] else { return Ok(()) };
        kill_process(Pid::from_child(process), Signal::TERM)?;
        wait_until_none(|| process.try_wait().ok()?.map(|_| 0))?;
        self.processes[node] = None;
        Ok(())
    }

    /// A process that has ended by itself is a finding.
    pub(super) fn kill(&mut self, node: usize) -> Result<()> {
        self.set_address(node, None);
        let Some(mut process) = self.processes[node].take() else { return Ok(()) };
        if let Some(status) = process.try_wait()? {
            bail!("node {node} ended by itself, with {status}; run with --logs to see why");
        }
        process.kill()?;
        Ok(process.wait().map(drop)?)
    }

    fn set_address(&self, node: usize, address: Option<Address>) {
        self.addresses.lock().unwrap_or_else(PoisonError::into_inner)[node] = address;
    }
}

impl Drop for Servers {
    fn drop(&mut self) {
        (0..NODES).for_each(|node| drop(self.kill(node)));
    }
}

fn configuration(application: &str, is_inline: bool) -> String {
    // Quick and many, so that no fault excuses an unfinished event.
    let pace = format!("lease = '{}s'\nretry = {:?}", LEASE.as_secs(), ["1s"; 40]);
    let mut text =
        format!("store_env = '{STORE_VARIABLE}'\nlisten = '127.0.0.1:0'\n[worker]\n{pace}\n");
    let mode = if is_inline { "inline" } else { "durable" };
    for name in ["standard", "github"] {
        text += &format!(
            "[sources.{name}]\nprovider = '{name}'\nsecret_env = ['SECRET']\nmode = '{mode}'\n\
             forward_to = '{application}'\n"
        );
    }
    if !is_inline {
        text += &format!(
            "[admin]\nlisten = '127.0.0.1:0'\ntoken_env = 'ADMIN_TOKEN'\n\
             [delivery]\nallow_networks = ['127.0.0.1']\n{pace}\n"
        );
    }
    text
}
