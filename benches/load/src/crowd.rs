//! Thousands of endpoints, made in a moment by copying one.
//!
//! Sealed credentials belong to one endpoint's id, so a crowd's are stored in clear.

use std::sync::Arc;

use anyhow::Result;
use webhook_kit::admin::AdminStore;
use webhook_kit::{AddressPolicy, Endpoints, NewEndpoint, NewEvent, Publisher};

use crate::database::{Database, Kind};
use crate::events::{self, Id};

pub(crate) const CROWD_TYPE: &str = "invoice.stuck";

pub(crate) struct Crowd<'a> {
    database: &'a Database,
    pub(crate) store: Arc<dyn AdminStore>,
    name: &'static str,
    tenants: usize,
}

impl<'a> Crowd<'a> {
    /// Gives each of this many tenants `each` endpoints like `model`. The tenants are called `name`
    /// with a number, or the default tenant if `name` is empty.
    pub(crate) async fn add(
        database: &'a Database,
        name: &'static str,
        (tenants, each): (usize, usize),
        model: NewEndpoint,
    ) -> Result<Self> {
        let store = database.store().await?;
        let endpoints = (Endpoints::new(Arc::clone(&store)).dangerously_store_secrets_in_clear())
            .addresses(AddressPolicy::default().allow("127.0.0.0/8")?);
        let (model, _) = endpoints.create(model.tenant("model").event_types([CROWD_TYPE])).await?;
        let same = "created_at, shown_url, event_types, revision, credentials, rate_limit, ordered";
        let tenant =
            if name.is_empty() { "''".into() } else { format!("'{name}' || (i % {tenants})") };
        let (count, model) = (tenants * each, model.id);
        let copy = format!(
            "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {count})
             INSERT INTO {{kit}}endpoints (id, tenant, {same})
             SELECT 'crowd_{name}_' || i, {tenant}, {same}
             FROM n, {{kit}}endpoints WHERE id = '{model}';
             DELETE FROM {{kit}}endpoints WHERE id = '{model}'"
        );
        database.run(&copy).await?;
        Ok(Self { database, store, name, tenants })
    }

    /// Sets a column of times to the present. Call it before anything is published.
    pub(crate) async fn set_to_now(&self, column: &str) -> Result<()> {
        let now = match self.database.kind() {
            Kind::Postgres => "now()",
            Kind::Sqlite => "unixepoch() * 1000000",
        };
        let name = self.name;
        let update = format!(
            "UPDATE {{kit}}endpoints SET {column} = {now}, disabled_reason = 'manual'
             WHERE id LIKE 'crowd_{name}_%'"
        );
        self.database.run(&update).await
    }

    /// Publishes this many events to each tenant, straight to the store.
    pub(crate) async fn publish(&self, events: usize) -> Result<()> {
        let publisher = Publisher::new(Arc::clone(&self.store));
        let event = |number| {
            let event = NewEvent::new(CROWD_TYPE, events::payload()).id(&*Id::random().to_string());
            match self.name {
                "" => event,
                name => event.tenant(format!("{name}{}", number % self.tenants)),
            }
        };
        for part in Vec::from_iter((0..events * self.tenants).map(event)).chunks(100) {
            publisher.publish_all(part.to_vec()).await?;
        }
        Ok(())
    }
}
