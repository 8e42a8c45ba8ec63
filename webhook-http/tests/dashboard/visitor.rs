//! Someone who opens pages and sends forms, with a cookie jar but no browser.

use std::collections::{BTreeMap, BTreeSet};

use axum::Router;
use axum::body::{Body, to_bytes};
use http::header::{COOKIE, SET_COOKIE};
use http::{HeaderMap, Method, Request, StatusCode};
use tower::ServiceExt;

pub(crate) type Pairs<'a> = &'a [(&'a str, &'a str)];

pub(crate) struct Visitor {
    app: Router,
    pub(crate) cookies: BTreeMap<String, String>,
}

#[derive(Debug)]
pub(crate) struct Page {
    pub(crate) url: String,
    pub(crate) status: StatusCode,
    pub(crate) headers: HeaderMap,
    pub(crate) html: String,
}

impl Visitor {
    pub(crate) fn new(app: Router) -> Self {
        Self { app, cookies: BTreeMap::new() }
    }

    pub(crate) async fn get(&mut self, url: &str) -> Page {
        self.send(Method::GET, url, &[], &[]).await
    }

    /// Sends a form as one of the dashboard's own pages would.
    pub(crate) async fn post(&mut self, url: &str, fields: Pairs<'_>) -> Page {
        self.post_with(url, fields, &[("sec-fetch-site", "same-origin")]).await
    }

    /// Sends a form with the right token, and these headers.
    pub(crate) async fn post_with(
        &mut self,
        url: &str,
        fields: Pairs<'_>,
        headers: Pairs<'_>,
    ) -> Page {
        if !self.cookies.contains_key("webhook_form") {
            self.get(url).await;
        }
        let token = self.cookies["webhook_form"].clone();
        self.send(Method::POST, url, &[fields, &[("form_token", &token)]].concat(), headers).await
    }

    /// Sends the page's form that has this action, with its hidden fields and these.
    pub(crate) async fn press(&mut self, page: &Page, action: &str, fields: Pairs<'_>) -> Page {
        let start = format!("action=\"{action}\"");
        let inputs = page.between(&start, "</form>")[0].split("type=\"hidden\"").skip(1);
        let hidden = Vec::from_iter(inputs.map(|input| {
            let [_, name, _, value, ..] = Vec::from_iter(input.split('"'))[..] else {
                panic!("{input}")
            };
            (name, value.replace("&#38;", "&"))
        }));
        let hidden = Vec::from_iter(hidden.iter().map(|(name, value)| (*name, value.as_str())));
        let answer = self.send(Method::POST, action, &[fields, &hidden].concat(), &[]).await;
        if answer.status.is_redirection() { self.get(answer.location()).await } else { answer }
    }

    /// Sends a form, and opens the page that it leads to.
    pub(crate) async fn submit(&mut self, url: &str, fields: Pairs<'_>) -> Page {
        let answer = self.post(url, fields).await;
        self.get(answer.location()).await
    }

    pub(crate) async fn send(
        &mut self,
        method: Method,
        url: &str,
        fields: Pairs<'_>,
        headers: Pairs<'_>,
    ) -> Page {
        let jar: Vec<_> = self.cookies.iter().map(|(name, v)| format!("{name}={v}")).collect();
        let mut request = Request::builder().method(method).uri(url).header(COOKIE, jar.join("; "));
        for &(name, value) in [("host", "app.example")].iter().chain(headers) {
            request = request.header(name, value);
        }
        let form = form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
        let answer = self.app.clone().oneshot(request.body(Body::from(form)).unwrap()).await;
        let (answer, body) = answer.unwrap().into_parts();
        for line in answer.headers.get_all(SET_COOKIE) {
            let cookie = cookie::Cookie::parse(line.to_str().unwrap()).unwrap();
            match cookie.max_age().is_some_and(|age| age.is_zero()) {
                true => self.cookies.remove(cookie.name()),
                false => self.cookies.insert(cookie.name().to_owned(), cookie.value().to_owned()),
            };
        }
        let html = String::from_utf8_lossy(&to_bytes(body, usize::MAX).await.unwrap()).into_owned();
        Page { url: url.to_owned(), status: answer.status, headers: answer.headers, html }
    }

    /// Every page that links and redirects lead to from this one.
    pub(crate) async fn crawl(&mut self, start: &str) -> Vec<Page> {
        let mut seen = BTreeSet::from([start.to_owned()]);
        let (mut waiting, mut pages) = (vec![start.to_owned()], Vec::new());
        while let Some(url) = waiting.pop() {
            let page = self.get(&url).await;
            // A record's page is the same whichever list it leads back to.
            let links = page.links().into_iter().map(|link| {
                let Some((path, query)) = link.split_once('?') else { return link };
                let kept =
                    Vec::from_iter(query.split('&').filter(|field| !field.starts_with("back=")));
                format!("{path}?{}", kept.join("&")).trim_end_matches('?').to_owned()
            });
            waiting.extend(links.filter(|link| seen.insert(link.clone())));
            pages.push(page);
        }
        pages
    }
}

impl Page {
    pub(crate) fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    #[track_caller]
    pub(crate) fn location(&self) -> &str {
        assert_eq!(self.status, StatusCode::SEE_OTHER, "{}: {}", self.url, self.html);
        self.header("location")
    }

    /// The cookie whose name starts like this, if the answer sets one.
    pub(crate) fn cookie(&self, name: &str) -> Option<cookie::Cookie<'_>> {
        let lines = self.headers.get_all(SET_COOKIE).iter();
        let mut cookies = lines.map(|line| cookie::Cookie::parse(line.to_str().unwrap()).unwrap());
        cookies.find(|cookie| cookie.name().starts_with(name))
    }

    /// Each piece of the page that stands between the two texts.
    pub(crate) fn between<'a>(&'a self, start: &'a str, end: &'a str) -> Vec<&'a str> {
        self.html.split(start).skip(1).map(|rest| rest.split_once(end).unwrap().0).collect()
    }

    pub(crate) fn links(&self) -> Vec<String> {
        let links = [self.between("href=\"", "\""), vec![self.header("location")]].concat();
        let unescaped = links.into_iter().map(|link| link.replace("&#38;", "&"));
        let paths = unescaped.filter_map(|link| Some(link.split('#').next()?.to_owned()));
        paths.filter(|link| !link.is_empty()).collect()
    }

    /// Where each form that changes something is sent.
    pub(crate) fn actions(&self) -> Vec<&str> {
        self.between("method=\"post\" action=\"", "\"")
    }

    /// How many records the page lists.
    pub(crate) fn rows(&self) -> usize {
        self.html.matches("<td class=\"name\">").count()
    }

    #[track_caller]
    pub(crate) fn shows(&self, text: &str) -> &Self {
        assert!(self.html.contains(text), "{} lacks {text:?}:\n{}", self.url, self.html);
        self
    }

    #[track_caller]
    pub(crate) fn lacks(&self, text: &str) -> &Self {
        assert!(!self.html.contains(text), "{} shows {text:?}:\n{}", self.url, self.html);
        self
    }

    #[track_caller]
    pub(crate) fn has_status(&self, status: u16) -> &Self {
        assert_eq!(self.status, status, "{}:\n{}", self.url, self.html);
        self
    }
}
