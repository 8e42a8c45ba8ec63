mod gate;

use std::collections::{BTreeMap, VecDeque};
use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::Duration;

pub use webhook_core::store::Operation;
use webhook_core::store::{Signal, Store, StoreError, StoreErrorKind, Wrapper};

pub use self::gate::Gate;
use crate::lock;

/// What goes wrong with one call.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum Fault {
    /// The store is not called. The caller gets an error of this kind.
    Fail(StoreErrorKind),
    /// The store is called, but the caller gets an error that leaves the write in doubt.
    LoseReply,
    /// The call waits at the gate before it reaches the store.
    Stall(Gate),
    /// The store is called, and its answer waits at the gate.
    StallReply(Gate),
    /// The call waits this long, on tokio's clock, before it reaches the store.
    Delay(Duration),
}

impl Fault {
    /// The store cannot be reached.
    pub const DOWN: Self = Self::Fail(StoreErrorKind::Unavailable);
}

/// A call, as the closure of [`FaultyStore::inject_with`] sees it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct StoreCall {
    /// The method.
    pub operation: Operation,
    /// Its number among the calls of that method, from 1.
    pub number: usize,
    /// The length of its slice, its limit or the sum of its quotas, or else 1.
    pub batch_size: usize,
}

/// Wraps a store to count its calls and make them go wrong. It has every role that the store has.
///
/// A call takes the first fault that it finds: from [`inject_next`](Self::inject_next), then from
/// [`inject`](Self::inject), then from [`inject_with`](Self::inject_with). Clones share the faults
/// and the counts.
pub struct FaultyStore<S> {
    inner: Arc<S>,
    plan: Arc<Mutex<Plan>>,
    called: Signal,
}

type Chooser = Box<dyn FnMut(StoreCall) -> Option<Fault> + Send>;

#[derive(Default)]
struct Plan {
    /// Each fault with the number of calls that it has yet to hit, which is never zero.
    scripted: BTreeMap<Operation, VecDeque<(Fault, usize)>>,
    lasting: BTreeMap<Operation, Fault>,
    chooser: Option<Chooser>,
    batch_sizes: BTreeMap<Operation, Vec<usize>>,
}

impl Plan {
    fn begin(&mut self, operation: Operation, batch_size: usize) -> Option<Fault> {
        let sizes = self.batch_sizes.entry(operation).or_default();
        sizes.push(batch_size);
        let call = StoreCall { operation, number: sizes.len(), batch_size };
        self.next_scripted(operation)
            .or_else(|| self.lasting.get(&operation).cloned())
            .or_else(|| self.chooser.as_mut()?(call))
    }

    fn next_scripted(&mut self, operation: Operation) -> Option<Fault> {
        let script = self.scripted.get_mut(&operation)?;
        let (fault, calls) = script.pop_front()?;
        if calls > 1 {
            script.push_front((fault.clone(), calls - 1));
        }
        Some(fault)
    }
}

impl<S> FaultyStore<S> {
    /// A wrapper with no faults yet.
    pub fn new(store: S) -> Self {
        Self { inner: Arc::new(store), plan: Arc::default(), called: Signal::default() }
    }

    /// The store itself, whose calls are neither counted nor disturbed.
    pub fn inner(&self) -> &S {
        &self.inner
    }

    /// Makes every call of this method go wrong, until it is healed.
    pub fn inject(&self, operation: Operation, fault: Fault) {
        lock(&self.plan).lasting.insert(operation, fault);
    }

    /// Makes this many calls of this method go wrong, after those already scripted.
    pub fn inject_next(&self, operation: Operation, calls: usize, fault: Fault) {
        if calls > 0 {
            lock(&self.plan).scripted.entry(operation).or_default().push_back((fault, calls));
        }
    }

    /// Lets a closure choose each call's fault. It must not use this wrapper.
    pub fn inject_with(&self, choose: impl FnMut(StoreCall) -> Option<Fault> + Send + 'static) {
        lock(&self.plan).chooser = Some(Box::new(choose));
    }

    /// Removes this method's faults. The closure stays, and stalled calls stay at their gate.
    pub fn heal(&self, operation: Operation) {
        let mut plan = lock(&self.plan);
        plan.scripted.remove(&operation);
        plan.lasting.remove(&operation);
    }

    /// Removes every fault, and the closure. Stalled calls stay at their gate.
    pub fn heal_all(&self) {
        let mut plan = lock(&self.plan);
        *plan = Plan { batch_sizes: std::mem::take(&mut plan.batch_sizes), ..Plan::default() };
    }

    /// How many calls of this method have begun, with a fault or without.
    pub fn calls(&self, operation: Operation) -> usize {
        lock(&self.plan).batch_sizes.get(&operation).map_or(0, Vec::len)
    }

    /// The [`StoreCall::batch_size`] of each of those calls, oldest first.
    pub fn batch_sizes(&self, operation: Operation) -> Vec<usize> {
        lock(&self.plan).batch_sizes.get(&operation).cloned().unwrap_or_default()
    }

    /// Waits until this many calls of this method have begun.
    pub async fn wait_for_calls(&self, operation: Operation, calls: usize) {
        gate::until(&self.called, || self.calls(operation) >= calls).await;
    }
}

impl<S: Store> Wrapper for FaultyStore<S> {
    type Inner = S;

    fn wrapped(&self) -> &S {
        &self.inner
    }

    async fn around<T: Send>(
        &self,
        operation: Operation,
        batch_size: usize,
        call: impl Future<Output = Result<T, StoreError>> + Send,
    ) -> Result<T, StoreError> {
        let fault = lock(&self.plan).begin(operation, batch_size);
        self.called.raise();
        match fault {
            None => {}
            Some(Fault::Stall(gate)) => gate.pass().await,
            Some(Fault::Delay(delay)) => tokio::time::sleep(delay).await,
            Some(Fault::Fail(kind)) => return Err(StoreError::not_done(kind, "injected fault")),
            Some(Fault::LoseReply) => {
                call.await?;
                let cause = "injected fault: the reply was lost";
                return Err(StoreError::in_doubt(StoreErrorKind::Unavailable, cause));
            }
            Some(Fault::StallReply(gate)) => {
                let reply = call.await;
                gate.pass().await;
                return reply;
            }
        }
        call.await
    }
}

impl<S> Clone for FaultyStore<S> {
    fn clone(&self) -> Self {
        Self { inner: self.inner.clone(), plan: self.plan.clone(), called: self.called.clone() }
    }
}

impl<S> fmt::Debug for FaultyStore<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FaultyStore").finish_non_exhaustive()
    }
}
