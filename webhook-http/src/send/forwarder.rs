use std::fmt;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use http::header::{CONTENT_ENCODING, CONTENT_TYPE};
use http::{HeaderMap, HeaderName};
use percent_encoding::percent_decode_str;
use reqwest::{Client, Response, Url};
use tokio::time::Instant;
use webhook_core::time::LONGEST_WAIT;
use webhook_core::{ConfigError, Event, HandlerError, Message, Secret, SecretError, Signer};
use webhook_verify::providers::catalogue;

use super::{client, headers};
use crate::HttpAnswer;
use crate::answer::judge;

/// The most of an answer's body that is read, and the longest wait for it after the status.
const LONGEST_BODY: usize = 256 << 10;
const BODY_WAIT: Duration = Duration::from_secs(5);

/// Posts received events to a service of your own, as a handler in durable or inline mode.
///
/// The target is trusted, so it may be plain HTTP on a private address. Redirects and proxy
/// variables are not followed. Clones share their connections.
///
/// ```
/// # use webhook_core::{Event, HandlerError};
/// let forwarder = webhook_http::Forwarder::new("http://127.0.0.1:3000/events")?;
/// let handler = async move |event: Event| forwarder.forward(&event).await.map(drop);
/// # Ok::<(), webhook_core::ConfigError>(())
/// ```
#[derive(Clone)]
pub struct Forwarder {
    client: Client,
    url: Arc<Url>,
    signer: Option<Arc<dyn Signer>>,
    timeout: Duration,
}

impl Forwarder {
    /// A forwarder to this URL. A user and password in it are sent as Basic authorisation.
    pub fn new(url: &str) -> Result<Self, ConfigError> {
        let unusable = |cause: &dyn fmt::Display| {
            ConfigError::new(format!("the URL must look like http://host:port/path: {cause}"))
        };
        let url = Url::parse(url.trim()).map_err(|error| unusable(&error))?;
        // The client would leave such credentials out without a word.
        let is_text = |part| percent_decode_str(part).decode_utf8().is_ok();
        if !is_text(url.username()) || !url.password().is_none_or(is_text) {
            return Err(ConfigError::new(
                "the URL's user or password is not UTF-8 once decoded; write a % in it as %25",
            ));
        }
        let client = match url.scheme() {
            "https" => client::builder(),
            // Plain HTTP must work on a machine that has no root certificates.
            "http" => client::builder().tls_certs_only([]),
            _ => return Err(unusable(&"it starts with neither http:// nor https://")),
        };
        let client = client.build().map_err(|error| {
            ConfigError::new(format!("cannot make an HTTP client: {}", HandlerError::from(error)))
        })?;
        Ok(Self { client, url: Arc::new(url), signer: None, timeout: Duration::from_secs(300) })
    }

    /// Signs each call as a Standard Webhook, with every one of these secrets that is live.
    pub fn signed_with(
        self,
        secrets: impl IntoIterator<Item = Secret>,
    ) -> Result<Self, SecretError> {
        Ok(Self { signer: Some(catalogue::standard().signer(secrets)?.into()), ..self })
    }

    /// How long a call may take. The default is 5 minutes, as for any handler.
    #[must_use]
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: timeout.min(LONGEST_WAIT), ..self }
    }

    /// Posts the event's bytes, once.
    ///
    /// A 2xx succeeds with the target's status, content type and body. A body that is over
    /// 256 KiB, or takes over 5 s more, is left out. Any other answer is a failure to retry,
    /// unless it carries `webhook-delivery: abort-message`, which rejects the event for good.
    ///
    /// The provider's id and type, the content type, the query and the kept headers get 6 KiB
    /// together. Past that the longest are left out, and `webhook-omitted` names them.
    pub async fn forward(&self, event: &Event) -> Result<HttpAnswer, HandlerError> {
        let request = self.client.post(Url::clone(&self.url)).timeout(self.timeout);
        let request = request.headers(self.headers(event)?).body(event.payload().clone());
        let response = request.send().await.map_err(reqwest::Error::without_url)?;
        judge("the target", response.status(), response.headers())?;
        Ok(relay(response).await)
    }

    fn headers(&self, event: &Event) -> Result<HeaderMap, HandlerError> {
        let mut headers = headers::describe(event)?;
        if let Some(signer) = &self.signer {
            let id = event.key().to_string();
            let signed = signer.sign(&Message::new(&id, SystemTime::now(), event.payload()))?;
            for (name, value) in signed.headers {
                headers.insert(HeaderName::try_from(name)?, value.try_into()?);
            }
        }
        Ok(headers)
    }
}

async fn relay(mut response: Response) -> HttpAnswer {
    let body = client::read_body(&mut response, LONGEST_BODY + 1, Instant::now() + BODY_WAIT).await;
    if !body.is_whole {
        // The provider can make less of half a document than of none.
        return HttpAnswer::new(response.status(), Bytes::new());
    }
    let mut answer = HttpAnswer::new(response.status(), body.bytes);
    for name in [CONTENT_TYPE, CONTENT_ENCODING] {
        if let Some(value) = response.headers().get(&name) {
            answer = answer.with(name, value);
        }
    }
    answer
}

// The user, password, path and query can all hold credentials.
impl fmt::Debug for Forwarder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Forwarder")
            .field("origin", &self.url.origin().ascii_serialization())
            .field("is_signed", &self.signer.is_some())
            .finish_non_exhaustive()
    }
}
