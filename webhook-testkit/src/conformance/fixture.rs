use std::time::Duration;

use async_trait::async_trait;
use webhook_core::BoxError;
use webhook_core::store::{Store, Transactional};

use crate::{ManualClock, MemoryConnection, MemoryStore};

/// A new, empty store for one case, and a way to move its clock.
///
/// Cases run at the same time, so fixtures must not share records. A fixture can own what the
/// store needs, such as a server or a folder. It is made and dropped inside the case's runtime.
#[async_trait]
pub trait Fixture: Send + Sync + 'static {
    /// The store under test.
    type Store: Store;

    /// The store.
    fn store(&self) -> &Self::Store;

    /// Makes the store act as if this much time had passed: moves its clock, shifts its stored
    /// times back, or shortens its keys' lives.
    ///
    /// Its clock may run by itself as well. No case calls this while another call is running.
    async fn advance(&self, by: Duration);
}

/// A [`Fixture`] with a table that handlers can write to.
#[async_trait]
pub trait TransactionalFixture: Fixture<Store: Transactional> {
    /// Adds a row with this name. The table must allow the same name twice.
    async fn write_effect(
        connection: &mut <Self::Store as Transactional>::Connection,
        name: &str,
    ) -> Result<(), BoxError>;

    /// Counts the committed rows with this name. Handlers' transactions may be open meanwhile.
    async fn count_effects(&self, name: &str) -> usize;
}

/// A [`MemoryStore`] on a [`ManualClock`].
#[derive(Debug)]
pub struct MemoryFixture {
    store: MemoryStore,
    clock: ManualClock,
}

impl MemoryFixture {
    /// An empty store.
    pub fn new() -> Self {
        let clock = ManualClock::new();
        Self { store: MemoryStore::with_clock(clock.clone()), clock }
    }
}

impl Default for MemoryFixture {
    fn default() -> Self {
        Self::new()
    }
}

#[async_trait]
impl Fixture for MemoryFixture {
    type Store = MemoryStore;

    fn store(&self) -> &MemoryStore {
        &self.store
    }

    async fn advance(&self, by: Duration) {
        self.clock.advance(by);
    }
}

#[async_trait]
impl TransactionalFixture for MemoryFixture {
    async fn write_effect(connection: &mut MemoryConnection, name: &str) -> Result<(), BoxError> {
        connection.write(name);
        Ok(())
    }

    async fn count_effects(&self, name: &str) -> usize {
        self.store.committed().iter().filter(|row| *row == name).count()
    }
}
