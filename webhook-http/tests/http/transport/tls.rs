//! Real TLS, under a certificate authority that each test makes.

use std::sync::Arc;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::ServerConfig;
use rustls::crypto::aws_lc_rs;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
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
        serve(chain, &key).await
    }
}

async fn serve(chain: Vec<CertificateDer<'static>>, key: &KeyPair) -> Target {
    let server = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(chain, PrivateKeyDer::Pkcs8(key.serialize_der().into()));
    Target::over_tls(Arc::new(server.unwrap()).into()).await
}

/// A target whose certificate is like one from `openssl req -x509`, and that certificate in PEM.
pub(super) async fn self_signed(common_name: &str, names: &[&str], year: i32) -> (Target, String) {
    let mut own =
        CertificateParams::new(Vec::from_iter(names.iter().map(|it| it.to_string()))).unwrap();
    (own.is_ca, own.not_after) =
        (IsCa::Ca(BasicConstraints::Unconstrained), rcgen::date_time_ymd(year, 1, 1));
    own.distinguished_name.push(DnType::CommonName, common_name);
    let key = KeyPair::generate().unwrap();
    let certificate = own.self_signed(&key).unwrap();
    (serve(vec![certificate.der().clone()], &key).await, certificate.pem())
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

#[tokio::test]
async fn a_listed_self_signed_certificate_is_taken_for_its_own_names_until_it_expires() {
    for (common_name, names, year, refusal) in [
        ("127.0.0.1", &[][..], 4000, None),
        ("other", &["127.0.0.1"], 4000, None),
        ("127.0.0.10", &[], 4000, Some("not valid for name")),
        ("127.0.0.1", &["other"], 4000, Some("not valid for name")),
        ("127.0.0.1", &["127.0.0.2"], 4000, Some("not valid for name")),
        ("127.0.0.1", &[], 2001, Some("expired")),
    ] {
        let (target, pem) = self_signed(common_name, names, year).await;
        let trusting = builder().root_certificates(pem).build().unwrap();
        if let Some(cause) = refusal {
            assert_refused(&trusting, &target, cause).await;
            continue;
        }
        let namesake = builder().root_certificates(self_signed(common_name, names, year).await.1);
        assert_refused(&namesake.build().unwrap(), &target, "self-signed").await;
        assert_eq!(
            send(&trusting, &target.url().replace("http:", "https:")).await.unwrap().status,
            200
        );
    }
}

#[tokio::test]
async fn a_server_that_we_cannot_agree_with_is_explained() {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    let alert = |code| vec![21, 3, 3, 0, 2, 2, code];
    for (reply, cause) in [
        (alert(40), "CBC ciphers are not supported"),
        (alert(70), "neither TLS 1.2 nor TLS 1.3"),
        (b"HTTP/1.1 400 Bad Request\r\n\r\n".to_vec(), "does not speak TLS"),
    ] {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (transport, url) =
            (transport(), format!("https://{}/", listener.local_addr().unwrap()));
        let refusing = async {
            let (mut stream, _) = listener.accept().await.unwrap();
            stream.read_u8().await.unwrap();
            stream.write_all(&reply).await.unwrap();
            stream
        };
        let error = tokio::join!(send(&transport, &url), refusing).0.unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
}

#[tokio::test]
async fn a_listed_certificate_that_is_no_authoritys_vouches_for_no_other() {
    let customer =
        CertifiedIssuer::self_signed(named("127.0.0.1"), KeyPair::generate().unwrap()).unwrap();
    let own = serve(vec![customer.der().clone()], customer.key()).await;
    let customer = Authority(customer);
    assert!(send(&customer.trusted(), &own.url().replace("http:", "https:")).await.is_ok());
    assert_refused(&customer.trusted(), &customer.target(named("127.0.0.1")).await, "certificate")
        .await;
}
