//! Getting in, staying in, and leaving.

use std::time::Duration;

use axum::Router;
use cookie::SameSite;
use http::request::Parts;
use webhook_core::Secret;
use webhook_http::Dashboard;

use crate::scene::{Scene, TOKEN};
use crate::visitor::Visitor;

const SESSION: &str = "webhook_session";

fn stranger(scene: &Scene) -> Visitor {
    Visitor::new(Router::new().nest("/ui", scene.with_sign_in().router()))
}

async fn signed_in(scene: &Scene) -> Visitor {
    let mut visitor = stranger(scene);
    visitor.submit("/ui/sign-in", &[("token", TOKEN)]).await.shows("<h1>Overview</h1>");
    visitor
}

#[tokio::test]
async fn a_stranger_gets_no_page_and_sends_no_form() {
    let scene = Scene::busy().await;
    let (mut stranger, before) = (stranger(&scene), scene.records().await);
    let pages = signed_in(&scene).await.crawl("/ui").await;
    for page in pages.iter().filter(|page| !page.url.starts_with("/ui/assets/")) {
        assert!(stranger.get(&page.url).await.location().starts_with("/ui/sign-in"));
        for action in page.actions() {
            assert_eq!(stranger.post(action, &[]).await.location(), "/ui/sign-in");
        }
    }
    assert_eq!(scene.records().await, before);
}

#[tokio::test(start_paused = true)]
async fn only_the_token_signs_in() {
    let mut visitor = stranger(&Scene::empty());
    for wrong in ["", &TOKEN[1..], &TOKEN.to_uppercase(), &format!("{TOKEN}x")] {
        let page = visitor.post("/ui/sign-in", &[("token", wrong)]).await;
        page.has_status(401).shows("That is not the token").lacks(&TOKEN[1..]);
        assert_eq!(page.cookie(SESSION), None);
    }
    let pasted = format!(" {TOKEN}\r\n");
    visitor.submit("/ui/sign-in", &[("token", &pasted)]).await.shows("Sign out");
}

#[tokio::test]
async fn the_session_cookie_is_protected_and_does_not_hold_the_token() {
    for (header, is_secure) in [
        (("origin", "http://app.example"), None),
        (("origin", "https://app.example"), Some(true)),
        (("x-forwarded-proto", "https"), Some(true)),
        (("forwarded", "for=192.0.2.1;proto=https"), Some(true)),
    ] {
        let mut visitor = stranger(&Scene::empty());
        let page = visitor.post_with("/ui/sign-in", &[("token", TOKEN)], &[header]).await;
        let cookie = page.cookie(SESSION).unwrap();
        assert_eq!(cookie.secure(), is_secure, "{header:?}");
        assert_eq!(cookie.http_only(), Some(true));
        assert_eq!(cookie.same_site(), Some(SameSite::Lax));
        assert_eq!((cookie.path(), cookie.domain()), (Some("/ui"), None));
        assert_eq!(cookie.max_age().unwrap().whole_hours(), 12);
        assert!(!cookie.value().contains(TOKEN));
    }
}

#[tokio::test]
async fn a_session_ends_after_twelve_hours_and_cannot_be_extended() {
    let scene = Scene::empty();
    let mut visitor = signed_in(&scene).await;
    scene.clock.advance(Duration::from_hours(12) - Duration::from_secs(1));
    visitor.get("/ui/inbox").await.has_status(200);
    scene.clock.advance(Duration::from_secs(1));
    visitor.get("/ui/inbox").await.has_status(303);

    for made_up in ["", ".", "9999999999999999.", TOKEN] {
        visitor.cookies.insert(format!("{SESSION}_1"), made_up.to_owned());
        visitor.get("/ui/inbox").await.has_status(303);
    }
}

#[tokio::test]
async fn a_session_holds_in_every_process_with_the_same_token() {
    let scene = Scene::empty();
    let cookies = signed_in(&scene).await.cookies;
    for (token, status) in [(TOKEN, 200), ("a-new-token-that-is-long", 303)] {
        let other = Dashboard::with_sign_in(scene.store.clone(), &Secret::new(token)).unwrap();
        let mut visitor = Visitor::new(other.clock(scene.clock.clone()).router());
        visitor.cookies = cookies.clone();
        visitor.get("/inbox").await.has_status(status);
    }
}

