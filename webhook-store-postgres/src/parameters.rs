//! The parameters of a connection, from its URL or else from libpq's environment variables.
//!
//! No message here quotes a value, since any part of a URL may be a stray password.

use std::env::{self, VarError};

use webhook_core::store::StoreError;

use crate::error::misconfigured;
use crate::url::{self, ESCAPING, Parts};

/// What sqlx carries out by itself, as it does `options[NAME]`.
const FOR_THE_DRIVER: [&str; 6] =
    ["dbname", "user", "password", "application_name", "options", "statement-cache-capacity"];

/// What this crate carries out or refuses, each with the variable that libpq reads in its absence.
const OURS: [(&str, Option<&str>); 34] = [
    ("host", Some("PGHOST")),
    ("hostaddr", Some("PGHOSTADDR")),
    ("port", Some("PGPORT")),
    ("passfile", None),
    ("pgbouncer", None),
    ("fallback_application_name", None),
    ("sslmode", Some("PGSSLMODE")),
    ("ssl", None),
    ("requiressl", Some("PGREQUIRESSL")),
    ("channel_binding", Some("PGCHANNELBINDING")),
    ("sslnegotiation", Some("PGSSLNEGOTIATION")),
    ("sslrootcert", Some("PGSSLROOTCERT")),
    ("sslcrl", Some("PGSSLCRL")),
    ("sslcrldir", Some("PGSSLCRLDIR")),
    ("sslcert", Some("PGSSLCERT")),
    ("sslkey", Some("PGSSLKEY")),
    ("sslpassword", None),
    ("sslcertmode", Some("PGSSLCERTMODE")),
    ("sslsni", Some("PGSSLSNI")),
    ("ssl_min_protocol_version", Some("PGSSLMINPROTOCOLVERSION")),
    ("ssl_max_protocol_version", Some("PGSSLMAXPROTOCOLVERSION")),
    ("gssencmode", Some("PGGSSENCMODE")),
    ("require_auth", Some("PGREQUIREAUTH")),
    ("requirepeer", Some("PGREQUIREPEER")),
    ("service", Some("PGSERVICE")),
    ("target_session_attrs", Some("PGTARGETSESSIONATTRS")),
    ("min_protocol_version", Some("PGMINPROTOCOLVERSION")),
    ("replication", None),
    ("scram_client_key", None),
    ("scram_server_key", None),
    ("oauth_issuer", None),
    ("oauth_client_id", None),
    ("oauth_client_secret", None),
    ("oauth_scope", None),
];

/// libpq knows these, and a connection is no less protected without them.
const WITHOUT_EFFECT: [&str; 15] = [
    "client_encoding",
    "connect_timeout",
    "gssdelegation",
    "gsslib",
    "keepalives",
    "keepalives_count",
    "keepalives_idle",
    "keepalives_interval",
    "krbsrvname",
    "load_balance_hosts",
    "max_protocol_version",
    "sslcompression",
    "sslkeylogfile",
    "tcp_user_timeout",
    "tty",
];

/// sqlx's own spellings, and libpq's name for each.
const ALIASES: [(&str, &str); 5] = [
    ("ssl-mode", "sslmode"),
    ("ssl-root-cert", "sslrootcert"),
    ("ssl-ca", "sslrootcert"),
    ("ssl-cert", "sslcert"),
    ("ssl-key", "sslkey"),
];

/// It has no `Debug`, which would show the password.
#[derive(Clone)]
pub(crate) struct Parameters {
    /// In the URL's order. The last of a name counts, as in libpq.
    in_url: Vec<(String, String)>,
    in_environment: Vec<(&'static str, &'static str, String)>,
}

/// One parameter's value.
#[derive(Clone, Copy)]
pub(crate) struct Given<'a> {
    /// The name of the parameter or the variable that holds it.
    pub(crate) origin: &'static str,
    pub(crate) value: &'a str,
}

impl Parameters {
    pub(crate) fn read(url: &str) -> Result<Self, StoreError> {
        Self::of_parts(url::split(url, |name| is_known(usual_name(name)))?)
    }

    pub(crate) fn of_parts(Parts { before_query, query }: Parts) -> Result<Self, StoreError> {
        let mut in_url = before_query;
        // An @ or a password in the query may mean that what looks like a name is part of a secret.
        let mut may_be_secret = query.iter().any(|(_, value)| value.contains('@'));
        for (index, (name, value)) in query.into_iter().enumerate() {
            let name = usual_name(&name);
            if !is_known(name) {
                return Err(unknown(name, index + 1, may_be_secret || value.is_empty()));
            }
            may_be_secret |= ["password", "secret", "_key"].iter().any(|end| name.ends_with(end));
            in_url.push((name.to_owned(), value));
        }
        Ok(Self { in_url, in_environment: environment()? })
    }

