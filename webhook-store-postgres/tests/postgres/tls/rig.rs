//! Tries one URL with the store and with `psql`, each in a process with the same environment.

use std::io::{BufRead, BufReader, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::{env, fs};

use tempfile::TempDir;
use webhook_core::store::StoreErrorKind;
use webhook_testkit::servers::Postgres;

use super::certificates::{HOST, Identity};
use crate::support::patient;

const URL_VARIABLE: &str = "WEBHOOK_TEST_CONNECT_TO";
const VERDICT: &str = "verdict: ";

const ACCESS: &str = "
local     all all              trust
hostssl   all certified        127.0.0.1/32 cert
hostssl   all encrypted        127.0.0.1/32 password
hostnossl all unencrypted      127.0.0.1/32 password
host      all postgres,anyhow  127.0.0.1/32 password
";

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Outcome {
    Plain,
    Tls12,
    Tls13,
    /// With a message that has this text.
    Refused(&'static str),
}

/// What `psql` does with a row.
#[derive(Clone, Copy)]
pub(super) enum Libpq {
    Agrees,
    /// The store departs from libpq here on purpose.
    Gives(Outcome),
    /// Its answer depends on its version.
    Varies,
}

/// The text is variables, as `NAME=value`, and then the URL's query, after a `?`.
pub(super) type Row<'a> = (&'a str, Outcome, Libpq);

pub(super) struct Rig {
    pub(super) server: Postgres,
    /// The clients' working folder.
    folder: TempDir,
}

impl Rig {
    /// Without an identity, the server has no TLS. `authority` vouches for its clients.
    pub(super) fn start(tls: Option<(&Identity, &str)>, settings: &[(&str, &str)]) -> Self {
        let mut settings = [settings, &[("fsync", "off")]].concat();
        let mut files = vec![("pg_hba.conf", ACCESS)];
        if let Some((Identity { certificate, key }, authority)) = tls {
            settings.extend([("ssl", "on"), ("ssl_ca_file", "ca.crt")]);
            files.extend([("server.crt", &**certificate), ("server.key", key)]);
            files.push(("ca.crt", authority));
        }
        let server = Postgres::start_with_files(&settings, &files);
        for user in ["anyhow", "encrypted", "unencrypted", "certified"] {
            server.sql(&format!("CREATE USER {user} SUPERUSER PASSWORD 'tulip'"));
        }
        Self { server, folder: TempDir::new().unwrap() }
    }

    pub(super) fn write(&self, name: &str, text: &str) -> PathBuf {
        let path = self.folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, text).unwrap();
        fs::set_permissions(&path, fs::Permissions::from_mode(0o600)).unwrap();
        path
    }

    pub(super) fn url(&self, query: &str) -> String {
        let port = self.server.port();
        let url = format!("postgres://anyhow:tulip@{HOST}:{port}/postgres?hostaddr=127.0.0.1");
        if query.is_empty() { url } else { format!("{url}&{query}") }
    }

    pub(super) fn check(&self, rows: &[Row<'_>]) {
        let mut wrong = Vec::new();
        for &(input, expected, libpq) in rows {
            let (variables, query) = input.split_once('?').unwrap_or((input, ""));
            let url = self.url(query);
            let ours = self.try_store(variables, &url);
            if !is_outcome(&ours, expected, true) || ours.contains("tulip") {
                wrong.push(format!("{input}: expected {expected:?}, but the store gave {ours}"));
            }
            let expected = match libpq {
                Libpq::Agrees => expected,
                Libpq::Gives(outcome) => outcome,
                Libpq::Varies => continue,
            };
            let theirs = self.try_psql(variables, &url);
            if !is_outcome(&theirs, expected, false) {
                wrong.push(format!("{input}: expected {expected:?}, but psql gave {theirs}"));
            }
        }
        assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    }

    fn prepare(&self, command: &mut Command, variables: &str) {
        for (name, _) in env::vars_os() {
            if name.to_str().is_some_and(|name| name.starts_with("PG") || name.starts_with("SSL_"))
            {
                command.env_remove(name);
            }
        }
        command.current_dir(&self.folder).env("HOME", self.folder.path());
        command.envs(variables.split_whitespace().map(|pair| pair.split_once('=').unwrap()));
    }

    fn try_psql(&self, variables: &str, url: &str) -> String {
        let mut psql = Postgres::psql();
        self.prepare(&mut psql, variables);
        psql.args(["-XwAt", "--dbname", url, "--command", &encryption("pid = pg_backend_pid()")]);
        let output = psql.output().unwrap();
        match output.status.success() {
            true => String::from_utf8_lossy(&output.stdout).trim().to_owned(),
            false => format!("refused: {}", String::from_utf8_lossy(&output.stderr)),
        }
    }

    /// A process cannot safely change its own environment, so this runs the current test again.
    /// There, `serve_parent` takes over.
    fn try_store(&self, variables: &str, url: &str) -> String {
        let name = format!("client-{}", fastrand::u64(..));
        let mut command = Command::new(env::current_exe().unwrap());
        self.prepare(&mut command, variables);
        command.args(["--exact", std::thread::current().name().unwrap(), "--nocapture"]);
        command.env(URL_VARIABLE, url).env("PGAPPNAME", &name);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
        let verdict = lines.find_map(|line| Some(line.unwrap().split_once(VERDICT)?.1.to_owned()));
        let verdict = match verdict.expect("the child's verdict") {
            verdict if verdict != "connected" => verdict,
            _ => self.server.sql(&encryption(&format!("application_name = '{name}'"))),
        };
        child.wait().unwrap();
        verdict
    }
}

/// In a child of [`Rig::check`], connects, holds the connection until told, and ends the process.
pub(super) fn serve_parent() {
    let Ok(url) = env::var(URL_VARIABLE) else { return };
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let store = runtime.block_on(patient().connect(url));
    match &store {
        Ok(_) => println!("{VERDICT}connected"),
        Err(error) if error.kind() == StoreErrorKind::Misconfigured => {
            println!("{VERDICT}refused: {error} {error:?}");
        }
        Err(error) => println!("{VERDICT}failed: {error}"),
    }
    std::io::stdin().read_to_end(&mut Vec::new()).unwrap();
    std::process::exit(0);
}

fn encryption(session: &str) -> String {
    format!(
        "SELECT coalesce(version, 'plain') FROM pg_stat_ssl JOIN pg_stat_activity USING (pid)
         WHERE {session}"
    )
}

fn is_outcome(seen: &str, expected: Outcome, checks_message: bool) -> bool {
    match expected {
        Outcome::Plain => seen == "plain",
        Outcome::Tls12 => seen == "TLSv1.2",
        Outcome::Tls13 => seen == "TLSv1.3",
        Outcome::Refused(text) => {
            seen.starts_with("refused") && (!checks_message || seen.contains(text))
        }
    }
}
