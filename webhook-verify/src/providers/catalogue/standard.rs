//! The providers that follow Standard Webhooks.

use webhook_core::{Answer, ConfigError, Field, Provider, ProviderBuilder};

use super::unsigned::gitlab_facts;
use super::{JSON, days, define, hours, minutes, seconds};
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
    variant(name, scheme, Standard::AsSpecified)
}

fn variant(
    name: &str,
    scheme: &HmacScheme,
    keys: Standard,
) -> Result<ProviderBuilder, ConfigError> {
    scheme.provider_by(name, InHeader::new(scheme.layout()?, keys))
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

fn through_svix(name: &str) -> Result<ProviderBuilder, ConfigError> {
    let either = |name, fallback| Header { fallback: Some(fallback), ..Header::new(name) };
    let mut scheme = scheme();
    scheme.signature_header = either("svix-signature", "webhook-signature");
    scheme.timestamp_header = Some(either("svix-timestamp", "webhook-timestamp"));
    scheme.id_header = Some(either("svix-id", "webhook-id"));
    // Svix can be told to send a PUT.
    let scheme = scheme.methods(&["POST", "PUT"]);
    Ok(with_usual_fields(provider(name, &scheme)?).retry_horizon(hours(28)))
}

/// Svix, and any sender that sends through it.
pub fn svix() -> Provider {
    define(|| through_svix("svix"))
}

/// Clerk, which sends through Svix.
pub fn clerk() -> Provider {
    define(|| through_svix("clerk"))
}

/// Resend, which sends through Svix.
pub fn resend() -> Provider {
    define(|| Ok(through_svix("resend")?.event_time(Field::json("/created_at"))))
}

/// OpenAI.
pub fn openai() -> Provider {
    let scheme = scheme().type_pointer("/type").time_pointer("/created_at");
    define(|| Ok(provider("openai", &scheme)?.retry_horizon(hours(72))))
}

/// Anthropic.
pub fn anthropic() -> Provider {
    let scheme = scheme().type_pointer("/data/type").time_pointer("/created_at");
    define(|| provider("anthropic", &scheme))
}

/// Replicate. An event's type is its prediction's status.
pub fn replicate() -> Provider {
    let [ended, started, made] = ["/completed_at", "/started_at", "/created_at"].map(Field::json);
    let scheme = scheme().type_pointer("/status");
    define(|| Ok(provider("replicate", &scheme)?.event_time(ended.or(started).or(made))))
}

/// Supabase's auth hooks. It acts on the answer, so they need inline mode.
pub fn supabase() -> Provider {
    define(|| {
        Ok(variant("supabase", &scheme(), Standard::Supabase)?
            .success(Answer::empty(204))
            .deadline(seconds(5))
            .refusals_are_final()
            .retry_horizon(seconds(5)))
    })
}

/// Polar, with a secret of either of its kinds.
pub fn polar() -> Provider {
    let scheme = scheme().type_pointer("/type").time_pointer("/timestamp");
    define(|| {
        Ok(variant("polar", &scheme, Standard::Polar)?
            .media_types(&[JSON])
            .deadline(seconds(10))
            .retry_horizon(minutes(30))
            // People can resend for 90 days.
            .retention(days(100)))
    })
}

/// GitLab 19 and later with a signing token, which starts with `whsec_`.
pub fn gitlab_signed() -> Provider {
    let signed_time = Some(Field::header("webhook-timestamp"));
    define(|| Ok(gitlab_facts(provider("gitlab_signed", &scheme())?, signed_time)))
}
