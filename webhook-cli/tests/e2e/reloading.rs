//! SIGHUP, and files that change under a running server.

use std::fs;
use std::sync::atomic::{AtomicBool, Ordering};

use futures_util::future::join_all;
use reqwest::Method;
use webhook_kit::store::EventState;

use crate::harness::*;

const NEW_TOKEN: &str = "the-token-that-replaces-the-first";

fn edit(setup: &Setup, change: impl FnOnce(String) -> String) {
    let path = setup.path("webhook.toml");
    fs::write(&path, change(fs::read_to_string(&path).unwrap())).unwrap();
}

async fn until_reloaded(node: &Node, times: usize) {
    let is_done = async || (node.process.log().matches("reloaded").count() >= times).then_some(());
    eventually("a reload", is_done).await;
}

on_stores!(no_request_is_dropped_and_no_event_repeated: sqlite, postgres, redis);
async fn no_request_is_dropped_and_no_event_repeated(store: TestStore) {
    let target = Target::start().await;
    let mut node = Setup::on(&store, &crm_to(&target)).serve().await;
    let is_over = AtomicBool::new(false);
    let post = async |client: usize| {
        let mut sent = 0;
        while !is_over.load(Ordering::Relaxed) {
            assert_eq!(node.post(&event(&format!("{client}-{sent}"), "{}")).await, 200);
            sent += 1;
        }
        sent
    };
    let reloading = async {
        for times in 1..=5 {
            target.wait_for(target.calls().len() + 8).await;
            node.process.signal(Signal::HUP);
            until_reloaded(&node, times).await;
        }
        is_over.store(true, Ordering::Relaxed);
    };
    let sent = tokio::join!(join_all((0..4).map(post)), reloading).0.into_iter().sum();

    target.wait_for(sent).await;
    assert_eq!(node.stop(Signal::TERM).await.code, Some(0));
    assert_eq!(target.calls().len(), sent);
}

#[tokio::test]
async fn sources_and_targets_change_while_a_running_call_finishes_in_its_own_time() {
    let (store, old, new) =
        (TestStore::sqlite(), Target::always(Reply::Held).await, Target::start().await);
    let config = format!("[worker]\nshutdown_grace = \"0s\"\n{}", crm_to(&old));
    let setup = Setup::on(&store, &config);
    let node = setup.serve().await;
    node.deliver(&event("held", "{}")).await;
    old.wait_for(1).await;

    edit(&setup, |text| text.replace(old.url(), new.url()) + &CRM.replace("crm", "shop"));
    node.process.signal(Signal::HUP);
    until_reloaded(&node, 1).await;

    node.deliver(&event("later", "{}")).await;
    assert_eq!(new.wait_for(1).await[0].event_id(), "later");
    old.release();
    for stored in store.settled_events().await {
        assert_eq!((stored.state, stored.attempts), (EventState::Done, 1));
    }
    assert_eq!([old.calls().len(), new.calls().len()], [1, 1]);
    assert_eq!(node.request("shop", &event("first", "{}")).send().await.unwrap().status(), 200);
}

#[tokio::test]
async fn a_bad_file_changes_nothing_and_what_needs_a_restart_is_named() {
    let setup = Setup::new(CRM);
    let mut node = setup.serve().await;

    edit(&setup, |text| text.replace("crm", "shop") + "colour = 1\n");
    node.process.signal(Signal::HUP);
    assert!(node.process.logged("changed nothing").await.contains("sources.shop.colour"));
    assert_eq!(node.post(&event("evt_1", "{}")).await, 200);

    let fixed = format!("[limits]\nmax_connections = 1\n{ADMIN}");
    edit(&setup, |text| {
        format!("store = 'redis://unused'\n{}", text.replace("colour = 1", &fixed))
    });
    node.process.signal(Signal::HUP);
    until_reloaded(&node, 1).await;
    let log = node.process.log();
    for key in ["store", "limits", "admin"] {
        assert!(log.contains(&format!("`{key}` has changed, which needs a restart")), "{key}");
    }
    assert_eq!(log.matches("needs a restart").count(), 3);
    assert_eq!(node.post(&event("evt_2", "{}")).await, 404);
    assert_eq!(node.request("shop", &event("evt_2", "{}")).send().await.unwrap().status(), 200);
}

#[tokio::test]
async fn a_changed_secret_or_token_is_picked_up_but_not_an_unfinished_edit() {
    let source = CRM.replace("secret_env = [\"CRM_SECRET\"]", "secret_file = ['secret']");
    let admin = ADMIN.replace("token_env = \"ADMIN_TOKEN\"", "token_file = 'token'");
    let setup = Setup::new(&(source + &admin)).file("wrong", FORWARD_SECRET).file("token", TOKEN);
    std::os::unix::fs::symlink("wrong", setup.path("secret")).unwrap();
    let node = setup.serve().await;
    let mended = r#"webhook_source_failing_since_timestamp_seconds{source="crm"} 0"#;
    assert_eq!(node.post(&event("evt_1", "{}")).await, 401);
    assert!(!node.admin().metrics().await.contains(mended));

    // Kubernetes updates a secret in this way.
    let setup = setup.file("webhook.toml", "[sources.").file("right", SECRET);
    std::os::unix::fs::symlink("right", setup.path("link")).unwrap();
    fs::rename(setup.path("link"), setup.path("secret")).unwrap();
    until_reloaded(&node, 1).await;
    assert_eq!(node.post(&event("evt_1", "{}")).await, 200);
    assert!(node.admin().metrics().await.contains(mended));

    let _setup = setup.file("token", NEW_TOKEN);
    until_reloaded(&node, 2).await;
    assert_eq!(node.admin().status(Method::GET, "/inbox").await, 401);
    let request = node.admin().anonymous(Method::GET, "/inbox").bearer_auth(NEW_TOKEN);
    assert_eq!(request.send().await.unwrap().status(), 200);
}

#[tokio::test]
async fn a_renewed_certificate_is_served_once_its_key_is_there_too() {
    let make = || rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let (old, new) = (make(), make());
    let setup = Setup::new(&format!("tls = {{ cert = 'cert.pem', key = 'key.pem' }}\n{CRM}"))
        .file("cert.pem", old.cert.pem())
        .file("key.pem", old.signing_key.serialize_pem());
    let mut node = setup.serve().await;

    let setup = setup.file("cert.pem", new.cert.pem());
    assert!(node.process.logged("changed nothing").await.contains("tls.key"));
    let node = node.trusting(&old.cert.pem());
    assert_eq!(node.post(&event("evt_1", "{}")).await, 200);

    let _setup = setup.file("key.pem", new.signing_key.serialize_pem());
    until_reloaded(&node, 1).await;
    assert_eq!(node.trusting(&new.cert.pem()).post(&event("evt_2", "{}")).await, 200);
}

#[tokio::test]
async fn a_secret_from_a_pipe_outlasts_a_reload() {
    let setup = Setup::new(&CRM.replace("secret_env = [\"CRM_SECRET\"]", "secret_file = ['pipe']"));
    let mut command = setup.program("/bin/sh");
    let script =
        "mkfifo pipe; echo \"$CRM_SECRET\" > pipe & exec \"$0\" serve --config webhook.toml";
    command.args(["-c", script, env!("CARGO_BIN_EXE_webhook")]);
    let node = Node::start(&setup, command).await;
    node.process.signal(Signal::HUP);
    until_reloaded(&node, 1).await;
    assert_eq!(node.post(&event("evt_1", "{}")).await, 200);
}
