//! One request, as the pages see it.

use std::sync::Arc;
use std::time::SystemTime;

use askama::Template;
use axum::extract::{FromRequestParts, OriginalUri};
use axum::response::{Html, IntoResponse, Redirect, Response};
use http::request::Parts;
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use uuid::Uuid;
use webhook_core::store::Tenants;
use webhook_core::{EventId, Key, Tenant};

use super::assets;
use super::cookies::Cookies;
use super::fields::Fields;
use super::notice::Notice;
use super::problem::Problem;
use super::show::{self, Moment};
use super::site::{Door, Site};
use crate::admin::operations::{Caller, Intent, Operator};

/// Holds the random value that each form must repeat.
pub(super) const FORM_COOKIE: &str = "webhook_form";

/// A mount path with a parameter is outside text. These would end a cookie's path, or make a
/// browser read a path as a host.
const UNSAFE_IN_MOUNT: &AsciiSet = &CONTROLS.add(b';').add(b'\\').add(b' ');

/// What a handler answers.
pub(super) type Answer = Result<Response, Problem>;

#[derive(Clone)]
pub(super) struct Visit {
    pub(super) site: Arc<Site>,
    /// The path that the router is nested under, with no slash at its end.
    pub(super) mount: String,
    /// The rest of the path.
    pub(super) path: String,
    pub(super) query: Fields,
    /// Empty until the gate has checked it.
    pub(super) form: Fields,
    pub(super) form_token: String,
    /// What the action that led here has done.
    pub(super) notice: Option<String>,
    pub(super) cookies: Arc<Cookies>,
    /// `None` for someone who is not signed in.
    pub(super) caller: Option<Caller>,
    pub(super) now: SystemTime,
}

impl Visit {
    pub(super) fn begin(site: Arc<Site>, request: &Parts) -> Self {
        // A proxy may serve a portal under a longer path than it passes on.
        let mount = site.portal_address().map_or_else(|| mount_path(request), |it| it.path.clone());
        let may_be_framed = !site.frame_ancestors().is_empty();
        let cookies = Cookies::of(request, &mount, site.portal_address(), may_be_framed);
        let known = cookies.values(FORM_COOKIE).find_map(|token| Uuid::try_parse(token).ok());
        Self {
            now: site.clock.now(),
            notice: Notice::message(request.uri.path(), &cookies)
                .filter(|_| request.method.is_safe()),
            site,
            mount,
            path: request.uri.path().to_owned(),
            query: Fields::parse(request.uri.query().unwrap_or_default().as_bytes()),
            form: Fields::default(),
            form_token: known.unwrap_or_else(Uuid::new_v4).simple().to_string(),
            cookies: Arc::new(cookies),
            caller: None,
        }
    }

    pub(super) fn has_sign_in(&self) -> bool {
        matches!(self.site.door, Door::SignIn(_))
    }

    pub(super) fn is_operator(&self) -> bool {
        self.caller.as_ref().is_some_and(Caller::is_operator)
    }

    /// Who is signed in, unless the pages' own sign-in leaves no doubt of that.
    pub(super) fn account(&self) -> Option<String> {
        let caller = self.caller.as_ref().filter(|_| !self.has_sign_in())?;
        let name = caller
            .tenant_name()
            .map_or_else(|| caller.account(), |name| format!("Account: {name}"));
        Some(format!(
            "{}{}",
            show::label(&name),
            if self.may_change() { "" } else { " (read-only)" }
        ))
    }

    pub(super) fn may_change(&self) -> bool {
        self.caller.as_ref().is_some_and(|caller| caller.allow(Intent::Change).is_ok())
    }

    /// A form carries this, so that it acts only for the account that opened it.
    pub(super) fn account_digest(&self) -> String {
        let digest = Key::custom([self.caller.as_ref().map(Caller::account).unwrap_or_default()]);
        format!("{:.32}", digest.to_string())
    }

    pub(super) fn caller(&self) -> Result<&Caller, Problem> {
        self.caller.as_ref().ok_or(Problem::SignedOut)
    }

    /// Pages for operators call this first, so that a customer is refused before all else.
    pub(super) fn operator(&self) -> Result<Operator, Problem> {
        Ok(self.caller()?.operator()?)
    }

    /// The tenant that an operator names, or else all that the visitor may see. A customer's pages
    /// offer no choice, so their field is ignored.
    pub(super) fn chosen_tenants(&self, fields: &Fields) -> Result<Tenants, Problem> {
        if !self.is_operator() {
            return Ok(Tenants::All);
        }
        Ok(fields.read("tenant", |name| Tenant::new(name).ok())?.map_or(Tenants::All, Tenants::One))
    }

