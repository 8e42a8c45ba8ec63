use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Mutex;

use super::database::psql;
use super::folder::Folder;
use super::process::{Stop, poll};
use super::server::{Recipe, Server};
use super::*;

#[test]
fn each_database_starts_empty_and_is_dropped() {
    let (first, second) = (Database::create(), Database::create());
    first.sql("CREATE TABLE notes (text text)");
    let tables = "SELECT count(*) FROM pg_tables WHERE schemaname = 'public'";
    assert_eq!([first.sql(tables), second.sql(tables)], ["1", "0"]);

    let name = first.sql("SELECT current_database()");
    drop(first);
    let left = format!("SELECT count(*) FROM pg_database WHERE datname = '{name}'");
    assert!(poll(|| (second.sql(&left) == "0").then_some(())).is_some());
}

#[test]
fn postgres_keeps_commits_across_an_immediate_stop() {
    let postgres = Postgres::start();
    assert_eq!(postgres.sql("SHOW fsync"), "on");
    postgres.sql("CREATE TABLE notes AS SELECT 'kept' AS text");
    postgres.stop_immediately();
    assert!(psql(postgres.url(), "SELECT 1").is_err());
    postgres.restart();
    assert_eq!(postgres.sql("TABLE notes"), "kept");
}

#[test]
fn pgbouncer_gives_clients_the_same_server_connection() {
    let database = Database::create();
    let pgbouncer = PgBouncer::start_with(database.url(), &[("default_pool_size", "1")]);
    // Session mode would reset this between clients.
    psql(pgbouncer.url(), "SET test.mark = 'left over'").unwrap();
    assert_eq!(psql(pgbouncer.url(), "SHOW test.mark").unwrap(), "left over");
}

#[test]
fn redis_takes_settings_and_restarts_on_its_files() {
    let redis = Redis::builder()
        .setting("requirepass", "sesame")
        .setting("appendonly", "yes")
        .setting("appendfsync", "always")
        .start();
    redis.command(&["SET", "note", "kept"]);
    redis.kill();
    assert!(TcpStream::connect(("127.0.0.1", redis.port())).is_err());
    redis.restart();
    assert_eq!(redis.command(&["GET", "note"]), "kept");
}

#[cfg(feature = "tls")]
#[test]
fn a_cluster_forms_over_tls_and_takes_a_restarted_node_back() {
    let cluster = Redis::builder().tls().start_cluster();
    assert!(cluster.url().starts_with("rediss+cluster://127.0.0.1:"));
    cluster.nodes()[1].restart();
    cluster.wait_until_healthy();
    assert!(cluster.nodes()[1].command(&["CLUSTER", "INFO"]).contains("cluster_size:3"));
}

#[test]
fn a_lost_race_for_a_port_is_run_again() {
    let rival = Mutex::new(None);
    let command = Box::new(move |_: &Folder, port: u16| {
        rival.lock().unwrap().get_or_insert_with(|| TcpListener::bind(("127.0.0.1", port)));
        let mut command = program::REDIS_SERVER.command();
        command.args(["--bind", "127.0.0.1", "--port", &port.to_string()]);
        command
    });
    let recipe = Recipe { command, ready: "Ready to accept", stop: Stop::Kill };
    let server = Server::start(Folder::create("redis"), recipe);
    assert!(answers_ping(&mut TcpStream::connect(("127.0.0.1", server.port())).unwrap()));

    let folder = server.folder.path().to_owned();
    drop(server);
    assert!(!folder.exists());
}

#[test]
#[should_panic(expected = "no-such-setting")]
fn a_failed_start_quotes_the_log() {
    Redis::builder().setting("no-such-setting", "1").start();
}

#[test]
fn the_proxy_cuts_and_restores() {
    let redis = Redis::start();
    let proxy = Proxy::to_url(redis.url());
    let connect = || TcpStream::connect(proxy.url().trim_start_matches("redis://")).unwrap();
    let mut old = connect();
    assert!(answers_ping(&mut old));
    proxy.cut();
    assert!(!answers_ping(&mut old) && !answers_ping(&mut connect()));
    proxy.restore();
    assert!(answers_ping(&mut connect()));
}

fn answers_ping(stream: &mut TcpStream) -> bool {
    let mut reply = [0; 7];
    let exchange = stream.write_all(b"PING\r\n").and_then(|()| stream.read_exact(&mut reply));
    exchange.is_ok() && &reply == b"+PONG\r\n"
}

/// Runs itself as a child process, which starts servers and is then killed.
#[test]
fn a_killed_test_leaves_nothing_behind() {
    const IS_CHILD: &str = "WEBHOOK_TEST_HOLD_SERVERS";
    if std::env::var_os(IS_CHILD).is_some() {
        let (postgres, redis) = (Postgres::start(), Redis::start());
        eprintln!("{} {}", postgres.port(), postgres.sql("SHOW data_directory"));
        let folder = redis.command(&["CONFIG", "GET", "dir"]);
        eprintln!("{} {}", redis.port(), folder.lines().last().unwrap());
        std::io::stdin().read_to_end(&mut vec![]).unwrap();
        return;
    }

    let mut child = Command::new(std::env::current_exe().unwrap())
        .args(["a_killed_test_leaves_nothing_behind", "--nocapture"])
        .env(IS_CHILD, "1")
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let lines = BufReader::new(child.stderr.take().unwrap()).lines();
    let servers: Vec<_> = lines.take(2).map(Result::unwrap).collect();
    let servers = [&servers[0], &servers[1]].map(|line| line.split_once(' ').unwrap());
    assert!(servers.iter().all(|(_, folder)| Path::new(folder).exists()), "{servers:?}");
    child.kill().unwrap();
    child.wait().unwrap();

    for (port, folder) in servers {
        let folder = Path::new(folder.trim_end_matches("/data"));
        assert!(poll(|| (!folder.exists()).then_some(())).is_some(), "{folder:?} is left");
        assert!(TcpStream::connect(format!("127.0.0.1:{port}")).is_err());
    }
}
