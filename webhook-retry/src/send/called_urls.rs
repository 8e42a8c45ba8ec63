//! How an attempt keeps its URL, whose path and query may hold a token.
//!
//! It has only the origin and a number. The endpoint's sealed credentials say what each number stands
//! for, so that resealing reaches those URLs too, and deleting the endpoint ends them.

use serde::{Deserialize, Serialize};
use url::Url;

/// How many of an endpoint's earlier URLs are remembered.
const REMEMBERED: usize = 16;

/// These stand for the path and the query in a kept header, which has no control character of its own.
const MARKS: [&str; 2] = ["\u{1}", "\u{2}"];

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct FormerUrls {
    /// How often the URL has changed, which is the present one's number.
    pub(super) changes: u32,
    /// Masked, and newest first.
    urls: Vec<String>,
}

impl FormerUrls {
    pub(super) fn is_empty(&self) -> bool {
        self.changes == 0
    }

    pub(super) fn push(&mut self, replaced: String) {
        self.changes = self.changes.saturating_add(1);
        self.urls.insert(0, replaced);
        self.urls.truncate(REMEMBERED);
    }

    pub(super) fn find<'a>(&'a self, number: u32, present: &'a str) -> Option<&'a str> {
        let mut newest_first = std::iter::once(present).chain(self.urls.iter().map(String::as_str));
        newest_first.nth(self.changes.checked_sub(number)? as usize)
    }
}

fn private_parts(url: &Url) -> [&str; 2] {
    [url.path().trim_matches('/'), url.query().unwrap_or_default()]
}

/// Takes the URL's path and query out of an answer's header. A redirect often repeats them.
pub(super) fn conceal(header: &str, url: &str) -> String {
    let header = header.replace(char::is_control, " ");
    let Ok(url) = Url::parse(url) else { return header };
    let mut parts = Vec::from_iter(private_parts(&url).into_iter().zip(MARKS));
    // One may contain the other, and must then go first.
    parts.sort_by_key(|(part, _)| usize::MAX - part.len());
    parts.retain(|(part, _)| !part.is_empty());
    parts.into_iter().fold(header, |text, (part, mark)| text.replace(part, mark))
}

/// Undoes [`conceal`], or leaves dots where the URL is no longer known.
pub(super) fn reveal(header: &str, url: Option<&str>) -> String {
    let url = url.and_then(|url| Url::parse(url).ok());
    let parts = url.as_ref().map_or(["…"; 2], private_parts).into_iter().zip(MARKS);
    parts.fold(header.to_owned(), |text, (part, mark)| text.replace(mark, part))
}
