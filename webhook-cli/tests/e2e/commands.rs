//! `migrate`, `demo`, help and completions.

use std::process::Stdio;

use webhook_kit::testkit::servers::{Database, PgBouncer};

use crate::harness::*;

/// A source whose secret is not set.
const LOCKED: &str = "[sources.crm]\nprovider = \"stripe\"\nsecret_env = [\"NOT_SET\"]";

on_stores!(migrate_needs_no_secret_and_can_be_repeated: sqlite, postgres);
async fn migrate_needs_no_secret_and_can_be_repeated(store: TestStore) {
    for _ in 0..2 {
        let finished = Setup::on(&store, LOCKED).run("migrate --config webhook.toml").await;
        assert_eq!(finished.code, Some(0), "{finished:?}");
        assert_eq!(store.events().await, []);
    }
}

#[tokio::test]
async fn migrate_prints_without_opening_the_store() {
    let setup = Setup::new(LOCKED);
    let finished = setup.run("migrate --config webhook.toml --print").await;
    assert!(finished.code == Some(0) && finished.stdout.contains("CREATE TABLE"), "{finished:?}");
    assert!(!setup.path("webhooks.db").exists());
}

#[tokio::test]
async fn the_printed_sql_makes_the_configured_schema() {
    let database = Database::create();
    let absent = format!("{}_absent", database.url());
    let setup = Setup::on(&TestStore::at(&absent), "[postgres]\nschema = \"hooks\"");

    database.sql(&setup.run("migrate --config webhook.toml --print").await.stdout);

    let schemas = "SELECT DISTINCT schemaname FROM pg_stat_user_tables";
    assert_eq!(database.sql(schemas), "hooks");
    let node = setup.env("STORE_URL", database.url()).serve().await;
    assert_eq!(node.get("/healthz").await.status(), 200);
    assert_eq!(database.sql(schemas), "hooks");
}

#[tokio::test]
async fn legacy_pooler_serves_through_pgbouncer() {
    let (database, target) = (Database::create(), Target::start().await);
    let pooler = PgBouncer::start(database.url());
    let config = crm_to(&target) + "[postgres]\nlegacy_pooler = true";
    let node = Setup::on(&TestStore::at(pooler.url()), &config).serve().await;
    let events: Vec<_> = (0..50).map(|number| event(&format!("evt_{number}"), "{}")).collect();

    futures_util::future::join_all(events.iter().map(|event| node.deliver(event))).await;

    assert_eq!(TestStore::at(database.url()).settled_events().await.len(), 50);
    assert_eq!(target.calls().len(), 50);
}

#[tokio::test]
async fn the_demo_shows_five_scenes_and_leaves_nothing_behind() {
    let setup = Setup::new("");
    let scratch = setup.path("odd ?name%41");
    std::fs::create_dir(&scratch).unwrap();
    let setup = setup.env("TMPDIR", scratch.to_str().unwrap());

    let Finished { code, stdout, stderr } = setup.run("demo --exit").await;

    assert_eq!((code, &*stderr), (Some(0), ""), "{stdout}");
    assert_eq!(stdout.matches("   ok  ").count(), 5, "{stdout}");
    assert!(!stdout.contains('\u{1b}'), "colour is for terminals");
    assert_eq!(scratch.read_dir().unwrap().count(), 0);
}

#[tokio::test]
async fn help_version_and_completions_print() {
    for (arguments, expected) in [
        ("--help", "Examples:"),
        ("serve --help", "[sources.stripe]"),
        ("--version", concat!("webhook ", env!("CARGO_PKG_VERSION"))),
        ("completions bash", "--log-format"),
        ("completions powershell", "migrate"),
    ] {
        let finished = Setup::new("").run(arguments).await;
        assert!(finished.code == Some(0) && finished.stdout.contains(expected), "{finished:?}");
    }
}

#[tokio::test]
async fn a_failure_is_json_too_when_the_logs_are() {
    let finished = Setup::new("").run("serve --config absent.toml --log-format json").await;
    let line: serde_json::Value = serde_json::from_str(&finished.stderr).unwrap();
    assert_eq!(finished.code, Some(2));
    assert!(line["message"].as_str().unwrap().starts_with("absent.toml: cannot read"));
}

#[test]
fn closed_pipes_cause_no_panic() {
    for (arguments, code) in [
        ("--help", 0),
        ("completions zsh", 0),
        ("demo --exit", 0),
        ("migrate --config webhook.toml --print", 0),
        ("migrate --config webhook.toml", 0),
        ("serve --config absent.toml", 2),
    ] {
        let closed = || Stdio::from(std::io::pipe().unwrap().1);
        let setup = Setup::new("");
        let status = setup.command(arguments).stdout(closed()).stderr(closed()).status().unwrap();
        assert_eq!(status.code(), Some(code), "{arguments}");
    }
}
