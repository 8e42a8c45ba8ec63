//! The same router under any path.

use axum::Router;

use crate::scene::{Scene, TOKEN, visitor_as};
use crate::visitor::Visitor;

async fn check_mounted(app: Router, mount: &str) {
    let mut visitor = Visitor::new(app);
    let start = if mount.is_empty() { "/" } else { mount };
    let sign_in = visitor.get(start).await;
    let answer = visitor.post(sign_in.location(), &[("token", TOKEN)]).await;
    assert_eq!(answer.cookie("webhook_session").unwrap().path(), Some(start));

    let pages = visitor.crawl(start).await;
    assert!(pages.len() > 50, "{mount}: {}", pages.len());
    for page in &pages[1..] {
        page.has_status(200);
        let own = [page.between("action=\"", "\""), page.between("src=\"", "\"")].concat();
        for url in own.into_iter().chain([&*page.url]) {
            assert!(url.starts_with(&format!("{mount}/")), "{url} on {}", page.url);
        }
    }
    visitor.get(&format!("{mount}/nothing")).await.has_status(404).shows("nothing here");
}

#[tokio::test]
async fn every_link_form_and_cookie_stays_under_the_mount_path() {
    let scene = Scene::busy().await;
    let router = || scene.with_sign_in().router();
    let nest = |path, router| Router::new().nest(path, router);
    check_mounted(router(), "").await;
    check_mounted(nest("/settings", nest("/webhooks", router())), "/settings/webhooks").await;
    check_mounted(nest("/endpoints", router()), "/endpoints").await;
    check_mounted(nest("/teams/{id}/hooks", router()), "/teams/caf%C3%A9/hooks").await;
    check_mounted(Router::new().nest_service("/ui", router()), "/ui").await;
}

#[tokio::test]
async fn a_slash_at_the_end_leads_to_the_same_page() {
    let scene = Scene::empty();
    let app = Router::new().nest_service("/ui", scene.portal().router::<()>());
    let mut visitor = visitor_as(app, "operator");
    assert_eq!(visitor.get("/ui/").await.location(), "/ui/overview");
    assert_eq!(visitor.get("/ui/inbox/?state=dead").await.location(), "/ui/inbox?state=dead");
    scene.visitor("operator").get("//other.example/").await.has_status(404);
}

#[tokio::test]
async fn a_parameter_in_the_mount_path_cannot_change_the_cookie() {
    let app = Router::new().nest("/{team}", Scene::empty().with_sign_in().router());
    let page = Visitor::new(app).get("/a;Domain=example/sign-in").await;
    assert_eq!(page.cookie("webhook_form").unwrap().domain(), None);
}
