//! The most used providers that an [`HmacScheme`] describes.

use webhook_core::{Answer, Field, Provider};

use super::{FORM, JSON, MIB, days, define, hours, minutes, seconds, within};
use crate::providers::handshakes;
use crate::{Encoding, HmacScheme, SecretEncoding, TimeUnit};

/// Adyen's platform and management webhooks, which sign the whole body.
pub fn adyen_platform() -> Provider {
    define(|| {
        Ok(HmacScheme::new("HmacSignature", "{body}")
            .encoding(Encoding::Base64)
            .secret_encoding(SecretEncoding::Hex)
            .type_pointer("/type")
            .provider("adyen_platform")?
            .event_time(Field::json("/timestamp").or(Field::json("/createdAt")))
            .unique_bodies()
            .object_scope(["/environment", "/data/balancePlatform"].map(Field::json))
            .media_types(&[JSON])
            .success(Answer::new(200, "text/plain", "[accepted]"))
            .deadline(seconds(10))
            .retry_horizon(days(30))
            .retention(days(45)))
    })
}

/// GitHub.
pub fn github() -> Provider {
    define(|| {
        Ok(HmacScheme::new("X-Hub-Signature-256", "{body}")
            .prefix("sha256=")
            .id_header("X-GitHub-Delivery")
            .provider("github")?
            // Each app or hook that an event is sent to gets it under the same delivery id.
            .id_scope([Field::header("X-GitHub-Hook-ID")])
            .object_scope([Field::header("X-GitHub-Hook-ID"), Field::json("/repository/id")])
            .secret_headers(&["X-Hub-Signature"])
            .media_types(&[JSON, FORM])
            .max_body(25 * MIB)
            .event_type(Field::dotted([Field::header("X-GitHub-Event"), Field::json("/action")]))
            .delivery_id(Field::header("X-GitHub-Delivery"))
            .keep_headers(&["X-GitHub-Event", "X-GitHub-Hook-ID"])
            .keep_headers(&["X-GitHub-Hook-Installation-Target-Type"])
            .keep_headers(&["X-GitHub-Hook-Installation-Target-ID"])
            .deadline(seconds(10)))
    })
}

/// Lemon Squeezy.
pub fn lemonsqueezy() -> Provider {
    define(|| {
        Ok(HmacScheme::new("X-Signature", "{body}")
            .time_pointer("/data/attributes/updated_at")
            .provider("lemonsqueezy")?
            .unique_bodies()
            .object_scope(["/data/attributes/store_id", "/meta/test_mode"].map(Field::json))
            .media_types(&[JSON])
            .event_type(Field::json("/meta/event_name").or(Field::header("X-Event-Name")))
            .retry_horizon(seconds(155)))
    })
}

/// Meta: WhatsApp, Messenger, Instagram and the Graph API. Its handshake needs the source's
/// verify token. A request stays one event, since its updates need their envelope.
pub fn meta() -> Provider {
    let whatsapp = |list| Field::json(format!("/entry/0/changes/0/value/{list}/0/timestamp"));
    define(|| {
        Ok(HmacScheme::new("X-Hub-Signature-256", "{body}")
            .prefix("sha256=")
            .type_pointer("/object")
            .provider("meta")?
            .unique_bodies()
            .object_scope([Field::json("/entry/0/id")])
            .secret_headers(&["X-Hub-Signature"])
            .methods(&["GET", "POST"])
            .challenge(handshakes::meta)
            .media_types(&[JSON])
            .event_time(
                Field::json("/entry/0/time").or(whatsapp("messages")).or(whatsapp("statuses")),
            )
            .deadline(seconds(5))
            .disables_after(hours(1))
            .retry_horizon(hours(36)))
    })
}

/// Mux.
pub fn mux() -> Provider {
    define(|| {
        Ok(like_stripe("Mux-Signature")
            .provider("mux")?
            .object_scope([Field::json("/environment/id")])
            .media_types(&[JSON])
            .event_time(Field::json("/created_at"))
            .deadline(seconds(5))
            .retry_horizon(hours(24)))
    })
}