#[tokio::test]
async fn signing_out_ends_the_session_in_every_process_and_no_other_session() {
    let scene = Scene::empty();
    let (mut visitor, mut colleague, mut thief) =
        (signed_in(&scene).await, signed_in(&scene).await, stranger(&scene));
    thief.cookies = visitor.cookies.clone();
    thief.get("/ui/overview").await.has_status(200);
    visitor.submit("/ui/sign-out", &[]).await.shows("You are signed out");
    visitor.get("/ui/overview").await.has_status(303);
    thief.get("/ui/overview").await.has_status(303);
    colleague.get("/ui/overview").await.has_status(200);
}

#[tokio::test]
async fn two_dashboards_on_one_host_keep_their_sessions_apart() {
    let (mut first, mut second) = (signed_in(&Scene::empty()).await, stranger(&Scene::empty()));
    second.cookies = first.cookies.clone();
    second.submit("/ui/sign-in", &[("token", TOKEN)]).await;
    first.cookies = second.cookies.clone();
    first.get("/ui/overview").await.has_status(200);
    first.submit("/ui/sign-out", &[]).await;
    second.cookies = first.cookies;
    second.get("/ui/overview").await.has_status(200);
}

#[tokio::test(start_paused = true)]
async fn wrong_tokens_are_answered_one_a_second_and_lock_nobody_out() {
    let (app, began) = (Scene::empty().with_sign_in().router(), tokio::time::Instant::now());
    let offer = async |token| {
        let page = Visitor::new(app.clone()).post("/sign-in", &[("token", token)]).await;
        (page.status.as_u16(), began.elapsed().as_secs())
    };
    let (guesses, right) =
        tokio::join!(futures_util::future::join_all(["guess"; 30].map(&offer)), offer(TOKEN));
    assert_eq!(
        (&guesses[..3], guesses[29], right),
        (&[(401, 1), (401, 2), (401, 3)][..], (429, 10), (303, 0))
    );
}

#[tokio::test]
async fn signing_in_returns_to_the_page_that_was_asked_for_and_never_to_another_site() {
    let scene = Scene::empty();
    let mut visitor = stranger(&scene);
    let sign_in = visitor.get("/ui/inbox?state=dead").await;
    let form = visitor.get(sign_in.location()).await;
    let next = form.between("name=\"next\" value=\"", "\"")[0];
    let answer = visitor.post("/ui/sign-in", &[("token", TOKEN), ("next", next)]).await;
    assert_eq!(answer.location(), "/ui/inbox?state=dead");

    let mut visitor = Visitor::new(scene.with_sign_in().router());
    for next in ["//other.example", "/\\other.example", "https://other.example", "/../x", "/a\nb"] {
        let answer = visitor.post("/sign-in", &[("token", TOKEN), ("next", next)]).await;
        assert_eq!(answer.location(), "/overview", "{next}");
    }
}

#[test]
fn a_blank_or_short_token_is_refused() {
    for token in [" ", "123456789012345"] {
        assert!(Dashboard::with_sign_in(Scene::empty().store, &Secret::new(token)).is_err());
    }
}

#[tokio::test]
async fn a_portal_has_no_sign_in_of_its_own() {
    let scene = Scene::empty();
    let mut stranger = Visitor::new(scene.portal().back_link("Account", "/account").router());
    stranger.get("/endpoints").await.has_status(401).shows("href=\"/account\"");
    stranger.post("/sign-in", &[("token", TOKEN)]).await.has_status(401);
    scene.visitor("acme").get("/sign-in").await.has_status(404).lacks("Sign out");
}

#[tokio::test]
async fn an_authorizer_that_fails_admits_nobody_and_its_error_is_not_shown() {
    let failing = async |_: Parts| Err("accounts-db is down".into());
    let mut visitor = Visitor::new(Dashboard::new(Scene::empty().store, failing).router());
    let page = visitor.get("/endpoints").await;
    page.has_status(503).lacks("accounts-db");
    assert_eq!(page.header("retry-after"), "5");
}

#[tokio::test(start_paused = true)]
async fn an_authorizer_that_hangs_is_given_up_on() {
    let hanging = async |_: Parts| std::future::pending().await;
    let mut visitor = Visitor::new(Dashboard::new(Scene::empty().store, hanging).router());
    let page = tokio::time::timeout(Duration::from_secs(11), visitor.get("/endpoints")).await;
    page.unwrap().has_status(503);
}
