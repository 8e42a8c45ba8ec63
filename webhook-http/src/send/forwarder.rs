use std::fmt;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use http::header::AUTHORIZATION;
use http::{HeaderMap, HeaderName, HeaderValue, Method};
use percent_encoding::percent_decode_str;
use tokio::time::Instant;
use url::Url;
use webhook_core::time::LONGEST_WAIT;
use webhook_core::{
    ConfigError, CustomHeader, Event, HandlerError, Message, Secret, SecretError, Signer,
};
use webhook_retry::trace;
use webhook_verify::providers::catalogue;

use super::client::{self, Client, Connector, Response, Trust};
use super::headers;
use crate::HttpAnswer;
use crate::answer::judge;

/// The most of an answer's body that is read, and the longest wait for it after the status.
const LONGEST_BODY: usize = 256 << 10;
const BODY_WAIT: Duration = Duration::from_secs(5);

/// The same for the start of a failure's body. In inline mode the provider is waiting meanwhile.
const LONGEST_EXPLANATION: usize = 512;
const EXPLANATION_WAIT: Duration = Duration::from_secs(1);

const IDLE_CONNECTIONS: usize = 256;

/// The headers of an answer that a provider acts on. Any other may be meant for your network alone.
const RELAYED: [&str; 6] = [
    "cache-control",
    "content-encoding",
    "content-language",
    "content-type",
    "stripe-version",
    "x-slack-no-retry",
];

/// Posts received events to a service of your own, as a handler in durable or inline mode.
///
/// The target is trusted, so it may be plain HTTP on a private address. Redirects and proxy
/// variables are not followed. Clones share their connections.
///
/// A target beyond loopback must be able to tell these calls from anyone else's. So nothing is sent
/// to one without [`Forwarder::signed_with`], a [`Forwarder::header`], or a user and password in the URL. Call
/// [`Forwarder::validate`] to learn of that at the start.
///
/// ```
/// # use webhook_core::{Event, HandlerError};
/// let forwarder = webhook_http::Forwarder::new("http://127.0.0.1:3000/events")?;
/// let handler = async move |event: Event| forwarder.forward(&event).await.map(drop);
/// # Ok::<(), webhook_core::ConfigError>(())
/// ```
#[derive(Clone, derive_more::Debug)]
pub struct Forwarder {
    #[debug(skip)]
    client: Client,
    // The user, password, path and query can all hold credentials.
    #[debug("{:?}", url.origin().ascii_serialization())]
    url: Arc<Url>,
    #[debug("{}", signer.is_some())]
    signer: Option<Arc<dyn Signer>>,
    #[debug("{:?}", Vec::from_iter(own_headers.keys()))]
    own_headers: Arc<HeaderMap>,
    may_be_unsigned: bool,
    timeout: Duration,
}

impl Forwarder {
    /// A forwarder to this URL. A user and password in it are sent as Basic authorisation.
    pub fn new(url: &str) -> Result<Self, ConfigError> {
        let unusable = |cause: &dyn fmt::Display| {
            ConfigError::new(format!("the URL must look like http://host:port/path: {cause}"))
        };
        let url = Url::parse(url.trim()).map_err(|error| unusable(&error))?;
        // It is far more likely a % that was not escaped.
        let is_text = |part| percent_decode_str(part).decode_utf8().is_ok();
        if !is_text(url.username()) || !url.password().is_none_or(is_text) {
            return Err(ConfigError::new(
                "the URL's user or password is not UTF-8 once decoded; write a % in it as %25",
            ));
        }
        let trust = match url.scheme() {
            "https" => Some(Trust::new(&[])?),
            "http" => None,
            _ => return Err(unusable(&"it starts with neither http:// nor https://")),
        };
        Ok(Self {
            client: Client::new(Connector::new(trust, None, None), IDLE_CONNECTIONS),
            may_be_unsigned: is_loopback(&url) || url.password().is_some(),
            url: Arc::new(url),
            signer: None,
            own_headers: Arc::default(),
            timeout: Duration::from_secs(300),
        })
    }

    /// Signs each call as a Standard Webhook, with every one of these secrets that is live.
    pub fn signed_with(
        self,
        secrets: impl IntoIterator<Item = Secret>,
    ) -> Result<Self, SecretError> {
        Ok(Self { signer: Some(catalogue::standard().signer(secrets)?.into()), ..self })
    }

    /// Sends this header with every call, such as `Authorization` with a bearer token. Its value
    /// counts as a credential, so the calls need no signature.
    pub fn header(mut self, name: &str, value: &Secret) -> Result<Self, ConfigError> {
        let header = CustomHeader::new(name.trim(), value.expose())?;
        let refuse =
            |cause: &str| ConfigError::new(format!("the header {} {cause}", header.name()));
        let is_authorization = header.name() == AUTHORIZATION;
        if is_authorization && (self.url.password().is_some() || !self.url.username().is_empty()) {
            return Err(refuse("would replace the user and password in the URL"));
        }
        if !is_authorization && headers::is_reserved(header.name()) {
            return Err(refuse("is set by the sender"));
        }
        let name = HeaderName::try_from(header.name()).map_err(|_| refuse("has no valid name"))?;
        let value = HeaderValue::try_from(value.expose()).ok().filter(|value| !value.is_empty());
        let mut value = value.ok_or_else(|| refuse("has no value"))?;
        value.set_sensitive(true);
        if Arc::make_mut(&mut self.own_headers).insert(name, value).is_some() {
            return Err(refuse("is given twice"));
        }
        Ok(Self { may_be_unsigned: true, ..self })
    }

