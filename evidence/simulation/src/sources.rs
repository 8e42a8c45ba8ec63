//! The two sources that the provider sends to and every node receives.

use webhook_kit::{Order, Secret, Source, providers};

/// Its events are ordered, and are handled in a transaction.
pub(crate) const LEDGER: &str = "ledger";
/// Its events have an effect outside the store.
pub(crate) const MAIL: &str = "mail";

pub(crate) const SECRET: &str = "whsec_c2ltdWxhdGVkLXByb3ZpZGVyLXNlY3JldA==";

pub(crate) fn source(name: &str) -> Source {
    let verifier = providers::standard([Secret::new(SECRET)]).expect("a valid secret");
    let source = Source::new(name, verifier).expect("a valid name");
    match name {
        LEDGER => {
            source.order(Order::by_pointers("/account", "/version").types(["*"])).expect("pointers")
        }
        _ => source,
    }
}

/// The follow-up that the handlers of both leave.
pub(crate) const RECEIPT: &str = "receipt";
