use percent_encoding::percent_decode_str;

use super::folder::Folder;
use super::process::Stop;
use super::program::{PGBOUNCER, output};
use super::server::{Recipe, Server};

/// PgBouncer in transaction mode, in front of one database.
///
/// It has five server connections, so that clients take turns on them.
pub struct PgBouncer {
    server: Server,
    url: String,
}

impl PgBouncer {
    /// Starts one in front of the database at this URL.
    pub fn start(database_url: &str) -> Self {
        Self::start_with(database_url, &[])
    }

    /// The same with more settings, such as `("default_pool_size", "2")`.
    pub fn start_with(database_url: &str, settings: &[(&str, &str)]) -> Self {
        Self::start_with_login(database_url, "", settings)
    }

    /// The same with more in the database's own line, such as `timezone=UTC`.
    pub fn start_with_login(database_url: &str, login: &str, settings: &[(&str, &str)]) -> Self {
        let folder = Folder::create("pgbouncer");
        let password = super::unique_word();
        folder.write("users", &format!("\"client\" \"{password}\"\n"));

        let target = connection_string(database_url) + login;
        let extra: String = settings.iter().map(|(key, to)| format!("{key} = {to}\n")).collect();
        let command = Box::new(move |folder: &Folder, port: u16| {
            folder.write("pgbouncer.ini", &(configuration(&target, port) + &extra));
            let mut command = PGBOUNCER.command();
            command.arg("pgbouncer.ini");
            command
        });
        let recipe = Recipe { command, ready: "listening on 127.0.0.1", stop: Stop::Kill };
        let server = Server::start(folder, recipe);
        let url = format!("postgres://client:{password}@127.0.0.1:{}/pooled", server.port());
        Self { server, url }
    }

    /// Whether the installed version tracks prepared statements by default, as 1.24 and later do.
    pub fn tracks_statements() -> bool {
        let printed = output(PGBOUNCER.command().arg("--version")).expect("run pgbouncer");
        let minor = printed.split('.').nth(1).and_then(|minor| minor.parse::<u32>().ok());
        minor.expect("a version such as 1.18.0") >= 24
    }

    /// The URL that reaches the database through PgBouncer.
    pub fn url(&self) -> &str {
        &self.url
    }
}

impl std::fmt::Debug for PgBouncer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("PgBouncer").field(&self.server).finish()
    }
}

fn configuration(target: &str, port: u16) -> String {
    format!(
        "[databases]
pooled = {target}

[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = plain
auth_file = users
pool_mode = transaction
default_pool_size = 5
max_client_conn = 500
server_tls_sslmode = prefer
ignore_startup_parameters = extra_float_digits
"
    )
}

fn connection_string(database_url: &str) -> String {
    let url = super::parse_url(database_url);
    let port = url.port().unwrap_or(5432).to_string();
    let parts = [
        ("host", url.host_str().unwrap_or_default().trim_matches(['[', ']'])),
        ("port", &port),
        ("dbname", url.path().trim_start_matches('/')),
        ("user", url.username()),
        ("password", url.password().unwrap_or_default()),
    ];
    let quoted = parts.iter().filter(|(_, value)| !value.is_empty()).map(|(name, value)| {
        format!("{name}='{}' ", percent_decode_str(value).decode_utf8_lossy().replace('\'', "''"))
    });
    quoted.collect()
}
