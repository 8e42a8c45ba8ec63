//! The sending half: a dispatcher, and what the admin pages need to feed it.

use std::sync::Arc;
use std::time::Duration;

use tokio_util::sync::CancellationToken;
use webhook_kit::store::{Outbox, StoreErrorKind};
use webhook_kit::{Dispatcher, Endpoints, Publisher, RunError, SendError};

use crate::config::{DeliverySettings, Invalid, Sealing};

/// The pause before resealing starts again, after the store has failed.
const RESEAL_PAUSE: Duration = Duration::from_secs(10);

pub(super) struct Sending {
    pub(super) endpoints: Endpoints,
    pub(super) publisher: Publisher<Arc<dyn Outbox>>,
    /// Without one, deliveries wait for a process that has one.
    dispatcher: Option<Dispatcher>,
    sealing: Sealing,
}

impl Sending {
    pub(super) fn new(
        store: Arc<dyn Outbox>,
        settings: Option<&DeliverySettings>,
        sealing: Sealing,
    ) -> Self {
        let (endpoints, publisher, dispatcher) = match settings {
            Some(settings) => (
                settings.endpoints(Arc::clone(&store)),
                settings.publisher(Arc::clone(&store)),
                settings.dispatcher(store),
            ),
            None => (Endpoints::new(Arc::clone(&store)), Publisher::new(store), None),
        };
        let (endpoints, dispatcher) = match &sealing {
            Sealing::Keys(keys) => {
                (endpoints.sealing(keys.clone()), dispatcher.map(|it| it.sealing(keys.clone())))
            }
            Sealing::InClear => (endpoints.dangerously_store_secrets_in_clear(), dispatcher),
            Sealing::NoKey => (endpoints, dispatcher),
        };
        Self { endpoints, publisher, dispatcher, sealing }
    }

    /// Refuses a sender that could sign nothing, since it would hold up the deliveries of others.
    pub(super) async fn check_keys(&self) -> anyhow::Result<()> {
        if self.dispatcher.is_none() {
            return Ok(());
        }
        match self.endpoints.check_keys().await {
            Err(refusal @ SendError::CannotSeal(_)) => {
                Err(Invalid::new("delivery.sealing_key_env", refusal).into())
            }
            // A new store has no tables. Any other cause stops the migration too, which names it.
            Err(SendError::Store(error)) if error.kind() == StoreErrorKind::Misconfigured => Ok(()),
            checked => checked.map_err(|error| anyhow::anyhow!("store: {error}")),
        }
    }

    /// Sends until `stop`. Once `closed` says that no request can come, it flushes.
    pub(super) async fn run(
        self,
        stop: &CancellationToken,
        closed: &CancellationToken,
    ) -> Result<(), RunError> {
        let sending = async {
            let Some(dispatcher) = self.dispatcher else { return Ok(()) };
            tracing::info!("sending what is published");
            dispatcher.run(stop.cancelled()).await.inspect_err(|_| stop.cancel())
        };
        let resealing = stop.run_until_cancelled(reseal(&self.endpoints, &self.sealing));
        let (outcome, _) = tokio::join!(sending, resealing);
        closed.cancelled().await;
        self.publisher.flush().await;
        outcome
    }
}

/// A process that stores in clear seals nothing, but learns here whether the store needs a key.
async fn reseal(endpoints: &Endpoints, sealing: &Sealing) {
    if matches!(sealing, Sealing::NoKey) {
        return;
    }
    loop {
        match endpoints.reseal_all().await {
            Ok(_) if matches!(sealing, Sealing::InClear) => {
                return tracing::warn!("endpoints' secrets are stored in clear");
            }
            Ok(resealed) => {
                return tracing::info!(resealed, "every endpoint is now sealed with the first key");
            }
            Err(error @ (SendError::Sealed(_) | SendError::CannotSeal(_))) => {
                return tracing::error!(%error, "keep every key, and mend delivery.sealing_key_env");
            }
            Err(error) => tracing::warn!(%error, "cannot reseal the endpoints yet; keep every key"),
        }
        tokio::time::sleep(RESEAL_PAUSE).await;
    }
}
