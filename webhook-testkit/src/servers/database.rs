use std::sync::OnceLock;

use super::Postgres;
use super::folder::Folder;
use super::program::output;

/// An empty Postgres database for one test. Dropping it drops the database.
///
/// It is on the server at `WEBHOOK_TEST_POSTGRES_URL`, whose user must be allowed to create
/// databases. Without that variable, the tests of a process share one server with `fsync` off.
pub struct Database {
    name: String,
    url: String,
    /// Where it was created, unless that is our shared server.
    existing_server: Option<String>,
}

fn shared_server() -> &'static str {
    // Not a `LazyLock`: after a failed start, every test should report the cause.
    static SHARED: OnceLock<Postgres> = OnceLock::new();
    SHARED.get_or_init(|| Postgres::start_with(&[("fsync", "off")]).with_quick_logins()).url()
}

impl Database {
    /// Creates a database.
    pub fn create() -> Self {
        let existing_server = super::url_from_env("WEBHOOK_TEST_POSTGRES_URL");
        let server = existing_server.as_deref().unwrap_or_else(|| shared_server());
        let name = format!("webhook_test_{}", super::unique_word());
        let mut url = super::parse_url(server);
        url.set_path(&name);
        psql(server, &format!("CREATE DATABASE {name} TEMPLATE template0"))
            .unwrap_or_else(|error| panic!("cannot create a test database: {error}"));
        Self { name, url: url.into(), existing_server }
    }

    /// Its URL.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// Runs a script with `psql`, one statement at a time. It may be of any length.
    pub fn run_script(&self, script: &str) {
        let folder = Folder::create("script");
        folder.write("script.sql", script);
        let file = folder.path().join("script.sql");
        psql_with(&self.url, &["--set=ON_ERROR_STOP=1", "--file", &file.to_string_lossy()])
            .unwrap_or_else(|error| panic!("{error}"));
    }

    /// Runs SQL with `psql`. The result has a line per row, with `|` between columns.
    pub fn sql(&self, sql: &str) -> String {
        psql(&self.url, sql).unwrap_or_else(|error| panic!("{error}"))
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        let statement = format!("DROP DATABASE {} WITH (FORCE)", self.name);
        match &self.existing_server {
            Some(server) => {
                if let Err(error) = psql(server, &statement) {
                    eprintln!("the test database {} was left behind: {error}", self.name);
                }
            }
            // The statement waits for connections that are logging in, which may need this
            // thread. Nothing is left behind if the process ends first: the server goes too.
            None => drop(std::thread::spawn(move || psql(shared_server(), &statement))),
        }
    }
}

impl std::fmt::Debug for Database {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Database").field(&self.name).finish()
    }
}

pub(super) fn psql(url: &str, sql: &str) -> Result<String, String> {
    psql_with(url, &["--command", sql])
}

fn psql_with(url: &str, arguments: &[&str]) -> Result<String, String> {
    let mut command = Postgres::psql();
    command.args(["--no-psqlrc", "--no-password", "--quiet", "--no-align", "--tuples-only"]);
    command.args(["--dbname", url]).args(arguments);
    output(command.env("PGCONNECT_TIMEOUT", "120").env("PGCLIENTENCODING", "UTF8"))
}
