//! Developer tools, messengers and other services.

use webhook_core::{Field, Provider};

use super::{FORM, JSON, days, define, hours, minutes, seconds, within};
use crate::hmac_scheme::METHODS;
use crate::providers::handshakes;
use crate::schemes::{InHeader, Netlify};
use crate::{Encoding, Hash, HmacScheme, TimeUnit};

/// Bitbucket Cloud and Data Center.
pub fn bitbucket() -> Provider {
    define(|| {
        Ok(HmacScheme::new("X-Hub-Signature", "{body}")
            .prefix("sha256=")
            .id_header("X-Request-UUID")
            .type_header("X-Event-Key")
            .provider("bitbucket")?
            .media_types(&[JSON])
            .event_id(Field::header("X-Request-UUID").or(Field::header("X-Request-Id")))
            .id_scope([Field::header("X-Hook-UUID")])
            .object_scope([Field::json("/repository/uuid")])
            .keep_headers(&["X-Event-Key", "X-Hook-UUID", "X-Attempt-Number"])
            .retry_horizon(minutes(1)))
    })
}

/// Calendly.
pub fn calendly() -> Provider {
    define(|| {
        Ok(HmacScheme::new("Calendly-Webhook-Signature", "{timestamp}.{body}")
            .prefix("v1=")
            .separator(",")
            .timestamp_prefix("t=")
            .type_pointer("/event")
            .time_pointer("/created_at")
            .provider("calendly")?
            .media_types(&[JSON])
            .window(within(minutes(3)))
            .disables_after(hours(24))
            .retry_horizon(hours(24)))
    })
}

/// Docusign Connect, with a signature for each of the account's keys.
pub fn docusign() -> Provider {
    define(|| {
        Ok(HmacScheme::new("X-DocuSign-Signature-1", "{body}")
            .numbered_headers()
            .encoding(Encoding::Base64)
            .type_pointer("/event")
            .time_pointer("/generatedDateTime")
            .provider("docusign")?
            .media_types(&[JSON, "application/xml", "text/xml"])
            .renewed_members(&["retryCount"])
            .object_scope([Field::json("/data/accountId")])
            .retry_horizon(days(2)))
    })
}

/// Dropbox. Later changes have the same bytes, so every request is a new event.
pub fn dropbox() -> Provider {
    define(|| {
        Ok(HmacScheme::new("X-Dropbox-Signature", "{body}")
            .provider("dropbox")?
            .never_deduplicated()
            .methods(&["GET", "POST"])
            .probe(handshakes::dropbox)
            .media_types(&[JSON])
            .deadline(seconds(10))
            .retry_horizon(minutes(10)))
    })
}

/// Gitea and Forgejo, which sign the JSON text, also where it comes in a form or a query.
pub fn gitea() -> Provider {
    define(|| {
        Ok(HmacScheme::new("X-Gitea-Signature", "{payload}")
            .id_header("X-Gitea-Delivery")
            .provider("gitea")?
            .secret_headers(&["X-Gogs-Signature", "X-Forgejo-Signature"])
            .secret_headers(&["X-Hub-Signature", "X-Hub-Signature-256"])
            .methods(&["GET", "POST"])
            .media_types(&[JSON, FORM])
            .event_type(Field::dotted([Field::header("X-Gitea-Event"), Field::json("/action")]))
            .object_scope([Field::json("/repository/id")])
            .keep_headers(&["X-Gitea-Event", "X-Gitea-Event-Type"])
            .deadline(seconds(5)))
    })
}

/// Intercom. Its secret is the app's client secret.
pub fn intercom() -> Provider {
    define(|| {
        Ok(HmacScheme::new("X-Hub-Signature", "{body}")
            .prefix("sha1=")
            .hash(Hash::Sha1)
            .id_pointer("/id")
            .type_pointer("/topic")
            .time_pointer("/created_at")
            .provider("intercom")?
            .media_types(&[JSON])
            .renewed_members(&["delivery_attempts"])
            .object_scope([Field::json("/app_id")])
            .sends_probes()
            .deadline(seconds(5))
            .retry_horizon(minutes(1)))
    })
}

/// LINE's Messaging API. It retries only where that is switched on.
pub fn line() -> Provider {
    define(|| {
        Ok(HmacScheme::new("x-line-signature", "{body}")
            .encoding(Encoding::Base64)
            .batch_pointer("/events")
            .id_pointer("/webhookEventId")
            .type_pointer("/type")
            .time_pointer("/timestamp")
            .provider("line")?
            .media_types(&[JSON])
            .deadline(seconds(2)))
    })
}

/// Netlify's deploy notifications.
pub fn netlify() -> Provider {
    let scheme = HmacScheme::new("X-Webhook-Signature", "{body}")
        .type_header("X-Netlify-Event")
        .type_pointer("/state")
        .time_pointer("/updated_at");
    define(|| {
        Ok(scheme
            .provider_by("netlify", InHeader::new(scheme.layout()?, Netlify))?
            .media_types(&[JSON])
            // One state of a deploy can be sent for several kinds of event.
            .telling_headers(&["X-Netlify-Event"])
            .object_scope([Field::json("/site_id")])
            .keep_headers(&["X-Netlify-Event"]))
    })
}

/// Notion. Its secret is the subscription's verification token.
pub fn notion() -> Provider {
    define(|| {
        Ok(HmacScheme::new("X-Notion-Signature", "{body}")
            .prefix("sha256=")
            .id_pointer("/id")
            .type_pointer("/type")
            .time_pointer("/timestamp")
            .provider("notion")?
            .probe(handshakes::notion)
            .media_types(&[JSON])
            .object_scope([Field::json("/workspace_id")])
            .retry_horizon(hours(24)))
    })
}

