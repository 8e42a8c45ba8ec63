//! The App Store sends its notification as a JWS that brings its own chain of certificates.

use std::time::{Duration, SystemTime};

use base64::prelude::{BASE64_STANDARD, Engine};
use der::asn1::ObjectIdentifier;
use rustls_pki_types::pem::PemObject;
use rustls_pki_types::{CertificateDer, TrustAnchor, UnixTime};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use webhook_core::time::{from_unix_micros, to_unix_micros};
use webhook_core::{
    Authentic, ConfigError, Coverage, Fetch, Field, Message, Provider, ProviderBuilder, Request,
    Secret, SignError, Signed, Text, Trust, VerifyError,
};
use webpki::{EndEntityCert, ExtendedKeyUsageValidator, KeyPurposeIdIter};

use super::Environment;
use super::certificate::Certificate;
use super::jws::{self, Token, unverified_claims};
use super::keys::{Algorithm, PrivateKey, PublicKey};
use super::rule::{Rule, expect, untrusted};
use crate::json::{members, scalar, without_mark};
use crate::layout::Header;

static SIGNED_PAYLOAD: Header = Header::new("signedPayload");

/// Apple Root CA - G3. It is valid until April 2039.
const ROOT: &[u8] = include_bytes!("apple-root-ca-g3.pem");
/// Apple's root also vouches for certificates whose keys developers hold. These two mark the store's.
const INTERMEDIATE_MARK: ObjectIdentifier =
    ObjectIdentifier::new_unwrap("1.2.840.113635.100.6.2.1");
const LEAF_MARK: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.113635.100.6.11.1");
const RETRY_HORIZON: Duration = Duration::from_hours(157);

/// App Store Server Notifications V2, for the app that has this bundle id. Production also needs
/// the app's Apple ID, which the sandbox does not send.
pub fn apple(
    environment: Environment,
    bundle_id: &str,
    app_apple_id: Option<u64>,
) -> Result<Provider, ConfigError> {
    apple_with_root(environment, bundle_id, app_apple_id, ROOT)
}

/// Like [`apple()`], but trusts the root certificates in this PEM text in place of Apple's.
pub fn apple_with_root(
    environment: Environment,
    bundle_id: &str,
    app_apple_id: Option<u64>,
    pem: &[u8],
) -> Result<Provider, ConfigError> {
    let bundle_id = bundle_id.trim().to_owned();
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b".-_".contains(&byte);
    if bundle_id.is_empty() || !bundle_id.bytes().all(is_allowed) {
        return Err(ConfigError::new("bundle_id must be the app's own, such as com.example.app"));
    }
    if environment == Environment::Production && app_apple_id.is_none() {
        return Err(ConfigError::new(
            "production needs app_apple_id, the number that App Store Connect shows as Apple ID",
        ));
    }
    let root = |der| Some(webpki::anchor_from_trusted_cert(&der).ok()?.to_owned());
    let roots = CertificateDer::pem_slice_iter(pem).map(|der| root(der.ok()?));
    let roots = roots.collect::<Option<Vec<_>>>().filter(|roots| !roots.is_empty());
    let roots = roots.ok_or_else(|| ConfigError::new("the root must be a certificate in PEM"))?;
    Apple { environment, bundle_id, app_apple_id, roots }.into_provider()
}

pub(super) struct Apple {
    environment: Environment,
    bundle_id: String,
    app_apple_id: Option<u64>,
    roots: Vec<TrustAnchor<'static>>,
}

/// A notification has one of the four sections, and that names the app.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Notification {
    signed_date: i64,
    data: Option<App>,
    summary: Option<App>,
    external_purchase_token: Option<App>,
    app_data: Option<App>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct App {
    bundle_id: Option<String>,
    app_apple_id: Option<u64>,
    environment: Option<String>,
    external_purchase_id: Option<String>,
}

impl Notification {
    fn signed_at(&self) -> SystemTime {
        from_unix_micros(self.signed_date.saturating_mul(1000))
    }

    fn into_app(self) -> Option<App> {
        let token = self.external_purchase_token.map(|token| {
            let is_test =
                token.external_purchase_id.as_ref().is_some_and(|id| id.starts_with("SANDBOX"));
            let environment = if is_test { Environment::Sandbox } else { Environment::Production };
            App { environment: Some(spelling(environment).into()), ..token }
        });
        self.data.or(self.summary).or(token).or(self.app_data)
    }
}

fn spelling(environment: Environment) -> &'static str {
    match environment {
        Environment::Production => "Production",
        Environment::Sandbox => "Sandbox",
    }
}

fn signed_payload(body: &[u8]) -> Result<String, VerifyError> {
    let [member] = members(without_mark(body), [&SIGNED_PAYLOAD.name])
        .ok_or_else(|| Header::new("the body").malformed("it is not one JSON object"))?;
    member.and_then(scalar).map(String::from).ok_or_else(|| SIGNED_PAYLOAD.missing())
}

fn token(text: &str) -> Result<Token<'_, Notification>, VerifyError> {
    Token::parse(text.as_bytes(), Apple::ALGORITHM, &SIGNED_PAYLOAD)
}

fn claim(request: &Request<'_>, name: &str) -> Option<Text> {
    let claims = unverified_claims(&signed_payload(request.body()).ok()?)?;
    let [value] = members(&claims, [name])?;
    Some(scalar(value?)?.as_bytes().into())
}

/// Apple marks its certificates with extensions of its own, and not with a purpose.
struct AnyPurpose;

