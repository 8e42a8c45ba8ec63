//! The pages that tell how each source fares, and pause and resume it.

use askama::Template;
use axum::Router;
use axum::routing::{get, post};
use webhook_core::SourceName;
use webhook_core::store::Subject;

use super::chart::Charts;
use super::listing::Listing;
use super::notice::Notice;
use super::show;
use super::visit::{Answer, Visit, render};
use crate::admin::operations::{SourceView, explain};

pub(super) fn routes<S: Clone + Send + Sync + 'static>() -> Router<S> {
    Router::new()
        .route("/sources", get(list))
        .route("/sources/{name}", get(detail))
        .route("/sources/{name}/pause", post(|visit| set_paused(visit, true)))
        .route("/sources/{name}/resume", post(|visit| set_paused(visit, false)))
}

fn title(name: &str) -> &str {
    if name == SourceName::UNKNOWN { "Paths with no source" } else { name }
}

/// A source's state in a word, and its colour.
fn badge(SourceView { report, troubles }: &SourceView) -> (&'static str, &'static str) {
    match troubles.first() {
        _ if report.state.is_paused => ("Paused", "warn"),
        Some(gravest) => ("Needs attention", if gravest.is_grave { "bad" } else { "warn" }),
        None if report.is_inline() => ("Inline", "good"),
        None if report.is_received() => ("Active", "good"),
        None => ("Not received", "quiet"),
    }
}

#[derive(Template)]
#[template(path = "sources/list.html")]
struct ListPage<'a> {
    visit: &'a Visit,
    list: Listing<SourceView>,
}

async fn list(visit: Visit) -> Answer {
    let operator = visit.operator()?;
    let list = Listing::read(&visit, &[], |page| operator.list_sources(page)).await?;
    render(&ListPage { visit: &visit, list })
}

#[derive(Template)]
#[template(path = "sources/detail.html")]
struct DetailPage<'a> {
    visit: &'a Visit,
    source: SourceView,
    charts: Charts,
}

async fn detail(visit: Visit) -> Answer {
    let source = visit.operator()?.source(&visit.id(SourceName::new)?).await?;
    let charts = Charts::read(&visit, Subject::Source(source.report.state.name.clone())).await?;
    render(&DetailPage { visit: &visit, source, charts })
}

async fn set_paused(visit: Visit, is_paused: bool) -> Answer {
    let (operator, name) = (visit.operator()?, visit.id(SourceName::new)?);
    operator.set_paused(&name, is_paused).await?;
    visit.finish(
        &format!("/sources/{name}"),
        if is_paused { Notice::Paused } else { Notice::Resumed },
    )
}
