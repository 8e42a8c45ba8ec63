//! The `sslmode` in force, which several other parameters can raise.

use sqlx::postgres::PgConnectOptions;
use webhook_core::store::StoreError;

use crate::error::misconfigured;
use crate::parameters::Parameters;

/// From the weakest to the strongest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Mode {
    Disable,
    Allow,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

const MODES: [(&str, Mode); 6] = [
    ("disable", Mode::Disable),
    ("allow", Mode::Allow),
    ("prefer", Mode::Prefer),
    ("require", Mode::Require),
    ("verify-ca", Mode::VerifyCa),
    ("verify-full", Mode::VerifyFull),
];

impl Mode {
    pub(super) fn in_force(
        parameters: &Parameters,
        options: &PgConnectOptions,
    ) -> Result<Self, StoreError> {
        let mode = Self::read(parameters)?;
        let is_socket = options.get_socket().is_some() || options.get_host().starts_with('/');
        if is_socket && binds_channel(parameters)? {
            return Err(misconfigured(format!(
                "the Postgres setting `{}` needs TLS, which a Unix socket lacks: remove it, or \
                 connect to a host name",
                parameters.origin("channel_binding")
            )));
        }
        // Postgres offers no TLS on a Unix socket, so libpq asks for none there in any mode.
        Ok(if is_socket { Self::Disable } else { mode })
    }

    fn read(parameters: &Parameters) -> Result<Self, StoreError> {
        let conflict = |name, needed: &str| {
            let (origin, mode) = (parameters.origin(name), parameters.origin("sslmode"));
            Err(misconfigured(format!(
                "the Postgres setting `{origin}` asks for more than `{mode}` gives: put \
                 `sslmode={needed}` in the URL"
            )))
        };
        let mut stated = parameters.choice("sslmode", &MODES)?;
        let trusts_system = trusts_system(parameters);

        let old_spellings = [
            ("ssl", parameters.choice("ssl", &[("true", true)])?),
            ("requiressl", parameters.choice("requiressl", &[("0", false), ("1", true)])?),
        ];
        for (name, _) in old_spellings.into_iter().filter(|(_, is_on)| *is_on == Some(true)) {
            // libpq lets the later of two parameters win, which could weaken `verify-full`.
            let is_weaker = stated.is_some_and(|mode| mode < Self::Require);
            match (parameters.is_in_url(name), parameters.is_in_url("sslmode")) {
                (true, true) if is_weaker => return conflict(name, "require"),
                (false, _) if stated.is_some() => {}
                _ if trusts_system && stated.is_none() => {}
                _ => stated = stated.max(Some(Self::Require)),
            }
        }

        // sqlx cannot bind the login to the channel. A verified name keeps out the same impostor.
        if binds_channel(parameters)? {
            return match stated {
                Some(Self::Disable) => conflict("channel_binding", "verify-full"),
                _ => Ok(Self::VerifyFull),
            };
        }
        // Anybody can get a certificate from a public authority, so only its name proves anything.
        if trusts_system {
            return match stated {
                None | Some(Self::VerifyFull) => Ok(Self::VerifyFull),
                Some(_) => conflict("sslrootcert", "verify-full"),
            };
        }
        let mode = stated.unwrap_or(Self::Prefer);
        // Direct negotiation only saves a round trip, but libpq never lets it end in plain text.
        let negotiations = [("postgres", false), ("direct", true)];
        match parameters.choice("sslnegotiation", &negotiations)? {
            Some(true) if mode < Self::Require => conflict("sslnegotiation", "require"),
            _ => Ok(mode),
        }
    }
}

pub(super) fn trusts_system(parameters: &Parameters) -> bool {
    parameters.get("sslrootcert").is_some_and(|given| given.value == "system")
}

fn binds_channel(parameters: &Parameters) -> Result<bool, StoreError> {
    let words = [("disable", false), ("prefer", false), ("require", true)];
    Ok(parameters.choice("channel_binding", &words)? == Some(true))
}
