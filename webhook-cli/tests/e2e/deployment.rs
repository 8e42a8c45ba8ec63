//! Containers, load balancers and monitors.

use std::process::{Command, Stdio};

use webhook_kit::testkit::servers::{Postgres, Redis};

use crate::harness::*;

#[tokio::test]
async fn the_environment_alone_is_enough_and_addresses_override_it() {
    let store = TestStore::sqlite();
    let admin = ADMIN.replace("127.0.0.1:0", "unusable");
    let text = format!("store = '{}'\nlisten = 'unusable'\n{CRM}{admin}", store.url());
    let setup = Setup::exactly("unread")
        .env("WEBHOOK_CONFIG_TOML", &text)
        .env("WEBHOOK_LISTEN", "overridden")
        .env("WEBHOOK_ADMIN_LISTEN", "127.0.0.1:0");
    assert_eq!(setup.run("migrate").await.code, Some(0));
    let refused = setup.run("serve --check").await;
    assert!(refused.code == Some(2) && refused.stderr.contains("WEBHOOK_LISTEN: must be"));

    let mut node = Node::start(&setup, setup.command("serve --listen 127.0.0.1:0")).await;
    node.process.signal(Signal::HUP);
    node.process.logged("reloaded").await;
    assert_eq!(node.post(&event("evt_1", "{}")).await, 200);
    assert_eq!(node.admin().list("/inbox").await.len(), 1);
}

#[tokio::test]
async fn what_is_missing_from_the_environment_is_named() {
    let setup = Setup::new(CRM).env("WEBHOOK_ADMIN_LISTEN", "127.0.0.1:0");
    assert_eq!(setup.run("serve --config webhook.toml --check").await.code, Some(0));
    for (text, arguments, cause) in [
        (" ", "serve", "put its text in WEBHOOK_CONFIG_TOML"),
        (CRM, "serve", "store: the configuration is in no file"),
        (CRM, "serve --admin-listen 127.0.0.1:0", "no [admin] table"),
    ] {
        let refused = setup.clone().env("WEBHOOK_CONFIG_TOML", text).run(arguments).await;
        assert!(refused.code == Some(2) && refused.stderr.contains(cause), "{refused:?}");
    }
}

#[tokio::test]
async fn a_secret_that_kept_its_quotes_is_named_at_the_start() {
    for provider in ["standard", "stripe", "github", "slack"] {
        for value in [format!("\"{SECRET}\""), format!("'{SECRET}'\r")] {
            let setup = Setup::new(&CRM.replace("standard", provider)).env("CRM_SECRET", &value);
            let Finished { code, stderr, .. } =
                setup.run("serve --config webhook.toml --check").await;
            assert!(code == Some(2) && stderr.contains("CRM_SECRET has quotes"), "{stderr}");
        }
    }
}

#[tokio::test]
async fn an_unexpanded_variable_and_an_unused_secret_get_a_warning() {
    for (keys, warning) in [
        ("forward_to = 'http://127.0.0.1:3000/${PATH}'", "sources.crm.forward_to seems to name"),
        ("forward_secret_env = ['FORWARD_SECRET']", "sources.crm.forward_secret_env signs nothing"),
        (
            "forward_to = 'http://127.0.0.1:3000/$batch'\nforward_secret_env = ['FORWARD_SECRET']",
            "",
        ),
    ] {
        let checked =
            Setup::new(&format!("{CRM}{keys}")).run("serve --config webhook.toml --check").await;
        assert_eq!((checked.code, checked.stderr.is_empty()), (Some(0), warning.is_empty()));
        assert!(checked.stderr.contains(warning), "{checked:?}");
    }
}

