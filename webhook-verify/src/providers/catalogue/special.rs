//! The providers whose rules a template cannot describe.

use webhook_core::{Answer, Coverage, Field, Provider};

use super::{FORM, JSON, MIB, MULTIPART, days, define, hours, minutes, seconds, within};
use crate::content::Part;
use crate::schemes::{Adyen, Linear, Mailgun, Rule, Twilio};
use crate::{Encoding, HmacScheme, TimeUnit};

/// Adyen's standard webhooks, in JSON. Only eight fields of each item are signed.
pub fn adyen() -> Provider {
    let field = |name: &str| Field::json(format!("/NotificationRequestItem/{name}"));
    let signed = [
        "pspReference",
        "originalReference",
        "merchantAccountCode",
        "merchantReference",
        "amount/value",
        "amount/currency",
        "eventCode",
        "success",
    ];
    define(|| {
        Ok(Provider::builder("adyen", Adyen.into_scheme(), Coverage::NOTHING.and_id())
            .media_types(&[JSON])
            .batch("/notificationItems")?
            .key_parts(signed.map(field))
            .object_scope([field("merchantAccountCode")])
            .event_type(field("eventCode"))
            .event_time(field("eventDate"))
            // Webhooks that were set up before May 2024 need this body.
            .success(Answer::new(200, "text/plain", "[accepted]"))
            .deadline(seconds(10))
            .retry_horizon(days(30))
            .retention(days(45)))
    })
}

/// HubSpot, with version 3 signatures. It signs the URL. Apps send batches, and workflows one
/// object or a `GET`.
pub fn hubspot() -> Provider {
    let scheme = HmacScheme::new("X-HubSpot-Signature-v3", "{method}{url}{body}{timestamp}")
        .encoding(Encoding::Base64)
        .timestamp_header("X-HubSpot-Request-Timestamp")
        .time_unit(TimeUnit::Milliseconds)
        .id_pointer("/eventId");
    // These fields alone are not unique either, but format 1 stored events under them.
    let key = [
        "/eventId",
        "/portalId",
        "/subscriptionId",
        "/objectId",
        "/occurredAt",
        "/subscriptionType",
        "/eventType",
        "/objectTypeId",
        "/propertyName",
        "/propertyValue",
        "/associationType",
        "/fromObjectId",
        "/toObjectId",
        "/messageId",
    ];
    define(|| {
        let mut rule = scheme.rule()?;
        rule.layout.content.0 = vec![Part::Method, Part::DecodedUrl, Part::Body, Part::Timestamp];
        Ok(scheme
            .provider_by("hubspot", rule)?
            .secret_headers(&["X-HubSpot-Signature"])
            .media_types(&[JSON])
            .methods(&["GET", "POST"])
            .optional_batch("")?
            // Apps retry any failure, but workflows no 4xx except 429.
            .refusals_are_final()
            .key_parts(key.map(Field::json))
            .ids_repeat()
            // A workflow sends the same bytes each time that it runs, but for a custom action's id.
            .repeats_bodies_without(Field::json("/callbackId"))
            .renewed_members(&["attemptNumber"])
            .object_scope([Field::json("/portalId")])
            .event_type(Field::json("/subscriptionType").or(Field::json("/eventType")))
            .event_time(Field::json("/occurredAt"))
            .deadline(seconds(5))
            .retry_horizon(hours(24)))
    })
}

/// Linear. Its signed time is in the body.
pub fn linear() -> Provider {
    let scheme = HmacScheme::new("Linear-Signature", "{body}").id_header("Linear-Delivery");
    let kind = Field::dotted([Field::json("/type"), Field::json("/action")]);
    define(|| {
        Ok(Provider::builder(
            "linear",
            Linear(scheme.rule()?).into_scheme(),
            Coverage::BODY.and_time(),
        )
        .secret_headers(&["Linear-Signature"])
        .known_headers(&["Linear-Timestamp"])
        .unique_bodies()
        .object_scope([Field::json("/organizationId")])
        .media_types(&[JSON])
        .event_id(Field::header("Linear-Delivery"))
        .delivery_id(Field::header("Linear-Delivery"))
        .event_type(kind.or(Field::header("Linear-Event")))
        .event_time(Field::json("/createdAt"))
        .window(within(minutes(1)))
        .deadline(seconds(5))
        .retry_horizon(hours(7)))
    })
}

/// Mailgun. It signs a time and a token, and **not the event**.
pub fn mailgun() -> Provider {
    let field = |name: &str| Field::json(format!("/event-data/{name}"));
    define(|| {
        Ok(Provider::builder("mailgun", Mailgun.into_scheme(), Coverage::NOTHING.and_time())
            .media_types(&[JSON, FORM, MULTIPART])
            // A route posts whole messages, of up to 25 MB.
            .max_body(32 * MIB)
            .event_id(field("id"))
            // The id may be unique only within a day.
            .key_parts(["id", "timestamp", "event"].map(field))
            .single_use_token(Field::json("/signature/token").or(Field::form("token")))
            .event_type(field("event").or(Field::form("event")))
            .event_time(field("timestamp").or(Field::form("timestamp")))
            .window(within(minutes(15)))
            .rejection(Answer::empty(406))
            .retry_horizon(hours(8)))
    })
}

/// Twilio, with an auth token or a shared key. It signs the URL.
pub fn twilio() -> Provider {
    define(|| {
        Ok(Provider::builder("twilio", Twilio.into_scheme(), Coverage::BODY)
            .secret_headers(&[Twilio::SIGNATURE])
            .known_headers(&[Twilio::SETTINGS])
            .signs_url()
            .methods(&["GET", "POST"])
            .media_types(&[FORM, JSON])
            .event_id(Field::header(Twilio::ID))
            .object_scope([Field::form("AccountSid")])
            // Calls and messages expect TwiML. This reply asks for nothing.
            .success(Answer::new(200, "text/xml", "<Response/>"))
            .event_time(Field::form("Timestamp"))
            .refusals_are_final()
            .retry_horizon(seconds(15)))
    })
}
