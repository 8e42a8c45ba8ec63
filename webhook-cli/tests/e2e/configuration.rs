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
    assert!(!stderr.to_lowercase().contains(PASTED), "{stderr}");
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
        ("store_env = \"NOT_SET\"", "store_env:", "is not set"),
        ("```toml\n[worker]\n```", "line 1", "code fence"),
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
    let inline_order =
        "mode = \"inline\"\norder = { key = \"/id\", version = \"/v\", types = [\"*\"] }";
    for (lines, key, fix) in [
        ("forward = \"tulip\"", "forward", "`forward_to`"),
        ("forward_to = \"ann:tulip@127.0.0.1\"", "forward_to", "http://"),
        ("forward_secret = \"tulip\"", "forward_secret", "forward_secret_env = ["),
        ("forward_secret_env = [\"NOT_SET\"]", "forward_secret_env[0]", "is not set"),
        ("forward_secret_env = []", "forward_secret_env", "at least one"),
        ("mode = \"tulip\"", "mode", "inline"),
        ("mode = \"inline\"", "forward_to", "target"),
        (inline_order, "order", "durable"),
        ("order = { key = \"tulip.id\", version = \"/v\" }", "order.key", "/data/id"),
        ("order = { key = \"/id\", versions = \"/v\" }", "order.versions", "`version`"),
        ("order = { key = '/id', version = '/v' }", "order.types", "types = [\"*\"]"),
        ("order = { key = '/i', version = '/v', types = ['tulip*'] }", "order.types[0]", ".*"),
        ("order = { key = '/i', version = '/v', types = [] }", "order", "name one"),
        ("order = { key = '/i', version = '/v', scope = ['tulip'] }", "order.scope[0]", "pointer"),
        ("order = 'stripe_subscriptions'", "order", "no ready-made order"),
        ("public_url = \"ann:tulip@example.test\"", "public_url", "https://"),
        ("id_header = \"X-Id: tulip\"", "id_header", "name alone"),
        ("keep_headers = [\"X-A\", \"Authorization\"]", "keep_headers[1]", "never stored"),
        ("max_body = \"tulip\"", "max_body", "5MiB"),
        ("tolerance = \"-5m\"", "tolerance", "10s"),
        ("rate_limit = 0", "rate_limit", "from 1 to 100000"),
        ("rate_limit = 'tulip'", "rate_limit", "from 1 to 100000"),
        ("rate_limit = 5", "rate_limit", "forward_to"),
        ("concurrency = 10001", "concurrency", "from 1 to 10000"),
        (
            "concurrency = 5\nmode = 'inline'\nforward_to = 'http://127.0.0.1:1'",
            "concurrency",
            "inline",
        ),
        ("tenant = \"\"", "tenant", "1 to 255"),
    ] {
        let key = format!("sources.crm.{key}");
        assert_refused(Setup::new(&format!("{CRM}{lines}")), &[&key, fix]).await;
    }
    let unsigned_time = CRM.replace("standard", "github") + "tolerance = \"5m\"";
    assert_refused(Setup::new(&unsigned_time), &["sources.crm.tolerance", "signs no time"]).await;
    let stripe = CRM.replace("standard", "stripe") + "order = { key = '/id', version = '/v' }";
    assert_refused(Setup::new(&stripe), &["order.types", "order = \"stripe_subscriptions\""]).await;
    let custom = CRM.replace("standard", "custom")
        + "scheme = { signature_header = 'X-Mac', signed_content = '{body}', deadline = 'tulip' }";
    assert_refused(Setup::new(&custom), &["sources.crm.scheme.deadline", "10s"]).await;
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
        ("secret_env = [\"CRM_SECRET\", \"NOT_SET\"]", "secret_env[1]", "is not set"),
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
async fn a_bad_key_for_sending_or_operating_is_named_in_full() {
    for (table, line, key, fix) in [
        ("admin", "", "token_env", "openssl rand"),
        ("admin", "token = 'tulip'", "token ", "token_env = "),
        ("admin", "token_env = 'ADMIN_TOKEN'\nlisten = 8081", "listen", "127.0.0.1:8081"),
        ("admin", "token_env = 'ADMIN_TOKEN'\ntoken_file = 'tulip'", "token_file", "remove one"),
        ("admin", "token_env = 'ACCENTED'", "token_env", "ASCII"),
        ("admin", "token_env = 'SHORT'", "token_env", "at least 16"),
        ("admin", "token_file = 'tulip'", "token_file", "cannot read"),
        ("delivery", "preset = 'tulip'", "preset", "standard-webhooks"),
        ("delivery", "retry = ['1m', 5]", "retry[1]", "unit"),
        ("delivery", "disable_after = 0", "disable_after", "from 1"),
        ("delivery", "dispatch = 'no'", "dispatch", "true or false"),
        ("delivery", "allow_networks = '127.0.0.0/8'", "allow_networks", "a list"),
        ("delivery", "allow_networks = ['::1', 'tulip']", "allow_networks[1]", "10.1.0.0/16"),
        ("delivery", "event_id_header = 'X-Id: tulip'", "event_id_header", "name alone"),
        ("delivery", "event_id_header = 'Webhook-Signature'", "event_id_header", "header"),
        ("delivery", "sealing_key = 'tulip'", "sealing_key ", "sealing_key_env = ["),
        ("delivery", "sealing_key_env = []", "sealing_key_env", "at least one"),
        ("delivery", "sealing_key_env = ['ACCENTED']", "sealing_key_env[0]", "openssl rand"),
        ("delivery", "ca_file = ['webhook.toml']", "ca_file[0]", "PEM"),
        ("delivery", "notices = 'tulip'", "notices", "forward_to = "),
        ("delivery", "notices = {}", "notices.forward_to", "log_only"),
        ("delivery", "notices.forward_to = 'tulip'", "notices.forward_to", "http://"),
        ("retention", "payloads = 30", "payloads", "30d"),
        ("retention", "dead = '0d'", "dead", "leave it out"),
        ("retention", "keys = '30d'", "keys", "`payloads`"),
    ] {
        let setup =
            Setup::new(&format!("[{table}]\n{line}")).env("ACCENTED", "tulipé".repeat(3).as_str());
        assert_refused(setup.env("SHORT", "tulip"), &[&format!("{table}.{key}"), fix]).await;
    }
    let on_redis = "store = 'redis://127.0.0.1'\n[delivery]";
    assert_refused(Setup::new(on_redis), &["delivery:", "SQL store"]).await;
    assert_refused(Setup::new("[sources._notices]"), &["_notices:", "delivery.notices"]).await;
}