#[tokio::test]
async fn a_base_url_may_end_in_a_slash() {
    let node = Setup::new(&format!("{CRM}{ADMIN}")).serve().await;
    let (client, event) =
        (reqwest::Client::builder().no_proxy().build().unwrap(), event("a", "{}"));
    for (path, status) in [("//in/crm", 200), ("/in//crm/", 200), ("/in/x/crm", 404), ("/crm", 404)]
    {
        let post = client.post(format!("{}{path}", node.url())).headers(event.headers().clone());
        assert_eq!(post.body("{}").send().await.unwrap().status(), status, "{path}");
    }
    assert_eq!(node.get("//healthz").await.status(), 200);
    assert_eq!(node.admin().list("//inbox").await.len(), 1);
}

#[tokio::test]
async fn livez_answers_while_the_store_is_down() {
    let redis = Redis::start();
    let node = Setup::on(&TestStore::at(redis.url()), "").serve().await;
    redis.kill();
    assert_eq!(
        [node.get("/healthz").await.status(), node.get("/livez").await.status()],
        [503, 200]
    );
}

#[tokio::test]
async fn a_read_only_primary_is_unhealthy_and_hazards_are_shown() {
    let server = Postgres::start_with(&[("fsync", "off")]);
    let setup = Setup::on(&TestStore::at(server.url()), &format!("{CRM}{ADMIN}"));
    let mut node = setup.serve().await;
    node.process.logged("fsync is off").await;
    assert!(node.admin().page("/ui/overview").await.contains("fsync is off"));
    assert!(node.admin().metrics().await.contains(r#"webhook_store_hazard{kind="fsync"} 1"#));

    let set = |value: &str| {
        server.sql(&format!("ALTER SYSTEM SET default_transaction_read_only = {value}"));
        server.sql("SELECT pg_reload_conf()");
    };
    set("on");
    node.wait_for_health(503).await;
    assert!(node.process.logged("the health check failed").await.contains("read-only"));
    let late = setup.serve().await;
    assert_eq!(late.get("/healthz").await.status(), 503);

    set("off");
    for node in [node, late] {
        node.wait_for_health(200).await;
        node.deliver(&event("evt_1", "{}")).await;
    }
}

#[tokio::test]
async fn promtool_accepts_the_metrics() {
    let target = Target::start().await;
    let setup = Setup::new(&(crm_to(&target) + &sender("")));
    let node = setup.serve().await;
    node.deliver(&event("evt_1", "{}")).await;
    let setup = setup.file("scrape", node.admin().metrics().await);

    let scrape = Stdio::from(std::fs::File::open(setup.path("scrape")).unwrap());
    let checked = Command::new("promtool").args(["check", "metrics"]).stdin(scrape).output();
    let checked = checked.expect("promtool, from Prometheus");
    assert!(checked.status.success(), "{}", String::from_utf8_lossy(&checked.stderr));
}

#[tokio::test]
async fn deliveries_ask_the_proxy_and_wait_at_no_cost_while_it_refuses_the_password() {
    let (proxy, target) = (Target::always(Reply::Status(407)).await, Target::start().await);
    let url = proxy.url().replace("/events", "").replace("//", "//ann:tulip@");
    let setup = Setup::new(&sender("proxy_env = 'PROXY'\nretry = []")).env("PROXY", &url);
    let mut node = setup.serve().await;
    let endpoint = node.admin().endpoint(&target).await;
    node.admin().publish("evt_1").await;

    assert!(node.process.logged("is postponed").await.contains("wants a user and password"));
    assert_eq!(proxy.wait_for(1).await[0].header("proxy-authorization"), "Basic YW5uOnR1bGlw");
    let delivery = node.admin().list(&format!("{}/deliveries", endpoint.path)).await.remove(0);
    assert_eq!(
        (&delivery["state"], &delivery["attempts"]),
        (&"pending".into(), &serde_json::json!([]))
    );
    assert!(target.calls().is_empty() && !node.process.log().contains("tulip"));

    let refused =
        setup.env("PROXY", "socks5://tulip").run("serve --config webhook.toml --check").await;
    assert!(refused.stderr.contains("delivery.proxy_env: the proxy must be"), "{refused:?}");
}
