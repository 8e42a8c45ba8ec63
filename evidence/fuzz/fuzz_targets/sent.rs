//! A signed request that owns its parts.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use webhook_core::{Message, Provider, Request, Secret};

pub fn now() -> SystemTime {
    UNIX_EPOCH + Duration::from_secs(1_790_000_000)
}

#[derive(Clone)]
pub struct Sent {
    pub headers: Vec<(String, Vec<u8>)>,
    pub body: Vec<u8>,
    pub url: String,
}

impl Sent {
    /// `None` if the secret cannot sign.
    pub fn signed(provider: &Provider, secret: Secret, body: &[u8]) -> Option<Self> {
        let url = "https://hooks.example.test/in?a=%3A";
        let mut message = Message::new("id_1", now(), body);
        message.url = Some(url);
        let signed = provider.signer([secret]).ok()?.sign(&message).unwrap();
        Some(Self {
            headers: signed.headers.into_iter().map(|(name, value)| (name, value.into())).collect(),
            body: signed.body.unwrap_or(body.into()),
            url: signed.url.unwrap_or(url.into()),
        })
    }

    pub fn request(&self) -> Request<'_> {
        Request::new(&self.headers, &self.body).with_public_url(&self.url)
    }
}
