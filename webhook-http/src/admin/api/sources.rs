//! Listing, pausing and resuming sources.

use axum::Json;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use webhook_core::SourceName;
use webhook_core::store::Counts;

use super::parameters::{ListQuery, Paging, PathId};
use super::problem::Answer;
use super::shapes::Listing;
use super::values::Time;
use crate::admin::operations::{Operator, SourceView};

/// Where received events come from, over all processes. `_unknown` stands for every path at which no
/// source is served.
#[derive(Serialize, ToSchema)]
pub(super) struct Source {
    name: String,
    /// Whether its events are accepted and left to wait.
    paused: bool,
    /// Its events that are waiting or running. Like the next two, it stops at 10,000.
    pending: u64,
    /// Those of them that wait for a retry.
    retrying: u64,
    dead: u64,
    /// When an event was last acknowledged, be it new or a copy.
    #[schema(required)]
    last_accepted_at: Option<Time>,
    /// When a handler last succeeded.
    #[schema(required)]
    last_handled_at: Option<Time>,
    last_hour: SourceCounts,
    /// Those of the last hour.
    refusals: Vec<Refusals>,
    /// Those of the running processes, unless they are looked up for each request.
    secrets: Vec<SourceSecret>,
    /// What needs attention, the gravest first.
    troubles: Vec<Trouble>,
}

#[derive(Serialize, ToSchema)]
struct SourceCounts {
    accepted: u64,
    duplicate: u64,
    refused: u64,
    handled: u64,
}

#[derive(Serialize, ToSchema)]
struct Refusals {
    #[schema(example = "bad_signature")]
    reason: &'static str,
    count: u64,
    #[schema(required)]
    last_at: Option<Time>,
}

#[derive(Serialize, ToSchema)]
struct SourceSecret {
    /// Its place in the source's list, from 1.
    number: usize,
    /// Four hex digits, which stay the same when the list is reordered.
    id: String,
    #[schema(required)]
    last_matched_at: Option<Time>,
}

#[derive(Serialize, ToSchema)]
struct Trouble {
    /// `refused`, `no_shared_secret`, `no_worker`, `failing`, `paused` or `unknown_source`.
    kind: &'static str,
    /// What is wrong, and what to do.
    detail: String,
    #[schema(required)]
    since: Option<Time>,
}

impl From<SourceView> for Source {
    fn from(SourceView { report, troubles }: SourceView) -> Self {
        let (state, health) = (&report.state, &report.health);
        let Counts { accepted, duplicate, refused, handled, .. } = report.last_hour;
        let refusals = report.refusals.iter().map(|(reason, &count)| Refusals {
            reason: reason.as_str(),
            count,
            last_at: health.refusals.get(reason).map(|streak| Time(streak.last_at)),
        });
        let secrets = report.secrets().into_iter().map(|(number, id)| SourceSecret {
            number,
            id: id.to_string(),
            last_matched_at: health.secrets.get(&id).copied().map(Time),
        });
        let troubles = troubles.into_iter().map(|it| Trouble {
            kind: it.kind,
            detail: format!("{}. {}", it.what, it.advice),
            since: it.since.map(Time),
        });
        Self {
            name: state.name.to_string(),
            paused: state.is_paused,
            pending: state.pending,
            retrying: state.retrying,
            dead: state.dead,
            last_accepted_at: health.last_accepted_at.map(Time),
            last_handled_at: health.last_handled_at.map(Time),
            last_hour: SourceCounts { accepted, duplicate, refused, handled },
            refusals: refusals.collect(),
            secrets: secrets.collect(),
            troubles: troubles.collect(),
        }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct NoFilter {}

/// List sources
///
/// They come in the order of their names.
#[utoipa::path(
    get, path = "/sources", tag = "sources", params(Paging),
    responses((status = 200, description = "A page.", body = inline(Listing<Source>))),
)]
pub(super) async fn list_sources(
    operator: Operator,
    ListQuery(NoFilter {}, page): ListQuery<NoFilter>,
) -> Answer<Listing<Source>> {
    Ok(Json(operator.list_sources(page).await?.into()))
}

/// Pause a source
///
/// Its events are still accepted, and wait at no cost of attempts. Those that are running finish.
#[utoipa::path(
    post, path = "/sources/{name}/pause", tag = "sources",
    responses(
        (status = 200, description = "The source.", body = Source),
        (status = 409, description = "It is inline."),
    ),
)]
pub(super) async fn pause_source(operator: Operator, name: PathId) -> Answer<Source> {
    Ok(Json(operator.set_paused(&name.parse(SourceName::new)?, true).await?.into()))
}

/// Resume a source
#[utoipa::path(
    post, path = "/sources/{name}/resume", tag = "sources",
    responses((status = 200, description = "The source.", body = Source)),
)]
pub(super) async fn resume_source(operator: Operator, name: PathId) -> Answer<Source> {
    Ok(Json(operator.set_paused(&name.parse(SourceName::new)?, false).await?.into()))
}
