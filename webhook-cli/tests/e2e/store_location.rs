//! Which SQLite file a configuration leads to, wherever it is started from.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;

use sqlx::{Connection, SqliteConnection};

use crate::harness::*;

/// A source with no target, whose events stay pending.
fn config(first_lines: &str) -> String {
    format!("{first_lines}\nlisten = '127.0.0.1:0'\n{CRM}")
}

/// The empty folders `etc` and `work`, and these configurations.
fn folders(files: &[(&str, &str)]) -> Setup {
    let setup = Setup::new("");
    for folder in ["etc", "work"] {
        fs::create_dir(setup.path(folder)).unwrap();
    }
    files.iter().fold(setup, |setup, (name, first_lines)| setup.file(name, config(first_lines)))
}

/// The path as the server shows it, without the links that lead to the temporary folder.
fn real(setup: &Setup, name: &str) -> PathBuf {
    setup.path("").canonicalize().unwrap().join(name)
}

fn line_for(setup: &Setup, store: &str) -> String {
    format!("store = \"sqlite://{}\"", real(setup, store).display())
}

fn command(setup: &Setup, verb: &str, file: &str, from: &str) -> Command {
    let mut command = setup.command(&format!("{verb} --config"));
    command.arg(setup.path(file)).current_dir(setup.path(from));
    command
}

/// Serves the file from this folder for as long as it takes to accept one event.
async fn accept(setup: &Setup, file: &str, from: &str, id: &str) {
    let mut node = Node::start(setup, command(setup, "serve", file, from)).await;
    node.deliver(&event(id, "{}")).await;
    node.stop(Signal::TERM).await;
}

async fn assert_refused(setup: &Setup, file: &str, from: &str, fragments: &[&str]) {
    for verb in ["serve", "migrate"] {
        let finished = Process::spawn(command(setup, verb, file, from)).finish().await;
        assert_eq!(finished.code, Some(2), "{finished:?}");
        for fragment in fragments {
            assert!(finished.stderr.contains(fragment), "{fragment:?} is not in {finished:?}");
        }
    }
}

async fn count_events(setup: &Setup, store: &str) -> usize {
    TestStore::at(&format!("sqlite://{}", setup.path(store).display())).events().await.len()
}

fn put_format_1(setup: &Setup, store: &str) {
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures");
    let bytes = fs::read(fixtures.join("format-1/sqlite.sqlite3")).unwrap();
    fs::write(setup.path(store), bytes).unwrap();
}

async fn format_of(setup: &Setup, store: &str) -> i64 {
    let url = format!("sqlite://{}", setup.path(store).display());
    let mut connection = SqliteConnection::connect(&url).await.unwrap();
    let count = sqlx::query_scalar("SELECT count(*) FROM webhook_migrations");
    count.fetch_one(&mut connection).await.unwrap()
}

#[tokio::test]
async fn a_restart_from_another_folder_opens_the_same_store() {
    for (line, store) in [
        ("", "etc/webhooks.db"),
        ("store = 'sqlite://my%20data.db?mode=rwc'", "etc/my data.db"),
        ("store_env = 'RELATIVE'", "etc/data.db"),
    ] {
        let setup = folders(&[("etc/live.toml", line)]).env("RELATIVE", "sqlite:./data.db");
        accept(&setup, "etc/live.toml", "etc", "evt_1").await;
        accept(&setup, "etc/live.toml", "work", "evt_2").await;
        assert_eq!(count_events(&setup, store).await, 2, "{line}");
        assert_eq!(setup.path("work").read_dir().unwrap().count(), 0, "{line}");
    }
}

#[tokio::test]
async fn a_store_in_the_working_folder_is_neither_abandoned_nor_migrated() {
    for (line, name) in [("", "webhooks.db"), ("store = 'sqlite://data.db'", "data.db")] {
        let setup = folders(&[("etc/live.toml", line)]);
        let (old, new) = (format!("work/{name}"), format!("etc/{name}"));
        put_format_1(&setup, &old);

        let lines = [line_for(&setup, &old), line_for(&setup, &new)];
        assert_refused(&setup, "etc/live.toml", "work", &[&lines[0], &lines[1]]).await;
        assert_eq!((format_of(&setup, &old).await, setup.path(&new).exists()), (1, false));

        let setup = setup.file("etc/live.toml", config(&lines[0]));
        accept(&setup, "etc/live.toml", "work", "evt_1").await;
        assert_eq!((format_of(&setup, &old).await, setup.path(&new).exists()), (2, false));
    }
}

#[tokio::test]
async fn the_default_store_belongs_to_one_file_until_another_names_it() {
    let setup = folders(&[("etc/live.toml", ""), ("etc/staging.toml", "")]);
    accept(&setup, "etc/live.toml", "etc", "evt_1").await;

    let (shared, own) =
        (line_for(&setup, "etc/webhooks.db"), line_for(&setup, "etc/webhooks-staging.db"));
    let fragments = ["belongs to", "live.toml", "staging.toml", &shared, &own];
    assert_refused(&setup, "etc/staging.toml", "etc", &fragments).await;

    // Sharing it on purpose does not take it away.
    let setup = setup.file("etc/worker.toml", config(&shared));
    accept(&setup, "etc/worker.toml", "work", "evt_2").await;
    accept(&setup, "etc/live.toml", "work", "evt_3").await;

    fs::rename(setup.path("etc/live.toml"), setup.path("etc/prod.toml")).unwrap();
    assert_refused(&setup, "etc/prod.toml", "etc", &["live.toml", "renaming", &shared]).await;
    let setup = setup.file("etc/prod.toml", config(&shared));
    accept(&setup, "etc/prod.toml", "etc", "evt_4").await;

    // It has been taken over, so the line can go, and the folder can move.
    let setup = setup.file("etc/prod.toml", config(""));
    fs::rename(setup.path("etc"), setup.path("moved")).unwrap();
    accept(&setup, "moved/prod.toml", "work", "evt_5").await;
    assert_eq!(count_events(&setup, "moved/webhooks.db").await, 5);
}

