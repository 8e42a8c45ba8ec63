//! Replaying and dismissing received events.

use axum::extract::State;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use webhook_core::store::EventState;

use super::body::{Object, OptionalObject};
use super::gate::Operator;
use super::inbox::Filter;
use super::parameters::PathId;
use super::shapes::Replayed;
use super::values::EventStateName;
use super::{Accepted, Api, Problem, accepted};
use crate::admin::inbox::{Action, Obstacle};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct EventReplay {
    /// The state that the event must be in, `dead` by default. The effects of a done event happen
    /// again.
    #[schema(inline)]
    state: Option<EventStateName>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Dismissed {
    /// How many dead events the call dismissed.
    dismissed: u64,
}

/// Replay a received event
///
/// It must be dead, unless the body names the state that it is in.
#[utoipa::path(
    post, path = "/inbox/{id}/replay", tag = "inbox", request_body = Option<EventReplay>,
    responses(
        (status = 202, description = "It is due.", body = Replayed),
        (status = 409, description = "It is pending or in another state, or has no payload left."),
    ),
)]
pub(super) async fn replay_inbox_event(
    _: Operator,
    State(api): State<Api>,
    id: PathId,
    OptionalObject(body): OptionalObject<EventReplay>,
) -> Accepted<Replayed> {
    on_one(Action::Replay, &api, &id, body.state.map(|state| state.0)).await?;
    Ok(accepted(Replayed { replayed: 1 }))
}

/// Replay received events
///
/// It takes the dead events that match, unless `state` names another. Events that are pending or
/// have no payload are left out.
#[utoipa::path(
    post, path = "/inbox/replay", tag = "inbox", request_body = Filter,
    responses((status = 202, description = "They are due.", body = Replayed)),
)]
pub(super) async fn replay_inbox(
    Operator(caller): Operator,
    State(api): State<Api>,
    Object(filter): Object<Filter>,
) -> Accepted<Replayed> {
    let replayed = Action::Replay.on_all(&*api.store, &filter.for_caller(&caller)?).await?;
    Ok(accepted(Replayed { replayed }))
}

/// Dismiss a dead event
///
/// It stays unhandled, leaves the alerts, and is pruned as a done event is.
#[utoipa::path(
    post, path = "/inbox/{id}/dismiss", tag = "inbox",
    responses(
        (status = 202, description = "It is dismissed.", body = Dismissed),
        (status = 409, description = "It is not dead."),
    ),
)]
pub(super) async fn dismiss_inbox_event(
    _: Operator,
    State(api): State<Api>,
    id: PathId,
) -> Accepted<Dismissed> {
    on_one(Action::Dismiss, &api, &id, None).await?;
    Ok(accepted(Dismissed { dismissed: 1 }))
}

/// Dismiss dead events
///
/// It takes the dead events among those that a list with this filter shows.
#[utoipa::path(
    post, path = "/inbox/dismiss", tag = "inbox", request_body = Filter,
    responses((status = 202, description = "They are dismissed.", body = Dismissed)),
)]
pub(super) async fn dismiss_inbox(
    Operator(caller): Operator,
    State(api): State<Api>,
    Object(filter): Object<Filter>,
) -> Accepted<Dismissed> {
    let dismissed = Action::Dismiss.on_all(&*api.store, &filter.for_caller(&caller)?).await?;
    Ok(accepted(Dismissed { dismissed }))
}

async fn on_one(
    action: Action,
    api: &Api,
    id: &PathId,
    state: Option<EventState>,
) -> Result<(), Problem> {
    action.on_one(&*api.store, id.parse(str::parse)?, state).await?.map_err(|obstacle| {
        let cause = obstacle.explain(action, |state| {
            format!(r#"to replay it all the same, send {{"state": "{state}"}}"#)
        });
        match obstacle {
            Obstacle::NotFound => Problem::not_found(cause),
            _ => Problem::conflict(cause),
        }
    })
}
