//! The receiving scenes: the demo plays a provider, and then looks at what came of each request.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::Context;
use tokio::time::{sleep, timeout};
use webhook_kit::store::{EventState, Inbox, InboxEntry, InboxFilter, Page, Tenants};
use webhook_kit::{Message, Secret, providers};

use super::application::{Application, FLAKY_TYPE};
use super::report::Report;
use crate::output::print;

const PATIENCE: Duration = Duration::from_secs(60);

pub(super) struct Stage {
    pub(super) url: String,
    pub(super) secret: Secret,
    pub(super) inbox: Arc<dyn Inbox>,
    pub(super) application: Application,
}

/// One request from the provider, or from someone who claims to be it.
#[derive(Clone)]
struct Post {
    id: &'static str,
    event_type: &'static str,
    secret: Secret,
    time: SystemTime,
}

impl Stage {
    pub(super) async fn play(&self, report: &mut Report) -> anyhow::Result<()> {
        let (secret, time) = (self.secret.clone(), SystemTime::now());
        let paid = Post { id: "evt_1", event_type: "order.paid", secret, time };
        let forged = Post { id: "evt_2", secret: super::new_secret(), ..paid.clone() };
        let stale = Post { id: "evt_3", time: time - Duration::from_secs(3600), ..paid.clone() };
        let flaky = Post { id: "evt_4", event_type: FLAKY_TYPE, ..paid.clone() };

        let handled_once = "answered 200; stored once, now done; handler ran once (200)";
        let refused = "answered 401; not stored; handler never ran";
        let retried = "answered 200; stored once, now done; handler ran 3 times (500, 500, 200)";
        for (title, post, expected) in [
            ("A signed event is accepted", &paid, handled_once),
            ("The provider sends it again, and the duplicate is absorbed", &paid, handled_once),
            ("A forgery, signed with another secret, is refused", &forged, refused),
            ("A stale request, signed an hour ago, is refused", &stale, refused),
            ("A failing handler is retried until it succeeds", &flaky, retried),
        ] {
            let seen = timeout(PATIENCE, self.observe(post)).await;
            let seen = seen.with_context(|| format!("{title}: timed out"))??;
            print(report.scene(title, &seen, expected))?;
        }
        Ok(())
    }

    async fn observe(&self, post: &Post) -> anyhow::Result<String> {
        let body = format!(r#"{{"type":"{}","data":{{"amount":4200}}}}"#, post.event_type);
        let status = self.send(post, &body).await?;
        let stored = match &self.settled_records(post.id).await?[..] {
            [] => "not stored".into(),
            all @ [first, ..] => {
                format!("stored {}, now {}", times(all.len()), first.state.as_str())
            }
        };
        let calls = self.application.calls_for(post.id);
        anyhow::ensure!(calls.iter().all(|call| call.body == body), "the payload was changed");
        let answers: Vec<_> = calls.iter().map(|call| call.status.as_str()).collect();
        let handled = match calls.len() {
            0 => "never ran".into(),
            count => format!("ran {} ({})", times(count), answers.join(", ")),
        };
        Ok(format!("answered {status}; {stored}; handler {handled}"))
    }

    async fn send(&self, post: &Post, body: &str) -> anyhow::Result<u16> {
        let signer = providers::catalogue::standard().signer([post.secret.clone()])?;
        let signed = signer.sign(&Message::new(post.id, post.time, body.as_bytes()))?;
        // It needs no root certificates, which a small container may lack.
        let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build()?;
        let mut request = client.post(&self.url).header("content-type", "application/json");
        for (name, value) in signed.headers {
            request = request.header(name, value);
        }
        Ok(request.body(body.to_owned()).send().await?.status().as_u16())
    }

    async fn settled_records(&self, event_id: &str) -> anyhow::Result<Vec<InboxEntry>> {
        let mut filter = InboxFilter::new(Tenants::All);
        filter.event_id = Some(event_id.into());
        loop {
            let records = self.inbox.list_events(&filter, Page::first(10)).await?;
            if records.iter().all(|record| record.state != EventState::Pending) {
                return Ok(records);
            }
            sleep(Duration::from_millis(20)).await;
        }
    }
}

fn times(count: usize) -> String {
    if count == 1 { "once".into() } else { format!("{count} times") }
}
