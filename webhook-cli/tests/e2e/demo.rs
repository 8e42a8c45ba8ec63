//! `webhook demo`.

use crate::harness::*;

#[tokio::test]
async fn the_scenes_pass_and_leave_nothing_behind() {
    let setup = Setup::new("");
    let scratch = setup.path("odd ?name%41");
    std::fs::create_dir(&scratch).unwrap();
    let setup = setup.env("TMPDIR", scratch.to_str().unwrap());

    let Finished { code, stdout, stderr } = setup.run("demo --exit").await;

    assert_eq!((code, &*stderr), (Some(0), ""), "{stdout}");
    assert_eq!(stdout.matches("   ok  ").count(), 15, "{stdout}");
    assert!(!stdout.contains('\u{1b}'), "colour is for terminals");
    assert_eq!(scratch.read_dir().unwrap().count(), 0);
}

#[tokio::test]
async fn it_stays_up_with_records_in_every_state() {
    let setup = Setup::new("");
    let mut demo = Process::spawn(setup.command("demo"));
    let (url, token) = (demo.printed("Open ").await, demo.printed("Sign in with ").await);
    let admin = Admin::new(url.trim().strip_suffix("/ui").unwrap(), token.trim());

    let mut lists = vec!["/inbox".to_owned()];
    let endpoints = admin.list("/webhooks").await;
    lists.extend(
        endpoints.iter().map(|e| format!("/webhooks/{}/deliveries", e["id"].as_str().unwrap())),
    );
    for state in ["done", "stale", "dead", "pending", "delivered", "failed", "skipped"] {
        let find = async || {
            let items = futures_util::future::join_all(lists.iter().map(|l| admin.list(l))).await;
            items.concat().into_iter().find(|item| item["state"] == state)
        };
        eventually(state, find).await;
    }
    assert!(admin.page("/ui/endpoints").await.contains("initech"));

    demo.signal(Signal::INT);
    let Finished { code, stderr, .. } = demo.finish().await;
    assert_eq!((code, &*stderr), (Some(0), ""));
}