/// Paddle Billing.
pub fn paddle() -> Provider {
    define(|| {
        Ok(HmacScheme::new("Paddle-Signature", "{timestamp}:{body}")
            .prefix("h1=")
            .separator(";")
            .timestamp_prefix("ts=")
            .id_pointer("/event_id")
            .type_pointer("/event_type")
            .provider("paddle")?
            .media_types(&[JSON])
            .event_time(Field::json("/occurred_at"))
            .delivery_id(Field::json("/notification_id"))
            // Paddle's own 5 s would refuse authentic events over a small clock error.
            .window(within(minutes(1)))
            .deadline(seconds(5))
            .retry_horizon(days(3))
            .retention(days(100)))
    })
}

/// PagerDuty, version 3.
pub fn pagerduty() -> Provider {
    define(|| {
        Ok(HmacScheme::new("X-PagerDuty-Signature", "{body}")
            .prefix("v1=")
            .separator(",")
            .id_pointer("/event/id")
            .type_pointer("/event/event_type")
            .provider("pagerduty")?
            .media_types(&[JSON])
            .event_time(Field::json("/event/occurred_at"))
            .delivery_id(Field::header("X-Webhook-Id"))
            .deadline(seconds(5))
            .refusals_are_final()
            .retry_horizon(hours(48)))
    })
}

/// Razorpay.
pub fn razorpay() -> Provider {
    define(|| {
        Ok(HmacScheme::new("X-Razorpay-Signature", "{body}")
            .id_header("X-Razorpay-Event-Id")
            .type_pointer("/event")
            .provider("razorpay")?
            .unique_bodies()
            .object_scope([Field::json("/account_id")])
            .disables_after(hours(24))
            .media_types(&[JSON])
            .event_time(Field::json("/created_at"))
            .deadline(seconds(5))
            .retry_horizon(hours(24)))
    })
}

/// Shopify, under both its families of header names.
pub fn shopify() -> Provider {
    let either = |name: &str| {
        Field::header(format!("Shopify-{name}")).or(Field::header(format!("X-Shopify-{name}")))
    };
    let mut scheme = HmacScheme::new("X-Shopify-Hmac-Sha256", "{body}")
        .encoding(Encoding::Base64)
        .id_header("X-Shopify-Webhook-Id");
    scheme.signature_header.preferred = Some("Shopify-Hmac-Sha256");
    let id = Field::header("Shopify-Webhook-Id")
        .beside_header("Shopify-Hmac-Sha256")
        .or(Field::header("X-Shopify-Webhook-Id"));
    define(|| {
        Ok(scheme
            .provider("shopify")?
            .object_scope([either("Shop-Domain")])
            .media_types(&[JSON, "application/xml", "text/xml"])
            .event_id(id)
            .event_type(Field::dotted([either("Topic"), Field::header("Shopify-Action")]))
            .event_time(either("Triggered-At"))
            .keep_headers(&["X-Shopify-Shop-Domain", "X-Shopify-Topic", "X-Shopify-API-Version"])
            .keep_headers(&["X-Shopify-Event-Id", "X-Shopify-Triggered-At"])
            .keep_headers(&["Shopify-Shop-Domain", "Shopify-Topic", "Shopify-API-Version"])
            .keep_headers(&["Shopify-Event-Id", "Shopify-Triggered-At"])
            .keep_headers(&["Shopify-Action", "Shopify-Handle"])
            .deadline(seconds(5))
            .retry_horizon(hours(4)))
    })
}

