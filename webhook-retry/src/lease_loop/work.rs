use std::time::{Duration, Instant};

use tokio::sync::oneshot;
use webhook_core::Arrival;
use webhook_core::fair::{self, Load, Scheduler};
use webhook_core::store::{Due, Fenced, Lease, MANY, Signal, StoreError};

pub(crate) type SchedulerOf<W> = Scheduler<<W as Work>::Group, <W as Work>::Member>;
pub(crate) type Slot<W> = fair::Job<<W as Work>::Group, <W as Work>::Member>;
pub(crate) type Lane<W> = (<W as Work>::Group, <W as Work>::Member);

/// What the loop runs: received events for a worker, or deliveries for a dispatcher. A job is one
/// such record while it is leased.
pub(crate) trait Work: Send + Sync + 'static {
    type Group: Ord + Clone + Send + Sync + 'static;
    type Member: Ord + Clone + Send + Sync + 'static;
    type Request: Send + Sync + 'static;
    type Job: Send + Sync + 'static;
    type Settlement: Clone + Send + Sync + 'static;

    fn signal(&self) -> &Signal;

    fn scheduler(&self, size: Load, now: Instant) -> SchedulerOf<Self>;

    /// Finds the lanes that have work, and has the scheduler share the room among them.
    fn plan(
        &self,
        scheduler: &SchedulerOf<Self>,
        room: Room,
    ) -> impl Future<Output = Result<Plan<Self::Request>, StoreError>> + Send;

    /// Whether quick lanes may lease jobs ahead of their slots. Each lane is then remembered for good.
    fn leases_ahead(&self) -> bool {
        false
    }

    /// Raises each lane's quota by what `more` answers, which is told the quota so far.
    fn widen(_request: &mut Self::Request, _more: impl FnMut(Lane<Self>, usize) -> usize) {}

    /// Whether handing a job like this one back unstarted would change nothing but its time.
    fn can_wait(_job: &Self::Job) -> bool {
        false
    }

    /// Whether no attempt follows this one.
    fn is_last_attempt(&self, _job: &Self::Job) -> bool {
        false
    }

    /// Whether the job's previous attempt never ended.
    fn may_have_crashed(_job: &Self::Job) -> bool {
        false
    }

    /// Marks the request as a repeat of one whose reply was lost. The store then returns the
    /// records that its token already holds, if there are any, instead of leasing more.
    fn repeat(request: Self::Request) -> Self::Request;

    fn lease(
        &self,
        request: &Self::Request,
    ) -> impl Future<Output = Result<Vec<Self::Job>, StoreError>> + Send;

    fn lease_of(job: &Self::Job) -> Lease;

    fn slot_of(job: &Self::Job) -> Slot<Self>;

    /// Runs the job, and returns the outcome to record. `None` means that there is none, as when a
    /// handler's own transaction has recorded it.
    fn run(
        &self,
        job: &Self::Job,
        success: Success,
    ) -> impl Future<Output = Option<Self::Settlement>> + Send;

    /// Adds the notices that the outcome calls for, which can take a read of the store.
    fn add_notices(
        &self,
        job: &Self::Job,
        settlement: &mut Self::Settlement,
    ) -> impl Future<Output = ()> + Send;

    /// The settlement that hands an unfinished job back: it is due at once, and is charged no
    /// attempt.
    fn release(lease: Lease) -> Self::Settlement;

    /// The events that recording the settlement will store.
    fn follow_ups(_settlement: &Self::Settlement) -> &[Arrival] {
        &[]
    }

    /// Is called once the store has recorded the settlement, and answers whether the job succeeded.
    fn settled(&self, job: &Self::Job, settlement: &Self::Settlement) -> bool;

    fn extend(
        &self,
        leases: &[Lease],
        duration: Duration,
    ) -> impl Future<Output = Result<Vec<Fenced>, StoreError>> + Send;

    fn settle(
        &self,
        settlements: &[Self::Settlement],
    ) -> impl Future<Output = Result<Vec<Fenced>, StoreError>> + Send;
}

/// Tells the loop that a job's own work has succeeded, and that only recording it is left.
pub(crate) struct Success(pub(super) oneshot::Sender<()>);

impl Success {
    pub(crate) fn announce(self) {
        let _not_awaited = self.0.send(());
    }
}

/// How many jobs one request may ask for, and how long to lease them for.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Room {
    pub(crate) jobs: usize,
    pub(crate) lease: Duration,
}

/// What to ask the store for, if anything can start, and when to look again.
pub(crate) struct Plan<R> {
    pub(crate) request: Option<R>,
    pub(crate) outlook: Outlook,
}

/// What a search said of the work that cannot start yet.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Outlook {
    pub(crate) wait: Option<Duration>,
    pub(crate) is_more_due: bool,
}

impl<L> From<&Due<L>> for Outlook {
    fn from(due: &Due<L>) -> Self {
        Self { wait: due.wait, is_more_due: due.is_incomplete }
    }
}

/// How many jobs a lane could start, given how many due records the store has counted.
pub(crate) fn demand(counted: usize) -> usize {
    if counted < MANY { counted } else { usize::MAX }
}
