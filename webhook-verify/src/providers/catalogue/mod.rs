//! Each provider's rules, without secrets.

#[cfg(feature = "asymmetric")]
mod asymmetric;
mod payments;
mod plain;
mod special;
mod standard;
mod tools;
mod unsigned;

use std::time::Duration;

use webhook_core::{ConfigError, Field, Provider, ProviderBuilder, ReplayWindow};

#[cfg(feature = "asymmetric")]
pub use self::asymmetric::{discord, discord_interactions, sendgrid, wise};
pub use self::payments::{
    airwallex, braintree, checkout, coinbase_commerce, flutterwave, gocardless, mercadopago,
    mollie, paystack, quickbooks, xero,
};
pub use self::plain::{
    adyen_platform, github, lemonsqueezy, meta, mux, paddle, pagerduty, razorpay, shopify, slack,
    square, stripe, workos, zoom,
};
pub use self::special::{adyen, hubspot, linear, mailgun, twilio};
pub use self::standard::{
    anthropic, clerk, gitlab_signed, openai, polar, replicate, resend, standard, supabase, svix,
};
pub use self::tools::{
    bitbucket, calendly, docusign, dropbox, gitea, intercom, line, netlify, notion, sentry, trello,
    twitch, typeform, vercel, woocommerce, zendesk,
};
pub use self::unsigned::{basic, chargebee, gitlab, telegram, token, token_in};

const JSON: &str = "application/json";
const FORM: &str = "application/x-www-form-urlencoded";
const MULTIPART: &str = "multipart/form-data";
const MIB: usize = 1024 * 1024;

fn define(describe: impl FnOnce() -> Result<ProviderBuilder, ConfigError>) -> Provider {
    describe().and_then(ProviderBuilder::build).expect("the tests build every definition")
}

/// The values at these pointers, joined by dots.
fn dotted<const N: usize>(pointers: [&str; N]) -> Field {
    Field::dotted(pointers.map(Field::json))
}

const fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

const fn minutes(count: u64) -> Duration {
    Duration::from_mins(count)
}

const fn hours(count: u64) -> Duration {
    Duration::from_hours(count)
}

const fn days(count: u64) -> Duration {
    hours(24 * count)
}

const fn within(tolerance: Duration) -> ReplayWindow {
    ReplayWindow::new(tolerance)
}
