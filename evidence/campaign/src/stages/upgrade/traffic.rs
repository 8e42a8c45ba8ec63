//! The requests of the upgrade's load. An event's number decides its way in.

use std::ops::Range;
use std::sync::{Arc, PoisonError};

use anyhow::{Context, Result, ensure};
use tokio::task::JoinSet;
use webhook_kit::testkit::TestRequest;
use webhook_kit::{Secret, Signer, providers};

use super::servers::{ADMIN_TOKEN, Address, Addresses};
use crate::entry;
use crate::setup::{LEASE, NODES, SECRET};

#[derive(Clone)]
pub(super) struct Traffic {
    client: reqwest::Client,
    addresses: Addresses,
    /// Each source's name and signer. GitHub's events have other keys than in release 1.
    sources: Arc<[(&'static str, Box<dyn Signer>); 2]>,
    is_inline: bool,
}

impl Traffic {
    pub(super) fn new(addresses: Addresses, is_inline: bool) -> Result<Self> {
        let signer = |name| {
            let provider = providers::by_name(name).context("no such provider")?;
            anyhow::Ok((name, provider.signer([Secret::new(SECRET)])?))
        };
        let sources = Arc::new([signer("standard")?, signer("github")?]);
        let client = reqwest::Client::builder().no_proxy().timeout(LEASE * 5).build()?;
        Ok(Self { client, addresses, sources, is_inline })
    }

    pub(super) async fn create_endpoint(&self, url: &str) -> Result<()> {
        let request = self.client.post(format!("{}/webhooks", self.any_node()?.admin));
        let request = request.bearer_auth(ADMIN_TOKEN).header("content-type", "application/json");
        request.body(format!(r#"{{"url":"{url}"}}"#)).send().await?.error_for_status()?;
        Ok(())
    }

    /// Whether the event was acknowledged. A quarter are sent twice at once, and either answer counts.
    pub(super) async fn offer(self, number: u32) -> bool {
        if !number.is_multiple_of(4) {
            return self.send(number).await.is_ok();
        }
        let (first, copy) = tokio::join!(self.send(number), self.send(number));
        first.or(copy).is_ok()
    }

    /// Sends these events once more, in a calm, when each must be acknowledged at once.
    pub(super) async fn repeat(&self, numbers: Range<u32>, senders: u32) -> Result<()> {
        let mut sending = JoinSet::new();
        for sender in 0..senders as usize {
            let (traffic, own) = (self.clone(), numbers.clone().skip(sender));
            sending.spawn(async move {
                for number in own.step_by(senders as usize) {
                    traffic.send(number).await.context("a copy of an old event was refused")?;
                }
                Ok(())
            });
        }
        sending.join_all().await.into_iter().collect()
    }

    async fn send(&self, number: u32) -> Result<()> {
        let (node, id, payload) = (self.any_node()?, entry::id(number), entry::payload(number));
        let ways = self.sources.len() + usize::from(!self.is_inline);
        let request = match self.sources.get(number as usize % ways) {
            Some((name, signer)) => {
                let request = TestRequest::new(payload).id(id).header("x-github-hook-id", "7");
                let signed = request.sign(&**signer)?;
                let post = self.client.post(format!("{}/in/{name}", node.public));
                post.headers(signed.headers().clone()).body(signed.body().clone())
            }
            None => {
                let post = self.client.post(format!("{}/events?type=entry&id={id}", node.admin));
                post.bearer_auth(ADMIN_TOKEN).body(payload)
            }
        };
        let answer = request.send().await?;
        let status = answer.status();
        // Reading the body lets the connection be used again.
        let _body = answer.bytes().await;
        ensure!(status.is_success(), "the answer was {status}");
        Ok(())
    }

    fn any_node(&self) -> Result<Address> {
        let addresses = self.addresses.lock().unwrap_or_else(PoisonError::into_inner);
        addresses[fastrand::usize(..NODES)].clone().context("the node is down")
    }
}
