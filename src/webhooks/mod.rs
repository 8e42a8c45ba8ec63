//! The parts, joined: one builder for their settings, and one run that stops them in order.

mod builder;
mod handlers;
#[cfg(feature = "admin")]
mod pages;
mod run;
#[cfg(feature = "send")]
mod sending;
mod signal;

use std::fmt;
use std::sync::Arc;

use tokio_util::sync::CancellationToken;
use webhook_core::store::Outbox;
use webhook_retry::{Dispatcher, Endpoints, EventDefinition, Housekeeper, Publisher, Worker};

pub use self::builder::WebhooksBuilder;
#[cfg(feature = "send")]
pub use self::sending::Sending;
pub use self::signal::shutdown_signal;
#[cfg(feature = "receive")]
use crate::{ConfigError, Receiver, Source};

/// A service's webhooks, in both directions: it receives, handles, publishes, delivers and prunes.
/// Clones are cheap, and share it all.
///
/// ```no_run
/// # #[cfg(all(feature = "receive", feature = "sqlite"))]
/// # async fn serve(stripe: webhook_kit::Source, store: webhook_kit::SqliteStore) -> Result<(), webhook_kit::BoxError> {
/// use webhook_kit::{Webhooks, shutdown_signal};
///
/// let webhooks = Webhooks::builder(store)
///     .source(stripe)
///     .on_type("stripe", "invoice.*", async |_event, invoice: serde_json::Value| {
///         println!("{}", invoice["id"]);
///         Ok(())
///     })
///     .build()?;
/// let app = axum::Router::new().route_service("/in/{source}", webhooks.receiver());
/// let server = axum::serve(tokio::net::TcpListener::bind("127.0.0.1:3000").await?, app);
/// webhooks.run_with(server.with_graceful_shutdown(webhooks.stopping()), shutdown_signal()).await?;
/// # Ok(()) }
/// ```
pub struct Webhooks<S>(Arc<Parts<S>>);

struct Parts<S> {
    store: S,
    #[cfg(feature = "receive")]
    receiver: Receiver,
    worker: Option<Worker<S>>,
    housekeeper: Housekeeper,
    publisher: std::sync::OnceLock<Publisher<S>>,
    sender: Option<Sender>,
    #[cfg(feature = "admin")]
    backend: crate::admin::Backend,
    server_grace: std::time::Duration,
    stop: CancellationToken,
    /// A child of `stop`.
    retired: CancellationToken,
}

/// The parts that [`Sending`] describes.
struct Sender {
    endpoints: Endpoints,
    /// Without one, deliveries wait for a process that has one.
    dispatcher: Option<Dispatcher>,
    secrets: Secrets,
    event_types: Vec<EventDefinition>,
}

/// How this process stores endpoints' secrets.
#[derive(Clone, Copy, PartialEq, Eq)]
#[cfg_attr(not(feature = "send"), expect(dead_code, reason = "only `Sending` makes one"))]
enum Secrets {
    Sealed,
    InClear,
    NotAtAll,
}

impl<S> Webhooks<S> {
    /// The store.
    pub fn store(&self) -> &S {
        &self.0.store
    }

    /// A tower service for all the sources. The last segment of the path names one, so mount it as
    /// at `/in/{source}`. For another path, see [`Receiver::only`].
    #[cfg(feature = "receive")]
    pub fn receiver(&self) -> Receiver {
        self.0.receiver.clone()
    }

    /// Receives these sources from now on, as when a secret is rotated. No request is dropped, and
    /// after an error nothing has changed. The handlers stay, so they finish the events of a source
    /// that is left out.
    #[cfg(feature = "receive")]
    pub fn replace_sources(
        &self,
        sources: impl IntoIterator<Item = Source>,
    ) -> Result<(), ConfigError>
    where
        S: webhook_core::store::Inbox,
    {
        let sources = Vec::from_iter(sources);
        builder::check_sources(self.0.worker.as_ref(), &sources)?;
        self.0.receiver.replace_sources(sources.iter().cloned())?;
        sources.iter().for_each(|source| self.0.housekeeper.replace_source(source));
        Ok(())
    }

    /// The housekeeper, to prune or set the gauges at once.
    pub fn housekeeper(&self) -> &Housekeeper {
        &self.0.housekeeper
    }
}

impl<S: Outbox + Clone> Webhooks<S> {
    /// The publisher. Its clones share their commits, which a run flushes at its end.
    pub fn publisher(&self) -> Publisher<S> {
        self.0.publisher.get_or_init(|| Publisher::new(self.0.store.clone())).clone()
    }

    /// The endpoints, with the settings of `Sending`. Without those, they have no sealing key.
    pub fn endpoints(&self) -> Endpoints {
        let configured = self.0.sender.as_ref().map(|sender| sender.endpoints.clone());
        configured.unwrap_or_else(|| Endpoints::new(self.0.store.clone()))
    }
}

impl<S> Clone for Webhooks<S> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<S> fmt::Debug for Webhooks<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Webhooks").field("worker", &self.0.worker).finish_non_exhaustive()
    }
}