    /// Calls a target beyond loopback with no signature or password. Unless something else guards
    /// it, whoever can reach it can forge events.
    #[must_use]
    pub fn dangerously_forward_unsigned(self) -> Self {
        Self { may_be_unsigned: true, ..self }
    }

    /// Fails if the target is beyond loopback, and could not tell these calls from a stranger's.
    /// Every [`Forwarder::forward`] would then fail in the same way. It makes no lookup or call.
    pub fn validate(&self) -> Result<(), ConfigError> {
        if self.signer.is_some() || self.may_be_unsigned {
            return Ok(());
        }
        Err(ConfigError::new(
            "the target is beyond loopback, and could not tell our calls from a stranger's; add \
             `.signed_with([secret])?` or a `.header(..)` to the `Forwarder`, or put a user and password in its URL, \
             or else add `.dangerously_forward_unsigned()`",
        ))
    }

    /// How long a call may take. The default is 5 minutes, as for any handler.
    #[must_use]
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: timeout.min(LONGEST_WAIT), ..self }
    }

    /// Posts the event's bytes, once.
    ///
    /// A 2xx succeeds with the target's status and body, and the headers that providers act on, such as
    /// `Content-Type` and `Stripe-Version`. A body that is over
    /// 256 KiB, or takes over 5 s more, is left out. Any other answer is a failure to retry,
    /// unless it carries `webhook-delivery: abort-message`, which rejects the event for good.
    /// `Retry-After` can lengthen the next wait, up to 24 h, and the stored error ends with the first
    /// 512 bytes of the answer. A 429 with that header [postpones](HandlerError::postpone) the event.
    ///
    /// The provider's id and type, the content type and the kept headers share 6 KiB with the
    /// query. Past that the longest are left out, and `webhook-omitted` names them. The query is
    /// always sent whole, since it can be all that the event says.
    pub async fn forward(&self, event: &Event) -> Result<HttpAnswer, HandlerError> {
        // This is no rejection, so the event is still there once the program is mended.
        self.validate().inspect_err(|error| tracing::error!(%error, "nothing is forwarded"))?;
        let (headers, body) = (self.headers(event)?, event.payload().clone());
        let deadline = Instant::now() + self.timeout;
        let mut response =
            self.client.call(Method::POST, &self.url, headers, body, self.timeout).await?;
        match judge("the target", response.status(), response.headers()) {
            Ok(()) => Ok(relay(response, deadline.min(Instant::now() + BODY_WAIT)).await),
            Err(error) => {
                let deadline = deadline.min(Instant::now() + EXPLANATION_WAIT);
                let start = client::read_body(&mut response, LONGEST_EXPLANATION, deadline).await;
                Err(error.with_detail(String::from_utf8_lossy(&start.bytes).trim()))
            }
        }
    }

    fn headers(&self, event: &Event) -> Result<HeaderMap, HandlerError> {
        let mut headers = headers::describe(event)?;
        // These replace any kept header of the same name, which the provider has chosen.
        headers.extend(HeaderMap::clone(&self.own_headers));
        headers::add_trace(
            &mut headers,
            trace::current().or_else(|| event.envelope().trace()).as_ref(),
        );
        if let Some(signer) = &self.signer {
            let id = headers::webhook_id(event.envelope()).to_string();
            let signed = signer.sign(&Message::new(&id, SystemTime::now(), event.payload()))?;
            for (name, value) in signed.headers {
                headers.insert(HeaderName::try_from(name)?, value.try_into()?);
            }
        }
        Ok(headers)
    }
}

/// Of names, only `localhost` counts, because any other can come to mean another host.
fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default();
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    host == "localhost" || address.is_ok_and(|address| address.to_canonical().is_loopback())
}

async fn relay(mut response: Response, deadline: Instant) -> HttpAnswer {
    let body = client::read_body(&mut response, LONGEST_BODY + 1, deadline).await;
    if !body.is_whole {
        // The provider can make less of half a document than of none.
        return HttpAnswer::new(response.status(), Bytes::new());
    }
    let mut answer = HttpAnswer::new(response.status(), body.bytes);
    for name in RELAYED.map(HeaderName::from_static) {
        if let Some(value) = response.headers().get(&name) {
            answer = answer.with(name, value);
        }
    }
    answer
}

#[cfg(test)]
mod tests {
    use std::net::TcpListener;

    use webhook_testkit::TestEvent;

    use super::*;

    /// Tests call only loopback, so a local target is made to count as a remote one.
    #[tokio::test]
    async fn an_unsigned_call_beyond_loopback_fails_before_it_connects() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let local = Forwarder::new(&format!("http://{}", listener.local_addr().unwrap())).unwrap();
        let remote = Forwarder { may_be_unsigned: false, ..local.timeout(Duration::from_secs(1)) };

        let error = remote.forward(&TestEvent::new("crm", "evt_1").event()).await.unwrap_err();
        assert!(error.to_string().contains("signed_with") && !error.is_rejection(), "{error}");
        assert!(listener.accept().is_err());
    }
}
