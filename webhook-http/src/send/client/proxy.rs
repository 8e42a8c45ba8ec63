//! An HTTP proxy, through which every connection is a tunnel.

use bytes::Bytes;
use http::header::{HOST, PROXY_AUTHORIZATION};
use http::{HeaderValue, Request, StatusCode, Uri};
use http_body_util::Empty;
use hyper::client::conn::http1::handshake;
use hyper_util::rt::TokioIo;
use url::Url;
use webhook_core::{BoxError, ConfigError, Secret};

use super::basic_authorization;
use super::failure::Failure;
use super::socket::Stream;

#[derive(Clone)]
pub(in crate::send) struct Proxy {
    /// It has no user or password.
    pub(super) uri: Uri,
    authorization: Option<HeaderValue>,
}

impl Proxy {
    pub(in crate::send) fn new(url: &Secret) -> Result<Self, ConfigError> {
        let is_usable = |url: &Url| {
            matches!(url.scheme(), "http" | "https") && url.path() == "/" && url.query().is_none()
        };
        let url = Url::parse(url.expose()).ok().filter(is_usable);
        let proxy = url.and_then(|url| {
            let uri = url.origin().ascii_serialization().parse().ok()?;
            Some(Self { uri, authorization: basic_authorization(&url) })
        });
        proxy.ok_or_else(|| {
            ConfigError::new(
                "the proxy must be an http:// or https:// URL with no path, such as \
                 http://127.0.0.1:3128; percent-encode any @, /, ? or # in its password",
            )
        })
    }

    /// Turns a connection to the proxy into one to this host and port.
    pub(super) async fn ask_for(
        &self,
        authority: &str,
        stream: Box<dyn Stream>,
    ) -> Result<Box<dyn Stream>, Failure> {
        let mut request = Request::connect(authority).header(HOST, authority);
        if let Some(value) = &self.authorization {
            request = request.header(PROXY_AUTHORIZATION, value);
        }
        let asking = async {
            let (mut sender, connection) = handshake(TokioIo::new(stream)).await?;
            // It ends once the tunnel is handed over, or the sender is dropped.
            tokio::spawn(connection.with_upgrades());
            let answer = sender.send_request(request.body(Empty::<Bytes>::new())?).await?;
            Ok::<_, BoxError>(match answer.status() {
                status if status.is_success() => Ok(hyper::upgrade::on(answer).await?),
                status => Err(status),
            })
        };
        match asking.await {
            Ok(Ok(tunnel)) => Ok(Box::new(TokioIo::new(tunnel))),
            Ok(Err(StatusCode::PROXY_AUTHENTICATION_REQUIRED | StatusCode::UNAUTHORIZED)) => {
                Err(Failure::Proxy("wants a user and password that it was not given".into()))
            }
            Ok(Err(status)) => Err(Failure::Tunnel(status)),
            Err(error) => Err(Failure::Proxy(format!("gave no valid answer: {error}"))),
        }
    }
}