#[tokio::test]
async fn a_store_of_format_1_goes_to_a_file_only_if_no_other_may_own_it() {
    let setup = folders(&[("etc/live.toml", ""), ("etc/staging.toml", "")]);
    let setup = setup.file("etc/Cargo.toml", "[package]");
    put_format_1(&setup, "etc/webhooks.db");

    assert_refused(&setup, "etc/staging.toml", "etc", &["may belong to", "live.toml"]).await;
    assert_eq!(format_of(&setup, "etc/webhooks.db").await, 1);

    let setup = setup.file("etc/staging.toml", config("store = 'sqlite://staging.db'"));
    accept(&setup, "etc/live.toml", "etc", "evt_1").await;
    assert_eq!(format_of(&setup, "etc/webhooks.db").await, 2);
}

#[tokio::test]
async fn a_start_that_is_refused_migrates_nothing() {
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let admin = ADMIN.replace("127.0.0.1:0", &taken.local_addr().unwrap().to_string());
    let setup = folders(&[]).file("etc/live.toml", config("") + &admin);
    put_format_1(&setup, "etc/webhooks.db");
    let finished = Process::spawn(command(&setup, "serve", "etc/live.toml", "etc")).finish().await;
    assert!(finished.code == Some(2) && finished.stderr.contains("in use"), "{finished:?}");
    assert_eq!(format_of(&setup, "etc/webhooks.db").await, 1);
}

#[tokio::test]
async fn a_sender_with_the_wrong_key_migrates_nothing() {
    let setup = folders(&[]).file("etc/live.toml", config("") + "[delivery]");
    let setup = setup.env("WEBHOOK_SEALING_KEY", "d3Jvbmd3cm9uZ3dyb25nd3Jvbmd3cm9uZ3dyb25nd3I=");
    put_format_1(&setup, "etc/webhooks.db");
    let finished = Process::spawn(command(&setup, "serve", "etc/live.toml", "etc")).finish().await;
    assert!(finished.code == Some(2) && finished.stderr.contains("another key"), "{finished:?}");
    assert_eq!(format_of(&setup, "etc/webhooks.db").await, 1);
}

#[tokio::test]
async fn a_store_is_required_beside_a_read_only_folder_or_no_file() {
    let setup = folders(&[("etc/live.toml", "")]);
    let set_mode = |mode| fs::set_permissions(setup.path("etc"), fs::Permissions::from_mode(mode));
    set_mode(0o555).unwrap();
    assert_refused(&setup, "etc/live.toml", "work", &["read-only", "store = \"sqlite:///"]).await;
    let print = command(&setup, "migrate --print", "etc/live.toml", "work");
    assert_eq!(Process::spawn(print).finish().await.code, Some(0));
    set_mode(0o755).unwrap();

    let mut piped = setup.command("serve --check --config /dev/stdin");
    let piped = piped.stdin(fs::File::open(setup.path("etc/live.toml")).unwrap()).output().unwrap();
    assert!(String::from_utf8_lossy(&piped.stderr).contains("in no file"), "{piped:?}");
}

#[tokio::test]
async fn a_link_whose_target_is_replaced_keeps_its_store() {
    let setup = folders(&[]);
    symlink("..data/live.toml", setup.path("etc/live.toml")).unwrap();
    // Kubernetes updates a mounted file in this way.
    for version in ["..2030_01", "..2030_02"] {
        let folder = setup.path("etc").join(version);
        fs::create_dir(&folder).unwrap();
        fs::write(folder.join("live.toml"), config("")).unwrap();
        symlink(version, setup.path("etc/..data")).unwrap();
        accept(&setup, "etc/live.toml", "work", &version.replace('.', "")).await;
        fs::remove_file(setup.path("etc/..data")).unwrap();
        fs::remove_dir_all(folder).unwrap();
    }
    assert_eq!(count_events(&setup, "etc/webhooks.db").await, 2);
}

#[tokio::test]
async fn a_link_never_leads_to_a_second_store_or_to_another_files() {
    let setup = folders(&[("etc/live.toml", ""), ("etc/staging.toml", "")]);
    accept(&setup, "etc/live.toml", "etc", "evt_1").await;
    for (link, target) in [
        ("etc/a.toml", "live.toml"),
        ("etc/b.toml", "staging.toml"),
        ("work/c.toml", "../etc/live.toml"),
    ] {
        symlink(target, setup.path(link)).unwrap();
    }

    accept(&setup, "etc/a.toml", "work", "evt_2").await;
    assert_refused(&setup, "etc/b.toml", "work", &["belongs to", "live.toml"]).await;
    assert_refused(&setup, "work/c.toml", "work", &[&line_for(&setup, "etc/webhooks.db")]).await;
}
