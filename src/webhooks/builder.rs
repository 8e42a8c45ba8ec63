use std::collections::BTreeSet;
use std::fmt;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use tokio_util::sync::CancellationToken;
use webhook_core::store::{Inbox, Outbox, Retention};
use webhook_core::{ConfigError, Source, SourceName};
use webhook_retry::{Housekeeper, Publisher, Worker};

use super::{Parts, Sender, Webhooks};

/// The store, sources, handlers and settings of [`Webhooks`]. They are checked when it is built.
#[must_use]
pub struct WebhooksBuilder<S> {
    pub(super) store: S,
    sources: Vec<Source>,
    #[cfg(feature = "receive")]
    receiver: webhook_http::ReceiverBuilder,
    worker: Worker<S>,
    housekeeper: Housekeeper,
    server_grace: Duration,
    pub(super) publisher: OnceLock<Publisher<S>>,
    pub(super) sender: Option<Result<Sender, ConfigError>>,
    #[cfg(feature = "admin")]
    pub(super) backend: crate::admin::Backend,
}

impl<S: Inbox + Retention + Clone> Webhooks<S> {
    /// Starts with a store, and no sources or handlers. Migrate the store before you run this.
    pub fn builder(store: S) -> WebhooksBuilder<S> {
        WebhooksBuilder {
            sources: Vec::new(),
            #[cfg(feature = "receive")]
            receiver: crate::Receiver::builder(store.clone()),
            worker: Worker::new(store.clone()),
            housekeeper: Housekeeper::new(store.clone()),
            publisher: OnceLock::new(),
            sender: None,
            server_grace: Duration::from_secs(25),
            #[cfg(feature = "admin")]
            backend: crate::admin::Backend::inbox_only(store.clone()),
            store,
        }
    }
}

impl<S: Inbox> WebhooksBuilder<S> {
    /// Receives this source's events, and prunes them.
    #[cfg(feature = "receive")]
    pub fn source(mut self, source: Source) -> Self {
        self.receiver = self.receiver.source(source.clone());
        self.source_received_elsewhere(source)
    }

    /// Handles and prunes the events of a source that reach the inbox in another way, such as through
    /// another process or an `Intake`.
    pub fn source_received_elsewhere(mut self, source: Source) -> Self {
        self.housekeeper = self.housekeeper.source(&source);
        self.sources.push(source);
        self
    }

    /// Replaces the default limits on requests.
    #[cfg(feature = "receive")]
    pub fn limits(self, limits: crate::Limits) -> Self {
        Self { receiver: self.receiver.limits(limits), ..self }
    }

    /// Changes the worker's settings: `.worker(|worker| worker.rate_limit("receipt", 10))`.
    pub fn worker(self, change: impl FnOnce(Worker<S>) -> Worker<S>) -> Self {
        Self { worker: change(self.worker), ..self }
    }

    /// Changes the housekeeper's settings, such as how long payloads are kept.
    pub fn housekeeper(self, change: impl FnOnce(Housekeeper) -> Housekeeper) -> Self {
        Self { housekeeper: change(self.housekeeper), ..self }
    }

    /// How long [`Webhooks::run_with`] waits for the server at shutdown, since one stream could keep
    /// that open for ever. The default is 25 s.
    pub fn server_grace(self, grace: Duration) -> Self {
        Self { server_grace: grace, ..self }
    }

    /// Checks it all, and finishes. It does not use the store, and starts nothing.
    pub fn build(self) -> Result<Webhooks<S>, ConfigError> {
        let worker = Some(self.worker).filter(|worker| worker.names().next().is_some());
        let mut housekeeper = self.housekeeper;
        if let Some(worker) = &worker {
            worker.validate()?;
            housekeeper =
                derived_names(worker, &self.sources)?.fold(housekeeper, Housekeeper::follow_ups);
        }
        check_sources(worker.as_ref(), &self.sources)?;
        housekeeper.validate()?;
        webhook_retry::describe_metrics();
        let stop = CancellationToken::new();
        Ok(Webhooks(Arc::new(Parts {
            store: self.store,
            #[cfg(feature = "receive")]
            receiver: self.receiver.build()?,
            worker,
            housekeeper,
            publisher: self.publisher,
            sender: self.sender.transpose()?,
            #[cfg(feature = "admin")]
            backend: self.backend,
            server_grace: self.server_grace,
            retired: stop.child_token(),
            stop,
        })))
    }
}

impl<S: Outbox + Clone> WebhooksBuilder<S> {
    /// The publisher, for handlers to own. Give `Sending` first if that changes `max_payload`.
    pub fn publisher(&self) -> Publisher<S> {
        self.publisher.get_or_init(|| Publisher::new(self.store.clone())).clone()
    }
}

/// The names of the worker's follow-ups and routes. It fails if the worker has any other name that
/// is no source's, since the events that were meant for that handler would wait for ever.
fn derived_names<S>(
    worker: &Worker<S>,
    sources: &[Source],
) -> Result<impl Iterator<Item = SourceName> + use<S>, ConfigError> {
    let known = BTreeSet::from_iter(sources.iter().map(|source| source.name().as_str()));
    let mut derived = BTreeSet::from_iter(worker.routes());
    for (name, is_follow_up) in worker.names() {
        if is_follow_up {
            derived.insert(name.to_owned());
        } else if !known.contains(name) && !derived.contains(name) && name != SourceName::NOTICES {
            return Err(ConfigError::new(format!(
                "there is a handler for {name:?}, but no source or route of that name; the sources \
                 are {known:?}"
            )));
        }
    }
    Ok(derived.into_iter().map(|name| SourceName::from_stored(&name)))
}

pub(super) fn check_sources<S: Inbox>(
    worker: Option<&Worker<S>>,
    sources: &[Source],
) -> Result<(), ConfigError> {
    worker
        .iter()
        .try_for_each(|worker| sources.iter().try_for_each(|it| worker.validate_for(it)))?;
    // A follow-up's handler trusts its events, so no request may add to them.
    let is_source = |name| sources.iter().any(|source| source.name().as_str() == name);
    let mut names = worker.into_iter().flat_map(Worker::names);
    match names.find(|&(name, is_follow_up)| is_follow_up && is_source(name)) {
        Some((name, _)) => {
            Err(ConfigError::new(format!("a source and a follow-up are both named {name}")))
        }
        None => Ok(()),
    }
}

impl<S> fmt::Debug for WebhooksBuilder<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WebhooksBuilder").field("sources", &self.sources).finish_non_exhaustive()
    }
}
