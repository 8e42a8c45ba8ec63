//! Files that are wrong, and files that only look unusual.

use crate::harness::*;

/// Stands for a secret wherever someone might paste one. No message may repeat it.
const PASTED: &str = "tulip";

/// Asserts exit status 2 with each fragment in the message, and no store made.
async fn assert_refused(setup: Setup, fragments: &[&str]) {
    let setup = setup.env("RUST_LOG", "trace");
    let Finished { code, stdout, stderr } = setup.run("serve --config webhook.toml").await;
    assert_eq!((code, &*stdout), (Some(2), ""), "{stderr}");
    for fragment in fragments {
        assert!(stderr.contains(fragment), "{fragment:?} is not in: {stderr}");
    }
    assert!(!stderr.contains(PASTED), "{stderr}");
    assert!(!setup.path("webhooks.db").exists(), "{stderr}");
}

#[tokio::test]
async fn a_bad_key_or_value_is_named_with_its_fix() {
    for (config, key, fix) in [
        ("stor = \"tulip\"", "stor (line 1)", "`store`"),
        ("store = \"mysql://ann:tulip@127.0.0.1/db\"", "store:", "postgres://"),
        ("store = \"sqlite::memory:\"\nlisten = \"127.0.0.1:0\"", "store:", "name a file"),
        ("store = [\"postgres://ann:tulip@127.0.0.1\"]", "store (line 1)", "quotes"),
        ("store = \"postgres://ann:tulip@127.0.0.1", "line 1", "`store`"),
        ("store = \"sqlite://C:\\Users\\tulip.db\"", "line 1", "single quotes"),
        ("store = “sqlite://tulip.db”", "line 1", "curly quotes"),
        ("store = \"sqlite://a.db\"\nstore_env = \"CRM_SECRET\"", "store_env:", "remove one"),
        ("store_env = \"postgres://ann:tulip@127.0.0.1\"", "store_env:", "variable's name"),
        ("store_env = \"NOT_SET\"", "store_env:", "NOT_SET is not set"),
        ("listen = 127.0.0.1:8080", "`listen`", "quote"),
        ("listen = 8080", "listen:", "127.0.0.1:8080"),
        ("listen = \"127.0.0.1:99999\"", "listen:", "127.0.0.1:8080"),
        ("tls = true", "tls (line 1)", "cert ="),
        ("tls = { cert = \"webhook.toml\" }", "tls (line 1)", "`key`"),
        ("tls = { cert = \"tulip\", key = \"tulip\" }", "tls.cert:", "relative paths start at"),
        ("tls = { cert = \"webhook.toml\", key = \"tulip\" }", "tls.cert:", "PEM"),
        ("[postgres]\nschema = \"hooks\"", "postgres:", "postgres://"),
        ("store = \"postgres://\"\npostgres.schema = \"tulip;\"", "postgres.schema:", "lower-case"),
        ("[worker]\nlease = 30", "worker.lease (line 2)", "\"10s\""),
        ("[worker]\nlease = 30s", "`lease`", "quoted"),
        ("[worker]\nlease = \"0s\"", "worker.lease", "at least"),
        ("[worker]\nretry = [\"5s\", \"tulip\"]", "worker.retry[1]", "\"10s\""),
        ("[worker]\nretry = \"5s\"", "worker.retry", "retry = ["),
        ("[worker]\nconcurrency = 0", "worker.concurrency", "from 1 to 10000"),
        ("[limits]\nmax_header_size = 10", "limits.max_header_size", "1 KiB"),
        ("[[sources]]\nprovider = \"tulip\"", "sources", "table"),
        ("[sources.\"a b\"]", "sources.a b:", "letters"),
        ("[sources.crm]", "sources.crm.provider", "stripe"),
        ("[sources.crm]\nprovider = \"tulip\"", "sources.crm.provider", "stripe"),
    ] {
        assert_refused(Setup::exactly(config), &[key, fix]).await;
    }
}

