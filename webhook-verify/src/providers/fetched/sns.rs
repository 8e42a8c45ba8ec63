//! Amazon SNS signs some members of a JSON body with RSA, and names its certificate in another.

use std::time::{Duration, SystemTime};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Map, Value, json};
use webhook_core::{
    Authentic, ConfigError, Coverage, Fetch, Field, Message, Provider, ProviderBuilder, Request,
    Secret, SignError, Signed, Trust, VerifyError,
};

use super::certificate::Served;
use super::keys::{Algorithm, PrivateKey};
use super::rule::{Rule, untrusted};
use super::{is_plain_name, rfc3339};
use crate::json::{members, without_mark};
use crate::layout::Header;

const MEMBERS: [&str; 11] = [
    "Message",
    "MessageId",
    "Signature",
    "SignatureVersion",
    "SigningCertURL",
    "Subject",
    "SubscribeURL",
    "Timestamp",
    "Token",
    "TopicArn",
    "Type",
];
const SIGNED_IN_NOTIFICATIONS: &[&str] =
    &["Message", "MessageId", "Subject", "Timestamp", "TopicArn", "Type"];
const SIGNED_IN_CONFIRMATIONS: &[&str] =
    &["Message", "MessageId", "SubscribeURL", "Timestamp", "Token", "TopicArn", "Type"];

/// The name is `sns.amazonaws.com` in the older regions, and has the region in it elsewhere.
const CERTIFICATE: Served = Served(|name| {
    (name.starts_with("sns.") || name.starts_with("sns-"))
        && (name.ends_with(".amazonaws.com") || name.ends_with(".amazonaws.com.cn"))
});

/// Amazon SNS, for these topics, such as `arn:aws:sns:eu-west-1:123456789012:orders`.
pub fn sns(topics: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Provider, ConfigError> {
    let topics = topics.into_iter().map(|arn| Topic::parse(arn.as_ref().trim()));
    match topics.collect::<Option<Vec<_>>>() {
        Some(topics) if !topics.is_empty() => Sns { topics }.into_provider(),
        _ => Err(ConfigError::new(
            "topics must hold the whole ARN of each topic, and not of a subscription, such as \
             arn:aws:sns:eu-west-1:123456789012:orders",
        )),
    }
}

pub(super) struct Sns {
    topics: Vec<Topic>,
}

struct Topic {
    arn: String,
    /// It follows from the topic's region. A pattern would also fit the names of S3 buckets.
    origin: String,
}

impl Topic {
    fn parse(arn: &str) -> Option<Self> {
        let ["arn", partition, "sns", region, account, name] = Vec::from_iter(arn.split(':'))[..]
        else {
            return None;
        };
        let domain = match partition {
            "aws" | "aws-us-gov" => "amazonaws.com",
            "aws-cn" => "amazonaws.com.cn",
            _ => return None,
        };
        let origin = format!("https://sns.{region}.{domain}/");
        [region, account, name]
            .into_iter()
            .all(is_plain_name)
            .then(|| Self { arn: arn.into(), origin })
    }
}

/// The values of [`MEMBERS`], decoded.
struct Envelope([Option<String>; MEMBERS.len()]);

impl Envelope {
    fn read(body: &[u8]) -> Result<Self, VerifyError> {
        let found = members(without_mark(body), MEMBERS).ok_or_else(|| {
            Header::new("the body").malformed(
                "it is not one SNS message in JSON; raw message delivery has no signature, so turn it off",
            )
        })?;
        let mut values = [const { None }; MEMBERS.len()];
        for ((value, json), name) in values.iter_mut().zip(found).zip(MEMBERS) {
            let text = json.map(serde_json::from_str).transpose();
            *value = text.map_err(|_| Header::new(name).malformed("it is not a string"))?;
        }
        Ok(Self(values))
    }

    fn get(&self, name: &'static str) -> Result<&str, VerifyError> {
        let value = MEMBERS.iter().zip(&self.0).find(|(known, _)| **known == name);
        value.and_then(|(_, value)| value.as_deref()).ok_or_else(|| Header::new(name).missing())
    }

    fn signature(&self) -> Result<(Algorithm, Vec<u8>), VerifyError> {
        let signature = self.get("Signature").or(Err(VerifyError::MissingHeader(
            "Signature, which raw message delivery leaves out,".into(),
        )))?;
        let signature = BASE64_STANDARD.decode(signature);
        let signature =
            signature.map_err(|_| Header::new("Signature").malformed("it is not base64"))?;
        match self.get("SignatureVersion")? {
            "1" => Ok((Algorithm::RsaSha1, signature)),
            "2" => Ok((Algorithm::RsaSha256, signature)),
            _ => Err(Header::new("SignatureVersion").malformed("it is neither 1 nor 2")),
        }
    }

    fn content(&self) -> Result<String, VerifyError> {
        let names = match self.get("Type")? {
            "Notification" => SIGNED_IN_NOTIFICATIONS,
            "SubscriptionConfirmation" | "UnsubscribeConfirmation" => SIGNED_IN_CONFIRMATIONS,
            _ => return Err(Header::new("Type").malformed("it is not a type that SNS sends")),
        };
        let mut content = String::new();
        for &name in names {
            let value = match (name, self.get(name)) {
                ("Subject", Err(_)) => continue,
                (_, value) => value?,
            };
            // Only line feeds part the signed members. Without this, the same text could be cut
            // elsewhere, and a captured message sent again under a new id.
            let is_ambiguous = match name {
                "Message" => false,
                "Subject" => value.contains("MessageId\n"),
                _ => value.contains('\n'),
            };
            if is_ambiguous {
                return Err(Header::new(name).malformed("it has a line feed"));
            }
            content.extend([name, "\n", value, "\n"]);
        }
        Ok(content)
    }

    fn subscribe_url(&self) -> Option<&str> {
        self.get("SubscribeURL").ok().filter(|_| self.get("Type") == Ok("SubscriptionConfirmation"))
    }
}

impl Sns {
    fn topic(&self, envelope: &Envelope) -> Result<&Topic, VerifyError> {
        let arn = envelope.get("TopicArn")?;
        self.topics.iter().find(|topic| topic.arn == arn).ok_or(VerifyError::OtherReceiver("topic"))
    }

    /// The certificate's URL, once the topic is ours and every URL that we would call is SNS's.
    fn certificate_url<'e>(&self, envelope: &'e Envelope) -> Result<&'e str, VerifyError> {
        let Topic { origin, .. } = self.topic(envelope)?;
        let url = envelope.get("SigningCertURL")?;
        let name = url.strip_prefix(origin).and_then(|path| path.strip_suffix(".pem"));
        if !name.is_some_and(is_plain_name) {
            return Err(untrusted("SigningCertURL is not at SNS in the topic's region"));
        }
        if envelope.subscribe_url().is_some_and(|url| !url.starts_with(origin)) {
            return Err(
                Header::new("SubscribeURL").malformed("it is not at SNS in the topic's region")
            );
        }
        Ok(url)
    }
}

