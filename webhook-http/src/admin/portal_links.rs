//! The settings of a portal that links open, and the library's way to make them.

use http::Uri;
use webhook_core::{ConfigError, Tenant};
use webhook_retry::SendError;

use super::Dashboard;
use super::operations::{Backend, LinkTerms, PortalLink};

/// A portal that needs no sign-in of yours: your application makes a link, and whoever holds that is
/// the customer until it expires or is revoked.
///
/// ```
/// use webhook_core::Tenant;
/// use webhook_http::{LinkTerms, PortalLinks};
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), webhook_core::BoxError> {
/// # let store = webhook_testkit::MemoryStore::new();
/// let links = PortalLinks::new(store, "https://hooks.example.com/portal")?;
/// let app: axum::Router = axum::Router::new().nest_service("/portal", links.pages().router::<()>());
/// let link = links.create(LinkTerms::new(Tenant::new("acme")?).read_only(true)).await?;
/// assert!(link.url.expose().starts_with("https://hooks.example.com/portal/"));
/// # Ok(())
/// # }
/// ```
#[derive(Debug, Clone)]
#[must_use]
pub struct PortalLinks {
    pub(super) backend: Backend,
    pub(super) address: PortalAddress,
}

/// Where browsers find a portal, and which sites may frame it.
#[derive(Debug, Clone, PartialEq, Eq)]
#[must_use]
pub struct PortalAddress {
    pub(super) origin: String,
    /// With no slash at its end.
    pub(super) path: String,
    pub(super) frame_ancestors: Vec<String>,
}

impl PortalAddress {
    /// A portal at this URL, such as `https://hooks.example.com/portal`, which no site may frame.
    pub fn new(public_url: &str) -> Result<Self, ConfigError> {
        let (origin, path) =
            split(public_url).filter(|(origin, _)| !origin.contains('*')).ok_or_else(|| {
                ConfigError::new(
                    "it must be a URL such as https://hooks.example.com/portal, with no query",
                )
            })?;
        Ok(Self { origin, path, frame_ancestors: Vec::new() })
    }

    /// Lets pages of this origin show the portal in a frame. `https://*.example.com` stands for all
    /// of that domain's subdomains.
    pub fn frame_ancestor(mut self, origin: &str) -> Result<Self, ConfigError> {
        let is_bounded = |origin: &str| !origin.replacen("://*.", "://", 1).contains('*');
        match split(origin) {
            Some((origin, path)) if path.is_empty() && is_bounded(&origin) => {
                self.frame_ancestors.push(origin)
            }
            _ => {
                return Err(ConfigError::new(
                    "it must be an origin such as https://app.example.com, with no path",
                ));
            }
        }
        Ok(self)
    }

    pub(super) fn url(&self) -> String {
        format!("{}{}", self.origin, self.path)
    }

    /// The path of its URL, with no slash at its end.
    pub fn path(&self) -> &str {
        &self.path
    }
}

/// A URL's origin and path. They go into headers and cookies, so they may hold only plain characters.
fn split(url: &str) -> Option<(String, String)> {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-._~:/[]*%".contains(&byte);
    let url: Uri = Some(url.trim()).filter(|url| url.bytes().all(is_plain))?.parse().ok()?;
    let scheme = url.scheme_str().filter(|scheme| ["http", "https"].contains(scheme))?;
    let origin = format!("{scheme}://{}", url.authority()?).to_ascii_lowercase();
    Some((origin, url.path().trim_end_matches('/').to_owned()))
}

impl TryFrom<&str> for PortalAddress {
    type Error = ConfigError;

    fn try_from(public_url: &str) -> Result<Self, ConfigError> {
        Self::new(public_url)
    }
}

impl PortalLinks {
    /// Links to the portal at this URL or [`PortalAddress`].
    pub fn new(
        store: impl Into<Backend>,
        address: impl TryInto<PortalAddress, Error: Into<ConfigError>>,
    ) -> Result<Self, ConfigError> {
        let address = address.try_into().map_err(Into::into)?;
        Ok(Self { backend: store.into().with_portal(&address), address })
    }

    /// Makes a link.
    pub async fn create(&self, terms: LinkTerms) -> Result<PortalLink, SendError> {
        self.backend.create_link(terms).await
    }

    /// Ends this tenant's links, with their tokens and sessions, at once and in every process.
    pub async fn revoke(&self, tenant: &Tenant) -> Result<(), SendError> {
        Ok(self.backend.revoke_links(tenant).await?)
    }

    /// The pages that the links open. Nobody is an operator there, so they can be public.
    pub fn pages(&self) -> Dashboard {
        Dashboard::for_links(self)
    }
}
