//! The portal that links open.

use webhook_core::Tenant;
use webhook_http::{Backend, LinkTerms, PortalAddress, PortalLinks};
use webhook_retry::Publisher;

use crate::scene::{ACME_ERP, GLOBEX_API, Scene};
use crate::visitor::Visitor;

const ORIGIN: &str = "https://hooks.example";

impl Scene {
    pub(crate) fn links(&self, address: PortalAddress) -> PortalLinks {
        let backend = Backend::from(self.store.clone());
        PortalLinks::new(
            backend.sending(self.endpoints.clone(), Publisher::new(self.store.clone())),
            address,
        )
        .unwrap()
    }
}

pub(crate) fn terms(tenant: &str) -> LinkTerms {
    LinkTerms::new(Tenant::new(tenant).unwrap())
}

async fn follow(links: &PortalLinks, terms: LinkTerms) -> Visitor {
    let (link, mut visitor) =
        (links.create(terms).await.unwrap(), Visitor::new(links.pages().router()));
    let opened = visitor.get(link.url.expose().strip_prefix(ORIGIN).unwrap()).await;
    assert_eq!(
        (opened.location(), opened.header("referrer-policy")),
        ("/endpoints", "no-referrer")
    );
    assert_eq!(opened.cookie("webhook_link").unwrap().secure(), Some(true));
    visitor
}

#[tokio::test]
async fn a_link_opens_one_customers_pages_until_it_is_revoked() {
    let scene = Scene::busy().await;
    let links = scene.links(PortalAddress::new(ORIGIN).unwrap());
    let mut acme = follow(&links, terms("acme")).await;
    let page = acme.get("/endpoints").await;
    page.shows(ACME_ERP).lacks(GLOBEX_API);
    assert!(page.header("content-security-policy").ends_with("frame-ancestors 'none'"));
    for (path, status) in [
        ("/overview", 403),
        ("/inbox", 403),
        ("/sources", 403),
        ("/events", 403),
        ("/sign-in", 404),
    ] {
        acme.get(path).await.has_status(status);
    }
    acme.post("/endpoints/new", &[("url", "https://new.acme.example/")]).await.shows("whsec_");

    links.revoke(&Tenant::new("acme").unwrap()).await.unwrap();
    acme.get("/endpoints").await.has_status(401).shows("no longer works");
}

#[tokio::test]
async fn a_dead_link_does_not_show_the_account_of_an_earlier_one() {
    let links = Scene::busy().await.links(PortalAddress::new(ORIGIN).unwrap());
    for key in ["0".repeat(96), "%3Bx=y".to_owned()] {
        let mut visitor = follow(&links, terms("acme")).await;
        visitor.get(&format!("/open?key={key}")).await.has_status(303);
        visitor.get("/endpoints").await.has_status(401);
    }
}

#[tokio::test]
async fn a_read_only_link_offers_no_change_and_makes_none() {
    let scene = Scene::busy().await;
    let mut viewer =
        follow(&scene.links(PortalAddress::new(ORIGIN).unwrap()), terms("acme").read_only(true))
            .await;
    let (before, pages) = (scene.records().await, viewer.crawl("/endpoints").await);
    assert!(pages.len() > 5);
    for page in pages {
        assert!(
            page.status.as_u16() < 400 && !page.html.contains(r#"method="post""#),
            "{}",
            page.url
        );
    }
    let endpoint = scene.endpoint_path(ACME_ERP).await;
    for action in ["edit", "enable", "test", "resend", "disable", "rotate", "replay", "delete"] {
        viewer.post(&format!("{endpoint}/{action}"), &[]).await.has_status(403).shows("read-only");
    }
    viewer.get("/endpoints/new").await.has_status(403);
    assert!(scene.records().await == before);
}

#[test]
fn an_address_and_its_ancestors_are_checked() {
    for url in [
        "",
        "hooks.example",
        "ftp://hooks.example",
        "https://hooks.example/p?x",
        "https://u:p@hooks.example",
    ] {
        assert!(PortalAddress::new(url).is_err(), "{url}");
    }
    let portal = PortalAddress::new(" https://Hooks.example/portal/ ").unwrap();
    assert_eq!(portal, PortalAddress::new("https://hooks.example/portal").unwrap());
    for (origin, is_taken) in [
        ("https://app.example/", true),
        ("https://*.app.example:8443", true),
        ("*", false),
        ("https://*", false),
        ("https://app.example/page", false),
        ("https://app.example; script-src *", false),
    ] {
        assert_eq!(portal.clone().frame_ancestor(origin).is_ok(), is_taken, "{origin}");
    }
}