    /// The tenant's name for an operator. It is empty for the default tenant, and for a customer.
    pub(super) fn tenant_name<'a>(&self, tenant: &'a Tenant) -> &'a str {
        if self.is_operator() { tenant.as_str() } else { "" }
    }

    /// The URL of an event's page. An id is unique only within its tenant, so an operator's names that.
    pub(super) fn event_url(&self, tenant: &Tenant, id: &EventId, query: Fields) -> String {
        query.with("tenant", self.tenant_name(tenant)).after(&self.url(&format!("/events/{id}")))
    }

    /// The first segment of the path, which names the tab.
    pub(super) fn section(&self) -> &str {
        match self.path.split('/').nth(1).unwrap_or_default() {
            "events" if !self.is_operator() || self.query.get("endpoint").is_some() => "deliveries",
            "event-types" | "verify" => "endpoints",
            section => section,
        }
    }

    /// The record's id, in a path such as `/endpoints/{id}/edit`. It is not taken by name, since
    /// the mount path may have parameters of any name.
    pub(super) fn id<T, E>(&self, parse: impl FnOnce(&str) -> Result<T, E>) -> Result<T, Problem> {
        self.path.split('/').nth(2).and_then(|id| parse(id).ok()).ok_or(Problem::NotFound)
    }

    pub(super) fn url(&self, path: &str) -> String {
        format!("{}{path}", self.mount)
    }

    /// [`Self::url`] for a path from outside. Plain segments cannot lead out of the mount path.
    pub(super) fn plain_url(&self, path: &str) -> Option<String> {
        let is_allowed = |b: u8| b.is_ascii_alphanumeric() || b == b'-' || b == b'_';
        let is_plain = |segment: &str| !segment.is_empty() && segment.bytes().all(is_allowed);
        path.strip_prefix('/')?.split('/').all(is_plain).then(|| self.url(path))
    }

    pub(super) fn home(&self) -> String {
        self.url(if self.is_operator() { "/overview" } else { "/endpoints" })
    }

    pub(super) fn asset(&self, name: &str) -> String {
        format!("{}/assets/{name}?v={}", self.mount, assets::version())
    }

    pub(super) fn moment(&self, time: &SystemTime) -> Moment {
        Moment::new(*time, self.now)
    }

    /// A new key for a form, by which a repeat of it is known.
    pub(super) fn form_key(&self) -> String {
        Uuid::new_v4().simple().to_string()
    }

    /// The query of the list that the visitor came from, which a record's pages and forms pass on.
    pub(super) fn back(&self) -> &str {
        self.form.get("back").unwrap_or(self.query.text("back"))
    }

    /// The URL of another page about the same record.
    pub(super) fn onward(&self, path: &str) -> String {
        Fields::default().with("back", self.back()).after(&self.url(path))
    }

    /// [`Self::onward`] for a page under this one.
    pub(super) fn under(&self, page: &str) -> String {
        self.onward(&format!("{}/{page}", self.path))
    }

    /// The URL of the list at this path, as the visitor left it.
    pub(super) fn list_url(&self, path: &str) -> String {
        Fields::parse(self.back().as_bytes()).after(&self.url(path))
    }

    /// Leaves a form for a record's page, which says once what the form did.
    pub(super) fn finish(&self, path: &str, notice: Notice) -> Answer {
        self.finish_at(path, &Fields::default().with("back", self.back()), notice)
    }

    /// The same for the list that the visitor came from.
    pub(super) fn finish_at_list(&self, path: &str, notice: Notice) -> Answer {
        self.finish_at(path, &Fields::parse(self.back().as_bytes()), notice)
    }

    pub(super) fn finish_at(&self, path: &str, query: &Fields, notice: Notice) -> Answer {
        let mut response = Redirect::to(&query.after(&self.url(path))).into_response();
        notice.leave(path, &self.cookies, &mut response);
        Ok(response)
    }
}

/// What `nest` took off the front of the path.
fn mount_path(request: &Parts) -> String {
    let whole = request.extensions.get().map_or(&request.uri, |OriginalUri(uri)| uri).path();
    let mount = whole.strip_suffix(request.uri.path()).unwrap_or(whole);
    let segments = mount.split('/').filter(|segment| !segment.is_empty());
    segments.map(|segment| format!("/{}", utf8_percent_encode(segment, UNSAFE_IN_MOUNT))).collect()
}

pub(super) fn render(page: &impl Template) -> Answer {
    let html = page.render().map_err(|error| Problem::unavailable(&error))?;
    Ok(Html(html).into_response())
}

impl<S: Sync> FromRequestParts<S> for Visit {
    type Rejection = Problem;

    async fn from_request_parts(request: &mut Parts, _: &S) -> Result<Self, Problem> {
        request.extensions.remove().ok_or(Problem::SignedOut)
    }
}
