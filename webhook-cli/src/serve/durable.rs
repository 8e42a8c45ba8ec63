//! Durable sources: one receiver that stores their events, and one worker that forwards them.

use std::sync::Arc;

use axum::Router;
use tokio_util::sync::CancellationToken;
use webhook_kit::store::Inbox;
use webhook_kit::{
    ConfigError, Event, Forwarder, Limits, Receiver, RunError, Source, SourceName, Worker,
};

use super::mount;
use crate::config::Config;

pub(super) struct Durable {
    receiver: Receiver,
    pub(super) routes: Router,
    /// There is none if neither a source nor the notices have a target.
    worker: Option<Worker<Arc<dyn Inbox>>>,
}

impl Durable {
    pub(super) fn new(
        sources: Vec<(Source, Option<Forwarder>)>,
        notices: Option<Forwarder>,
        inbox: Arc<dyn Inbox>,
        limits: Limits,
        config: &Config,
    ) -> Result<Self, ConfigError> {
        let builder = Receiver::builder(Arc::clone(&inbox)).limits(limits);
        let receiver = sources.iter().fold(builder, |b, (source, _)| b.source(source.clone()));
        let receiver = receiver.build()?;

        let (mut routes, mut worker) = (Router::new(), None);
        let mut targets = vec![(SourceName::NOTICES, notices)];
        for (source, forwarder) in &sources {
            routes = mount(routes, source, receiver.clone());
            targets.push((source.name().as_str(), forwarder.clone()));
        }
        for (source, forwarder) in targets {
            let Some(forwarder) = forwarder else { continue };
            let forward = async move |event: Event| forwarder.forward(&event).await.map(drop);
            let so_far = worker.unwrap_or_else(|| config.worker.worker(Arc::clone(&inbox)));
            worker = Some(so_far.on(source, forward));
        }
        Ok(Self { receiver, routes, worker })
    }

    /// Forwards until `stop`. Once `closed` says that no request can come, it flushes.
    pub(super) async fn run(
        self,
        stop: &CancellationToken,
        closed: &CancellationToken,
    ) -> Result<(), RunError> {
        let outcome = match self.worker {
            Some(worker) => worker.run(stop.cancelled()).await.inspect_err(|_| stop.cancel()),
            None => Ok(()),
        };
        closed.cancelled().await;
        self.receiver.flush().await;
        outcome
    }
}
