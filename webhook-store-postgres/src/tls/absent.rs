//! Connecting in a build that has no TLS.
#![cfg_attr(feature = "tls", allow(dead_code, reason = "with TLS, only its tests use it"))]

use std::net::IpAddr;

use sqlx::postgres::{PgConnectOptions, PgSslMode};
use webhook_core::store::StoreError;

use super::driver::Driver;
use super::mode::Mode;
use crate::error::{misconfigured, not_done};
use crate::parameters::Parameters;

/// Whoever sets one of these expects TLS, even in the mode `prefer`.
const SIGNS_OF_TLS: [&str; 5] = ["sslmode", "sslrootcert", "sslcrl", "sslcert", "sslkey"];

/// Plain text, for a URL that is known to want nothing else.
pub(crate) struct Transport(());

/// No connection of this build has one.
pub(crate) enum Tunnel {}

impl Transport {
    pub(crate) fn choose(
        parameters: &Parameters,
        options: &PgConnectOptions,
    ) -> Result<Self, StoreError> {
        let is_content = match Mode::in_force(parameters, options)? {
            Mode::Disable | Mode::Allow => true,
            // With TLS built in, the default mode would encrypt. A forgotten feature must not be
            // all that it takes to send a password over the network in clear.
            Mode::Prefer => {
                is_loopback(parameters, options)
                    && SIGNS_OF_TLS.iter().all(|name| parameters.get(name).is_none())
            }
            Mode::Require | Mode::VerifyCa | Mode::VerifyFull => false,
        };
        is_content.then_some(Self(())).ok_or_else(|| {
            misconfigured(
                "this connection to Postgres calls for TLS, which this build lacks: turn on the \
                 feature `tls-aws-lc-rs` or `tls` of webhook-store-postgres, or put \
                 `sslmode=disable` in the URL to connect in clear",
            )
        })
    }

    pub(crate) async fn connect<D: Driver>(
        &self,
        options: &PgConnectOptions,
    ) -> Result<(D, Option<Tunnel>), StoreError> {
        let plain = options.clone().ssl_mode(PgSslMode::Disable);
        Ok((D::open(plain).await.map_err(not_done)?, None))
    }
}

fn is_loopback(parameters: &Parameters, options: &PgConnectOptions) -> bool {
    let host = parameters.get("hostaddr").map_or(options.get_host(), |given| given.value);
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    host.eq_ignore_ascii_case("localhost") || address.is_ok_and(|address| address.is_loopback())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::address::driver_options;

    fn choose(rest: &str) -> Result<Transport, StoreError> {
        let parameters = Parameters::read(&format!("postgres://{rest}")).unwrap();
        Transport::choose(&parameters, &driver_options(&parameters).unwrap())
    }

    #[test]
    fn plain_text_serves_this_host_and_those_who_ask_for_it() {
        for rest in [
            "localhost",
            "127.0.0.1",
            "[::1]",
            "db.test?hostaddr=127.0.0.1",
            "db.test?sslmode=disable",
            "db.test?sslmode=allow",
            "?host=/run/postgresql&sslmode=require",
        ] {
            assert!(choose(rest).is_ok(), "{rest}");
        }
    }

    #[test]
    fn any_other_url_is_refused_with_the_name_of_the_feature() {
        for rest in [
            "db.test",
            "localhost?hostaddr=192.0.2.1",
            "localhost?sslmode=prefer",
            "localhost?sslmode=require",
            "localhost?sslmode=verify-ca",
            "localhost?sslmode=verify-full",
            "localhost?ssl=true",
            "localhost?channel_binding=require",
            "localhost?sslrootcert=system",
            "localhost?sslrootcert=ca.pem",
            "localhost?sslcert=client.pem",
        ] {
            let refusal = choose(rest).err().expect(rest).to_string();
            assert!(refusal.contains("`tls-aws-lc-rs` or `tls`"), "{rest}: {refusal}");
        }
    }
}
