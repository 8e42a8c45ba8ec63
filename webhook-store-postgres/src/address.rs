use ::url::Url;
use sqlx::ConnectOptions;
use sqlx::postgres::PgConnectOptions;
use webhook_core::store::StoreError;

use crate::error::misconfigured;
use crate::parameters::Parameters;
use crate::tls::Transport;
use crate::url::Parts;

const NO_OAUTH: &str = "log in with a password or a client certificate";

/// What libpq offers and sqlx cannot do, with what to do instead.
const UNSUPPORTED: [(&str, &str); 11] = [
    ("require_auth", "let `sslmode=verify-full` prove who the server is"),
    ("requirepeer", "keep the socket in a folder that only the server can write to"),
    ("service", "put the service's settings in the URL"),
    ("sslcrldir", "join the lists in one file for `sslcrl`"),
    ("sslpassword", "give `sslkey` a key that is not encrypted"),
    ("scram_client_key", "give a `password`"),
    ("scram_server_key", "give a `password`"),
    ("oauth_issuer", NO_OAUTH),
    ("oauth_client_id", NO_OAUTH),
    ("oauth_client_secret", NO_OAUTH),
    ("oauth_scope", NO_OAUTH),
];

/// Parameters with the values that every connection of the store satisfies.
const PARTLY_SUPPORTED: [(&str, &[&str]); 4] = [
    ("gssencmode", &["disable", "prefer"]),
    ("target_session_attrs", &["any", "read-write", "primary", "prefer-standby"]),
    ("min_protocol_version", &["3.0"]),
    ("replication", &["false", "off", "no", "0"]),
];

/// What a URL asks for. No message here quotes the URL, since any part may be a stray password.
pub(crate) struct Address {
    /// In the order in which they are tried.
    pub(crate) servers: Vec<Server>,
    pub(crate) has_legacy_pooler: bool,
}

pub(crate) struct Server {
    /// These say nothing of TLS, so connect with them only through `transport`.
    pub(crate) options: PgConnectOptions,
    pub(crate) transport: Transport,
}

impl Address {
    pub(crate) fn parse(url: &str) -> Result<Self, StoreError> {
        let parameters = Parameters::read(url)?;
        refuse_unsupported(&parameters)?;
        let server = |one: &Parameters| Server::new(one, driver_options(one)?);
        let servers = parameters.for_each_server()?.iter().map(server).collect::<Result<_, _>>()?;
        Self::new(&parameters, servers)
    }

    pub(crate) fn of_options(options: &PgConnectOptions) -> Result<Self, StoreError> {
        // sqlx shows its settings for TLS only as a URL, which not every user or host fits in.
        let shown = options.clone().username("user").host("host").to_url_lossy();
        let query = (shown.query_pairs())
            .filter(|(name, value)| name != "sslmode" || value != "prefer")
            .map(|(name, value)| (name.into(), value.trim_start_matches("file: ").into()));
        let socket = options.get_socket().map(|folder| folder.to_string_lossy());
        let host = ("host".into(), socket.as_deref().unwrap_or(options.get_host()).into());
        let parts = Parts { before_query: vec![host], query: query.collect() };
        let parameters = Parameters::of_parts(parts)?;
        let server = Server::new(&parameters, options.clone().extra_float_digits(None))?;
        Self::new(&parameters, vec![server])
    }

    fn new(parameters: &Parameters, servers: Vec<Server>) -> Result<Self, StoreError> {
        // Behind an old pooler, no cache without transactions silently mixes up results.
        let cache_capacity = parameters.get("statement-cache-capacity");
        let has_no_cache = cache_capacity.is_some_and(|it| it.value.parse() == Ok(0_usize));
        let says_so = parameters.choice("pgbouncer", &[("true", true), ("false", false)])?;
        Ok(Self { servers, has_legacy_pooler: has_no_cache || says_so == Some(true) })
    }
}

impl Server {
    fn new(parameters: &Parameters, options: PgConnectOptions) -> Result<Self, StoreError> {
        Ok(Self { transport: Transport::choose(parameters, &options)?, options })
    }

    /// Its host and port, or its socket's folder.
    pub(crate) fn name(&self) -> String {
        match (self.options.get_socket(), self.options.get_host(), self.options.get_port()) {
            (Some(folder), ..) => folder.display().to_string(),
            (None, host, port) if host.contains(':') => format!("[{host}]:{port}"),
            (None, host, port) => format!("{host}:{port}"),
        }
    }
}

fn refuse_unsupported(parameters: &Parameters) -> Result<(), StoreError> {
    for (name, remedy) in UNSUPPORTED {
        if let Some(given) = parameters.get(name) {
            return Err(misconfigured(format!(
                "the store does not support the Postgres setting `{}`: remove it, and {remedy}",
                given.origin
            )));
        }
    }
    let has_password = parameters.get("password").is_some()
        || ["PGPASSWORD", "PGPASSFILE"].iter().any(|name| std::env::var_os(name).is_some());
    if parameters.get("passfile").is_some() && !has_password {
        return Err(misconfigured(
            "the store does not support the Postgres setting `passfile`: name the file in \
             `PGPASSFILE` instead",
        ));
    }
    for (name, words) in PARTLY_SUPPORTED {
        parameters.choice(name, &words.iter().map(|&word| (word, ())).collect::<Vec<_>>())?;
    }
    Ok(())
}

pub(crate) fn driver_options(parameters: &Parameters) -> Result<PgConnectOptions, StoreError> {
    let value = |name| parameters.get(name).map(|given| given.value);
    let (host, address) = (value("host"), value("hostaddr"));
    // As in libpq, an address means TCP. sqlx would rather take a Unix socket, which has no TLS.
    let host = host.filter(|host| !host.starts_with('/')).or(address).or(host);
    if host.is_some_and(|host| host.starts_with('@')) {
        return Err(misconfigured(
            "the store cannot use an abstract Unix socket: give `host` the folder of an ordinary one",
        ));
    }

    let mut url = Url::parse("postgres:///").expect("a constant URL");
    url.query_pairs_mut()
        .extend_pairs(parameters.for_the_driver())
        .extend_pairs(value("port").map(|port| ("port", port)))
        .extend_pairs(host.map(|host| ("host", host)))
        .extend_pairs(address.map(|address| ("hostaddr", address)));
    let mut options = PgConnectOptions::from_url(&url).map_err(|_| {
        misconfigured("the Postgres URL has a bad port, hostaddr or statement-cache-capacity")
    })?;
    if options.get_application_name().is_none() {
        let name = value("fallback_application_name").unwrap_or("webhook-kit");
        options = options.application_name(name);
    }
    // PgBouncer refuses this start-up parameter unless it is told to ignore it.
    Ok(options.extra_float_digits(None))
}
