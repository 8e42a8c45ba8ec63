use std::path::PathBuf;
use std::sync::{Mutex, OnceLock, PoisonError};

use super::RedisCluster;
use super::folder::Folder;
use super::port::Port;
use super::process::Stop;
use super::program::{REDIS_CLI, REDIS_SERVER, output};
use super::server::{Recipe, Server};

const AUTHORITY_FILE: &str = "authority.pem";

/// A Redis server of the test's own. Unless a setting says otherwise, it saves nothing to disk.
pub struct Redis {
    server: Server,
    url: String,
    password: Option<String>,
}

impl Redis {
    /// The URL of a server that other tests use too: the one at `WEBHOOK_TEST_REDIS_URL`, or else
    /// one for this process. Use keys of your own there, and never flush or reconfigure it.
    pub fn shared_url() -> String {
        static SHARED: OnceLock<Redis> = OnceLock::new();
        super::url_from_env("WEBHOOK_TEST_REDIS_URL")
            .unwrap_or_else(|| SHARED.get_or_init(Self::start).url.clone())
    }

    /// Starts a server.
    pub fn start() -> Self {
        Self::builder().start()
    }

    /// Describes a server, or a cluster, with other settings.
    pub fn builder() -> RedisBuilder {
        RedisBuilder::default()
    }

    /// Its `redis://` or `rediss://` URL, with the password if `requirepass` is set.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// Its port on 127.0.0.1.
    pub fn port(&self) -> u16 {
        self.server.port()
    }

    pub(super) fn password(&self) -> Option<&str> {
        self.password.as_deref()
    }

    /// With TLS, the PEM file of the authority that signed its certificate.
    pub fn root_certificate(&self) -> Option<PathBuf> {
        Some(self.server.folder.path().join(AUTHORITY_FILE)).filter(|path| path.exists())
    }

    /// Runs a command with `redis-cli` and gives the reply. An error reply is a panic.
    pub fn command(&self, arguments: &[&str]) -> String {
        self.try_command(arguments).unwrap_or_else(|error| panic!("{error}"))
    }

    pub(super) fn try_command(&self, arguments: &[&str]) -> Result<String, String> {
        let mut cli = REDIS_CLI.command();
        cli.args(["-e", "-h", "127.0.0.1", "-p", &self.port().to_string()]);
        cli.env_remove("REDISCLI_AUTH");
        if let Some(password) = &self.password {
            cli.env("REDISCLI_AUTH", password);
        }
        if let Some(authority) = self.root_certificate() {
            cli.args(["--tls", "--cacert"]).arg(authority);
        }
        output(cli.args(arguments))
    }

    /// Ends it with `SIGKILL`.
    pub fn kill(&self) {
        self.server.stop();
    }

    /// Starts it again on the same port and files, after a kill if it is running.
    pub fn restart(&self) {
        self.server.restart();
    }
}

impl std::fmt::Debug for Redis {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Redis").field(&self.server).finish()
    }
}

/// The settings of a [`Redis`], or of every node of a [`RedisCluster`].
#[derive(Clone, Default)]
#[must_use]
pub struct RedisBuilder {
    lines: Vec<String>,
    password: Option<String>,
    /// The name and text of each file that TLS needs.
    tls_files: Vec<(&'static str, String)>,
    is_sentinel: bool,
}

impl RedisBuilder {
    /// Adds a line to `redis.conf`, such as `("appendonly", "yes")`.
    pub fn setting(mut self, name: &str, value: &str) -> Self {
        if name == "requirepass" {
            self.password = Some(value.to_owned());
        }
        self.lines.push(format!("{name} {value}"));
        self
    }

    /// Syncs every write to an AOF before it is answered, as durable mode wants.
    pub fn durable(self) -> Self {
        self.setting("appendonly", "yes").setting("appendfsync", "always")
    }

    /// Serves only TLS, under a new authority: see [`Redis::root_certificate`]. Needs this crate's
    /// `tls` feature.
    #[cfg(feature = "tls")]
    pub fn tls(mut self) -> Self {
        let made = super::certificates::Certificates::generate().expect("make certificates");
        self.tls_files = vec![
            (AUTHORITY_FILE, made.authority),
            ("certificate.pem", made.certificate),
            ("key.pem", made.key),
        ];
        self.setting("tls-ca-cert-file", AUTHORITY_FILE)
            .setting("tls-cert-file", "certificate.pem")
            .setting("tls-key-file", "key.pem")
            .setting("tls-auth-clients", "no")
            .setting("tls-cluster", "yes")
            .setting("tls-replication", "yes")
    }

    /// Starts one server.
    pub fn start(&self) -> Redis {
        self.start_node(false)
    }

    /// Starts a Sentinel that watches nothing.
    pub fn start_sentinel(&self) -> Redis {
        Self { is_sentinel: true, ..self.clone() }.start()
    }

    /// Starts a cluster of three primaries.
    pub fn start_cluster(&self) -> RedisCluster {
        self.start_shards(3)
    }

    /// Starts a cluster of this many primaries.
    pub fn start_shards(&self, count: usize) -> RedisCluster {
        RedisCluster::form(self.clone(), count)
    }

    pub(super) fn start_node(&self, in_cluster: bool) -> Redis {
        let folder = Folder::create("redis");
        for (name, text) in &self.tls_files {
            folder.write(name, text);
        }
        let tls = !self.tls_files.is_empty();
        let (lines, is_sentinel) = (self.lines.join("\n"), self.is_sentinel);
        let bus = Mutex::new(None);
        let command = Box::new(move |folder: &Folder, port: u16| {
            let listen = if tls { "port 0\ntls-port" } else { "port" };
            let mut text = format!("bind 127.0.0.1\n{listen} {port}\nsave \"\"\n");
            if in_cluster {
                text += &format!("cluster-enabled yes\ncluster-port {}\n", bus_port(&bus, port));
            }
            folder.write("redis.conf", &format!("{text}{lines}\n"));
            let mut command = REDIS_SERVER.command();
            command.arg("./redis.conf").args(is_sentinel.then_some("--sentinel"));
            command
        });
        let ready = if is_sentinel { "Sentinel ID is" } else { "Ready to accept connections" };
        let recipe = Recipe { command, ready, stop: Stop::Kill };
        let server = Server::start(folder, recipe);

        let scheme = if tls { "rediss" } else { "redis" };
        let mut url = super::parse_url(&format!("{scheme}://127.0.0.1:{}", server.port()));
        url.set_password(self.password.as_deref()).expect("the URL has a host");
        Redis { server, url: url.into(), password: self.password.clone() }
    }
}

impl std::fmt::Debug for RedisBuilder {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("RedisBuilder").finish_non_exhaustive()
    }
}

/// The port on which a node talks to the others. It changes only when the node's own port does.
fn bus_port(chosen: &Mutex<Option<(u16, Port)>>, node_port: u16) -> u16 {
    let mut chosen = chosen.lock().unwrap_or_else(PoisonError::into_inner);
    chosen.take_if(|(chosen_for, _)| *chosen_for != node_port);
    chosen.get_or_insert_with(|| (node_port, Port::reserve())).1.number
}
