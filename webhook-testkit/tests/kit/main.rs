//! The test tools themselves, and the suite on the model and on stores that are wrong.

mod builders;
mod faults;
mod flawed;
mod memory_store;
mod teeth;

use webhook_testkit::conformance::MemoryFixture;

async fn model() -> MemoryFixture {
    MemoryFixture::new()
}

webhook_testkit::conformance!(
    memory,
    model,
    [dedup, inbox, transactional, outbox, transactional_outbox, history, retention, statistics]
);
