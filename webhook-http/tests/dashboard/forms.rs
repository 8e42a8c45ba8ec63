//! What guards every form and every answer.

use std::collections::BTreeSet;

use http::Method;

use crate::scene::{ACME_SHOP, Scene, TOKEN};
use crate::visitor::Visitor;

/// Enough for any form to succeed.
const FIELDS: &[(&str, &str)] =
    &[("url", "https://new.example/"), ("old_secret", "revoke"), ("token", TOKEN)];

#[tokio::test]
async fn no_form_works_from_another_site_or_without_its_token() {
    let scene = Scene::busy().await;
    let mut visitor = Visitor::new(scene.with_sign_in().router());
    let mut pages = vec![visitor.get("/sign-in").await];
    visitor.submit("/sign-in", FIELDS).await;
    let before = scene.records().await;
    pages.extend(visitor.crawl("/").await);

    let token = format!("name=\"form_token\" value=\"{}\"", visitor.cookies["webhook_form"]);
    for page in &pages {
        let forms = page.between("method=\"post\"", "</form>");
        assert!(forms.iter().all(|form| form.contains(&token)), "{}", page.url);
    }
    let actions: BTreeSet<_> = pages.iter().flat_map(|page| page.actions()).collect();
    let kinds: BTreeSet<_> = actions.iter().filter_map(|url| url.rsplit('/').next()).collect();
    assert_eq!(
        Vec::from_iter(kinds).join(" "),
        "delete disable dismiss edit enable erase new pause replay resend retry rotate sign-in sign-out test"
    );

    for action in actions {
        for header in [
            ("sec-fetch-site", "cross-site"),
            ("sec-fetch-site", "same-site"),
            ("origin", "https://other.example"),
            ("origin", "https://app.example.other.example"),
            ("origin", "null"),
        ] {
            let page = visitor.post_with(action, FIELDS, &[header]).await;
            page.has_status(403).shows("another site");
        }
        for token in ["", "0123456789abcdef0123456789abcdef"] {
            let fields = [FIELDS, &[("form_token", token)]].concat();
            visitor.send(Method::POST, action, &fields, &[]).await.has_status(403).shows("expired");
        }
        visitor.send(Method::GET, action, FIELDS, &[]).await;
    }
    assert_eq!(scene.records().await, before);
    visitor.get("/overview").await.has_status(200);
}

#[tokio::test]
async fn a_blank_cookie_does_not_make_a_blank_token_right() {
    let mut visitor = Scene::empty().visitor("acme");
    visitor.cookies.insert("webhook_form".to_owned(), String::new());
    visitor.post("/endpoints/new", FIELDS).await.has_status(403);
}

#[tokio::test]
async fn forms_work_behind_a_proxy_that_replaces_the_host() {
    let mut visitor = Scene::empty().visitor("acme");
    let headers = [("origin", "http://public.example"), ("x-forwarded-host", "public.example")];
    visitor.post_with("/endpoints/new", FIELDS, &headers).await.shows("Endpoint created");
}

#[tokio::test]
async fn a_form_past_the_limit_is_refused_with_the_limit() {
    let long = "a".repeat(256 * 1024);
    let page = Scene::empty().visitor("acme").post("/endpoints/new", &[("url", &long)]).await;
    page.has_status(413).shows("256 KiB");
}

#[tokio::test]
async fn every_answer_has_a_strict_policy_and_no_page_needs_more() {
    let scene = Scene::busy().await;
    let mut visitor = scene.visitor("operator");
    let mut pages = visitor.crawl("/").await;
    let enable = scene.endpoint_path(ACME_SHOP).await + "/enable";
    for (url, status) in [("/nothing", 404), ("/inbox?state=x", 400), (&enable, 405)] {
        pages.push(visitor.get(url).await);
        pages.last().unwrap().has_status(status).shows("<h1>");
    }
    pages.push(visitor.post("/endpoints/new", FIELDS).await);
    pages.push(Visitor::new(scene.with_sign_in().router()).get("/sign-in").await);

    for page in pages {
        assert_eq!(
            page.header("content-security-policy"),
            "default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; \
             base-uri 'none'; frame-ancestors 'none'",
            "{}",
            page.url
        );
        assert_eq!(page.header("x-content-type-options"), "nosniff");
        assert_eq!(page.header("referrer-policy"), "same-origin");
        assert_eq!(page.header("cache-control") == "no-store", !page.url.starts_with("/assets/"));
        page.lacks("<script").lacks("<style").lacks(" style=").lacks("url(").lacks("@import");
    }
}
