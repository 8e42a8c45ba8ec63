//! The four forms of URL. No message here quotes the URL, which may hold a password.

use redis::{ConnectionAddr, ConnectionInfo, IntoConnectionInfo};
use webhook_core::store::StoreError;

use crate::error::misconfigured;

/// Where Redis is, and how to log in. It displays as the hosts and ports alone.
#[derive(Clone)]
pub(crate) struct Address {
    /// Never empty, and longer than one only for a cluster.
    pub(crate) seeds: Vec<ConnectionInfo>,
    #[cfg_attr(not(feature = "tls"), allow(dead_code))]
    pub(crate) tls: bool,
    pub(crate) cluster: bool,
}

impl Address {
    pub(crate) fn parse(url: &str) -> Result<Self, StoreError> {
        let (scheme, rest) = url.trim().split_once("://").unwrap_or_default();
        let (tls, cluster) = match scheme.to_ascii_lowercase().as_str() {
            "redis" => (false, false),
            "rediss" => (true, false),
            "redis+cluster" => (false, true),
            "rediss+cluster" => (true, true),
            _ => {
                return Err(invalid(
                    "it must start with redis://, rediss://, redis+cluster:// or rediss+cluster://",
                ));
            }
        };
        if tls && !cfg!(feature = "tls") {
            return Err(needs_feature("TLS", "`tls-aws-lc-rs` or `tls`"));
        }
        if cluster && !cfg!(feature = "cluster") {
            return Err(needs_feature("a cluster", "`cluster`"));
        }
        if rest.contains("://") {
            return Err(invalid("write the scheme once, as in redis+cluster://a:6379,b:6379"));
        }
        let (login, rest) = rest.split_at(rest.rfind('@').map_or(0, |at| at + 1));
        if login.contains(['/', '?', '#']) {
            return Err(invalid("in a user name or password, write / ? # as %2F %3F %23"));
        }
        if rest.contains('#') {
            return Err(invalid("options after # are not supported; TLS is always verified"));
        }
        let (hosts, options) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));

        let scheme = if tls { "rediss" } else { "redis" };
        let seeds = (hosts.split(',').map(str::trim).filter(|host| !host.is_empty()))
            .map(|host| format!("{scheme}://{login}{host}{options}").into_connection_info())
            .collect::<Result<Vec<_>, _>>()
            .map_err(|error| invalid(&format!("check its host, port and database ({error})")))?;
        match seeds.len() {
            0 => Err(invalid("it names no host")),
            2.. if !cluster => Err(invalid(&format!("several hosts need {scheme}+cluster://"))),
            _ => Ok(Self { seeds, tls, cluster }),
        }
    }

    /// The host of the seeds, if they all have the same.
    pub(crate) fn only_host(&self) -> Option<&str> {
        let mut hosts = self.seeds.iter().map(|seed| match seed.addr() {
            ConnectionAddr::Tcp(host, _) | ConnectionAddr::TcpTls { host, .. } => Some(&**host),
            _ => None,
        });
        let first = hosts.next()?;
        first.filter(|_| hosts.all(|host| host == first))
    }
}

impl std::fmt::Display for Address {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let hosts: Vec<_> = self.seeds.iter().map(|seed| seed.addr().to_string()).collect();
        f.write_str(&hosts.join(","))
    }
}

fn invalid(reason: &str) -> StoreError {
    misconfigured(format!("the Redis URL is not valid: {reason}"))
}

fn needs_feature(wish: &str, feature: &str) -> StoreError {
    misconfigured(format!(
        "the Redis URL asks for {wish}, which this build lacks: turn on the feature {feature} of \
         webhook-store-redis"
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_needs_the_features_that_it_asks_for() {
        for (url, feature, is_on) in [
            ("rediss://a", "`tls`", cfg!(feature = "tls")),
            ("redis+cluster://a", "`cluster`", cfg!(feature = "cluster")),
        ] {
            let refusal = Address::parse(url).err().map(|error| error.to_string());
            assert_eq!(refusal.map(|text| text.contains(feature)), (!is_on).then_some(true));
        }
    }

    #[test]
    #[cfg(all(feature = "cluster", feature = "tls"))]
    fn reads_urls_as_people_write_them() {
        for (url, hosts, tls, cluster) in [
            ("redis://a", "a:6379", false, false),
            (" REDISS://a:1/2\n", "a:1", true, false),
            ("redis+cluster://a:1, b:2,", "a:1,b:2", false, true),
            ("rediss+cluster://[::1]:1,b/", "::1:1,b:6379", true, true),
        ] {
            let address = Address::parse(url).unwrap();
            assert_eq!(
                (&*address.to_string(), address.tls, address.cluster),
                (hosts, tls, cluster)
            );
        }
    }

    #[test]
    #[cfg(all(feature = "cluster", feature = "tls"))]
    fn every_seed_gets_the_login() {
        let address = Address::parse("redis+cluster://me:a,b@c%2F@a:1,b:2").unwrap();
        let logins: Vec<_> = (address.seeds.iter().map(ConnectionInfo::redis_settings))
            .map(|settings| (settings.username(), settings.password()))
            .collect();
        assert_eq!(logins, [(Some("me"), Some("a,b@c/")); 2]);
    }

    #[test]
    #[cfg(all(feature = "cluster", feature = "tls"))]
    fn refusals_name_the_cause_and_not_the_password() {
        for (url, cause) in [
            ("", "must start with"),
            (":sesame@a:1", "must start with"),
            ("postgres://:sesame@a", "must start with"),
            ("redis://:sesame@", "no host"),
            ("redis://:sesame@a:99999", "host, port and database"),
            ("redis://:sesame@a/first", "host, port and database"),
            ("redis://me:sesame", "host, port and database"),
            ("redis://sesame:1#2@a", "%23"),
            ("rediss://:sesame@a,b", "rediss+cluster://"),
            ("rediss://:sesame@a#insecure", "always verified"),
            ("redis+cluster://:sesame@a,redis://:sesame@b", "scheme once"),
        ] {
            let error = Address::parse(url).err().unwrap();
            assert_eq!(error.kind(), webhook_core::store::StoreErrorKind::Misconfigured);
            assert!(error.to_string().contains(cause), "{url}: {error}");
            assert!(!format!("{error} {error:?}").contains("sesame"), "{url}: {error}");
        }
    }
}
