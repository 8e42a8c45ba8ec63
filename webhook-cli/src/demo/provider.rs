//! The demo as the providers that call the server.

use std::time::SystemTime;

use anyhow::Context;
use reqwest::Client;
use serde_json::{Value, json};
use webhook_kit::{Message, Secret, providers};

/// Each source's name, and its provider's.
pub(super) type Origin = (&'static str, &'static str);
pub(super) const SHOP: Origin = ("shop", "standard");
pub(super) const PAYMENTS: Origin = ("payments", "stripe");
pub(super) const CODE: Origin = ("code", "github");

/// One request from a provider, or from someone who claims to be it.
#[derive(Clone)]
pub(super) struct Post {
    pub(super) origin: Origin,
    pub(super) id: String,
    pub(super) event_type: &'static str,
    pub(super) data: Value,
    pub(super) time: SystemTime,
    pub(super) is_forged: bool,
}

impl Post {
    pub(super) fn new(origin: Origin, id: &str, event_type: &'static str, data: Value) -> Self {
        Self { origin, id: id.into(), event_type, data, time: SystemTime::now(), is_forged: false }
    }

    pub(super) fn body(&self) -> String {
        json!({ "id": self.id, "type": self.event_type, "data": self.data }).to_string()
    }
}

pub(super) struct Providers {
    pub(super) client: Client,
    pub(super) server_url: String,
    pub(super) secret: Secret,
}

impl Providers {
    /// Signs and posts, and answers with the status.
    pub(super) async fn send(&self, post: &Post) -> anyhow::Result<u16> {
        let ((source, provider), body) = (post.origin, post.body());
        let secret = if post.is_forged { super::new_secret() } else { self.secret.clone() };
        let signer = providers::by_name(provider).context("no such provider")?.signer([secret])?;
        let signed = signer.sign(&Message::new(&post.id, post.time, body.as_bytes()))?;

        let mut request = self.client.post(format!("{}/in/{source}", self.server_url));
        request = request.header("content-type", "application/json");
        if post.origin == CODE {
            request = request.header("x-github-event", post.event_type);
        }
        for (name, value) in signed.headers {
            request = request.header(name, value);
        }
        Ok(request.body(body).send().await?.status().as_u16())
    }
}
