//! Gives a configuration's sources and targets to the library's builder.

use serde_json::Value;
use webhook_kit::send::NoticeKind;
use webhook_kit::store::Inbox;
use webhook_kit::time::LONGEST_WAIT;
use webhook_kit::{ConfigError, Event, Limits, SourceName, Webhooks, WebhooksBuilder, Worker};

use crate::config::{Config, Handling, Notices, Served, Target};

pub(super) fn webhooks<S: Inbox>(
    builder: WebhooksBuilder<S>,
    config: &Config,
    sources: &[Served],
    limits: Limits,
    notices: Option<Notices>,
) -> Result<Webhooks<S>, ConfigError> {
    let mut builder = builder
        .limits(limits)
        // The listeners and the inline sources have bounds of their own.
        .server_grace(LONGEST_WAIT)
        .worker(|worker| config.worker.apply_to(worker))
        .housekeeper(|housekeeper| config.retention.apply_to(housekeeper));
    for Served { source, handling } in sources {
        let name = source.name().as_str();
        builder = match handling {
            // A source that was durable before may still have pending events, and dead ones that
            // someone replays.
            Handling::Inline(target) | Handling::Durable(Some(target)) => {
                builder.worker(|worker| forward(worker, name, target))
            }
            Handling::Durable(None) => builder,
            Handling::Routed(routes) => routes.iter().fold(builder, |builder, route| {
                builder.worker(|worker| {
                    let worker = worker.route(name, &route.name, &route.types);
                    forward(worker, &format!("{name}.{}", route.name), &route.target)
                })
            }),
        };
        builder = match handling {
            Handling::Inline(_) => builder.source_received_elsewhere(source.clone()),
            _ => builder.source(source.clone()),
        };
    }
    if let Some(Notices { kinds, target }) = notices {
        for kind in kinds {
            let forwarder = target.as_ref().map(|target| target.forwarder.clone());
            let take = async move |event: Event, notice: Value| match forwarder {
                Some(forwarder) => forwarder.forward(&event).await.map(drop),
                None => {
                    log_notice(kind, &notice);
                    Ok(())
                }
            };
            builder = builder.on_type(SourceName::NOTICES, kind.as_str(), take);
        }
    }
    builder.build()
}

fn forward<S: Inbox>(mut worker: Worker<S>, name: &str, target: &Target) -> Worker<S> {
    let Target { forwarder, concurrency, rate_limit } = target.clone();
    if let Some(calls) = concurrency {
        worker = worker.source_concurrency(name, calls);
    }
    if let Some(per_second) = rate_limit {
        worker = worker.rate_limit(name, per_second);
    }
    worker.on(name, async move |event: Event| forwarder.forward(&event).await.map(drop))
}

/// It leaves out the URL, which is whole in a notice of release 1.
fn log_notice(kind: NoticeKind, notice: &Value) {
    let [endpoint_id, event_id, reason, id] =
        ["endpoint_id", "event_id", "reason", "id"].map(|name| notice[name].as_str());
    let what = match kind {
        NoticeKind::EndpointDisabled => "an endpoint was disabled",
        other => other.as_str(),
    };
    tracing::warn!(endpoint_id, event_id, reason, id, "{what}");
}
