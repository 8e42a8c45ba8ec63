//! Everyday traffic, good and bad, for the dashboard to show.

use std::net::Ipv4Addr;
use std::time::Duration;

use serde_json::json;
use tokio::net::TcpSocket;
use tokio::time::sleep;

use super::Stage;
use super::answers::{FATAL_TYPE, FLAKY_TYPE};
use super::provider::{CODE, PAYMENTS, Post, SHOP};

const FIRST_ROUNDS: u32 = 24;
/// An hour's worth. A demo that is left running must not fill the disk.
const LATER_ROUNDS: u32 = 1200;
const PAUSE: Duration = Duration::from_secs(3);

pub(super) struct Traffic<'a> {
    stage: &'a Stage,
    /// It never listens, so calls to it are refused, and no other program can take its port.
    _unreachable: TcpSocket,
}

impl<'a> Traffic<'a> {
    /// Adds some troubled customers, and plays the first rounds at once.
    pub(super) async fn start(stage: &'a Stage) -> anyhow::Result<Self> {
        let unreachable = TcpSocket::new_v4()?;
        unreachable.bind((Ipv4Addr::LOCALHOST, 0).into())?;
        let url = format!("http://{}/hooli/unreachable", unreachable.local_addr()?);
        stage.operator.create_endpoint("hooli", &url, &[]).await?;
        stage.endpoint("initech", "down", &[]).await?;
        stage.endpoint("umbrella", "busy", &["customer.created"]).await?;

        let traffic = Self { stage, _unreachable: unreachable };
        for round in 1..=FIRST_ROUNDS {
            traffic.play(round).await?;
        }
        Ok(traffic)
    }

    pub(super) async fn go_on(&self) -> anyhow::Result<()> {
        for round in 1..=LATER_ROUNDS {
            sleep(PAUSE).await;
            self.play(FIRST_ROUNDS + round).await?;
        }
        Ok(())
    }

    async fn play(&self, round: u32) -> anyhow::Result<()> {
        tokio::try_join!(self.receive(round), self.publish(round)).map(drop)
    }

    async fn receive(&self, round: u32) -> anyhow::Result<()> {
        let post = |origin, name: &str, event_type, data| {
            Post::new(origin, &format!("evt_{name}_{round:04}"), event_type, data)
        };
        let charge = json!({ "object": { "id": format!("ch_{round}"), "amount": amount(round) } });
        let object = |kind, version| json!({ "id": format!("{kind}_{round}"), "version": version });
        let paid = post(PAYMENTS, "charge", "charge.succeeded", charge.clone());
        let posts = [
            (1, paid.clone()),
            (4, paid.clone()),
            (7, Post { is_forged: true, ..paid }),
            (11, post(PAYMENTS, "dispute", FATAL_TYPE, charge)),
            (3, post(CODE, "push", "push", json!({ "ref": "refs/heads/main" }))),
            (5, post(SHOP, "invoice", FLAKY_TYPE, object("invoice", 1))),
            (2, post(SHOP, "shipped", "order.shipped", object("order", 2))),
            (6, post(SHOP, "packed", "order.packed", object("order", 1))),
        ];
        for (_, post) in posts.iter().filter(|(every, _)| round.is_multiple_of(*every)) {
            self.stage.providers.send(post).await?;
        }
        Ok(())
    }

    async fn publish(&self, round: u32) -> anyhow::Result<()> {
        let events = [
            (1, "acme", "order.paid"),
            (5, "acme", "invoice.sent"),
            (1, "globex", "order.shipped"),
            (2, "initech", "order.paid"),
            (8, "umbrella", "customer.created"),
            (12, "hooli", "order.refunded"),
        ];
        for (_, tenant, event_type) in events.iter().filter(|(n, ..)| round.is_multiple_of(*n)) {
            let data = json!({ "number": 1000 + round, "amount": amount(round) });
            self.stage.operator.publish(tenant, event_type, data).await?;
        }
        Ok(())
    }
}

fn amount(round: u32) -> u32 {
    900 + round * 3700 % 19_000
}
