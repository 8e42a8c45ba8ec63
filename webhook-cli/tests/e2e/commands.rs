//! `migrate`, help and completions.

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

    database.run_script(&setup.run("migrate --config webhook.toml --print").await.stdout);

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
async fn every_command_has_an_example() {
    let setup = Setup::new("");
    let help = setup.run("--help").await.stdout;
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let names = listed.map_while(|line| line.split_whitespace().next());
    let names: Vec<_> = names.filter(|name| *name != "help").collect();
    assert!(names.contains(&"serve"), "{help}");
    for name in names {
        let help = setup.run(&format!("{name} --help")).await.stdout;
        let examples = help.split_once("\nExample").map(|(_, examples)| examples);
        assert!(examples.is_some_and(|text| text.contains(&format!("webhook {name}"))), "{help}");
    }
}

#[tokio::test]
async fn colour_is_for_terminals_and_those_who_ask() {
    for arguments in ["--help", "serve", "serve --config no.toml", "migrate --config webhook.toml"]
    {
        let has_colour = async |setup: Setup| {
            let Finished { stdout, stderr, .. } = setup.run(arguments).await;
            (stdout + &stderr).contains('\u{1b}')
        };
        assert!(!has_colour(Setup::new("")).await, "{arguments}");
        assert!(has_colour(Setup::new("").env("CLICOLOR_FORCE", "1")).await, "{arguments}");
    }
}

#[tokio::test]
async fn a_secret_on_the_command_line_is_never_repeated() {
    for rest in [
        "--secret-env whsec_tulip=",
        "--secret-env tulip",
        "--secret-env CRM_SECRET --secret-env TULIP_42",
        "--secret-env a tulip in bloom",
        "--secret tulip",
        "--secret=tulip",
    ] {
        let finished = Setup::new("").run(&format!("sign --provider stripe {rest}")).await;
        assert_eq!(finished.code, Some(2), "{finished:?}");
        assert!(!finished.stderr.to_lowercase().contains("tulip"), "{finished:?}");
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
