//! The admin API and the pages, on the builder's store and settings.

use webhook_core::{BoxError, ConfigError, Secret, SecretError, Tenant};
use webhook_http::axum::Router;
use webhook_http::http::request::Parts;
use webhook_http::{Access, AdminApi, Authorizer, Dashboard, PortalAddress, PortalLinks};

use super::Webhooks;

impl<S> Webhooks<S> {
    /// The customers' portal, to nest under any path. `customer` tells who is signed in to your
    /// application, and they get their own endpoints and deliveries, and nothing else.
    ///
    /// For a title or a link back, use [`Webhooks::dashboard`] with [`Access::Customer`].
    pub fn portal<F, Fut>(&self, customer: F) -> Router
    where
        F: FnOnce(Parts) -> Fut + Clone + Send + Sync + 'static,
        Fut: Future<Output = Result<Option<Tenant>, BoxError>> + Send,
    {
        let authorizer =
            move |request| async move { Ok(customer(request).await?.map(Access::Customer)) };
        self.dashboard(authorizer).router()
    }

    /// A portal at this URL or [`PortalAddress`] that links open, with no sign-in of yours.
    pub fn portal_links(
        &self,
        address: impl TryInto<PortalAddress, Error: Into<ConfigError>>,
    ) -> Result<PortalLinks, ConfigError> {
        PortalLinks::new(self.0.backend.clone(), address)
    }

    /// The pages, for whoever your application says is signed in. Serve their `router()`.
    pub fn dashboard(&self, authorizer: impl Authorizer) -> Dashboard {
        Dashboard::new(self.0.backend.clone(), authorizer)
    }

    /// The operator's pages, with a sign-in of their own: see [`Dashboard::with_sign_in`].
    pub fn dashboard_with_sign_in(&self, token: &Secret) -> Result<Dashboard, SecretError> {
        Dashboard::with_sign_in(self.0.backend.clone(), token)
    }

    /// The JSON API. Serve its `router()`.
    pub fn admin_api(&self, authorizer: impl Authorizer) -> AdminApi {
        AdminApi::new(self.0.backend.clone(), authorizer)
    }

    /// The API that Svix's SDKs call. Nest its `router()` under `/api/v1`.
    #[cfg(feature = "svix")]
    pub fn svix_api(&self, authorizer: impl Authorizer) -> webhook_http::SvixApi {
        webhook_http::SvixApi::new(self.0.backend.clone(), authorizer)
    }
}
