use std::time::{Duration, UNIX_EPOCH};

use webhook_core::{Reception, ReplayWindow};

use crate::support::{Vector, provider, receive, text};

#[test]
fn every_vector_gets_its_verdict_and_its_id() {
    let vectors = Vector::all();
    assert!(vectors.len() >= 580);
    for vector in vectors {
        let verifier = provider(&vector.provider).verifier(vector.secrets()).unwrap();
        let verifier = verifier.window(ReplayWindow::new(Duration::from_secs(300)));
        let sent = vector.sent();
        let now = UNIX_EPOCH + Duration::from_secs(vector.now);
        let (result, id) = match verifier.verify(&sent.request(), now) {
            Ok(verified) => ("ok", verified.event_id()),
            Err(error) => (error.code(), None),
        };
        let expected = (&*vector.expect, vector.event_id.as_deref());
        assert_eq!((result, text(&id)), expected, "{} {}", vector.provider, vector.name);
    }
}

#[test]
fn a_source_takes_every_authentic_vector_with_its_defaults() {
    let mut handshakes = Vec::new();
    for vector in Vector::all().iter().filter(|vector| vector.expect == "ok") {
        let case = format!("{} {}", vector.provider, vector.name);
        let source = vector.source();
        match receive(&source, &vector.sent().request()).expect(&case) {
            Reception::Handshake(_) => handshakes.push(case),
            Reception::Events(events) => {
                let id = events.first().and_then(|event| text(&event.envelope.event_id));
                assert_eq!(id, vector.event_id.as_deref(), "{case}");
                assert!(source.provider().is_batched() || events[0].payload == vector.sent().body);
            }
        }
    }
    handshakes.sort();
    let expected = [
        "discord interaction_ping",
        "discord webhook_event_ping",
        "slack url_verification",
        "zoom url_validation",
    ];
    assert_eq!(handshakes, expected);
}

#[test]
fn each_provider_finds_the_type_and_the_time() {
    let cases = [
        ("adyen", Some("AUTHORISATION"), true),
        ("discord", Some("2"), true),
        ("github", Some("issues.opened"), false),
        ("gitlab", Some("Push Hook"), false),
        ("hubspot", Some("contact.propertyChange"), true),
        ("lemonsqueezy", Some("order_created"), false),
        ("linear", Some("Issue.update"), true),
        ("mailgun", Some("delivered"), true),
        ("meta", Some("whatsapp_business_account"), true),
        ("mux", Some("video.asset.ready"), true),
        ("paddle", Some("customer.updated"), true),
        ("pagerduty", Some("incident.triggered"), true),
        ("razorpay", Some("payment.captured"), true),
        ("sendgrid", Some("delivered"), true),
        ("shopify", Some("orders/updated"), true),
        ("slack", Some("message"), true),
        ("square", Some("payment.updated"), true),
        ("standard", Some("contact.updated"), true),
        ("stripe", Some("payment_intent.succeeded"), true),
        ("svix", Some("user.updated"), false),
        ("twilio", None, false),
        ("workos", Some("organization.updated"), true),
        ("zoom", Some("meeting.started"), true),
        ("airwallex", Some("payment_intent.succeeded"), true),
        ("bitbucket", Some("pullrequest:created"), false),
        ("braintree", Some("subscription_went_past_due"), true),
        ("calendly", Some("invitee.created"), true),
        ("chargebee", Some("customer_changed"), true),
        ("checkout", Some("payment_captured"), true),
        ("coinbase_commerce", Some("charge:confirmed"), true),
        ("docusign", Some("envelope-completed"), true),
        ("dropbox", None, false),
        ("flutterwave", Some("charge.completed"), true),
        ("gitea", Some("issues.opened"), false),
        ("gocardless", Some("payments.confirmed"), true),
        ("intercom", Some("company.created"), true),
        ("line", Some("message"), true),
        ("mercadopago", Some("payment.updated"), true),
        ("mollie", Some("payment-link.paid"), true),
        ("netlify", Some("deploy_created"), true),
        ("notion", Some("page.created"), true),
        ("paystack", Some("charge.success"), false),
        ("polar", Some("customer.updated"), true),
        ("quickbooks", Some("qbo.invoice.updated.v1"), true),
        ("sentry", Some("issue.created"), false),
        ("telegram", Some("message"), true),
        ("trello", Some("createCard"), true),
        ("twitch", Some("channel.update"), true),
        ("typeform", Some("form_response"), true),
        ("vercel", Some("deployment.succeeded"), true),
        ("wise", Some("transfers#state-change"), true),
        ("woocommerce", Some("order.created"), true),
        ("xero", Some("INVOICE.UPDATE"), true),
        ("zendesk", Some("zen:event-type:organization.created"), true),
    ];
    for (name, kind, has_time) in cases {
        let vector = Vector::named(name, "valid");
        let envelope = vector.sent().events(&vector.source()).remove(0).envelope;
        assert_eq!(text(&envelope.event_type), kind, "{name}");
        let age =
            envelope.event_time.map(|time| crate::support::now().duration_since(time).unwrap());
        assert_eq!(age.map(|age| age.as_secs() < 3), has_time.then_some(true), "{name}");
    }
}
