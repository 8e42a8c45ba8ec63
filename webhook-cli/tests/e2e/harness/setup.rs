use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;

use tempfile::TempDir;

use super::{FORWARD_SECRET, Node, Process, SEALING_KEYS, SECRET, TOKEN, TestStore};

/// A working directory with a `webhook.toml`, and the environment to run the binary in.
#[derive(Clone)]
pub(crate) struct Setup {
    folder: Arc<TempDir>,
    environment: Vec<(String, String)>,
}

/// What a command left behind.
#[derive(Debug)]
pub(crate) struct Finished {
    pub(crate) code: Option<i32>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Setup {
    /// A configuration of exactly these bytes.
    pub(crate) fn exactly(config: impl AsRef<[u8]>) -> Self {
        let setup = Self { folder: TempDir::new().unwrap().into(), environment: Vec::new() };
        setup
            .file("webhook.toml", config)
            .env("CRM_SECRET", SECRET)
            .env("FORWARD_SECRET", FORWARD_SECRET)
            .env("ADMIN_TOKEN", TOKEN)
            .env("WEBHOOK_SEALING_KEY", SEALING_KEYS[0])
    }

    /// This configuration, on a free port.
    pub(crate) fn new(config: &str) -> Self {
        Self::exactly(format!("listen = \"127.0.0.1:0\"\n{config}"))
    }

    /// This configuration, on a free port and this store.
    pub(crate) fn on(store: &TestStore, config: &str) -> Self {
        let config = match store.is_durable_redis && !config.contains("mode =") {
            true => &config.replace("[sources.crm]\n", "[sources.crm]\nmode = 'durable'\n"),
            false => config,
        };
        Self::new(&format!("store_env = \"STORE_URL\"\n{config}")).env("STORE_URL", store.url())
    }

    pub(crate) fn env(mut self, name: &str, value: &str) -> Self {
        self.environment.push((name.into(), value.into()));
        self
    }

    pub(crate) fn without_env(mut self, name: &str) -> Self {
        self.environment.retain(|(set, _)| set != name);
        self
    }

    pub(crate) fn file(self, name: &str, content: impl AsRef<[u8]>) -> Self {
        std::fs::write(self.path(name), content).unwrap();
        self
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// A program in this directory, with this environment and no other.
    pub(crate) fn program(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.folder.path()).env_clear().envs(self.environment.iter().cloned());
        command
    }

    /// The binary, with arguments that spaces divide.
    pub(crate) fn command(&self, arguments: &str) -> Command {
        let mut command = self.program(env!("CARGO_BIN_EXE_webhook"));
        command.args(arguments.split_whitespace());
        command
    }

    /// Runs the binary to its end.
    pub(crate) async fn run(&self, arguments: &str) -> Finished {
        Process::spawn(self.command(arguments)).finish().await
    }

    /// Starts `webhook serve`, and waits until it listens.
    pub(crate) async fn serve(&self) -> Node {
        Node::start(self, self.command("serve --config webhook.toml")).await
    }
}
