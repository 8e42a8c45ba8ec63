//! Whether a source is durable or inline. Errors name the key within the source's table.

use std::time::Duration;

use serde::Deserialize;
use webhook_kit::{Provider, Source};

use super::forward::{Route, Target};
use super::provider::CUSTOM;
use super::{Invalid, StoreKind};

/// Retries that end sooner than this are used up by an ordinary outage.
const SHORTEST_SAFE_HORIZON: Duration = Duration::from_hours(1);
/// These show the application's answer to a person who waits for it, as for a slash command.
const ANSWERED_INLINE: [&str; 2] = ["discord_interactions", "slack"];

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase", variant_identifier, expecting = "\"durable\" or \"inline\"")]
pub(super) enum Mode {
    Durable,
    Inline,
}

pub(crate) enum Handling {
    /// Without a target, events wait in the inbox.
    Durable(Option<Target>),
    Routed(Vec<Route>),
    Inline(Target),
}

/// `needs_inbox` is a key that is set, and that inline mode cannot serve.
pub(super) fn handling(
    mode: Option<Mode>,
    store: StoreKind,
    source: &Source,
    target: Option<Target>,
    needs_inbox: Option<&str>,
) -> Result<Handling, Invalid> {
    let provider = source.provider();
    match (mode, store) {
        (None, StoreKind::Redis) if provider.is_batched() && !provider.needs_inbox() => {
            let problem = "inline mode cannot take this provider's batches; use mode = \"durable\", or \
                           mode = \"inline\" if this source gets only single requests, as from workflows";
            Err(Invalid::new("mode", problem))
        }
        (None, StoreKind::Redis) => {
            let handling = inline(source, target, needs_inbox)?;
            require_retries(provider).map(|()| handling)
        }
        (Some(Mode::Inline), _) => inline(source, target, needs_inbox),
        (Some(Mode::Durable) | None, _) => Ok(Handling::Durable(target)),
    }
}

/// Inline mode leaves retrying to the provider, so it is no default for one that will not.
fn require_retries(provider: &Provider) -> Result<(), Invalid> {
    let name = provider.name();
    let habit = match provider.retry_horizon() {
        _ if ANSWERED_INLINE.contains(&name) => return Ok(()),
        // Whoever states a scheme's horizon knows their sender.
        Some(horizon) if horizon >= SHORTEST_SAFE_HORIZON || name == CUSTOM => return Ok(()),
        Some(horizon) => format!("{name} retries for only {} s", horizon.as_secs()),
        None if name == CUSTOM => "the scheme states no retry_horizon".to_owned(),
        None => format!("{name} never retries, as far as is known"),
    };
    let problem = format!(
        "{habit}, and inline mode, the default on Redis, loses an event if your application fails; \
         add `mode = \"durable\"` to this table, or accept that with `mode = \"inline\"`"
    );
    Err(Invalid::new("mode", problem))
}

/// [`webhook_kit::Inline`] refuses these too, but only once there is a store.
fn inline(
    source: &Source,
    target: Option<Target>,
    needs_inbox: Option<&str>,
) -> Result<Handling, Invalid> {
    let refuse = |key, cause| Err(Invalid::new(key, format!("{cause}, or use mode = \"durable\"")));
    if let Some(key) = needs_inbox {
        return refuse(key, "inline mode has nowhere for events to wait; remove it");
    }
    match target {
        _ if source.is_ordered() => refuse("order", "inline mode keeps no versions; remove it"),
        _ if source.provider().needs_inbox() => {
            refuse("mode", "inline mode cannot take this provider's batches; remove the source")
        }
        None => refuse("forward_to", "inline mode stores no events; give them a target"),
        Some(target) => Ok(Handling::Inline(target)),
    }
}
