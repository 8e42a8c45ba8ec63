//! Runs the real binary against real stores, on loopback.
//!
//! A test writes a [`Setup`], starts a [`Node`] from it, posts to the node, and watches what
//! arrives at a [`Target`].

mod admin;
mod node;
mod raw;
mod setup;
mod stores;
mod target;

use std::time::{Duration, Instant};

use webhook_kit::testkit::{SignedRequest, TestRequest};
use webhook_kit::{Bytes, Secret, providers};

pub(crate) use self::admin::{Admin, Endpoint};
pub(crate) use self::node::{Node, Process, Signal};
pub(crate) use self::raw::RawClient;
pub(crate) use self::setup::{Finished, Setup};
pub(crate) use self::stores::{TestStore, on_stores};
pub(crate) use self::target::{Reply, Target};

/// The value of `CRM_SECRET`.
pub(crate) const SECRET: &str = "whsec_dGhlIHNlY3JldCB0aGF0IHRoZSBjcm0gaG9sZHM=";
/// The value of `FORWARD_SECRET`.
pub(crate) const FORWARD_SECRET: &str = "whsec_dGhlIHNlY3JldCB0aGF0IG91ciBhcHAgaG9sZHM=";
/// The value of `ADMIN_TOKEN`.
pub(crate) const TOKEN: &str = "the-token-that-operators-hold";
/// Each is the base64 of 32 bytes.
pub(crate) const SEALING_KEYS: [&str; 2] = [
    "dGhlIGZpcnN0IGtleSwgd2hpY2ggaXMgMzIgbG9uZy4=",
    "dGhlIG90aGVyIGtleSwgd2hpY2ggaXMgMzIgbG9uZy4=",
];

/// Long enough for a busy machine. Only a failing test waits for all of it.
pub(crate) const PATIENCE: Duration = Duration::from_secs(120);

/// Polls until there is a value.
pub(crate) async fn eventually<T>(what: &str, mut look: impl AsyncFnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + PATIENCE;
    loop {
        if let Some(value) = look().await {
            return value;
        }
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}

/// Signs as the `crm` source's provider does.
pub(crate) fn signed(request: TestRequest) -> SignedRequest {
    let signer = providers::catalogue::standard().signer([Secret::new(SECRET)]).unwrap();
    request.sign(&*signer).unwrap()
}

/// A signed event for the `crm` source.
pub(crate) fn event(id: &str, body: impl Into<Bytes>) -> SignedRequest {
    signed(TestRequest::new(body).id(id))
}

/// The table of the `crm` source. Keys that follow it belong to it.
pub(crate) const CRM: &str =
    "[sources.crm]\nprovider = \"standard\"\nsecret_env = [\"CRM_SECRET\"]\n";

/// [`CRM`], forwarding to this target.
pub(crate) fn crm_to(target: &Target) -> String {
    format!("{CRM}forward_to = \"{}\"\n", target.url())
}

/// The `[admin]` table, on a free port.
pub(crate) const ADMIN: &str = "[admin]\nlisten = \"127.0.0.1:0\"\ntoken_env = \"ADMIN_TOKEN\"\n";

/// [`ADMIN`], and a `[delivery]` table with these keys that may call a [`Target`].
pub(crate) fn sender(keys: &str) -> String {
    format!("{ADMIN}[delivery]\nallow_networks = [\"127.0.0.1\"]\n{keys}\n")
}
