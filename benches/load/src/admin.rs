//! A client for the admin API and the dashboard.

use std::net::SocketAddr;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tokio::time::timeout;

use crate::bench::PATIENCE;
use crate::wire::Wire;

pub(crate) const TOKEN: &str = "a-token-that-only-benchmarks-trust-0123456789";

pub(crate) struct Admin {
    address: SocketAddr,
    cookies: Vec<String>,
}

impl Admin {
    pub(crate) fn new(address: SocketAddr) -> Self {
        Self { address, cookies: Vec::new() }
    }

    pub(crate) async fn get(&mut self, path: &str) -> Result<String> {
        self.call("GET", path, "text/plain", "").await
    }

    /// The first page of a list.
    pub(crate) async fn items(&mut self, path: &str) -> Result<Vec<Value>> {
        let mut page: Value = serde_json::from_str(&self.get(path).await?)?;
        Ok(serde_json::from_value(page["items"].take())?)
    }

    /// Creates an endpoint, and gives its id.
    pub(crate) async fn subscribe(&mut self, url: &str, event_type: &str) -> Result<String> {
        let endpoint = json!({ "url": url, "event_types": [event_type] }).to_string();
        let created = self.call("POST", "/webhooks", "application/json", &endpoint).await?;
        Ok(serde_json::from_value(serde_json::from_str::<Value>(&created)?["id"].take())?)
    }

    pub(crate) async fn post(&mut self, path: &str, body: &Value) -> Result<String> {
        self.call("POST", path, "application/json", &body.to_string()).await
    }

    pub(crate) async fn sign_in(&mut self) -> Result<()> {
        self.get("/ui/sign-in").await?;
        let form_token = self.cookies.iter().find_map(|c| c.strip_prefix("webhook_form="));
        let form = format!("token={TOKEN}&form_token={}", form_token.context("no form cookie")?);
        self.call("POST", "/ui/sign-in", "application/x-www-form-urlencoded", &form).await.map(drop)
    }

    async fn call(&mut self, method: &str, path: &str, kind: &str, body: &str) -> Result<String> {
        let (address, cookies, length) = (self.address, self.cookies.join("; "), body.len());
        let request = format!(
            "{method} {path} HTTP/1.1\r\nhost: {address}\r\nauthorization: Bearer {TOKEN}\r\n\
             cookie: {cookies}\r\ncontent-type: {kind}\r\ncontent-length: {length}\r\n\r\n{body}"
        );
        let mut wire = Wire::connect(address).await?;
        wire.send(request.as_bytes()).await?;
        let answer = timeout(PATIENCE, wire.receive()).await??;
        let (status, text) = (answer.status()?, String::from_utf8_lossy(answer.body));
        let is_good = status == 200 || (method == "POST" && status < 400);
        ensure!(is_good, "{method} {path} got {status}: {text:.300}");
        let cookies = answer.headers("set-cookie").filter_map(|cookie| cookie.split(';').next());
        self.cookies.extend(cookies.map(str::to_owned));
        Ok(text.into_owned())
    }
}
