//! The admin API and the dashboard, and what they share.

mod access;
mod api;
mod cross_site;
mod dashboard;
mod operations;
mod portal_links;
#[cfg(feature = "svix")]
mod svix;

use webhook_core::store::{Outbox, Retention};

pub use self::access::{Access, Authorizer, BearerToken, DangerouslyAllowEveryone};
pub use self::api::AdminApi;
pub use self::dashboard::Dashboard;
pub use self::operations::{Backend, LinkTerms, PortalLink};
pub use self::portal_links::{PortalAddress, PortalLinks};
#[cfg(feature = "svix")]
pub use self::svix::SvixApi;

/// A store with every role that the admin API and the dashboard use. Any such store is one.
pub trait AdminStore: Outbox + Retention {}

impl<S: Outbox + Retention + ?Sized> AdminStore for S {}
