//! Receive and send webhooks safely.
//!
//! With no features this crate only signs and verifies, and needs no runtime. Features add the
//! rest:
//!
//! | Feature | Adds |
//! | --- | --- |
//! | `asymmetric` | Providers that sign with Ed25519 or ECDSA |
//! | `retry` | The worker and `once` |
//! | `receive` | The tower receiver and layer, and `retry` |
//! | `send` | The HTTP transport and forwarder, and `retry` |
//! | `admin` | The admin API and the dashboard, and `retry` |
//! | `postgres`, `sqlite`, `redis` | That store |
//! | `testkit` | An in-memory store, the conformance suite and other test tools |

pub use webhook_core::*;
#[cfg(any(feature = "admin", feature = "receive", feature = "send"))]
pub use webhook_http::*;
#[cfg(feature = "retry")]
pub use webhook_retry::*;
#[cfg(feature = "postgres")]
pub use webhook_store_postgres::*;
#[cfg(feature = "redis")]
pub use webhook_store_redis::*;
#[cfg(feature = "sqlite")]
pub use webhook_store_sqlite::*;
#[cfg(feature = "testkit")]
pub use webhook_testkit as testkit;
pub use webhook_verify::*;
