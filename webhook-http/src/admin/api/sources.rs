//! Listing, pausing and resuming sources.

use axum::Json;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use webhook_core::SourceName;

use super::parameters::{ListQuery, Paging, PathId};
use super::problem::Answer;
use super::shapes::Listing;
use crate::admin::operations::{Operator, SourceState};

/// Where received events come from.
#[derive(Serialize, ToSchema)]
pub(super) struct Source {
    name: String,
    /// Whether its events are accepted and left to wait.
    paused: bool,
}

impl From<SourceState> for Source {
    fn from(source: SourceState) -> Self {
        Self { name: source.name.to_string(), paused: source.is_paused }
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
    Ok(Json(operator.set_paused(name.parse(SourceName::new)?, true).await?.into()))
}

/// Resume a source
#[utoipa::path(
    post, path = "/sources/{name}/resume", tag = "sources",
    responses((status = 200, description = "The source.", body = Source)),
)]
pub(super) async fn resume_source(operator: Operator, name: PathId) -> Answer<Source> {
    Ok(Json(operator.set_paused(name.parse(SourceName::new)?, false).await?.into()))
}
