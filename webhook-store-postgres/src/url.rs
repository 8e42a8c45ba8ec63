//! Splits a URL as libpq does. That is not the web's grammar: a host may be missing or be a list,
//! and `#` and `+` stand for themselves.
//!
//! No message here quotes the URL, since any part of it may be a stray password.

use percent_encoding::percent_decode_str;
use webhook_core::store::StoreError;

use crate::error::misconfigured;

pub(crate) const ESCAPING: &str = "percent-encode any @, /, ? or & in the password";

/// A URL's parts as names and values. It has no `Debug`, which would show the password.
pub(crate) struct Parts {
    pub(crate) before_query: Vec<(String, String)>,
    pub(crate) query: Vec<(String, String)>,
}

/// `is_parameter` tells a query that holds an `@` from a password that holds a `?`.
pub(crate) fn split(url: &str, is_parameter: impl Fn(&str) -> bool) -> Result<Parts, StoreError> {
    let scheme = url.trim().split_once("://");
    let Some((_, rest)) = scheme.filter(|(scheme, _)| {
        ["postgres", "postgresql"].iter().any(|known| known.eq_ignore_ascii_case(scheme))
    }) else {
        return Err(misconfigured("a Postgres URL starts with postgres:// or postgresql://"));
    };
    let begins_query = |&(at, _): &(usize, &str)| {
        rest[at + 1..].split_once('=').is_some_and(|(name, _)| is_parameter(name))
    };
    let query_start = rest.match_indices('?').find(begins_query).map_or(rest.len(), |(at, _)| at);
    let authority = rest[..query_start].split('/').next().unwrap_or_default();
    let (login, rest) =
        authority.rfind('@').map_or(("", rest), |at| (&rest[..at], &rest[at + 1..]));
    let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (servers, database) = rest.split_once('/').unwrap_or((rest, ""));
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    let (hosts, ports): (Vec<_>, Vec<_>) = servers.split(',').map(host_and_port).unzip();

    let pairs = query.split('&').filter(|pair| !pair.is_empty());
    let pairs = Vec::from_iter(pairs.map(|pair| pair.split_once('=').unwrap_or((pair, ""))));
    if database.contains('@')
        || pairs.iter().any(|(name, _)| name.contains('@'))
        || !ports.iter().all(|port| port.bytes().all(|byte| byte.is_ascii_digit()))
    {
        return Err(misconfigured(format!(
            "the Postgres URL is not valid; check its port, and {ESCAPING}"
        )));
    }
    // Otherwise an appended `?sslmode=require` would become part of the value before it.
    if query.split_once('?').is_some_and(|(_, more)| more.contains('=')) {
        return Err(misconfigured(
            "the Postgres URL has a second `?`: join parameters with `&`, or write %3F in a value",
        ));
    }

    let (hosts, ports) = (hosts.join(","), ports.join(","));
    let parts = [
        ("user", user),
        ("password", password),
        ("host", &hosts),
        ("port", if ports.bytes().all(|byte| byte == b',') { "" } else { &ports }),
        ("dbname", database),
    ];
    let named = |(name, part): (&str, &str)| Ok((name.to_owned(), decode(part, name)?));
    let given = parts.into_iter().filter(|(_, part)| !part.is_empty());
    Ok(Parts {
        before_query: given.map(named).collect::<Result<_, StoreError>>()?,
        query: pairs.into_iter().map(parameter).collect::<Result<_, _>>()?,
    })
}

fn host_and_port(server: &str) -> (&str, &str) {
    match server.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
        Some((address, rest)) => (address, rest.strip_prefix(':').unwrap_or(rest)),
        None => server.split_once(':').unwrap_or((server, "")),
    }
}

fn parameter((name, value): (&str, &str)) -> Result<(String, String), StoreError> {
    // Libraries that build URLs write the space of `-c name=value` as a plus.
    let is_form_encoded = name == "options" && value.contains("-c+");
    let value = if is_form_encoded { &value.replace('+', " ") } else { value };
    Ok((decode(name, "query")?, decode(value, "query")?))
}

fn decode(text: &str, part: &str) -> Result<String, StoreError> {
    let decoded = percent_decode_str(text).decode_utf8().map(String::from);
    decoded.map_err(|_| misconfigured(format!("the Postgres URL's {part} is not UTF-8")))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_url_is_read_as_libpq_reads_it() {
        for (rest, expected) in [
            ("", ""),
            ("app:pw@/db?host=/run/pg", "user=app password=pw dbname=db host=/run/pg"),
            ("%2Frun%2Fpg:5433/db", "host=/run/pg port=5433 dbname=db"),
            (":5433", "port=5433"),
            ("a:1,[::1],c:3/db", "host=a,::1,c port=1,,3 dbname=db"),
            ("a,b", "host=a,b"),
            ("app:p#w?x+y:z@h?", "user=app password=p#w?x+y:z host=h"),
            ("app@server:pw@h", "user=app@server password=pw host=h"),
            ("h:1?user=ann@example.com", "host=h port=1 user=ann@example.com"),
            ("?password=a+b#c%26&", "password=a+b#c&"),
            ("?options=-c+a%3Db", "options=-c a=b"),
            ("?options=-c%20zone%3D+2", "options=-c zone=+2"),
        ] {
            let parts =
                super::split(&format!("postgresql://{rest}"), |name| name == "user").unwrap();
            let pairs = parts.before_query.iter().chain(&parts.query);
            let shown = Vec::from_iter(pairs.map(|(name, value)| format!("{name}={value}")));
            assert_eq!(shown.join(" "), expected);
        }
    }
}
