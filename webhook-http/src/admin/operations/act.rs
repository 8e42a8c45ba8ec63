use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::SystemTime;

use uuid::Uuid;
use webhook_core::{EndpointId, EventId, Tenant};

/// What the operations of one request share with `Caller::once`.
pub(super) struct Act {
    /// The request's ids come from this. It is new when a key is used again after its 24 hours, so
    /// that the later request is not taken for a duplicate.
    pub(super) seed: String,
    /// When its first copy began, by the store's clock, if it can be repeated. A repeat leaves alone
    /// the events that have run since.
    pub(super) began_at: Option<SystemTime>,
    /// Whose erasure removes the answer.
    pub(super) subject: OnceLock<Tenant>,
    /// Whether the answer may show a link, or an endpoint's URL or secret. Any step can say so.
    pub(super) is_confidential: AtomicBool,
    pub(super) keeps_no_answer: AtomicBool,
}

impl Default for Act {
    fn default() -> Self {
        Self {
            seed: Uuid::now_v7().simple().to_string(),
            began_at: None,
            subject: OnceLock::new(),
            is_confidential: AtomicBool::new(false),
            keeps_no_answer: AtomicBool::new(false),
        }
    }
}

impl Act {
    pub(super) fn event_id(&self) -> EventId {
        EventId::from_stored(&format!("msg_{}", self.seed))
    }

    pub(super) fn endpoint_id(&self) -> EndpointId {
        EndpointId::from_stored(&format!("ep_{}", self.seed))
    }

    #[cfg(feature = "svix")]
    pub(super) fn tenant_id(&self) -> String {
        format!("app_{}", self.seed)
    }

    /// Lets a repeat run again.
    pub(super) fn keep_no_answer(&self) {
        self.keeps_no_answer.store(true, Ordering::Relaxed);
    }

    pub(super) fn concerns_event_of(&self, tenant: &Tenant) {
        self.subject.get_or_init(|| tenant.clone());
    }

    pub(super) fn concerns_endpoint_of(&self, tenant: &Tenant) {
        self.concerns_event_of(tenant);
        self.is_confidential.store(true, Ordering::Relaxed);
    }
}