#[tokio::test]
async fn sending_does_not_start_without_a_sealing_key() {
    let setup = Setup::new("[delivery]").without_env("WEBHOOK_SEALING_KEY");
    assert_eq!(setup.run("serve --config webhook.toml --check").await.code, Some(2));
    let remedies = ["WEBHOOK_SEALING_KEY", "dangerously_store_secrets_in_clear = true"];
    assert_refused(setup, &remedies).await;
    for (table, key) in [("[delivery]", "tulip"), (ADMIN, "tulip"), (ADMIN, "")] {
        let setup = Setup::new(table).env("WEBHOOK_SEALING_KEY", key);
        assert_refused(setup, &["WEBHOOK_SEALING_KEY:", "openssl rand"]).await;
    }
}

/// The files are only checked, so their targets are never called.
#[tokio::test]
async fn a_target_beyond_loopback_needs_a_secret_a_password_or_the_opt_out() {
    for (table, name) in [(CRM, "sources.crm"), ("[delivery.notices]\n", "delivery.notices")] {
        let check = async |user: &str, line: &str| {
            let config = format!("{table}forward_to = 'https://{user}app.example/tulip'\n{line}");
            Setup::new(&config).run("serve --config webhook.toml --check").await
        };
        let Finished { code, stderr, .. } = check("", "").await;
        assert!(code == Some(2) && stderr.contains(&format!("{name}.forward_to:")), "{stderr}");
        assert!(stderr.contains("forward_secret_env = [") && !stderr.contains(PASTED), "{stderr}");
        for (user, line) in [
            ("ann:tulip@", ""),
            ("", "forward_secret_env = ['FORWARD_SECRET']"),
            ("", "dangerously_forward_unsigned = true"),
        ] {
            assert_eq!(check(user, line).await.code, Some(0), "{user}{line}");
        }
    }
}

#[tokio::test]
async fn a_secret_in_the_place_of_any_name_is_never_repeated() {
    let notices = "[delivery.notices]\nforward_to = 'http://127.0.0.1/'\n";
    let places = [
        ("", "store_env", "'{}'"),
        ("[sources.a]\nprovider = 'github'\n", "secret_env", "['{}']"),
        (CRM, "forward_secret_env", "['{}']"),
        (CRM, "verify_token_env", "'{}'"),
        ("[admin]\n", "token_env", "'{}'"),
        ("[delivery]\n", "sealing_key_env", "['{}']"),
        (notices, "forward_secret_env", "['{}']"),
    ];
    for (table, key, form) in places {
        // Some secrets look just like a variable's name.
        let pasted = ["tulip", "MY_TULIP_42", "whsec_tulip+/="].map(|s| form.replace("{}", s));
        for value in pasted.into_iter().chain(["tulip".into(), "[tulip]".into()]) {
            assert_refused(Setup::new(&format!("{table}{key} = {value}")), &[key]).await;
        }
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
    let admin = ADMIN.replace("127.0.0.1:0", &taken.local_addr().unwrap().to_string());
    assert_refused(Setup::new(&admin), &["admin.listen:", "in use"]).await;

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
async fn an_empty_file_gets_a_warning() {
    let finished = Setup::exactly("").run("serve --config webhook.toml --check").await;
    assert!(finished.code == Some(0) && finished.stderr.contains("nothing to do"), "{finished:?}");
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
