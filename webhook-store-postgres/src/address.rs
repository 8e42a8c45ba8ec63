use sqlx::ConnectOptions;
use sqlx::postgres::PgConnectOptions;
use url::Url;
use webhook_core::store::StoreError;

use crate::error::misconfigured;

/// What a URL asks for. No message here quotes the URL, since any part may be a stray password.
pub(crate) struct Address {
    pub(crate) options: PgConnectOptions,
    /// Behind an old pooler, no cache without transactions silently mixes up results.
    pub(crate) has_no_statement_cache: bool,
}

impl Address {
    pub(crate) fn parse(url: &str) -> Result<Self, StoreError> {
        const ESCAPING: &str = "percent-encode any @, /, ? or # in the password";

        let url = Url::parse(url.trim()).map_err(|error| {
            misconfigured(format!("the Postgres URL is not valid ({error}); {ESCAPING}"))
        })?;
        if !matches!(url.scheme(), "postgres" | "postgresql") || !url.has_authority() {
            return Err(misconfigured("a Postgres URL starts with postgres:// or postgresql://"));
        }
        let names = || url.query_pairs().map(|(name, _)| name);
        if url.path().contains('@') || url.fragment().is_some() || names().any(|n| n.contains('@'))
        {
            return Err(misconfigured(format!("the Postgres URL is not valid; {ESCAPING}")));
        }
        // sqlx logs the value of a parameter that it does not know.
        if names().any(|name| name != "password" && name.to_lowercase().contains("password")) {
            return Err(misconfigured(
                "the only password parameter of a Postgres URL is `password`",
            ));
        }
        let mut options = PgConnectOptions::from_url(&url).map_err(|_| {
            misconfigured(
                "the Postgres URL has a bad sslmode, port, hostaddr or statement-cache-capacity, \
                 or a part that is not UTF-8",
            )
        })?;
        if options.get_application_name().is_none() {
            options = options.application_name("webhook-kit");
        }
        Ok(Self {
            // PgBouncer refuses this start-up parameter unless it is told to ignore it.
            options: options.extra_float_digits(None),
            has_no_statement_cache: (url.query_pairs())
                .any(|(name, value)| name == "statement-cache-capacity" && value == "0"),
        })
    }
}
