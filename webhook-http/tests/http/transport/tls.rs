//! Real TLS, under a certificate authority that each test makes.

use std::sync::Arc;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::ServerConfig;
use rustls::crypto::aws_lc_rs;
use rustls::pki_types::PrivateKeyDer;
use webhook_http::HttpTransport;

use super::target::Target;
use super::{PAYLOAD, builder, send, transport};

struct Authority(CertifiedIssuer<'static, KeyPair>);

impl Authority {
    fn new() -> Self {
        let mut own = CertificateParams::default();
        own.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        own.distinguished_name.push(DnType::CommonName, "Test authority");
        Self(CertifiedIssuer::self_signed(own, KeyPair::generate().unwrap()).unwrap())
    }

    fn trusted(&self) -> HttpTransport {
        builder().root_certificates(self.0.pem()).build().unwrap()
    }

    async fn target(&self, certificate: CertificateParams) -> Target {
        let key = KeyPair::generate().unwrap();
        let chain = vec![certificate.signed_by(&key, &self.0).unwrap().der().clone()];
        let server = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(chain, PrivateKeyDer::Pkcs8(key.serialize_der().into()));
        Target::over_tls(Arc::new(server.unwrap()).into()).await
    }
}

fn named(name: &str) -> CertificateParams {
    CertificateParams::new([name.to_owned()]).unwrap()
}

async fn assert_refused(transport: &HttpTransport, target: &Target, cause: &str) {
    let error = send(transport, &target.url().replace("http:", "https:")).await.unwrap_err();
    assert!(error.starts_with("TLS failed: ") && error.contains(cause), "{error}");
    assert!(target.seen().requests.is_empty());
}

#[tokio::test]
async fn a_trusted_authority_is_accepted() {
    let authority = Authority::new();
    for host in ["127.0.0.1", "localhost"] {
        let target = authority.target(named(host)).await;
        let reply = send(&authority.trusted(), &format!("https://{host}:{}/", target.port)).await;
        assert_eq!(reply.unwrap().body, "thanks");
        assert_eq!(target.last().body, PAYLOAD.as_bytes());
    }
}

#[tokio::test]
async fn an_unknown_authority_is_refused() {
    let target = Authority::new().target(named("127.0.0.1")).await;
    assert_refused(&transport(), &target, "intermediate certificates").await;
    assert_refused(&Authority::new().trusted(), &target, "certificate").await;
}

#[tokio::test]
async fn a_certificate_that_has_expired_or_is_for_another_name_is_refused() {
    let (authority, mut old) = (Authority::new(), named("127.0.0.1"));
    old.not_after = rcgen::date_time_ymd(2001, 1, 1);
    for (certificate, cause) in [(old, "expired"), (named("localhost"), "not valid for name")] {
        assert_refused(&authority.trusted(), &authority.target(certificate).await, cause).await;
    }
}

#[test]
fn root_certificates_must_be_pem() {
    let key = KeyPair::generate().unwrap().serialize_pem();
    for text in ["", "ca.pem", &key] {
        let settings = builder().root_certificates(text);
        assert!(!format!("{settings:?}").contains("PRIVATE"));
        assert!(settings.build().unwrap_err().to_string().contains("must be PEM"));
    }
}
