//! Durable sources: one receiver that stores their events, and one worker that forwards them.

use std::sync::Arc;

use axum::Router;
use tokio_util::sync::CancellationToken;
use webhook_kit::store::Inbox;
use webhook_kit::{
    ConfigError, EndpointDisabled, Event, Forwarder, HandlerError, Limits, Receiver, RunError,
    Source, SourceName, Worker,
};

use super::mount;
use crate::config::{Config, Notices, Pace};

pub(super) struct Durable {
    receiver: Receiver,
    pub(super) routes: Router,
    /// There is none if no source has a target and notices are left to wait.
    worker: Option<Worker<Arc<dyn Inbox>>>,
}

impl Durable {
    /// The worker serves the `inline` sources too. One that was durable before may still have
    /// pending events, and dead ones that someone replays.
    pub(super) fn new(
        sources: Vec<(Source, Option<Forwarder>, Pace)>,
        inline: &[(Source, Forwarder)],
        notices: Option<Notices>,
        inbox: Arc<dyn Inbox>,
        limits: Limits,
        config: &Config,
    ) -> Result<Self, ConfigError> {
        let builder = Receiver::builder(Arc::clone(&inbox)).limits(limits);
        let receiver = sources.iter().fold(builder, |b, (source, ..)| b.source(source.clone()));
        let receiver = receiver.build()?;

        let (mut routes, mut worker) = (Router::new(), None);
        let new_worker = || config.worker.worker(Arc::clone(&inbox));
        let mut targets = Vec::new();
        match notices {
            Some(Notices::Forward(forwarder)) => {
                targets.push((SourceName::NOTICES, Some(forwarder), Pace::default()))
            }
            Some(Notices::Log) => worker = Some(new_worker().on(SourceName::NOTICES, log_notice)),
            None => {}
        }
        for (source, forwarder, pace) in &sources {
            routes = mount(routes, source, receiver.clone());
            targets.push((source.name().as_str(), forwarder.clone(), *pace));
        }
        for (source, forwarder) in inline {
            targets.push((source.name().as_str(), Some(forwarder.clone()), Pace::default()));
        }
        for (source, forwarder, pace) in targets {
            let Some(forwarder) = forwarder else { continue };
            let forward = async move |event: Event| forwarder.forward(&event).await.map(drop);
            let mut serving = worker.unwrap_or_else(new_worker).on(source, forward);
            if let Some(calls) = pace.concurrency {
                serving = serving.source_concurrency(source, calls);
            }
            if let Some(per_second) = pace.rate_limit {
                serving = serving.rate_limit(source, per_second);
            }
            worker = Some(serving);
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

async fn log_notice(event: Event) -> Result<(), HandlerError> {
    let EndpointDisabled { endpoint_id, reason, .. } = event.json()?;
    tracing::warn!(endpoint_id, reason, "an endpoint was disabled");
    Ok(())
}
