use std::fs;
use std::sync::LazyLock;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use base64::prelude::*;
use futures_util::FutureExt;
use hmac::{Hmac, KeyInit, Mac};
use p256::pkcs8::EncodePrivateKey;
use serde::Deserialize;
use webhook_core::{
    Arrival, FixedKey, Message, Provider, Reception, Refusal, Request, RequestId, Secret, Source,
    Text, Trust,
};
use webhook_verify::providers;

pub(crate) const URL: &str = "https://hooks.example.test/in/x";

pub(crate) fn now() -> SystemTime {
    UNIX_EPOCH + Duration::from_secs(1_790_000_000)
}

pub(crate) fn mac(name: &str, text: &str) -> Vec<u8> {
    let mac = Hmac::<sha2::Sha256>::new_from_slice(secret(name, 1).expose().as_bytes()).unwrap();
    mac.chain_update(text).finalize().into_bytes().to_vec()
}

pub(crate) fn provider(name: &str) -> Provider {
    static ALL: LazyLock<Vec<Provider>> = LazyLock::new(providers::all);
    ALL.iter().find(|provider| provider.name() == name).unwrap().clone()
}

/// The providers that check with a secret or key that they are given.
pub(crate) fn keyed_providers() -> Vec<Provider> {
    providers::all().into_iter().filter(|provider| provider.trust() == Trust::Secret).collect()
}

/// A secret that both signs and verifies.
pub(crate) fn secret(name: &str, seed: u8) -> Secret {
    let bytes = [seed; 32];
    Secret::new(match name {
        "basic" | "braintree" | "chargebee" => format!("ann:{}", hex::encode(bytes)),
        "wise" if seed % 2 == 1 => include_str!("../keys/throwaway-rsa-1.txt").into(),
        "wise" => include_str!("../keys/throwaway-rsa-2.txt").into(),
        "standard" | "svix" | "gitlab_signed" | "polar" => {
            format!("whsec_{}", BASE64_STANDARD.encode(bytes))
        }
        "discord" | "discord_interactions" => format!("whsk_{}", BASE64_STANDARD.encode(bytes)),
        "sendgrid" => {
            let key = p256::SecretKey::from_slice(&bytes).unwrap();
            BASE64_STANDARD.encode(key.to_pkcs8_der().unwrap().as_bytes())
        }
        _ => hex::encode(bytes),
    })
}

pub(crate) fn source(name: &str) -> Source {
    if provider(name).trust() != Trust::Secret {
        let source = Source::new("x", crate::fetched::vectors::verifier(name)).unwrap();
        return source.key_resolver(FixedKey::new(""));
    }
    let verifier = provider(name).verifier([secret(name, 1)]).unwrap();
    Source::new("x", verifier).unwrap().public_url(URL).unwrap()
}

pub(crate) fn receive(source: &Source, request: &Request<'_>) -> Result<Reception, Refusal> {
    source.receive(request, &RequestId::new("r").unwrap(), now()).now_or_never().unwrap()
}

/// A request that owns its parts.
#[derive(Debug, Clone)]
pub(crate) struct Sent {
    pub(crate) method: String,
    pub(crate) url: String,
    pub(crate) headers: Vec<(String, String)>,
    pub(crate) body: Vec<u8>,
}

impl Sent {
    pub(crate) fn signed(name: &str, body: impl AsRef<[u8]>) -> Self {
        Self::signed_by(&provider(name), secret(name, 1), URL, body.as_ref())
    }

    pub(crate) fn signed_by(provider: &Provider, secret: Secret, url: &str, body: &[u8]) -> Self {
        let mut message = Message::new("id_1", now(), body);
        message.url = Some(url);
        let signed = provider.signer([secret]).unwrap().sign(&message).unwrap();
        Self {
            method: "POST".into(),
            url: signed.url.unwrap_or(url.into()),
            headers: signed.headers,
            body: signed.body.unwrap_or(body.into()),
        }
    }

    pub(crate) fn request(&self) -> Request<'_> {
        Request::new(&self.headers, &self.body).with_method(&self.method).with_public_url(&self.url)
    }

    pub(crate) fn header(&self, name: &str) -> String {
        String::from_utf8(self.request().header(name).unwrap().into()).unwrap()
    }

    pub(crate) fn without(mut self, name: &str) -> Self {
        self.headers.retain(|(found, _)| !found.eq_ignore_ascii_case(name));
        self
    }

    pub(crate) fn with(self, name: &str, value: &str) -> Self {
        let mut sent = self.without(name);
        sent.headers.push((name.into(), value.into()));
        sent
    }

    pub(crate) fn replacing(mut self, old: &str, new: &str) -> Self {
        let body = String::from_utf8(self.body).unwrap();
        assert!(body.contains(old), "{old} is not in {body}");
        self.body = body.replace(old, new).into();
        self
    }

    pub(crate) fn result_with(&self, provider: &Provider, secrets: &[Secret]) -> &'static str {
        let verifier = provider.verifier(secrets.to_vec()).unwrap();
        verifier.verify(&self.request(), now()).map_or_else(|error| error.code(), |_| "ok")
    }

    pub(crate) fn result(&self, name: &str) -> &'static str {
        self.result_with(&provider(name), &[secret(name, 1)])
    }

    pub(crate) fn events(&self, source: &Source) -> Vec<Arrival> {
        match receive(source, &self.request()).unwrap() {
            Reception::Events(events) => events,
            Reception::Handshake(answer) => panic!("a handshake: {answer:?}"),
        }
    }
}

pub(crate) fn text(value: &Option<Text>) -> Option<&str> {
    value.as_ref().map(Text::as_str)
}

#[derive(Deserialize)]
pub(crate) struct Vector {
    pub(crate) provider: String,
    pub(crate) name: String,
    pub(crate) secrets: Vec<String>,
    pub(crate) now: u64,
    pub(crate) expect: String,
    pub(crate) event_id: Option<String>,
    method: String,
    url: String,
    headers: Vec<(String, String)>,
    body_base64: String,
}

impl Vector {
    pub(crate) fn all() -> &'static [Self] {
        static ALL: LazyLock<Vec<Vector>> = LazyLock::new(Vector::read);
        &ALL
    }

    fn read() -> Vec<Self> {
        let folder = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/vectors")).unwrap();
        let paths = folder.map(|entry| entry.unwrap().path());
        let files = paths.filter(|path| path.extension().is_some_and(|end| end == "jsonl"));
        let lines = String::from_iter(files.map(|path| fs::read_to_string(path).unwrap()));
        lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    pub(crate) fn named(provider: &str, name: &str) -> &'static Self {
        Self::all().iter().find(|v| v.provider == provider && v.name == name).unwrap()
    }

    pub(crate) fn sent(&self) -> Sent {
        Sent {
            method: self.method.clone(),
            url: self.url.clone(),
            headers: self.headers.clone(),
            body: BASE64_STANDARD.decode(&self.body_base64).unwrap(),
        }
    }

    pub(crate) fn secrets(&self) -> Vec<Secret> {
        self.secrets.iter().map(Secret::new).collect()
    }

    pub(crate) fn source(&self) -> Source {
        Source::new("x", provider(&self.provider).verifier(self.secrets()).unwrap()).unwrap()
    }
}
