//! Connecting in a build that has TLS.

use std::sync::Arc;

use sqlx::Error;
use sqlx::postgres::{PgConnectOptions, PgSslMode};
use webhook_core::store::StoreError;

use super::driver::Driver;
use super::mode::Mode;
use super::settings::Settings;
use super::tunnel::{Tunnel, explain};
use crate::error::{describe, not_done, reworded};
use crate::parameters::Parameters;

/// The ways to reach a server that its URL allows.
pub(crate) struct Transport {
    first: Route,
    /// For `allow` and `prefer`, the way to try if the first is turned down.
    second: Option<Route>,
}

enum Route {
    Plain,
    /// sqlx's own TLS, which saves the tunnel's hop where there is nothing to check.
    Unchecked(PgSslMode),
    Tunnel(Arc<Settings>),
}

/// A connection, and the tunnel that must last as long as it does.
pub(crate) type Link<D> = (D, Option<Tunnel>);

impl Transport {
    pub(crate) fn choose(
        parameters: &Parameters,
        options: &PgConnectOptions,
    ) -> Result<Self, StoreError> {
        let mode = Mode::in_force(parameters, options)?;
        if mode == Mode::Disable {
            return Ok(Self { first: Route::Plain, second: None });
        }
        let settings = Settings::read(parameters, mode)?;
        // sqlx cannot be given a provider, so its own TLS is there only with aws-lc-rs.
        let suits_sqlx = cfg!(feature = "tls-aws-lc-rs") && settings.is_default();
        let encrypted = match (suits_sqlx, mode) {
            (true, Mode::Prefer) => Route::Unchecked(PgSslMode::Prefer),
            (true, _) => Route::Unchecked(PgSslMode::Require),
            (false, _) => Route::Tunnel(Arc::new(settings)),
        };
        Ok(match mode {
            Mode::Allow => Self { first: Route::Plain, second: Some(encrypted) },
            Mode::Prefer if matches!(encrypted, Route::Tunnel(_)) => {
                Self { first: encrypted, second: Some(Route::Plain) }
            }
            _ => Self { first: encrypted, second: None },
        })
    }

    pub(crate) async fn connect<D: Driver>(
        &self,
        options: &PgConnectOptions,
    ) -> Result<Link<D>, StoreError> {
        let first = match self.first.connect(options).await {
            Ok(link) => return Ok(link),
            Err(error) => error,
        };
        let Some(route) = self.second.as_ref().filter(|_| self.first.is_turned_down(&first)) else {
            return Err(not_done(first));
        };
        route.connect(options).await.map_err(|second| {
            let other = if matches!(route, Route::Plain) { "without" } else { "with" };
            let causes = format!("{}; and {other} TLS: {}", describe(&first), describe(&second));
            // A server that is only starting must not look misconfigured for its lack of TLS.
            let decisive = if matches!(second, Error::Tls(_)) { first } else { second };
            reworded(&not_done(decisive), causes)
        })
    }
}

impl Route {
    async fn connect<D: Driver>(&self, options: &PgConnectOptions) -> sqlx::Result<Link<D>> {
        let mode = match self {
            Self::Plain => PgSslMode::Disable,
            Self::Unchecked(mode) => *mode,
            Self::Tunnel(settings) => {
                let (driver, tunnel) = Tunnel::connect(settings, options).await?;
                return Ok((driver, Some(tunnel)));
            }
        };
        match D::open(options.clone().ssl_mode(mode)).await {
            Err(Error::Io(error)) => Err(explain(error)),
            connected => Ok((connected?, None)),
        }
    }

    /// Whether another route might do better.
    fn is_turned_down(&self, error: &Error) -> bool {
        match (self, error) {
            (Self::Plain, Error::Database(_)) | (_, Error::Tls(_)) => true,
            // This is pg_hba.conf's refusal. A wrong password is not sent again in plain text.
            (_, Error::Database(refusal)) => refusal.code().as_deref() == Some("28000"),
            _ => false,
        }
    }
}
