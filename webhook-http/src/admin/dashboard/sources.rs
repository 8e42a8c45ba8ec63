//! The page that lists the sources, and pauses and resumes them.

use askama::Template;
use axum::Router;
use axum::routing::{get, post};
use webhook_core::SourceName;

use super::notice::Notice;
use super::visit::{Answer, Visit, render};
use crate::admin::operations::{PageRequest, SourceState};

const PAGE_SIZE: usize = 200;

#[derive(Template)]
#[template(path = "sources.html")]
struct SourcesPage<'a> {
    visit: &'a Visit,
    sources: Vec<SourceState>,
    next: Option<String>,
}

pub(super) fn routes<S: Clone + Send + Sync + 'static>() -> Router<S> {
    Router::new()
        .route("/sources", get(list))
        .route("/sources/{name}/pause", post(|visit| set_paused(visit, true)))
        .route("/sources/{name}/resume", post(|visit| set_paused(visit, false)))
}

async fn list(visit: Visit) -> Answer {
    let operator = visit.operator()?;
    let cursor = visit.query.read("cursor", |text| text.parse().ok())?;
    let page = operator.list_sources(PageRequest { limit: PAGE_SIZE, cursor }).await?;
    let next = page.next.map(|cursor| visit.url(&format!("/sources?cursor={cursor}")));
    render(&SourcesPage { visit: &visit, sources: page.records, next })
}

async fn set_paused(visit: Visit, is_paused: bool) -> Answer {
    visit.operator()?.set_paused(visit.id(SourceName::new)?, is_paused).await?;
    visit.finish("/sources", if is_paused { Notice::Paused } else { Notice::Resumed })
}
