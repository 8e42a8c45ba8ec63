//! The three node processes.

use std::fs::File;
use std::net::TcpListener;
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use clap::ValueEnum;
use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;
use tokio::runtime::Handle;
use webhook_kit::Secret;

use crate::setup::{Flaw, NODES, Plan, SECRETS_VARIABLE, STORE_VARIABLE};

const STARTS_TRIED: usize = 600;

pub(crate) struct Fleet {
    nodes: Vec<Node>,
    secrets: String,
    flaw: Option<Flaw>,
    /// If it is set, nodes on Redis are in durable mode.
    pub(crate) durable_with_replicas: Option<u16>,
    logs: PathBuf,
    pub(crate) client: reqwest::Client,
    runtime: Handle,
    folder: TempDir,
}

struct Node {
    /// It outlives each process, so that no other program can take the port in between.
    socket: TcpListener,
    url: String,
    store: String,
    process: Option<Child>,
}

impl Fleet {
    /// Opens the nodes' sockets. Each gets its own URL of the store.
    pub(crate) fn new(stores: [&str; NODES], plan: &Plan, runtime: &Handle) -> Result<Self> {
        let node = |store: &str| -> Result<Node> {
            let socket = TcpListener::bind("127.0.0.1:0")?;
            let url = format!("http://{}", socket.local_addr()?);
            Ok(Node { socket, url, store: store.to_owned(), process: None })
        };
        let folder = TempDir::new()?;
        let logs = plan.logs_or(folder.path())?;
        Ok(Self {
            nodes: stores.into_iter().map(node).collect::<Result<_>>()?,
            secrets: String::new(),
            flaw: plan.flaw,
            durable_with_replicas: None,
            client: reqwest::Client::builder()
                .no_proxy()
                .timeout(Duration::from_secs(3))
                .build()?,
            runtime: runtime.clone(),
            logs,
            folder,
        })
    }

    pub(crate) fn urls(&self) -> Vec<String> {
        self.nodes.iter().map(|node| node.url.clone()).collect()
    }

    pub(crate) fn journal(&self) -> PathBuf {
        self.folder.path().join("journal")
    }

    pub(crate) fn start_all(&mut self, secrets: &[Secret]) -> Result<()> {
        self.secrets = secrets.iter().map(Secret::expose).collect::<Vec<_>>().join(" ");
        (0..NODES).try_for_each(|index| self.start(index, 0))
    }

    /// Like a supervisor, it starts a node again that could not reach its store.
    pub(crate) fn start(&mut self, index: usize, clock_error_hours: i8) -> Result<()> {
        self.kill(index)?;
        let mut process = self.spawn(index, clock_error_hours)?;
        for _ in 0..STARTS_TRIED {
            let ready = self.client.get(format!("{}/ready", self.nodes[index].url));
            let ready = ready.timeout(Duration::from_millis(200));
            if self.runtime.block_on(async { ready.send().await }).is_ok() {
                self.nodes[index].process = Some(process);
                return Ok(());
            } else if process.try_wait()?.is_some() {
                process = self.spawn(index, clock_error_hours)?;
            }
        }
        bail!("node {index} did not start; run with --logs to see why")
    }

    /// A node that has ended by itself is a finding.
    pub(crate) fn kill(&mut self, index: usize) -> Result<()> {
        let Some(mut process) = self.nodes[index].process.take() else { return Ok(()) };
        if let Some(status) = process.try_wait()? {
            bail!("node {index} ended by itself, with {status}; run with --logs to see why");
        }
        process.kill()?;
        Ok(process.wait().map(drop)?)
    }

    pub(crate) fn signal(&self, index: usize, signal: Signal) -> Result<()> {
        let process = self.nodes[index].process.as_ref().context("the node is not running")?;
        Ok(kill_process(Pid::from_child(process), signal)?)
    }

    /// Whether the node answered with success.
    pub(crate) fn post(&self, index: usize, path: &str) -> bool {
        let request = self.client.post(format!("{}{path}", self.nodes[index].url));
        let answer = self.runtime.block_on(async { request.send().await });
        answer.is_ok_and(|answer| answer.status().is_success())
    }

    fn spawn(&self, index: usize, clock_error_hours: i8) -> Result<Child> {
        let (node, log) = (&self.nodes[index], self.logs.join(format!("node-{index}.log")));
        let mut command = Command::new(std::env::current_exe()?);
        command.args(["node", "--clock-error-hours", &clock_error_hours.to_string()]);
        command.arg("--journal").arg(self.journal());
        if let Some(flaw) = self.flaw.and_then(|flaw| flaw.to_possible_value()) {
            command.args(["--plant", flaw.get_name()]);
        }
        if let Some(replicas) = self.durable_with_replicas {
            command.args(["--durable-with-replicas", &replicas.to_string()]);
        }
        command.env(STORE_VARIABLE, &node.store).env(SECRETS_VARIABLE, &self.secrets);
        command.stdin(Stdio::piped()).stdout(OwnedFd::from(node.socket.try_clone()?));
        command.stderr(File::options().create(true).append(true).open(log)?);
        // In a group of its own, the kernel ends a stopped node if the campaign dies.
        Ok(command.process_group(0).spawn()?)
    }
}

impl Drop for Fleet {
    fn drop(&mut self) {
        (0..NODES).for_each(|index| drop(self.kill(index)));
    }
}
