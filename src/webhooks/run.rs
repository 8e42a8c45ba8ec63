//! Starting the parts, and stopping them in the right order.

use std::io;
use std::time::Duration;

use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use webhook_core::ConfigError;
use webhook_core::store::{Inbox, StoreErrorKind};
use webhook_retry::{RunError, SendError};

use super::{Secrets, Sender, Webhooks};

/// The pause before resealing or declaring starts again, after the store has failed.
const PAUSE: Duration = Duration::from_secs(10);

impl<S: Inbox> Webhooks<S> {
    /// Completes once a run begins to stop. Give it to your server as its signal for a graceful
    /// shutdown.
    pub fn stopping(&self) -> impl Future<Output = ()> + Send + use<S> {
        self.0.stop.clone().cancelled_owned()
    }

    /// Makes way for other `Webhooks` on the same store, as after a change of settings. The run takes
    /// no more work, and stops once its handlers and calls have finished in their own time.
    pub fn retire(&self) {
        self.0.retired.cancel();
    }

    /// Handles, delivers and prunes until `shutdown` completes. Then running handlers and calls
    /// finish or are handed back, commits are flushed, and the last counts are saved.
    ///
    /// It fails only at the start, as for a store that is not migrated, and logs why. Once it has
    /// stopped, it cannot run again.
    pub async fn run(&self, shutdown: impl Future) -> Result<(), RunError> {
        let no_server = async {
            self.stopping().await;
            Ok(())
        };
        self.run_with(no_server, shutdown).await
    }

    /// [`Webhooks::run`], together with the HTTP server that stops at [`Webhooks::stopping`]. The
    /// commits are flushed once that has answered its open requests, or its grace is over. If the server or
    /// any other part ends, all stop.
    pub async fn run_with(
        &self,
        server: impl IntoFuture<Output = io::Result<()>>,
        shutdown: impl Future,
    ) -> Result<(), RunError> {
        let (stop, finished) = (&self.0.stop, CancellationToken::new());
        let waiting = async {
            stop.run_until_cancelled(shutdown).await;
            stop.cancel();
        };
        let working = async {
            let _afterwards = (stop.drop_guard_ref(), finished.drop_guard_ref());
            let leasing = async {
                let (handled, sent) = tokio::join!(self.handle(), self.send());
                self.0.retired.cancelled().await;
                stop.cancel();
                handled.and(sent)
            };
            let (served, leased) = tokio::join!(self.serve(server), leasing);
            self.flush().await;
            served.and(leased)
        };
        // The housekeeper goes last, to save what the others counted while they finished.
        let keeping = self.0.housekeeper.clone().run(finished.cancelled());
        let ((), worked, kept) = tokio::join!(waiting, working, keeping);
        worked.and(kept)
    }

    /// Handles and delivers all that is due, prunes, and returns. It suits tests, and hosts that
    /// run a function on a timer.
    pub async fn run_until_idle(&self) -> Result<(), RunError> {
        self.flush().await;
        if let Some(sender) = &self.0.sender {
            sender.declare().await?;
        }
        if let Some(worker) = &self.0.worker {
            worker.run_until_idle().await?;
        }
        if let Some(dispatcher) = self.0.sender.as_ref().and_then(|it| it.dispatcher.as_ref()) {
            self.check_keys().await?;
            dispatcher.run_until_idle().await?;
        }
        self.0.housekeeper.prune().await?;
        // A run that is stopped at once only saves the counts.
        self.0.housekeeper.clone().run(async {}).await
    }

    /// Fails if this process would deliver, and its keys open none of the store's sealed endpoints.
    /// A run checks that too. It writes nothing, so you can call it before you upgrade the store.
    pub async fn check_keys(&self) -> Result<(), RunError> {
        let Some(Sender { endpoints, dispatcher: Some(_), .. }) = &self.0.sender else {
            return Ok(());
        };
        match endpoints.check_keys().await {
            // A new store has no tables. Any other cause stops the migration too, which names it.
            Err(SendError::Store(error)) if error.kind() == StoreErrorKind::Misconfigured => Ok(()),
            Err(SendError::Store(error)) => Err(error.into()),
            checked => checked.map_err(|refusal| ConfigError::new(refusal.to_string()).into()),
        }
    }

    async fn serve(
        &self,
        server: impl IntoFuture<Output = io::Result<()>>,
    ) -> Result<(), RunError> {
        let _afterwards = self.0.stop.drop_guard_ref();
        let too_long = async {
            self.stopping().await;
            sleep(self.0.server_grace).await;
            tracing::warn!("gave up waiting for the server; does it stop at `Webhooks::stopping`?");
        };
        tokio::select! {
            served = server.into_future() => served.map_err(RunError::Server),
            () = too_long => Ok(()),
        }
    }

    async fn handle(&self) -> Result<(), RunError> {
        let Some(worker) = self.0.worker.clone() else { return Ok(()) };
        let running = worker.run_or_retire(self.stopping(), self.0.retired.cancelled());
        running.await.inspect_err(|_| self.0.stop.cancel())
    }

    async fn send(&self) -> Result<(), RunError> {
        let (stop, Some(sender)) = (&self.0.stop, &self.0.sender) else { return Ok(()) };
        let dispatching = async {
            let Some(dispatcher) = sender.dispatcher.clone() else { return Ok(()) };
            // A store that is down is no reason to stop, and the dispatcher waits for it.
            if let Some(Err(error @ RunError::Config(_))) =
                stop.run_until_cancelled(self.check_keys()).await
            {
                tracing::error!(%error, "the dispatcher cannot start");
                return Err(error);
            }
            dispatcher.run_or_retire(self.stopping(), self.0.retired.cancelled()).await
        };
        let dispatching = async { dispatching.await.inspect_err(|_| stop.cancel()) };
        let preparing = async { tokio::join!(sender.keep_declaring(), sender.reseal()) };
        tokio::join!(dispatching, self.0.retired.run_until_cancelled(preparing)).0
    }

    async fn flush(&self) {
        #[cfg(feature = "receive")]
        self.0.receiver.flush().await;
        if let Some(publisher) = self.0.publisher.get() {
            publisher.flush().await;
        }
    }
}

impl Sender {
    async fn declare(&self) -> Result<(), RunError> {
        for definition in &self.event_types {
            self.endpoints.catalogue().declare(definition.clone()).await.map(drop).map_err(
                |error| match error {
                    SendError::Store(error) => RunError::from(error),
                    refusal => ConfigError::new(refusal.to_string()).into(),
                },
            )?;
        }
        Ok(())
    }

    async fn keep_declaring(&self) {
        while let Err(error) = self.declare().await {
            tracing::warn!(%error, "cannot declare the event types yet");
            sleep(PAUSE).await;
        }
    }

    /// A process that stores in clear seals nothing, but learns here whether the store needs a key.
    async fn reseal(&self) {
        if self.secrets == Secrets::NotAtAll {
            return;
        }
        loop {
            match self.endpoints.reseal_all().await {
                Ok(_) if self.secrets == Secrets::InClear => {
                    return tracing::warn!("endpoints' secrets are stored in clear");
                }
                Ok(resealed) => {
                    return tracing::info!(
                        resealed,
                        "every endpoint is now sealed with the first key"
                    );
                }
                Err(error @ (SendError::Sealed(_) | SendError::CannotSeal(_))) => {
                    return tracing::error!(%error, "keep every key, and mend this process's sealing keys");
                }
                Err(error) => {
                    tracing::warn!(%error, "cannot reseal the endpoints yet; keep every key")
                }
            }
            sleep(PAUSE).await;
        }
    }
}
