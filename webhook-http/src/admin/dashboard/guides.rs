//! What a customer needs to write a receiver: the event types, and how to verify a call.

use askama::Template;
use axum::Router;
use axum::routing::get;
use webhook_retry::EventDefinition;

use super::fields::Fields;
use super::show;
use super::visit::{Answer, Visit, render};

const SNIPPETS: [(&str, &str); 4] = [
    ("Node", include_str!("../../../assets/verify/verify.mjs")),
    ("Python", include_str!("../../../assets/verify/verify.py")),
    ("Go", include_str!("../../../assets/verify/verify.go")),
    ("Rust", include_str!("../../../assets/verify/verify.rs")),
];

pub(super) fn routes<S: Clone + Send + Sync + 'static>() -> Router<S> {
    Router::new().route("/event-types", get(event_types)).route("/verify", get(verify))
}

#[derive(Template)]
#[template(path = "guides/event_types.html")]
struct TypesPage<'a> {
    visit: &'a Visit,
    all: Vec<EventDefinition>,
}

impl TypesPage<'_> {
    /// The name goes in the query, since it may have any character.
    fn link(&self, definition: &EventDefinition) -> String {
        Fields::default().with("name", &definition.name).after(&self.visit.url("/event-types"))
    }
}

#[derive(Template)]
#[template(path = "guides/event_type.html")]
struct TypePage<'a> {
    visit: &'a Visit,
    definition: EventDefinition,
}

async fn event_types(visit: Visit) -> Answer {
    let (visit, caller) = (&visit, visit.caller()?);
    match visit.query.get("name") {
        Some(name) => render(&TypePage { visit, definition: caller.event_type(name).await? }),
        None => render(&TypesPage { visit, all: caller.event_types().await? }),
    }
}

#[derive(Template)]
#[template(path = "guides/verify.html")]
struct VerifyPage<'a> {
    visit: &'a Visit,
    prefix: &'a str,
    snippets: [(&'static str, String); 4],
}

async fn verify(visit: Visit) -> Answer {
    let prefix = visit.caller()?.header_prefix()?;
    let snippets = SNIPPETS
        .map(|(language, code)| (language, code.replace("\"webhook-", &format!("\"{prefix}-"))));
    render(&VerifyPage { visit: &visit, prefix, snippets })
}
