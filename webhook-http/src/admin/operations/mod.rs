//! All that can be done through the admin API and the dashboard, with its rules and its checks of
//! access. Those two only read a request, call an operation, and present its result or its error.
//!
//! They cannot reach the store in any other way. What a customer may do is a method of [`Caller`],
//! which confines it to their tenant, and the rest are methods of [`Operator`].

mod act;
mod caller;
mod catalogue;
mod cursor;
mod endpoints;
mod error;
#[cfg(feature = "svix")]
mod for_svix;
mod inbox;
mod links;
mod once;
mod paging;
#[cfg(feature = "svix")]
mod receipts;
mod sent;
mod service;
mod sources;
mod tenants;
mod troubles;
#[cfg(feature = "svix")]
mod walk;

pub use self::caller::Backend;
pub(super) use self::caller::{Caller, Intent, Operator};
pub(super) use self::cursor::Cursor;
pub(super) use self::error::OperationError;
pub(super) use self::inbox::Action;
pub(super) use self::links::OPENING_PATH;
pub use self::links::{LinkTerms, PortalLink};
pub(super) use self::paging::{PageRequest, Paged};
#[cfg(feature = "svix")]
pub(super) use self::receipts::{Publishing, id_for_uid};
pub(super) use self::sources::{MOST_COUNTED, SourceView};
pub(super) use self::troubles::{Trouble, explain};
#[cfg(feature = "svix")]
pub(super) use self::walk::Walk;
