//! Payment and accounting services.

use webhook_core::{Coverage, Field, Provider};

use super::{FORM, JSON, days, define, dotted, hours, minutes, seconds, within};
use crate::schemes::{Braintree, InHeader, MercadoPago, Rule};
use crate::{Encoding, Hash, HmacScheme, TimeUnit};

/// Airwallex.
pub fn airwallex() -> Provider {
    define(|| {
        Ok(HmacScheme::new("x-signature", "{timestamp}{body}")
            .timestamp_header("x-timestamp")
            .time_unit(TimeUnit::Milliseconds)
            .id_pointer("/id")
            .type_pointer("/name")
            .time_pointer("/created_at")
            .provider("airwallex")?
            .media_types(&[JSON])
            .object_scope([Field::json("/account_id").or(Field::json("/org_id"))])
            .retry_horizon(days(3)))
    })
}

/// Braintree. Its secret is the API's public key, a colon and its private key.
pub fn braintree() -> Provider {
    define(|| {
        Ok(Provider::builder("braintree", Braintree.into_scheme(), Coverage::BODY)
            .methods(&["GET", "POST"])
            .probe(Braintree::challenge)
            .media_types(&[FORM])
            .key_parts([Field::computed("the XML in bt_payload", Braintree::xml)])
            .unique_bodies()
            .event_type(Field::computed("kind, in the XML", |it| Braintree::element(it, "kind")))
            .event_time(Field::computed("timestamp, in the XML", |it| {
                Braintree::element(it, "timestamp")
            }))
            .deadline(seconds(30))
            .retry_horizon(hours(24)))
    })
}

/// Checkout.com.
pub fn checkout() -> Provider {
    define(|| {
        Ok(HmacScheme::new("Cko-Signature", "{body}")
            .id_pointer("/id")
            .type_pointer("/type")
            .provider("checkout")?
            .media_types(&[JSON])
            .event_time(Field::json("/created_on").or(Field::json("/timestamp")))
            .deadline(seconds(10))
            .retry_horizon(hours(30)))
    })
}

/// Coinbase Commerce, with its charges. The Business Checkouts API is another product.
pub fn coinbase_commerce() -> Provider {
    define(|| {
        Ok(HmacScheme::new("X-CC-Webhook-Signature", "{body}")
            .id_pointer("/event/id")
            .type_pointer("/event/type")
            .time_pointer("/event/created_at")
            .provider("coinbase_commerce")?
            .media_types(&[JSON])
            .delivery_id(Field::json("/id"))
            .retry_horizon(days(3)))
    })
}

/// Flutterwave, version 4. For version 3, see [`token_in`](super::token_in).
pub fn flutterwave() -> Provider {
    define(|| {
        Ok(HmacScheme::new("flutterwave-signature", "{body}")
            .encoding(Encoding::Base64)
            .id_pointer("/id")
            .type_pointer("/type")
            .time_pointer("/timestamp")
            .provider("flutterwave")?
            .media_types(&[JSON])
            .secret_headers(&["verif-hash"])
            .deadline(seconds(60))
            .retry_horizon(minutes(90)))
    })
}

/// GoCardless.
pub fn gocardless() -> Provider {
    define(|| {
        Ok(HmacScheme::new("Webhook-Signature", "{body}")
            .batch_pointer("/events")
            .id_pointer("/id")
            .time_pointer("/created_at")
            .provider("gocardless")?
            .media_types(&[JSON])
            .event_type(dotted(["/resource_type", "/action"]))
            .object_scope([Field::json("/links/organisation")])
            .deadline(seconds(10))
            // Its first three retries take this long. The span of all eight is not stated.
            .retry_horizon(minutes(13)))
    })
}

/// Mercado Pago. It signs the query's `data.id`, and **not the body**.
pub fn mercadopago() -> Provider {
    let scheme = HmacScheme::new("x-signature", "{timestamp}")
        .prefix("v1=")
        .separator(",")
        .timestamp_prefix("ts=")
        .time_unit(TimeUnit::Either)
        .id_header(MercadoPago::REQUEST_ID)
        .time_pointer("/date_created");
    define(|| {
        Ok(scheme
            .provider_by("mercadopago", InHeader::new(scheme.layout()?, MercadoPago))?
            .signs_query()
            .media_types(&[JSON])
            .event_id(Field::json("/id"))
            .delivery_id(Field::header(MercadoPago::REQUEST_ID))
            // Nothing says that the id is unique.
            .key_parts([
                Field::json("/id"),
                Field::json("/type"),
                Field::json("/action"),
                Field::computed("data.id in the query", MercadoPago::resource),
            ])
            .single_use_token(Field::header(MercadoPago::REQUEST_ID))
            .event_type(Field::json("/action").or(Field::json("/type")))
            .object_scope(["/user_id", "/live_mode"].map(Field::json))
            // A retry may carry the first time, and retries can go on for over four days.
            .window(within(days(7)))
            // A first try is given 22 s.
            .deadline(seconds(5))
            .retry_horizon(days(4)))
    })
}

/// Mollie's next-generation webhooks. Its classic ones are unsigned, and are refused.
pub fn mollie() -> Provider {
    define(|| {
        Ok(HmacScheme::new("X-Mollie-Signature", "{body}")
            .prefix("sha256=")
            .prefix_is_optional()
            .id_pointer("/id")
            .type_pointer("/type")
            .time_pointer("/createdAt")
            .provider("mollie")?
            .media_types(&[JSON])
            .retry_horizon(hours(26)))
    })
}

/// Paystack. Its secret is the account's secret API key.
pub fn paystack() -> Provider {
    define(|| {
        Ok(HmacScheme::new("x-paystack-signature", "{body}")
            .hash(Hash::Sha512)
            .type_pointer("/event")
            .provider("paystack")?
            .media_types(&[JSON])
            .object_scope([Field::json("/data/domain")])
            .deadline(seconds(30))
            .retry_horizon(hours(72)))
    })
}

/// QuickBooks Online. A request in its legacy envelope stays one event.
pub fn quickbooks() -> Provider {
    define(|| {
        Ok(HmacScheme::new("intuit-signature", "{body}")
            .encoding(Encoding::Base64)
            .batch_pointer("")
            .id_pointer("/id")
            .type_pointer("/type")
            .time_pointer("/time")
            .provider("quickbooks")?
            .media_types(&[
                JSON,
                "application/cloudevents+json",
                "application/cloudevents-batch+json",
            ])
            .id_scope(["/source", "/intuitaccountid"].map(Field::json))
            .object_scope([Field::json("/intuitaccountid")])
            .deadline(seconds(3))
            .retry_horizon(hours(24)))
    })
}

/// Xero. Its "intent to receive" is an empty batch, and some bad signatures.
pub fn xero() -> Provider {
    define(|| {
        Ok(HmacScheme::new("x-xero-signature", "{body}")
            .encoding(Encoding::Base64)
            .batch_pointer("/events")
            .time_pointer("/eventDateUtc")
            .provider("xero")?
            .media_types(&[JSON])
            .key_parts(
                ["/eventDateUtc", "/tenantId", "/resourceId", "/eventCategory", "/eventType"]
                    .map(Field::json),
            )
            .unique_bodies()
            .event_type(dotted(["/eventCategory", "/eventType"]))
            .object_scope([Field::json("/tenantId")])
            .tests_refusals()
            .deadline(seconds(5))
            .disables_after(hours(24))
            .retry_horizon(hours(24)))
    })
}
