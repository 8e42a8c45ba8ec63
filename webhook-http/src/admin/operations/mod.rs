//! All that can be done through the admin API and the dashboard, with its rules and its checks of
//! access. Those two only read a request, call an operation, and present its result or its error.
//!
//! They cannot reach the store in any other way. What a customer may do is a method of [`Caller`],
//! which confines it to their tenant, and the rest are methods of [`Operator`].

mod caller;
mod catalogue;
mod cursor;
mod endpoints;
mod error;
mod inbox;
mod once;
mod paging;
mod sent;
mod service;
mod sources;
mod troubles;

pub use self::caller::Backend;
pub(super) use self::caller::{Caller, Operator};
pub(super) use self::cursor::Cursor;
pub(super) use self::error::OperationError;
pub(super) use self::inbox::Action;
pub(super) use self::paging::{PageRequest, Paged};
pub(super) use self::sources::{MOST_COUNTED, SourceView};
pub(super) use self::troubles::{Trouble, explain};