#[tokio::test]
async fn a_bad_key_of_a_source_is_named_in_full() {
    let inline_order = "mode = \"inline\"\norder = { key = \"/id\", version = \"/v\" }";
    for (lines, key, fix) in [
        ("forward = \"tulip\"", "forward", "`forward_to`"),
        ("forward_to = \"ann:tulip@127.0.0.1\"", "forward_to", "http://"),
        ("forward_secret = \"tulip\"", "forward_secret", "forward_secret_env = ["),
        ("forward_secret_env = [\"NOT_SET\"]", "forward_secret_env[0]", "NOT_SET is not set"),
        ("forward_secret_env = []", "forward_secret_env", "at least one"),
        ("mode = \"tulip\"", "mode", "inline"),
        ("mode = \"inline\"", "forward_to", "target"),
        (inline_order, "order", "durable"),
        ("order = { key = \"tulip.id\", version = \"/v\" }", "order.key", "/data/id"),
        ("order = { key = \"/id\", versions = \"/v\" }", "order.versions", "`version`"),
        ("public_url = \"ann:tulip@example.test\"", "public_url", "https://"),
        ("id_header = \"X-Id: tulip\"", "id_header", "name alone"),
        ("keep_headers = [\"X-A\", \"Authorization\"]", "keep_headers[1]", "never stored"),
        ("max_body = \"tulip\"", "max_body", "5MiB"),
        ("tolerance = \"-5m\"", "tolerance", "10s"),
        ("tenant = \"\"", "tenant", "1 to 255"),
    ] {
        let key = format!("sources.crm.{key}");
        assert_refused(Setup::new(&format!("{CRM}{lines}")), &[&key, fix]).await;
    }
    let unsigned_time = CRM.replace("standard", "github") + "tolerance = \"5m\"";
    assert_refused(Setup::new(&unsigned_time), &["sources.crm.tolerance", "signs no time"]).await;
    let on_redis = format!("store = \"redis://127.0.0.1\"\n{CRM}mode = \"durable\"");
    assert_refused(Setup::new(&on_redis), &["sources.crm.mode", "inline"]).await;
}

#[tokio::test]
async fn a_secret_that_is_missing_or_misplaced_is_never_repeated() {
    for (line, key, fix) in [
        ("", "secret_env", "secret_env = ["),
        ("secret = \"tulip\"", "secret ", "secret_env = ["),
        ("secret_env = \"tulip\"", "secret_env", "secret_env = ["),
        ("secret_env = [\"tulip\"]", "secret_env[0]", "variable's name"),
        ("secret_env = [\"whsec_tulip=\"]", "secret_env[0]", "variable's name"),
        ("secret_env = [\"$CRM_SECRET\"]", "secret_env[0]", "without `$`"),
        ("secret_env = [\"CRM_SECRET\", \"NOT_SET\"]", "secret_env[1]", "NOT_SET is not set"),
        ("secret_env = [\"BLANK\"]", "secret_env[0]", "BLANK is blank"),
        ("secret_env = [\"CRM_SECRET\", \"SIGNATURE\"]", "secret_env[1]", "v1,"),
        ("secret_file = [\"whsec_tulip\"]", "secret_file[0]", "cannot read"),
        ("secret_file = [\"blank\"]", "secret_file[0]", "blank"),
    ] {
        let setup = Setup::new(&format!("[sources.crm]\nprovider = \"standard\"\n{line}"));
        let setup =
            setup.env("BLANK", " \n").env("SIGNATURE", "v1,whsec_tulip").file("blank", "\r\n");
        assert_refused(setup, &[&format!("sources.crm.{key}"), fix]).await;
    }
}

#[tokio::test]
async fn a_url_that_cannot_be_read_keeps_its_password() {
    for scheme in ["postgres", "redis", "redis+cluster"] {
        let store = format!("store = \"{scheme}://ann:tulip@127.0.0.1:port/0\"");
        assert_refused(Setup::new(&store), &["store:"]).await;
    }
}

#[tokio::test]
async fn a_port_in_use_or_a_foreign_key_stops_the_start() {
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let listen = format!("listen = \"{}\"", taken.local_addr().unwrap());
    assert_refused(Setup::exactly(listen), &["listen:", "in use"]).await;

    let [ours, theirs] = [(); 2].map(|()| rcgen::generate_simple_self_signed([]).unwrap());
    let setup = Setup::new("tls = { cert = \"cert\", key = \"key\" }")
        .file("cert", ours.cert.pem())
        .file("key", theirs.signing_key.serialize_pem());
    assert_refused(setup, &["tls.key:", "first certificate"]).await;
}

#[tokio::test]
async fn a_file_as_windows_saves_it_means_the_same() {
    let clean = format!("listen = \"127.0.0.1:0\"\n{CRM}max_body = \"1 kb\"\n");
    let saved = format!("\u{feff}{}", clean.replace(" = ", "\t=\t").replace('\n', " \t\r\n\t"));
    let node = Setup::exactly(saved).serve().await;

    assert_eq!(node.post(&event("evt_1", vec![b' '; 1000])).await, 200);
    assert_eq!(node.post(&event("evt_2", vec![b' '; 1001])).await, 413);
}

#[tokio::test]
async fn utf_16_is_named_as_the_cause() {
    for mark in ["\u{feff}", ""] {
        let units: Vec<_> = format!("{mark}{CRM}").encode_utf16().collect();
        let bytes: Vec<_> = units.into_iter().flat_map(u16::to_le_bytes).collect();
        assert_refused(Setup::exactly(bytes), &["webhook.toml", "UTF-16", "save it as UTF-8"])
            .await;
    }
}
