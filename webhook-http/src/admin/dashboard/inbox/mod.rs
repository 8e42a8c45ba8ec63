//! The routes of the inbox's pages.

mod actions;
mod pages;

use axum::Router;
use axum::routing::{get, post};

use crate::admin::operations::Action::{Dismiss, Replay, Retry};

pub(super) fn routes<S: Clone + Send + Sync + 'static>() -> Router<S> {
    let on_one = |action| post(move |visit| actions::act_on_one(action, visit));
    let on_all = |action| {
        get(move |visit| actions::ask_all(action, visit))
            .post(move |visit| actions::act_on_all(action, visit))
    };
    Router::new()
        .route("/inbox", get(pages::list))
        .route("/inbox/replay", on_all(Replay))
        .route("/inbox/dismiss", on_all(Dismiss))
        .route("/inbox/retry", on_all(Retry))
        .route("/inbox/{id}", get(pages::detail))
        .route("/inbox/{id}/payload", get(pages::download))
        .route("/inbox/{id}/replay", get(actions::ask_replay).merge(on_one(Replay)))
        .route("/inbox/{id}/dismiss", on_one(Dismiss))
        .route("/inbox/{id}/retry", on_one(Retry))
        .route("/inbox/{id}/erase", get(actions::ask_erase).post(actions::erase))
}
