//! What [`AdminApi`](crate::AdminApi) and [`Dashboard`](crate::Dashboard) work on.

pub use webhook_http::{AdminStore, Backend, PortalLink};