/// Slack: events, commands and interactions.
pub fn slack() -> Provider {
    let scheme =
        like_slack("X-Slack-Signature", "X-Slack-Request-Timestamp").id_pointer("/event_id");
    let team = Field::json("/team_id").or(Field::json("/team/id")).or(Field::form("team_id"));
    define(|| {
        Ok(scheme
            .provider_by("slack", scheme.rule()?.with_handshake(handshakes::slack))?
            .probe(handshakes::slack_ssl_check)
            // Two apps in one workspace get a message under the same event id.
            .id_scope([Field::json("/api_app_id")])
            .object_scope([team, Field::json("/api_app_id").or(Field::form("api_app_id"))])
            .media_types(&[JSON, FORM])
            .event_type(
                Field::json("/event/type").or(Field::json("/type")).or(Field::form("command")),
            )
            .event_time(Field::json("/event_time"))
            .retry_header("X-Slack-Retry-Num")
            .keep_headers(&["X-Slack-Retry-Num", "X-Slack-Retry-Reason"])
            .deadline(seconds(3))
            .retry_horizon(minutes(6)))
    })
}

/// Square. It signs the URL exactly as it was registered.
pub fn square() -> Provider {
    define(|| {
        Ok(HmacScheme::new("x-square-hmacsha256-signature", "{url}{body}")
            .encoding(Encoding::Base64)
            .id_pointer("/event_id")
            .type_pointer("/type")
            .provider("square")?
            .object_scope([Field::json("/merchant_id"), Field::header("square-environment")])
            .secret_headers(&["x-square-signature"])
            .media_types(&[JSON])
            .event_time(Field::json("/created_at"))
            .retry_header("square-retry-number")
            .keep_headers(&["square-environment", "square-initial-delivery-timestamp"])
            .keep_headers(&["square-retry-number", "square-retry-reason"])
            .deadline(seconds(10))
            .retry_horizon(hours(24)))
    })
}

/// Stripe, with snapshot or thin events.
pub fn stripe() -> Provider {
    define(|| {
        Ok(like_stripe("Stripe-Signature")
            .provider("stripe")?
            // Test events have ids such as `evt_00000000000000` or `charge.expired_00000000000000`.
            .placeholder_ids("_00000000000000")
            .renewed_members(&["pending_webhooks"])
            .object_scope([
                Field::json("/account").or(Field::json("/context")),
                Field::json("/livemode"),
            ])
            .media_types(&[JSON])
            .event_time(Field::json("/created"))
            .retry_horizon(days(3))
            // Its command line resends for 30 days.
            .retention(days(45)))
    })
}

/// WorkOS.
pub fn workos() -> Provider {
    define(|| {
        Ok(like_stripe("WorkOS-Signature")
            .separator(", ")
            .time_unit(TimeUnit::Milliseconds)
            .type_pointer("/event")
            .provider("workos")?
            .media_types(&[JSON])
            .event_time(Field::json("/created_at"))
            .window(within(minutes(3)))
            .retry_horizon(days(3)))
    })
}

/// Zoom.
pub fn zoom() -> Provider {
    let scheme = like_slack("x-zm-signature", "x-zm-request-timestamp").type_pointer("/event");
    define(|| {
        Ok(scheme
            .provider_by("zoom", scheme.rule()?.with_handshake(handshakes::zoom))?
            .object_scope([Field::json("/payload/account_id")])
            .media_types(&[JSON])
            .event_time(Field::json("/event_ts"))
            .delivery_id(Field::header("x-zm-request-id"))
            // Its last retry starts after 85 minutes of waits, and may carry the first time.
            .window(within(minutes(90)))
            .deadline(seconds(3))
            .refusals_are_final()
            .retry_horizon(minutes(85)))
    })
}

fn like_stripe(header: &'static str) -> HmacScheme {
    HmacScheme::new(header, "{timestamp}.{body}")
        .prefix("v1=")
        .separator(",")
        .timestamp_prefix("t=")
        .id_pointer("/id")
        .type_pointer("/type")
}

fn like_slack(signature: &'static str, timestamp: &'static str) -> HmacScheme {
    HmacScheme::new(signature, "v0:{timestamp}:{body}").prefix("v0=").timestamp_header(timestamp)
}
