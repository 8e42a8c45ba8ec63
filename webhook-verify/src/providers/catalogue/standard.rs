//! The providers that follow Standard Webhooks.

use webhook_core::{ConfigError, Field, Provider, ProviderBuilder};

use super::special::gitlab_facts;
use super::{days, define, hours};
use crate::layout::Header;
use crate::schemes::{InHeader, Standard};
use crate::{Encoding, HmacScheme};

fn scheme() -> HmacScheme {
    HmacScheme::new("webhook-signature", "{id}.{timestamp}.{body}")
        .prefix("v1,")
        .separator(" ")
        .encoding(Encoding::Base64)
        .timestamp_header("webhook-timestamp")
        .id_header("webhook-id")
}

fn provider(name: &str, scheme: &HmacScheme) -> Result<ProviderBuilder, ConfigError> {
    scheme.provider_by(name, InHeader::new(scheme.layout()?, Standard))
}

fn with_usual_fields(provider: ProviderBuilder) -> ProviderBuilder {
    provider
        .event_type(Field::json("/type"))
        .event_time(Field::json("/timestamp"))
        // Svix, which sends for many, lets people resend for 90 days.
        .retention(days(100))
}

/// Any sender that follows Standard Webhooks, with `v1` (HMAC) or `v1a` (Ed25519) signatures.
pub fn standard() -> Provider {
    define(|| Ok(with_usual_fields(provider("standard", &scheme())?).retry_horizon(hours(76))))
}

/// Svix, and those who send through it, such as Clerk and Resend.
pub fn svix() -> Provider {
    let either = |name, fallback| Header { fallback: Some(fallback), ..Header::new(name) };
    let mut scheme = scheme();
    scheme.signature_header = either("svix-signature", "webhook-signature");
    scheme.timestamp_header = Some(either("svix-timestamp", "webhook-timestamp"));
    scheme.id_header = Some(either("svix-id", "webhook-id"));
    define(|| Ok(with_usual_fields(provider("svix", &scheme)?).retry_horizon(hours(28))))
}

/// GitLab 19 and later with a signing token, which starts with `whsec_`.
pub fn gitlab_signed() -> Provider {
    define(|| Ok(gitlab_facts(provider("gitlab_signed", &scheme())?)))
}
