//! The demo as a client of the admin API.

use std::time::Duration;

use anyhow::Context;
use reqwest::{Client, Method};
use serde_json::{Value, json};
use tokio::time::sleep;
use webhook_kit::Secret;

pub(super) struct Operator {
    pub(super) client: Client,
    pub(super) url: String,
    pub(super) token: Secret,
}

pub(super) struct Endpoint {
    /// Its path in the API.
    pub(super) path: String,
    pub(super) secret: Secret,
}

impl Operator {
    pub(super) async fn get(&self, path: &str) -> anyhow::Result<Value> {
        self.call(Method::GET, path, None).await
    }

    pub(super) async fn post(&self, path: &str) -> anyhow::Result<Value> {
        self.call(Method::POST, path, None).await
    }

    pub(super) async fn call(
        &self,
        method: Method,
        path: &str,
        body: Option<&Value>,
    ) -> anyhow::Result<Value> {
        let mut request = self.client.request(method, format!("{}{path}", self.url));
        if let Some(body) = body {
            request = request.header("content-type", "application/json").body(body.to_string());
        }
        let response = request.bearer_auth(self.token.expose()).send().await?;
        let status = response.status();
        let answer: Value = serde_json::from_slice(&response.bytes().await?)?;
        anyhow::ensure!(status.is_success(), "{path} answered {status}: {}", answer["detail"]);
        Ok(answer)
    }

    pub(super) async fn create_endpoint(
        &self,
        tenant: &str,
        url: &str,
        event_types: &[&str],
    ) -> anyhow::Result<Endpoint> {
        let new = json!({ "url": url, "tenant": tenant, "event_types": event_types });
        let created = self.call(Method::POST, "/webhooks", Some(&new)).await?;
        let (id, secret) = (text(&created, "id")?, text(&created, "secret")?);
        Ok(Endpoint { path: format!("/webhooks/{id}"), secret: Secret::new(secret) })
    }

    /// Answers with the event's id.
    pub(super) async fn publish(
        &self,
        tenant: &str,
        event_type: &str,
        data: Value,
    ) -> anyhow::Result<String> {
        let path = format!("/events?tenant={tenant}&type={event_type}");
        let payload = json!({ "type": event_type, "data": data });
        Ok(text(&self.call(Method::POST, &path, Some(&payload)).await?, "id")?.to_owned())
    }

    /// The items of a list, once none of them is pending.
    pub(super) async fn settled(&self, path: &str) -> anyhow::Result<Vec<Value>> {
        loop {
            let items: Vec<Value> = serde_json::from_value(self.get(path).await?["items"].take())?;
            if items.iter().all(|item| item["state"] != "pending") {
                return Ok(items);
            }
            sleep(Duration::from_millis(20)).await;
        }
    }
}

pub(super) fn text<'a>(answer: &'a Value, field: &str) -> anyhow::Result<&'a str> {
    answer[field].as_str().with_context(|| format!("the admin API's answer has no {field}"))
}
