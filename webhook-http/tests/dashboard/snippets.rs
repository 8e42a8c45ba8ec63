//! The code on the page "Verify our calls". `evidence/interop/snippets` runs that in other languages.

use std::time::{Duration, SystemTime};

use webhook_core::{Message, Secret};
use webhook_verify::providers::catalogue;

use crate::scene::Scene;

include!("../../assets/verify/verify.rs");

#[test]
fn the_rust_snippet_takes_only_a_fresh_and_unchanged_call() {
    let secrets = ["whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw", "whsec_AAAAAAAAAAAAAAAAAAAAAA=="];
    let signer = catalogue::standard().signer(secrets.map(Secret::new)).unwrap();
    for (age, body, passes) in [(0, "{}", true), (0, "{ }", false), (400, "{}", false)] {
        let time = SystemTime::now() - Duration::from_secs(age);
        let signed = signer.sign(&Message::new("msg_1", time, b"{}")).unwrap().headers;
        let headers = signed
            .iter()
            .map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()))
            .collect();
        assert_eq!(secrets.map(|it| verify(it, &headers, body.as_bytes()).is_some()), [passes; 2]);
    }
}

#[tokio::test]
async fn the_snippets_read_the_headers_that_are_sent() {
    let mut scene = Scene::empty();
    scene.endpoints = scene.endpoints.header_prefixes(["Svix"]);
    scene.visitor("acme").get("/verify").await.shows("svix-signature").lacks("webhook-signature");
}
