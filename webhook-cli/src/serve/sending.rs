//! The sending half: a dispatcher, and what the admin pages need to feed it.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;
use webhook_kit::store::Outbox;
use webhook_kit::{Dispatcher, Endpoints, Publisher, RunError, SendError};

use crate::config::DeliverySettings;

pub(super) struct Sending {
    pub(super) endpoints: Endpoints,
    pub(super) publisher: Publisher<Arc<dyn Outbox>>,
    /// Without one, deliveries wait for a process that has one.
    dispatcher: Option<Dispatcher>,
    has_sealing_key: bool,
}

impl Sending {
    pub(super) fn new(store: Arc<dyn Outbox>, settings: Option<&DeliverySettings>) -> Self {
        match settings {
            Some(settings) => Self {
                endpoints: settings.endpoints(Arc::clone(&store)),
                publisher: settings.publisher(Arc::clone(&store)),
                dispatcher: settings.dispatcher(store),
                has_sealing_key: settings.has_sealing_key(),
            },
            None => Self {
                endpoints: Endpoints::new(Arc::clone(&store)),
                publisher: Publisher::new(store),
                dispatcher: None,
                has_sealing_key: false,
            },
        }
    }

    /// Sends until `stop`. Once `closed` says that no request can come, it flushes.
    pub(super) async fn run(
        self,
        stop: &CancellationToken,
        closed: &CancellationToken,
    ) -> Result<(), RunError> {
        let mut outcome = Ok(());
        if let Some(dispatcher) = self.dispatcher {
            tracing::info!("sending what is published");
            let sending =
                async { dispatcher.run(stop.cancelled()).await.inspect_err(|_| stop.cancel()) };
            let resealing = reseal(&self.endpoints, self.has_sealing_key);
            (outcome, _) = tokio::join!(sending, stop.run_until_cancelled(resealing));
        }
        closed.cancelled().await;
        self.publisher.flush().await;
        outcome
    }
}

/// Without a key it changes nothing, but finds the endpoints that need one.
async fn reseal(endpoints: &Endpoints, has_key: bool) {
    match endpoints.reseal_all().await {
        Ok(_) if !has_key => {}
        Ok(resealed) => tracing::info!(resealed, "every endpoint is now sealed with the first key"),
        Err(error @ SendError::Sealed(_)) => {
            tracing::error!(%error, "deliveries will wait; add the key to delivery.sealing_key_env")
        }
        Err(error) => tracing::warn!(%error, "cannot reseal the endpoints; keep the old keys"),
    }
}
