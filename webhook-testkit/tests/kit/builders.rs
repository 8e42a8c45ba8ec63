use std::time::{Duration, SystemTime};

use http_body_util::BodyExt;
use webhook_core::{
    Message, Order, Reception, RequestId, Secret, SignError, Signed, Signer, Source, Tenant,
    VerifyError,
};
use webhook_testkit::{TestEvent, TestRequest};
use webhook_verify::providers;

const BODY: &str = r#"{"id":"evt_1","type":"invoice.paid","invoice":"in_1","version":7}"#;

fn stripe() -> webhook_core::Verifier {
    providers::stripe([Secret::new("whsec_tulip")]).unwrap()
}

fn signer() -> Box<dyn Signer> {
    stripe().provider().signer([Secret::new("whsec_tulip")]).unwrap()
}

#[tokio::test]
async fn a_built_event_has_the_keys_that_a_source_makes() {
    let source = Source::new("stripe", stripe()).unwrap().tenant(Tenant::new("acme").unwrap());
    let source = source.order(Order::by_pointers("/invoice", "/version").types(["*"])).unwrap();
    let signed = TestRequest::new(BODY).sign(&*signer()).unwrap();
    let (request, id) = (signed.request(), RequestId::new("one").unwrap());
    let received = source.receive(&request, &id, SystemTime::now()).await.unwrap();
    let Reception::Events(received) = received else { panic!("{received:?}") };

    // Stripe's versions have the account as their scope, which only a source knows.
    let version = received[0].position.unwrap().version;
    let built = TestEvent::new("stripe", "evt_1")
        .object("in_1", version)
        .tenant("acme")
        .event_type("invoice.paid")
        .payload(BODY)
        .request_id("one");
    assert_eq!(received, [built.arrival()]);
}

#[test]
fn a_request_can_be_signed_in_the_past() {
    let now = SystemTime::now();
    let old = TestRequest::new(BODY).time(now - Duration::from_secs(3600));
    let refusal = stripe().verify(&old.sign(&*signer()).unwrap().request(), now).unwrap_err();
    assert!(matches!(refusal, VerifyError::TooOld { .. }), "{refusal}");
}

/// Shows what it was asked to sign, in a header and in the body.
struct Echo;

impl Signer for Echo {
    fn sign(&self, message: &Message<'_>) -> Result<Signed, SignError> {
        let mut signed = Signed::new(vec![
            ("X-Id".into(), message.id.into()),
            ("X-Replaced".into(), "by the signer".into()),
        ]);
        signed.body = Some(message.url.unwrap_or("no URL").into());
        Ok(signed)
    }
}

#[tokio::test]
async fn the_http_request_carries_what_the_signer_made() {
    let url = "https://example.test/in/sms?inn=1";
    let request = TestRequest::new(BODY).id("msg_7").url(url).header("x-replaced", "by the test");
    let signed = request.sign(&Echo).unwrap();
    let view = signed.request();
    assert_eq!((view.path(), view.query()), ("/in/sms", Some("inn=1")));
    assert_eq!(view.public_url(), Some("https://example.test/in/sms"));

    let (head, body) = signed.to_http().into_parts();
    assert_eq!((head.method.as_str(), head.uri.path()), ("POST", "/in/sms"));
    assert_eq!(head.headers["x-id"], "msg_7");
    assert_eq!(head.headers["x-replaced"], "by the test");
    assert_eq!(head.headers["content-type"], "application/json");
    assert_eq!(body.collect().await.unwrap().to_bytes(), url);
    assert_eq!(request.url("/in/sms").sign(&Echo).unwrap().body(), "no URL");
}

#[test]
fn a_header_that_http_forbids_is_named() {
    let error = TestRequest::new(BODY).id("two\nlines").sign(&Echo).unwrap_err();
    assert_eq!(error.to_string(), "the signer's header \"X-Id\" is not valid HTTP");
}