    /// The parameters of each server. `host`, `hostaddr` and `port` are lists, and one port serves all.
    pub(crate) fn for_each_server(&self) -> Result<Vec<Self>, StoreError> {
        let list = |name| Vec::from_iter(self.get(name).iter().flat_map(|it| it.value.split(',')));
        let lists = ["host", "hostaddr", "port"].map(|name| (name, list(name)));
        let count = lists[0].1.len().max(lists[1].1.len()).max(1);
        let mut servers = vec![self.clone(); count];
        for (name, values) in lists.iter().filter(|(_, values)| !values.is_empty()) {
            if values.len() != count && (*name, values.len()) != ("port", 1) {
                return Err(misconfigured(format!(
                    "the Postgres setting `{}` lists {} values for {count} servers: give one for each",
                    self.origin(name),
                    values.len()
                )));
            }
            for (server, value) in servers.iter_mut().zip(values.iter().cycle()) {
                server.in_url.push((name.to_string(), value.trim().to_owned()));
            }
        }
        Ok(servers)
    }

    /// The pairs that sqlx is trusted with. It would log any other, with its value.
    pub(crate) fn for_the_driver(&self) -> impl Iterator<Item = &(String, String)> {
        self.in_url.iter().filter(|(name, _)| is_for_the_driver(name))
    }

    pub(crate) fn is_in_url(&self, name: &str) -> bool {
        self.in_url.iter().any(|(given, _)| given == name)
    }

    /// As in libpq, an empty value in the URL hides the variable and counts as none.
    pub(crate) fn get(&self, name: &'static str) -> Option<Given<'_>> {
        self.find(name).filter(|given| !given.value.is_empty())
    }

    /// The meaning of a parameter that takes one of a few words.
    pub(crate) fn choice<T: Copy>(
        &self,
        name: &'static str,
        words: &[(&str, T)],
    ) -> Result<Option<T>, StoreError> {
        let Some(Given { origin, value }) = self.find(name) else { return Ok(None) };
        match words.iter().find(|(word, _)| word.eq_ignore_ascii_case(value)) {
            Some(&(_, meaning)) => Ok(Some(meaning)),
            None => {
                let words: Vec<_> = words.iter().map(|&(word, _)| word).collect();
                Err(misconfigured(format!(
                    "the Postgres setting `{origin}` has a value that the store does not support: \
                     it takes {}",
                    words.join(", ")
                )))
            }
        }
    }

    /// The name by which the user knows this parameter.
    pub(crate) fn origin(&self, name: &'static str) -> &'static str {
        self.find(name).map_or(name, |given| given.origin)
    }

    fn find(&self, name: &'static str) -> Option<Given<'_>> {
        if let Some((_, value)) = self.in_url.iter().rfind(|(given, _)| given == name) {
            return Some(Given { origin: name, value });
        }
        let (_, origin, value) = self.in_environment.iter().find(|(given, ..)| *given == name)?;
        Some(Given { origin, value })
    }
}

/// An empty variable counts as unset, since that is how deployment tools pass on a missing one.
fn environment() -> Result<Vec<(&'static str, &'static str, String)>, StoreError> {
    let mut found = Vec::new();
    for (name, variable) in OURS {
        let Some(variable) = variable else { continue };
        match env::var(variable) {
            Ok(value) if !value.is_empty() => found.push((name, variable, value)),
            Ok(_) | Err(VarError::NotPresent) => {}
            Err(VarError::NotUnicode(_)) => {
                return Err(misconfigured(format!("`{variable}` is not UTF-8: set it again")));
            }
        }
    }
    Ok(found)
}

fn usual_name(name: &str) -> &str {
    ALIASES.iter().find(|(alias, _)| *alias == name).map_or(name, |(_, usual)| usual)
}

fn is_known(name: &str) -> bool {
    is_for_the_driver(name) || known_names().any(|known| known == name)
}

fn is_for_the_driver(name: &str) -> bool {
    FOR_THE_DRIVER.contains(&name) || (name.starts_with("options[") && name.ends_with(']'))
}

fn known_names() -> impl Iterator<Item = &'static str> {
    FOR_THE_DRIVER.into_iter().chain(OURS.map(|(name, _)| name)).chain(WITHOUT_EFFECT)
}

fn unknown(name: &str, position: usize, may_be_secret: bool) -> StoreError {
    let letters = |name: &str| name.replace(['-', '_'], "").to_ascii_lowercase();
    let is_word =
        name.len() <= 40 && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
    misconfigured(match known_names().find(|known| letters(known) == letters(name)) {
        Some(known) => {
            format!("the Postgres URL has the unknown parameter `{name}`: write `{known}`")
        }
        None if is_word && !may_be_secret => {
            format!("the Postgres URL has the unknown parameter `{name}`: correct or remove it")
        }
        None => format!(
            "parameter {position} of the Postgres URL is unknown, and may be part of a password: \
             remove it, or {ESCAPING}"
        ),
    })
}
