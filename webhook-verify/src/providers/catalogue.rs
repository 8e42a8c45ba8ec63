//! Each provider's rules, without secrets.

use std::time::Duration;

use webhook_core::{Coverage, Field, Provider, ProviderBuilder};

use crate::content::Content;
use crate::layout::{Header, Layout, TimePlace};
use crate::{Encoding, Hash, HmacScheme, SecretEncoding};

fn layout(signature: Header, template: &str, prefix: &str) -> Layout {
    let content = Content::parse(template).expect("the catalogue is valid");
    Layout { prefix: prefix.into(), ..Layout::new(signature, content) }
}

fn finish(builder: ProviderBuilder) -> Provider {
    builder.build().expect("the catalogue is valid")
}

fn standard_like(name: &str, [id, time, signature]: [Header; 3]) -> Provider {
    let event_id = id.names().map(Field::header).reduce(Field::or).expect("it has a name");
    let secret_headers: Vec<_> = signature.names().collect();
    let layout = Layout {
        separator: Some(" ".into()),
        encoding: Encoding::Base64,
        time: Some(TimePlace::Header(time)),
        id: Some(id),
        ..layout(signature.clone(), "{id}.{timestamp}.{body}", "v1,")
    };
    let scheme = HmacScheme { layout, hash: Hash::Sha256, secret: SecretEncoding::Base64 };
    finish(
        Provider::builder(name, scheme, Coverage::ALL)
            .secret_headers(&secret_headers)
            .event_id(event_id)
            .event_type(Field::json("/type"))
            .event_time(Field::json("/timestamp")),
    )
}

/// Any sender that follows Standard Webhooks.
pub fn standard() -> Provider {
    standard_like(
        "standard",
        ["webhook-id", "webhook-timestamp", "webhook-signature"].map(Header::new),
    )
}

/// Svix.
pub fn svix() -> Provider {
    let headers = [
        Header::or("svix-id", "webhook-id"),
        Header::or("svix-timestamp", "webhook-timestamp"),
        Header::or("svix-signature", "webhook-signature"),
    ];
    standard_like("svix", headers)
}

/// Stripe.
pub fn stripe() -> Provider {
    let layout = Layout {
        separator: Some(",".into()),
        time: Some(TimePlace::Entry("t=".into())),
        ..layout(Header::new("Stripe-Signature"), "{timestamp}.{body}", "v1=")
    };
    let scheme = HmacScheme { layout, hash: Hash::Sha256, secret: SecretEncoding::Text };
    finish(
        Provider::builder("stripe", scheme, Coverage::ALL)
            .secret_headers(&["Stripe-Signature"])
            .media_types(&["application/json"])
            .event_id(Field::json("/id"))
            .event_type(Field::json("/type"))
            .event_time(Field::json("/created")),
    )
}

/// GitHub.
pub fn github() -> Provider {
    let layout = Layout {
        id: Some(Header::new("X-GitHub-Delivery")),
        ..layout(Header::new("X-Hub-Signature-256"), "{body}", "sha256=")
    };
    let scheme = HmacScheme { layout, hash: Hash::Sha256, secret: SecretEncoding::Text };
    finish(
        Provider::builder("github", scheme, Coverage::BODY)
            .secret_headers(&["X-Hub-Signature-256", "X-Hub-Signature"])
            .media_types(&["application/json", "application/x-www-form-urlencoded"])
            .max_body(25 << 20)
            .deadline(Duration::from_secs(10))
            .event_id(Field::header("X-GitHub-Delivery"))
            .event_type(Field::dotted([Field::header("X-GitHub-Event"), Field::json("/action")]))
            .keep_headers(&["X-GitHub-Event"]),
    )
}
