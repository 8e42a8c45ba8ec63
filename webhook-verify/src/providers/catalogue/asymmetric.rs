//! The providers that sign with a private key. Their secret is the public key.

use webhook_core::{Answer, ConfigError, Field, Provider, ProviderBuilder};

use super::{JSON, MIB, MULTIPART, days, define, hours, minutes, seconds, within};
use crate::providers::handshakes;
use crate::schemes::{Ecdsa, Ed25519, InHeader, Rsa};
use crate::{Encoding, HmacScheme};

fn either_discord(name: &str) -> Result<ProviderBuilder, ConfigError> {
    let scheme = HmacScheme::new("X-Signature-Ed25519", "{timestamp}{body}")
        .timestamp_header("X-Signature-Timestamp")
        .id_pointer("/id");
    let rule = InHeader::new(scheme.layout()?, Ed25519 { prefix: "" });
    Ok(scheme
        .provider_by(name, rule.with_handshake(handshakes::discord))?
        .media_types(&[JSON])
        .tests_refusals()
        .event_time(Field::json("/event/timestamp").or(Field::header("X-Signature-Timestamp")))
        .object_scope([Field::json("/application_id")])
        .event_type(Field::json("/event/type").or(Field::json("/type")))
        // A retry may carry the first time.
        .window(within(minutes(10)))
        .deadline(seconds(3)))
}

/// Discord's webhook events.
pub fn discord() -> Provider {
    define(|| Ok(either_discord("discord")?.success(Answer::empty(204)).retry_horizon(minutes(10))))
}

/// Discord's interactions. Its success answer promises a reply through the callback API.
pub fn discord_interactions() -> Provider {
    define(|| Ok(either_discord("discord_interactions")?.success(Answer::empty(202))))
}

/// SendGrid's event webhook, and its signed Inbound Parse, whose multipart form is one event.
pub fn sendgrid() -> Provider {
    let scheme = HmacScheme::new("X-Twilio-Email-Event-Webhook-Signature", "{timestamp}{body}")
        .encoding(Encoding::Base64)
        .timestamp_header("X-Twilio-Email-Event-Webhook-Timestamp")
        .id_pointer("/sg_event_id")
        .type_pointer("/event");
    define(|| {
        Ok(scheme
            .provider_by("sendgrid", InHeader::new(scheme.layout()?, Ecdsa))?
            .media_types(&[JSON, MULTIPART])
            .max_body(32 * MIB)
            .batch("")?
            // Its sample events all have the name of the field as their id.
            .placeholder_ids("sg_event_id")
            .event_time(Field::json("/timestamp"))
            // A retry may carry the first time.
            .window(within(hours(24)))
            .retry_horizon(hours(24)))
    })
}

/// Wise. One key signs for all its customers, so a source must tie events to you with
/// [`Source::require`](webhook_core::Source::require).
pub fn wise() -> Provider {
    let scheme = HmacScheme::new("X-Signature-SHA256", "{body}")
        .encoding(Encoding::Base64)
        .id_header("X-Delivery-Id")
        .type_pointer("/event_type");
    define(|| {
        Ok(scheme
            .provider_by("wise", InHeader::new(scheme.layout()?, Rsa))?
            .unique_bodies()
            .object_scope([Field::json("/data/resource/profile_id")])
            .media_types(&[JSON])
            .event_time(Field::json("/data/occurred_at").or(Field::json("/sent_at")))
            .signs_for_everyone("X-Test-Notification")
            .keep_headers(&["X-Test-Notification"])
            .deadline(seconds(5))
            .retry_horizon(days(14)))
    })
}
