use std::path::PathBuf;
use std::process::Command;

use super::database::psql;
use super::folder::Folder;
use super::process::{Process, Stop, poll};
use super::program::INITDB;
use super::server::{Recipe, Server};

const SETTINGS: [&str; 5] = [
    "listen_addresses=127.0.0.1",
    "unix_socket_directories=",
    "max_connections=500",
    // Otherwise each connection loads it again.
    "shared_preload_libraries=plpgsql",
    // The other kinds of shared memory live outside the folder.
    "dynamic_shared_memory_type=mmap",
];

/// A Postgres server of the test's own, with `fsync` on and room for 500 connections.
pub struct Postgres {
    server: Server,
    url: String,
    password: String,
    settings: Vec<String>,
}

impl Postgres {
    /// Creates and starts a server.
    pub fn start() -> Self {
        Self::start_with(&[])
    }

    /// The same with more settings, such as `("max_connections", "20")`.
    pub fn start_with(settings: &[(&str, &str)]) -> Self {
        Self::start_with_files(settings, &[])
    }

    /// The same with files in its data folder, each a name and a text, such as `pg_hba.conf`, or
    /// `server.crt` and `server.key` for `("ssl", "on")`.
    pub fn start_with_files(settings: &[(&str, &str)], files: &[(&str, &str)]) -> Self {
        let folder = Folder::create("postgres");
        let password = super::unique_word();
        initialise(&folder, &password);
        files.iter().for_each(|(name, text)| folder.write(&format!("data/{name}"), text));
        let extra = settings.iter().map(|(name, value)| format!("{name}={value}"));
        Self::serve(folder, password, SETTINGS.map(String::from).into_iter().chain(extra).collect())
    }

    /// Copies it, and starts the copy as a streaming standby with the same settings.
    /// `SELECT pg_promote()` makes that a primary.
    pub fn start_standby(&self) -> Self {
        let folder = Folder::create("postgres");
        let mut command = Command::new(beside_initdb("pg_basebackup"));
        command.args(["--pgdata=data", "--write-recovery-conf", "--checkpoint=fast", "--no-sync"]);
        command.args(["--dbname", &self.url]);
        run_to_end(command, &folder);
        Self::serve(folder, self.password.clone(), self.settings.clone())
    }

    fn serve(folder: Folder, password: String, settings: Vec<String>) -> Self {
        let (program, arguments) = (beside_initdb("postgres"), settings.clone());
        let command = Box::new(move |_: &Folder, port: u16| {
            let mut command = Command::new(&program);
            command.args(["-D", "data", "-p", &port.to_string()]);
            command.args(arguments.iter().flat_map(|setting| ["-c", setting]));
            command
        });
        let ready = "database system is ready to accept";
        let server = Server::start(folder, Recipe { command, ready, stop: Stop::Quit });
        let url = format!("postgres://postgres:{password}@127.0.0.1:{}/postgres", server.port());
        Self { server, url, password, settings }
    }

    /// Checking a password against its SCRAM secret takes 4,096 rounds of hashing at each login.
    pub(super) fn with_quick_logins(self) -> Self {
        let password = &self.password;
        let sql =
            format!("SET password_encryption = md5; ALTER ROLE postgres PASSWORD '{password}'");
        let _only_saves_time = psql(&self.url, &sql);
        self
    }

    /// The URL of its `postgres` database, which starts empty, as a superuser.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// Its port on 127.0.0.1.
    pub fn port(&self) -> u16 {
        self.server.port()
    }

    /// Runs SQL in that database, as [`Database::sql`](super::Database::sql) does.
    pub fn sql(&self, sql: &str) -> String {
        psql(&self.url, sql).unwrap_or_else(|error| panic!("{error}"))
    }

    /// The installed `psql`, with no arguments, for comparing a client with libpq.
    pub fn psql() -> Command {
        // On Debian, the one on the path is a Perl wrapper that is slow to start.
        Command::new(beside_initdb("psql"))
    }

    /// Stops it with no checkpoint, like a crash. The next start recovers from the log.
    pub fn stop_immediately(&self) {
        self.server.stop();
    }

    /// Starts it again on the same port and data, after an immediate stop if it is running.
    pub fn restart(&self) {
        self.server.restart();
    }
}

impl std::fmt::Debug for Postgres {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Postgres").field(&self.server).finish()
    }
}

fn initialise(folder: &Folder, password: &str) {
    folder.write("password", password);
    let mut command = INITDB.command();
    command.args(["--pgdata=data", "--username=postgres", "--auth=password", "--pwfile=password"]);
    command.args(["--encoding=UTF8", "--locale=C", "--no-sync"]);
    run_to_end(command, folder);
}

fn run_to_end(command: Command, folder: &Folder) {
    let name = command.get_program().display().to_string();
    let mut process = Process::spawn(command, folder, Stop::Quit);
    let status = poll(|| process.exit_status());
    assert!(status.is_some_and(|status| status.success()), "{name} failed:\n{}", process.log());
}

/// Postgres's programs must all be of one version.
fn beside_initdb(name: &str) -> PathBuf {
    INITDB.path().canonicalize().expect("find initdb").with_file_name(name)
}
