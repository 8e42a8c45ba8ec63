//! The routes of the endpoints' pages.

mod actions;
mod form;
mod headers;
mod pages;
mod subscription;

use axum::Router;
use axum::routing::{get, post};

pub(super) fn routes<S: Clone + Send + Sync + 'static>() -> Router<S> {
    Router::new()
        .route("/endpoints", get(pages::list))
        .route("/endpoints/new", get(form::blank).post(form::create))
        .route("/endpoints/{id}", get(pages::detail))
        .route("/endpoints/{id}/edit", get(form::filled).post(form::save))
        .route("/endpoints/{id}/enable", post(actions::enable))
        .route("/endpoints/{id}/test", post(actions::send_test))
        .route("/endpoints/{id}/resend", post(actions::resend))
        .route("/endpoints/{id}/disable", get(actions::ask_disable).post(actions::disable))
        .route("/endpoints/{id}/rotate", get(actions::ask_rotate).post(actions::rotate))
        .route("/endpoints/{id}/replay", get(actions::ask_replay).post(actions::replay))
        .route("/endpoints/{id}/delete", get(actions::ask_delete).post(actions::delete))
}