/// Sentry's integration platform. Its secret is the client secret.
pub fn sentry() -> Provider {
    define(|| {
        Ok(HmacScheme::new("Sentry-Hook-Signature", "{body}")
            .provider("sentry")?
            .media_types(&[JSON])
            .telling_headers(&["Sentry-Hook-Resource"])
            .event_type(Field::dotted([
                Field::header("Sentry-Hook-Resource"),
                Field::json("/action"),
            ]))
            .delivery_id(Field::header("Request-ID"))
            .object_scope([Field::json("/installation/uuid")])
            .keep_headers(&["Sentry-Hook-Resource", "Sentry-Hook-Timestamp"])
            .deadline(seconds(1))
            .refusals_are_final()
            .retry_horizon(minutes(15)))
    })
}

/// Trello. It signs the URL exactly as it was registered.
pub fn trello() -> Provider {
    define(|| {
        Ok(HmacScheme::new("X-Trello-Webhook", "{body}{url}")
            .hash(Hash::Sha1)
            .encoding(Encoding::Base64)
            .id_pointer("/action/id")
            .type_pointer("/action/type")
            .time_pointer("/action/date")
            .provider("trello")?
            .media_types(&[JSON])
            // Hooks on a board and on one of its cards get the same action.
            .id_scope([Field::json("/model/id")])
            .sends_probes()
            .retry_horizon(minutes(3)))
    })
}

/// Twitch's EventSub.
pub fn twitch() -> Provider {
    let scheme = HmacScheme::new("Twitch-Eventsub-Message-Signature", "{id}{timestamp}{body}")
        .prefix("sha256=")
        .id_header("Twitch-Eventsub-Message-Id")
        .timestamp_header("Twitch-Eventsub-Message-Timestamp")
        .time_unit(TimeUnit::Rfc3339)
        .type_pointer("/subscription/type");
    define(|| {
        Ok(scheme
            .provider_by("twitch", scheme.rule()?.with_handshake(handshakes::twitch))?
            .media_types(&[JSON])
            .retry_header("Twitch-Eventsub-Message-Retry")
            .keep_headers(&["Twitch-Eventsub-Message-Type"])
            .window(within(minutes(10)))
            .deadline(seconds(3)))
    })
}

/// Typeform.
pub fn typeform() -> Provider {
    define(|| {
        Ok(HmacScheme::new("Typeform-Signature", "{body}")
            .prefix("sha256=")
            .encoding(Encoding::Base64)
            .id_pointer("/event_id")
            .type_pointer("/event_type")
            .time_pointer("/form_response/submitted_at")
            .provider("typeform")?
            .media_types(&[JSON])
            .deadline(seconds(30))
            .retry_horizon(hours(11)))
    })
}

/// Vercel.
pub fn vercel() -> Provider {
    define(|| {
        Ok(HmacScheme::new("x-vercel-signature", "{body}")
            .hash(Hash::Sha1)
            .id_pointer("/id")
            .type_pointer("/type")
            .time_pointer("/createdAt")
            .provider("vercel")?
            .media_types(&[JSON])
            .object_scope([Field::json("/payload/team/id")])
            .deadline(seconds(30))
            .retry_horizon(hours(24)))
    })
}

/// WooCommerce.
pub fn woocommerce() -> Provider {
    define(|| {
        Ok(HmacScheme::new("X-WC-Webhook-Signature", "{body}")
            .encoding(Encoding::Base64)
            .type_header("X-WC-Webhook-Topic")
            .time_pointer("/date_modified_gmt")
            .provider("woocommerce")?
            .probe(handshakes::woocommerce)
            .media_types(&[JSON, FORM])
            // The delivery id is made of the hook and the second, so it is no id by itself.
            .telling_headers(&[
                "X-WC-Webhook-Source",
                "X-WC-Webhook-Topic",
                "X-WC-Webhook-Delivery-ID",
            ])
            .delivery_id(Field::header("X-WC-Webhook-Delivery-ID"))
            .object_scope(["X-WC-Webhook-Source", "X-WC-Webhook-Resource"].map(Field::header))
            .keep_headers(&["X-WC-Webhook-Source", "X-WC-Webhook-Topic", "X-WC-Webhook-ID"])
            .deadline(seconds(60)))
    })
}

/// Zendesk. For a trigger, the customer chooses the method and the body.
pub fn zendesk() -> Provider {
    define(|| {
        Ok(HmacScheme::new("X-Zendesk-Webhook-Signature", "{timestamp}{body}")
            .encoding(Encoding::Base64)
            .timestamp_header("X-Zendesk-Webhook-Signature-Timestamp")
            .time_unit(TimeUnit::Rfc3339)
            .id_header("X-Zendesk-Webhook-Invocation-Id")
            .type_pointer("/type")
            .provider("zendesk")?
            .methods(&METHODS)
            .id_scope(["X-Zendesk-Account-Id", "X-Zendesk-Webhook-Id"].map(Field::header))
            .object_scope([Field::header("X-Zendesk-Account-Id")])
            .event_time(
                Field::json("/time").or(Field::header("X-Zendesk-Webhook-Signature-Timestamp")),
            )
            .keep_headers(&["X-Zendesk-Account-Id", "X-Zendesk-Webhook-Id"])
            // It states no window, and a retry may carry the first time.
            .window(within(hours(1)))
            .deadline(seconds(12))
            .refusals_are_final()
            .retry_horizon(minutes(1)))
    })
}
