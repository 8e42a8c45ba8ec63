//! The demo's configuration, and the server and stand-ins that come of it.

use std::path::Path;

use anyhow::Context;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use uuid::Uuid;
use webhook_kit::Secret;

use super::operator::Operator;
use super::provider::{CODE, PAYMENTS, Providers, SHOP};
use super::stand_in::StandIn;
use super::{Stage, answers, new_secret};
use crate::config::Config;
use crate::serve::Server;

pub(super) async fn open(folder: &Path) -> anyhow::Result<(Server, Stage)> {
    let application = StandIn::start(answers::application).await?;
    let customers = StandIn::start(answers::customer).await?;
    let (secret, token) = (new_secret(), Secret::new(Uuid::new_v4().simple().to_string()));
    std::fs::write(folder.join("secret"), secret.expose())?;
    std::fs::write(folder.join("token"), token.expose())?;

    let server = Server::open(configure(folder, &format!("{}/events", application.url))?).await?;
    let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build()?;
    let providers = Providers { client: client.clone(), server_url: server.url(), secret };
    let operator = Operator { client, url: server.admin_url().context("no [admin]")?, token };
    Ok((server, Stage { providers, application, operator, customers }))
}

fn configure(folder: &Path, application: &str) -> anyhow::Result<Config> {
    let folder = folder.to_str().context("the temporary folder's name is not UTF-8; set TMPDIR")?;
    let store = format!("sqlite://{}/demo.db", utf8_percent_encode(folder, NON_ALPHANUMERIC));
    let token_file = format!("{folder}/token");
    let mut config = toml::toml! {
        store = store
        listen = "127.0.0.1:0"

        [worker]
        retry = ["100ms", "200ms"]

        [admin]
        listen = "127.0.0.1:0"
        token_file = token_file

        [delivery]
        retry = ["10ms", "20ms", "40ms", "80ms", "160ms", "320ms"]
        honour_retry_after = true
        allow_networks = ["127.0.0.1"]
        header_prefixes = ["webhook", "svix"]
        notices = { forward_to = application, types = ["endpoint.*", "delivery.failed"] }

        [retention]
        interval = "2s"
    };
    let source = |(name, provider): (&str, &str)| {
        let secret_file = format!("{folder}/secret");
        let mut source = toml::toml! {
            provider = provider
            secret_file = [secret_file]
            forward_to = application
        };
        if (name, provider) == SHOP {
            source.extend(toml::toml! {
                [order]
                key = "/data/id"
                version = "/data/version"
                types = ["order.*"]
            });
        }
        (name.to_owned(), source.into())
    };
    let sources = toml::Table::from_iter([SHOP, PAYMENTS, CODE].map(source));
    config.insert("sources".into(), sources.into());
    Ok(Config::parse(&config.to_string())?.sealed_with(new_sealing_key()))
}

/// Hex digits are also base64, and 42 of them with this ending make 32 bytes.
fn new_sealing_key() -> Secret {
    let digits = format!("{}{}", Uuid::new_v4().simple(), Uuid::new_v4().simple());
    Secret::new(format!("{digits:.42}A="))
}
