//! The page that asks before an action that is hard to take back.

use askama::Template;

use super::fields::Fields;
use super::visit::Visit;

/// Its form posts to the page's own path.
#[derive(Template)]
#[template(path = "confirm.html")]
pub(super) struct Confirm<'a> {
    pub(super) visit: &'a Visit,
    pub(super) question: &'a str,
    /// The record that the action is about.
    pub(super) subject: String,
    pub(super) consequences: &'a str,
    pub(super) choice: Option<Choice<'a>>,
    pub(super) hidden: Fields,
    pub(super) button: Button,
    /// The URL that cancelling leads to.
    pub(super) back: String,
}

impl<'a> Confirm<'a> {
    /// A page with no fields of its own, about a record's name and the path of its page.
    pub(super) fn new(
        visit: &'a Visit,
        (subject, back): (String, String),
        question: &'a str,
        consequences: &'a str,
        button: Button,
    ) -> Self {
        let (back, hidden) = (visit.onward(&back), Fields::default());
        Self { visit, question, subject, consequences, choice: None, hidden, button, back }
    }
}

/// Radio buttons, of which the first is chosen at the start.
pub(super) struct Choice<'a> {
    pub(super) name: &'static str,
    pub(super) legend: &'static str,
    /// Each value and its label.
    pub(super) options: &'a [(&'static str, &'a str)],
}

pub(super) enum Button {
    Plain(&'static str),
    Dangerous(&'static str),
    /// There is nothing to confirm.
    None,
}
