//! Scoped keys, portal links and Svix's API, as the configuration turns them on.

use reqwest::Method;
use serde_json::json;

use crate::harness::*;

const PORTAL: &str = "[portal]\npublic_url = 'http://127.0.0.1/portal'\n";

on_stores!(a_link_works_in_another_process_until_it_is_revoked: sqlite, postgres);
async fn a_link_works_in_another_process_until_it_is_revoked(store: TestStore) {
    let first = Setup::on(&store, &(sender("") + PORTAL)).serve().await;
    let mut public = Setup::on(&store, PORTAL).env("RUST_LOG", "debug").serve().await;
    let (admin, browser) = (first.admin(), Admin::new(public.url(), ""));
    admin.call(Method::PUT, "/tenants/acme", json!({ "name": "Acme Inc." })).await;
    let (status, link) = admin.call(Method::POST, "/tenants/acme/portal-links", json!({})).await;
    assert_eq!(status, 201, "{link}");

    let path = link["url"].as_str().unwrap().strip_prefix("http://127.0.0.1").unwrap();
    let opened = browser.anonymous(Method::GET, path).send().await.unwrap();
    let (cookie, _) = opened.headers()["set-cookie"].to_str().unwrap().split_once(';').unwrap();
    let visit = async |path| {
        browser.anonymous(Method::GET, path).header("cookie", cookie).send().await.unwrap()
    };
    assert!(visit("/portal/endpoints").await.text().await.unwrap().contains("Acme Inc."));
    for (path, status) in
        [("/portal/inbox", 403), ("/portal/sign-in", 404), ("/ui", 404), ("/webhooks", 404)]
    {
        assert_eq!(visit(path).await.status(), status, "{path}");
    }
    assert_eq!(admin.status(Method::DELETE, "/tenants/acme/portal-links").await, 204);
    assert_eq!(visit("/portal/endpoints").await.status(), 401);
    assert!(!public.stop(Signal::TERM).await.stderr.contains(path.split_once('=').unwrap().1));
}

#[tokio::test]
async fn keys_have_their_scopes_and_svixs_api_is_there_only_when_asked_for() {
    let key = |name: &str| {
        format!("[admin.keys.{name}]\ntoken_env = '{}'\nscope = '{name}'\n", name.to_uppercase())
    };
    let tokens = ["publishes-and-no-more", "reads-and-no-more", "a-second-operator"];
    let config = sender("") + &key("publish") + &key("read") + &key("operator") + "[svix]\n";
    let setup = Setup::new(&config)
        .env("PUBLISH", tokens[0])
        .env("READ", tokens[1])
        .env("OPERATOR", tokens[2]);
    let (node, target) = (setup.serve().await, Target::start().await);
    let admin = node.admin();
    let endpoint =
        admin.create(json!({ "url": target.url(), "tenant": "acme", "uid": "main" })).await;
    for (method, path, expected) in [
        (Method::POST, "/events?type=a&tenant=acme", [202, 403, 202]),
        (Method::GET, "/metrics", [403, 200, 200]),
        (Method::GET, "/api/v1/app/acme/endpoint/main/secret", [403, 403, 200]),
        (Method::GET, "/ingest/api/v1/source", [403, 501, 501]),
    ] {
        for (token, status) in tokens.into_iter().zip(expected) {
            let answer =
                admin.anonymous(method.clone(), path).bearer_auth(token).send().await.unwrap();
            assert_eq!(answer.status(), status, "{token}: {path}");
        }
    }
    let attempt = &admin.settled(&endpoint).await[0]["attempts"][0];
    assert!(attempt["request_headers"]["svix-signature"].is_string(), "{attempt}");

    let plain = Setup::new(&sender("")).serve().await;
    assert_eq!(plain.admin().status(Method::GET, "/api/v1/app").await, 404);
    assert_eq!(plain.get("/portal/endpoints").await.status(), 404);
}

#[tokio::test]
async fn a_mistake_in_these_tables_is_named() {
    for (config, words) in [
        (
            "[portal]\npublic_url = 'https://hooks.example'",
            "portal.public_url: it must end in /portal",
        ),
        (&format!("{PORTAL}frame_ancestors = ['*']"), "portal.frame_ancestors[0]"),
        ("[admin.keys.a]\ntoken_env = 'ADMIN_TOKEN'", "scope"),
        (
            &format!("{ADMIN}[admin.keys.a]\ntoken_env = 'ADMIN_TOKEN'\nscope = 'read'"),
            "admin.keys.a.token_env",
        ),
    ] {
        let finished = Setup::new(config).run("serve --config webhook.toml --check").await;
        assert!(finished.code == Some(2) && finished.stderr.contains(words), "{finished:?}");
    }
}
