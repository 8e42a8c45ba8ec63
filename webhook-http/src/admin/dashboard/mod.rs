//! The dashboard and the customer portal: HTML pages that need no script.

mod assets;
mod chart;
mod confirm;
mod cookies;
mod deliveries;
mod endpoints;
mod events;
mod fields;
mod gate;
mod guides;
mod inbox;
mod links;
mod listing;
mod notice;
mod overview;
mod problem;
mod search;
mod sessions;
mod show;
mod sign_in;
mod site;
mod sources;
mod visit;

use std::sync::Arc;

use axum::Router;
use axum::middleware::{from_fn_with_state, map_response_with_state};
use axum::response::Redirect;
use axum::routing::{any, get, post};
use webhook_core::time::SystemClock;
use webhook_core::{Clock, Secret, SecretError};
use webhook_retry::Endpoints;

use self::problem::Problem;
use self::sessions::Sessions;
use self::site::{Door, Site};
use self::visit::Visit;
use super::operations::Backend;
use super::{Authorizer, PortalLinks};

/// Pages for operators, and the same pages as a portal for customers.
///
/// An operator gets the overview, the inbox, the sources, and every tenant's endpoints and deliveries. A
/// customer gets their own endpoints and deliveries, and nothing else.
///
/// ```
/// use axum::Router;
/// use http::request::Parts;
/// use webhook_core::Tenant;
/// use webhook_http::{Access, Dashboard};
///
/// # let store = webhook_testkit::MemoryStore::new();
/// // Your own sign-in layer has put the customer's tenant in the request.
/// let who = async |request: Parts| {
///     Ok(request.extensions.get::<Tenant>().cloned().map(Access::Customer))
/// };
/// let portal = Dashboard::new(store, who).title("Acme webhooks").router();
/// let app: Router = Router::new().nest("/settings/webhooks", portal);
/// ```
#[derive(derive_more::Debug)]
#[debug("Dashboard({:?})", _0.title)]
#[must_use = "a dashboard does nothing until its router is served"]
pub struct Dashboard(Site);

impl Dashboard {
    /// Pages for whoever your application says is signed in.
    pub fn new(store: impl Into<Backend>, authorizer: impl Authorizer) -> Self {
        Self::behind(Door::Application(Box::new(authorizer)), store)
    }

    /// Pages with a sign-in of their own, which makes an operator of whoever knows the token.
    ///
    /// A session lasts 12 hours, in every process that has the same token and store. Signing out ends
    /// it, and a new token ends them all. It must be at least 16 characters of printable ASCII.
    pub fn with_sign_in(store: impl Into<Backend>, token: &Secret) -> Result<Self, SecretError> {
        Self::behind(Door::SignIn(Sessions::default()), store).sign_in_token(token)
    }

    /// Lets its own sign-in take this token too, as during a rotation. A session ends when the token
    /// that began it is no longer taken.
    pub fn sign_in_token(mut self, token: &Secret) -> Result<Self, SecretError> {
        let Door::SignIn(sessions) = &mut self.0.door else {
            return Err(SecretError::new("these pages have no sign-in of their own"));
        };
        sessions.accept(token)?;
        Ok(self)
    }

    pub(super) fn for_links(links: &PortalLinks) -> Self {
        Self::behind(Door::Links(links.address.clone()), links.backend.clone())
    }

    fn behind(door: Door, store: impl Into<Backend>) -> Self {
        let (backend, title) = (store.into(), "Webhooks".to_owned());
        Self(Site { backend, door, title, back_link: None, clock: Arc::new(SystemClock) })
    }

    /// Manages endpoints through this, with its sealing keys, address policy and limits. It must
    /// be on the same store. The default has no key, so it cannot create, edit or rotate.
    pub fn endpoints(self, endpoints: Endpoints) -> Self {
        Self(Site { backend: self.0.backend.with_endpoints(endpoints), ..self.0 })
    }

    /// The name at the top of every page. The default is "Webhooks".
    pub fn title(self, title: impl Into<String>) -> Self {
        Self(Site { title: title.into(), ..self.0 })
    }

    /// Puts a link to your application on every page.
    pub fn back_link(self, label: impl Into<String>, url: impl Into<String>) -> Self {
        Self(Site { back_link: Some((label.into(), url.into())), ..self.0 })
    }

    /// The clock that ages and charts go by.
    pub fn clock(self, clock: impl Clock) -> Self {
        Self(Site { clock: Arc::new(clock), ..self.0 })
    }

    /// The pages, to serve as they are or to nest under any path. With `nest_service`, that path
    /// also works with a slash at its end.
    pub fn router<S: Clone + Send + Sync + 'static>(self) -> Router<S> {
        let policy = gate::Policy::framed_by(self.0.frame_ancestors());
        Router::new()
            .route("/", get(async |visit: Visit| Redirect::to(&visit.home())))
            .route(sign_in::PATH, get(sign_in::ask).post(sign_in::submit))
            .route(sign_in::SIGN_OUT, post(sign_in::sign_out))
            .route("/overview", get(overview::page))
            .merge(endpoints::routes())
            .merge(deliveries::routes())
            .merge(events::routes())
            .merge(guides::routes())
            .merge(inbox::routes())
            .merge(sources::routes())
            // A fallback would be lost when nested twice, and panic under a path parameter.
            .route("/{*unknown_page}", any(without_last_slash))
            .method_not_allowed_fallback(async || Problem::WrongMethod)
            .layer(from_fn_with_state(Arc::new(self.0), gate::admit))
            .merge(assets::routes())
            .layer(map_response_with_state(policy, gate::protect))
    }
}

async fn without_last_slash(visit: Visit) -> Result<Redirect, Problem> {
    let url = visit.path.strip_suffix('/').and_then(|path| visit.plain_url(path));
    Ok(Redirect::to(&visit.query.after(&url.ok_or(Problem::NotFound)?)))
}