impl ExtendedKeyUsageValidator for AnyPurpose {
    fn validate(&self, _: KeyPurposeIdIter<'_, '_>) -> Result<(), webpki::Error> {
        Ok(())
    }
}

impl Apple {
    /// The key of the chain's first certificate. The third is the sender's word for the root, and
    /// is ignored.
    fn key(
        &self,
        [leaf, intermediate, _]: &[String; 3],
        signed_at: SystemTime,
        now: SystemTime,
    ) -> Result<PublicKey, VerifyError> {
        let unreadable = || untrusted("a certificate of its chain cannot be read");
        let read = |text: &String| {
            let der = CertificateDer::from(BASE64_STANDARD.decode(text).ok()?);
            Some((Certificate::from_der(&der)?, der))
        };
        let ((leaf, leaf_der), (intermediate, intermediate_der)) =
            read(leaf).zip(read(intermediate)).ok_or_else(unreadable)?;

        // A retry may outlive the certificate, so the chain is judged as of its signing. But that
        // time is the signer's own word, and must not let a key that was retired sign for good.
        let since = now.duration_since(*leaf.validity.end());
        if since.is_ok_and(|since| since > RETRY_HORIZON + Duration::from_hours(24)) {
            return Err(untrusted("its certificate expired before any retry could have begun"));
        }
        let time = signed_at.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        let end_entity = EndEntityCert::try_from(&leaf_der).map_err(|_| unreadable())?;
        let intermediates = [intermediate_der];
        let path = end_entity.verify_for_usage(
            webpki::ALL_VERIFICATION_ALGS,
            &self.roots,
            &intermediates,
            UnixTime::since_unix_epoch(time),
            AnyPurpose,
            None,
            None,
        );
        let path = path.map_err(|error| match error {
            webpki::Error::CertExpired { .. } | webpki::Error::CertNotValidYet { .. } => {
                untrusted("a certificate of its chain was not valid at signedDate")
            }
            _ => untrusted("its chain does not lead to the trusted root"),
        })?;
        let is_the_stores = path.intermediate_certificates().count() == 1
            && intermediate.has_extension(INTERMEDIATE_MARK)
            && leaf.has_extension(LEAF_MARK);
        is_the_stores.then_some(leaf.key).ok_or(untrusted("its chain is not the App Store's"))
    }
}

impl Rule for Apple {
    const NAME: &str = "apple";
    const TRUST: Trust = Trust::Chained;
    const COVERAGE: Coverage = Coverage::BODY;
    const ALGORITHM: Algorithm = Algorithm::EcdsaSha256;

    fn describe(provider: ProviderBuilder) -> ProviderBuilder {
        provider
            .media_types(&["application/json"])
            .event_id(Field::computed("notificationUUID", |it| claim(it, "notificationUUID")))
            .event_type(Field::dotted([
                Field::computed("notificationType", |it| claim(it, "notificationType")),
                Field::computed("subtype", |it| claim(it, "subtype")),
            ]))
            .event_time(Field::computed("signedDate", |it| claim(it, "signedDate")))
            .retry_horizon(RETRY_HORIZON)
    }

    fn examine(request: &Request<'_>) -> Result<Option<SystemTime>, VerifyError> {
        token(&signed_payload(request.body())?)?.chain().map(|_| None)
    }

    fn key_fetch(&self, _: &Request<'_>, _: Option<&Secret>) -> Result<Option<Fetch>, VerifyError> {
        Ok(None)
    }

    fn check(&self, request: &Request<'_>, now: SystemTime) -> Result<Authentic, VerifyError> {
        let text = signed_payload(request.body())?;
        let token = token(&text)?;
        token.verify(&self.key(token.chain()?, token.claims.signed_at(), now)?)?;

        let app = token.claims.into_app().ok_or(VerifyError::OtherReceiver("bundle id"))?;
        expect("bundle id", app.bundle_id.as_ref() == Some(&self.bundle_id))?;
        expect("environment", app.environment.as_deref() == Some(spelling(self.environment)))?;
        let is_sandbox = self.environment == Environment::Sandbox;
        expect("app's Apple ID", is_sandbox || app.app_apple_id == self.app_apple_id)?;
        Ok(Authentic::new(None))
    }

    /// The body is the notification's JSON. It gains the id, the time and the app if it has none.
    fn sign(&self, key: &PrivateKey, message: &Message<'_>) -> Result<Signed, SignError> {
        if key.chain.len() != 3 {
            return Err(SignError::new(
                "the secret must hold three certificates besides the key: leaf, intermediate and root",
            ));
        }
        let mut claims: Map<String, Value> = serde_json::from_slice(without_mark(message.body))
            .map_err(|_| SignError::new("the body must be the notification, as a JSON object"))?;
        claims.entry("notificationUUID").or_insert(json!(message.id));
        claims.entry("signedDate").or_insert(json!(to_unix_micros(message.time) / 1000));
        let sections = ["summary", "externalPurchaseToken", "appData"];
        let section = sections.into_iter().find(|name| claims.contains_key(*name));
        if let Value::Object(app) = claims.entry(section.unwrap_or("data")).or_insert(json!({})) {
            app.entry("bundleId").or_insert(json!(self.bundle_id));
            app.entry("environment").or_insert(json!(spelling(self.environment)));
            app.entry("appAppleId").or_insert(json!(self.app_apple_id));
        }
        let chain = key.chain.iter().map(|der| BASE64_STANDARD.encode(der)).collect();
        let token = jws::sign(key, Self::ALGORITHM, ("x5c", chain), &claims.into())?;
        Ok(crate::schemes::signed_in_body(json!({ "signedPayload": token }).to_string()))
    }
}