impl Rule for Sns {
    const NAME: &str = "sns";
    const TRUST: Trust = Trust::Fetched;
    const COVERAGE: Coverage = Coverage::NOTHING.and_id();
    const ALGORITHM: Algorithm = Algorithm::RsaSha256;

    fn describe(provider: ProviderBuilder) -> ProviderBuilder {
        provider
            .event_id(Field::json("/MessageId"))
            .event_type(Field::json("/Type"))
            .event_time(Field::json("/Timestamp"))
            .object_scope([Field::json("/TopicArn")])
            .known_headers(&[
                "x-amz-sns-message-type",
                "x-amz-sns-message-id",
                "x-amz-sns-topic-arn",
            ])
            // A subscription's delivery policy can raise this to an hour.
            .retry_horizon(Duration::from_mins(1))
            .refusals_are_final()
    }

    fn examine(request: &Request<'_>) -> Result<Option<SystemTime>, VerifyError> {
        let envelope = Envelope::read(request.body())?;
        envelope.signature()?;
        envelope.content().map(|_| None)
    }

    fn key_fetch(
        &self,
        request: &Request<'_>,
        _: Option<&Secret>,
    ) -> Result<Option<Fetch>, VerifyError> {
        let envelope = Envelope::read(request.body())?;
        envelope.signature()?;
        Ok(Some(CERTIFICATE.fetch(self.certificate_url(&envelope)?)))
    }

    fn check(&self, request: &Request<'_>, now: SystemTime) -> Result<Authentic, VerifyError> {
        let envelope = Envelope::read(request.body())?;
        let ((algorithm, signature), content) = (envelope.signature()?, envelope.content()?);
        self.certificate_url(&envelope)?;
        CERTIFICATE.key(request, now)?.verify(algorithm, content.as_bytes(), &signature)?;
        Ok(Authentic::new(None))
    }

    fn confirmation(&self, request: &Request<'_>) -> Option<Fetch> {
        Envelope::read(request.body()).ok()?.subscribe_url().map(Fetch::get)
    }

    /// A body with a `Type` and a `Message` is the envelope. Any other is the message of a new one.
    fn sign(&self, key: &PrivateKey, message: &Message<'_>) -> Result<Signed, SignError> {
        let text = str::from_utf8(without_mark(message.body));
        let text = text.map_err(|_| SignError::new("an SNS message must be UTF-8"))?;
        let mut body = serde_json::from_str::<Map<String, Value>>(text).unwrap_or_default();
        if !body.contains_key("Type") || !body.contains_key("Message") {
            body = Map::from_iter([("Message".into(), json!(text))]);
        }
        body.entry("Type").or_insert(json!("Notification"));
        body.entry("MessageId").or_insert(json!(message.id));
        body.entry("Timestamp").or_insert(json!(rfc3339(message.time)?));
        body.entry("TopicArn").or_insert(json!(self.topics.first().map(|topic| &topic.arn)));

        let mut body = Value::Object(body);
        let unfit = |problem: VerifyError| SignError::new(problem.to_string());
        let envelope = Envelope::read(body.to_string().as_bytes()).map_err(unfit)?;
        let Topic { origin, .. } = self.topic(&envelope).map_err(unfit)?;
        let signature = key.sign(envelope.content().map_err(unfit)?.as_bytes())?;
        body["Signature"] = json!(BASE64_STANDARD.encode(signature));
        body["SignatureVersion"] = json!("2");
        body["SigningCertURL"] =
            json!(format!("{origin}SimpleNotificationService-{}.pem", key.id()));
        Ok(crate::schemes::signed_in_body(body.to_string()))
    }
}
