//! Opens a connection to a URL's host: to the addresses that are allowed, perhaps through a proxy,
//! and with TLS.

use std::future::{Ready, ready};
use std::net::SocketAddr;
use std::task::{Context, Poll};
use std::time::Duration;

use http::Uri;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::dns::Name;
use hyper_util::rt::TokioIo;
use tokio::time::timeout;
use tower_service::Service;
use webhook_core::store::BoxFuture;
use webhook_retry::AddressPolicy;

use super::failure::Failure;
use super::guard::allowed_addresses;
use super::lookups::Lookups;
use super::proxy::Proxy;
use super::socket::{Socket, Stream};
use super::tls::Trust;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// It is short, so that a call's own timeout does not blame the endpoint for a silent proxy.
const PROXY_TIMEOUT: Duration = Duration::from_secs(3);
/// Keeps the connection of a long call known to firewalls, and finds a peer that has vanished.
const KEEP_ALIVE: Duration = Duration::from_secs(15);

#[derive(Clone)]
pub(in crate::send) struct Connector {
    /// Plain HTTP must work on a machine that has no root certificates, so this can be missing.
    trust: Option<Trust>,
    /// Without one, the host is trusted, and any address will do.
    guard: Option<AddressPolicy>,
    proxy: Option<Proxy>,
    lookups: Lookups,
}

impl Connector {
    pub(in crate::send) fn new(
        trust: Option<Trust>,
        guard: Option<AddressPolicy>,
        proxy: Option<Proxy>,
    ) -> Self {
        Self { trust, guard, proxy, lookups: Lookups::system() }
    }

    async fn connect(&self, target: &Uri) -> Result<Box<dyn Stream>, Failure> {
        let (host, port) = (target.host().ok_or(Failure::Url)?, port_of(target));
        let is_https = is_https(target);
        let guard = self.guard.as_ref().map(|policy| (policy, is_https));
        let stream = match &self.proxy {
            None => dial(target, allowed_addresses(&self.lookups, host, guard).await?).await?,
            Some(proxy) if guard.is_none() => self.tunnel(proxy, &format!("{host}:{port}")).await?,
            // The proxy is given the very address that was checked. It would resolve a name again,
            // and could get another.
            Some(proxy) => {
                let mut addresses = allowed_addresses(&self.lookups, host, guard).await?;
                addresses.sort_by_key(SocketAddr::is_ipv6);
                let mut tunnel = Err(Failure::Url);
                let share = CONNECT_TIMEOUT / addresses.len().clamp(1, 4) as u32;
                for address in addresses {
                    let authority = SocketAddr::new(address.ip(), port).to_string();
                    // The proxy's own limit comes first, so that its silence is told apart.
                    let asking =
                        timeout(share.max(PROXY_TIMEOUT * 4 / 3), self.tunnel(proxy, &authority));
                    tunnel = asking.await.unwrap_or(Err(Failure::ConnectTimeout));
                    if !matches!(tunnel, Err(Failure::Tunnel(_) | Failure::ConnectTimeout)) {
                        break;
                    }
                }
                tunnel?
            }
        };
        self.secure(target, stream).await
    }

    async fn tunnel(&self, proxy: &Proxy, authority: &str) -> Result<Box<dyn Stream>, Failure> {
        let reaching = async {
            let host = proxy.uri.host().ok_or(Failure::Url)?;
            let stream =
                dial(&proxy.uri, allowed_addresses(&self.lookups, host, None).await?).await?;
            self.secure(&proxy.uri, stream).await
        };
        let reached =
            timeout(PROXY_TIMEOUT, reaching).await.unwrap_or(Err(Failure::ConnectTimeout));
        let stream =
            reached.map_err(|cause| Failure::Proxy(format!("cannot be reached: {cause}")))?;
        proxy.ask_for(authority, stream).await
    }

    async fn secure(&self, uri: &Uri, stream: Box<dyn Stream>) -> Result<Box<dyn Stream>, Failure> {
        match (is_https(uri), &self.trust, uri.host()) {
            (false, ..) => Ok(stream),
            (true, Some(trust), Some(host)) => trust.shake_hands(host, stream).await,
            (true, ..) => Err(Failure::Url),
        }
    }
}

impl Service<Uri> for Connector {
    type Response = TokioIo<Box<dyn Stream>>;
    type Error = Failure;
    type Future = BoxFuture<'static, Result<Self::Response, Failure>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Failure>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, target: Uri) -> Self::Future {
        let this = self.clone();
        Box::pin(async move {
            let connected = timeout(CONNECT_TIMEOUT, this.connect(&target)).await;
            connected.unwrap_or(Err(Failure::ConnectTimeout)).map(TokioIo::new)
        })
    }
}

fn is_https(uri: &Uri) -> bool {
    uri.scheme_str() == Some("https")
}

fn port_of(uri: &Uri) -> u16 {
    uri.port_u16().unwrap_or(if is_https(uri) { 443 } else { 80 })
}

/// hyper's connector races the two families of addresses, and shares the time among them.
async fn dial(uri: &Uri, addresses: Vec<SocketAddr>) -> Result<Box<dyn Stream>, Failure> {
    let mut connector = HttpConnector::new_with_resolver(Found(addresses));
    connector.enforce_http(false);
    connector.set_nodelay(true);
    connector.set_connect_timeout(Some(CONNECT_TIMEOUT));
    connector.set_keepalive(Some(KEEP_ALIVE));
    connector.set_keepalive_interval(Some(KEEP_ALIVE));
    connector.set_keepalive_retries(Some(3));
    #[cfg(target_os = "linux")]
    connector.set_tcp_user_timeout(Some(2 * KEEP_ALIVE));
    let stream =
        connector.call(uri.clone()).await.map_err(|error| Failure::of_connecting(&error))?;
    Ok(Box::new(Socket(stream.into_inner())))
}

/// A resolver that already has its answer.
#[derive(Clone)]
struct Found(Vec<SocketAddr>);

impl Service<Name> for Found {
    type Response = std::vec::IntoIter<SocketAddr>;
    type Error = std::convert::Infallible;
    type Future = Ready<Result<Self::Response, Self::Error>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Self::Error>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, _: Name) -> Self::Future {
        ready(Ok(self.0.clone().into_iter()))
    }
}
