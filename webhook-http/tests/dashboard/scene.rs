//! A service with records in every state, left there by the real worker and dispatcher.

use std::time::{Duration, UNIX_EPOCH};

use axum::Router;
use http::request::Parts;
use serde_json::json;
use webhook_core::store::{
    Counts, DeliveryFilter, EndpointFilter, Inbox, InboxEntry, InboxFilter, Outbox, Page, Tally,
    Tenants, Token,
};
use webhook_core::{
    BoxError, Call, Clock, Delivery, DeliveryPolicy, Endpoint, EndpointId, Event, HandlerError,
    NewEvent, Reply, RetryPolicy, Secret, SourceName, Tenant, Transport, Version, async_trait,
};
use webhook_http::{Access, Dashboard};
use webhook_retry::{Dispatcher, Endpoints, EventDefinition, NewEndpoint, Publisher, Worker};
use webhook_testkit::{ManualClock, MemoryStore, TestEvent};

use crate::visitor::Visitor;

pub(crate) const TOKEN: &str = "correct-horse-battery-staple";
/// Failing, and waiting for retries.
pub(crate) const ACME_ERP: &str = "https://erp.acme.example/webhooks/billing";
pub(crate) const ACME_SHOP: &str = "https://hooks.acme.example/orders";
/// Disabled by its failures.
pub(crate) const GLOBEX_API: &str = "https://api.globex.example/v2/events";
pub(crate) const GLOBEX_CHAT: &str = "https://chat.globex.example/services/T04GQ2K8M/B06HX31PZ";
pub(crate) const DEAD_EVENT: &str = "evt_3QfT8wLkdIwHu7ix0a1Rb";
/// Both tenants have published an event with this id.
pub(crate) const SHARED_ID: &str = "invoice-1042";

const GATEWAY_PAGE: &str = "<html>\n<head><title>503 Service Unavailable</title></head>\n\
                            <body>The billing service is down for maintenance.</body>\n</html>";

pub(crate) struct Scene {
    pub(crate) store: MemoryStore,
    pub(crate) clock: ManualClock,
    pub(crate) endpoints: Endpoints,
}

/// Answers for the customers' servers, with no socket.
struct Customers;

#[async_trait]
impl Transport for Customers {
    async fn send(&self, call: &Call<'_>) -> Result<Reply, BoxError> {
        match call.url {
            ACME_ERP => Ok(Reply::new(503, GATEWAY_PAGE)),
            GLOBEX_API => Err("the connection was refused".into()),
            _ => Ok(Reply::new(200, r#"{"received":true}"#)),
        }
    }
}

async fn handle(event: Event) -> Result<(), HandlerError> {
    match event.event_type() {
        Some("charge.dispute.created") => Err("no order has the charge ch_3QfT8wLkd".into()),
        Some("orders/fulfilled") => {
            Err(HandlerError::retry_after(Duration::from_hours(3), "the warehouse answered 429"))
        }
        _ => Ok(()),
    }
}

/// The application's own sign-in: the cookie `account` names a tenant, or the operator.
pub(crate) async fn by_account(request: Parts) -> Result<Option<Access>, BoxError> {
    let jar = request.headers.get("cookie").map_or(Ok(""), |jar| jar.to_str())?;
    match jar.split("; ").find_map(|cookie| cookie.strip_prefix("account=")) {
        None => Ok(None),
        Some("operator") => Ok(Some(Access::Operator)),
        Some(tenant) => Ok(Some(Access::Customer(Tenant::new(tenant)?))),
    }
}

pub(crate) fn visitor_as(app: Router, account: &str) -> Visitor {
    let mut visitor = Visitor::new(app);
    visitor.cookies.insert("account".to_owned(), account.to_owned());
    visitor
}

impl Scene {
    pub(crate) fn empty() -> Self {
        let clock = ManualClock::starting_at(UNIX_EPOCH + Duration::from_secs(1_790_000_040));
        let store = MemoryStore::with_clock(clock.clone());
        Self { endpoints: Endpoints::new(store.clone()).clock(clock.clone()), store, clock }
    }

    pub(crate) async fn busy() -> Self {
        let scene = Self::empty();
        scene.send_events().await;
        scene.receive_events().await;
        scene.declare_types().await;
        scene.count_a_day().await;
        scene
    }

    pub(crate) fn with_sign_in(&self) -> Dashboard {
        let dashboard = Dashboard::with_sign_in(self.store.clone(), &Secret::new(TOKEN)).unwrap();
        dashboard.endpoints(self.endpoints.clone()).clock(self.clock.clone())
    }

    pub(crate) fn portal(&self) -> Dashboard {
        let dashboard = Dashboard::new(self.store.clone(), by_account);
        dashboard.endpoints(self.endpoints.clone()).clock(self.clock.clone())
    }

    /// A tenant, or `operator`, at a portal that is mounted at the root.
    pub(crate) fn visitor(&self, account: &str) -> Visitor {
        visitor_as(self.portal().router(), account)
    }

    /// All that a form could change.
    pub(crate) async fn records(&self) -> (Vec<Endpoint>, Vec<Delivery>, Vec<InboxEntry>) {
        let (store, page) = (&self.store, Page::first(Page::MAX_LIMIT));
        (
            self.endpoints.list(&EndpointFilter::new(Tenants::All), page).await.unwrap(),
            store.list_deliveries(&DeliveryFilter::new(Tenants::All), page).await.unwrap(),
            store.list_events(&InboxFilter::new(Tenants::All), page).await.unwrap(),
        )
    }

    pub(crate) async fn endpoint(&self, url: &str) -> Endpoint {
        self.records().await.0.into_iter().find(|found| found.settings.url == url).unwrap()
    }

    pub(crate) async fn endpoint_path(&self, url: &str) -> String {
        format!("/endpoints/{}", self.endpoint(url).await.id)
    }

    pub(crate) async fn event(&self, id: &str) -> InboxEntry {
        let mut events = self.records().await.2.into_iter();
        events.find(|event| event.envelope.event_id == Some(id.into())).unwrap()
    }

    pub(crate) async fn event_path(&self, id: &str) -> String {
        format!("/inbox/{}", self.event(id).await.envelope.key)
    }

    pub(crate) async fn add(&self, endpoint: NewEndpoint) -> EndpointId {
        self.endpoints.create(endpoint).await.unwrap().0.id
    }

    pub(crate) async fn publish(&self, tenant: &str, event_type: &str, id: &str) {
        let event = NewEvent::new(event_type, "{}").tenant(tenant).id(id);
        Publisher::new(self.store.clone()).publish(event).await.unwrap();
    }

    pub(crate) async fn receive(&self, event: TestEvent) {
        self.store.accept(&[event.arrival()]).await.unwrap();
    }

    /// Runs all that is due, and then lets time pass.
    pub(crate) async fn work(&self, then_minutes: u64) {
        let dispatcher = Dispatcher::new(self.store.clone(), Customers)
            .policy(DeliveryPolicy::default().disable_after(3))
            .clock(self.clock.clone());
        dispatcher.run_until_idle().await.unwrap();
        let worker = Worker::new(self.store.clone())
            .retry(RetryPolicy::schedule([Duration::from_secs(30); 2]));
        let sources = ["stripe", "shopify", "github", SourceName::NOTICES];
        let worker = sources.iter().fold(worker, |worker, source| worker.on(source, handle));
        worker.run_until_idle().await.unwrap();
        self.clock.advance(Duration::from_mins(then_minutes));
    }

    async fn send_events(&self) {
        let of = |tenant, url| NewEndpoint::new(url).tenant(tenant);
        let billing = ["invoice.paid", "invoice.overdue", "refund.issued"];
        let gone = self.add(of("acme", "https://staging.acme.example/hooks")).await;
        self.add(of("globex", GLOBEX_API)).await;
        self.add(of("globex", GLOBEX_CHAT).event_types(["order.shipped"])).await;
        self.add(of("acme", ACME_SHOP)).await;
        self.add(of("acme", ACME_ERP).event_types(billing).headers([("X-Api-Key", "k-7f3a")]))
            .await;

        for number in 1..=3 {
            self.publish("globex", "order.paid", &format!("globex-order-880{number}")).await;
        }
        self.publish("acme", "order.paid", "order-5117").await;
        for minutes in [1, 5, 30, 120, 360, 1_440, 95] {
            self.work(minutes).await;
        }
        self.endpoints.delete(&Tenants::All, &gone).await.unwrap();
        for (tenant, event_type, id, minutes) in [
            ("acme", "invoice.paid", SHARED_ID, 1),
            ("globex", "order.shipped", SHARED_ID, 5),
            ("acme", "order.shipped", "order-5118", 9),
            ("acme", "refund.issued", "refund-206", 1),
        ] {
            self.publish(tenant, event_type, id).await;
            self.work(minutes).await;
        }
    }

    pub(crate) async fn declare_types(&self) {
        let paid = EventDefinition::new("order.paid", "A customer has paid for an order.");
        for definition in [
            paid.schema(json!({ "type": "object" })).example(json!({ "order": 5117 })),
            EventDefinition::new("order.shipped", "An order has left the warehouse."),
            EventDefinition::new("invoice.paid", "An invoice is settled."),
            EventDefinition::new("invoice.overdue", "No longer sent.").archived(true),
        ] {
            let _declared = self.endpoints.catalogue().declare(definition).await.unwrap();
        }
    }

    async fn receive_events(&self) {
        let stripe = |id, event_type| TestEvent::new("stripe", id).event_type(event_type);
        let order = |id, event_type, version| {
            (TestEvent::new("shopify", id).event_type(event_type))
                .header("x-shopify-shop-domain", "northwind.myshopify.com")
                .object("order-1", Some(Version::from(version)))
        };
        let dispute = json!({
            "id": DEAD_EVENT,
            "type": "charge.dispute.created",
            "data": { "object": { "amount": 12_900, "currency": "eur", "reason": "fraudulent" } },
        });
        for (event, minutes) in [
            (order("98880550-7158-44d4-b7cd-2c97c8a091b5", "orders/fulfilled", 3_i64), 8),
            (order("b54557e4-bdd9-4b37-8a5f-bf7d70bcd043", "orders/updated", 2), 4),
            (stripe(DEAD_EVENT, "charge.dispute.created").payload(dispute.to_string()), 2),
            (stripe("evt_1QfUa2LkdIwHu7ixNc44e", "invoice.paid"), 1),
            (TestEvent::new("github", "72d3162e-cc78-11e3-81ab").event_type("push"), 3),
            (stripe("evt_1QfVk7LkdIwHu7ixP0s9T", "customer.subscription.updated"), 1),
        ] {
            self.receive(event).await;
            self.work(minutes).await;
        }
    }

    /// Made-up counts for the charts, with a burst of trouble in the last hour.
    async fn count_a_day(&self) {
        let mut random = fastrand::Rng::with_seed(6);
        let tallies = (0..1_440).map(|minutes_ago| {
            let load = 70.0 + 35.0 * (minutes_ago as f64 / 200.0).cos();
            let mut counts = Counts {
                accepted: load as u64 + random.u64(..40),
                duplicate: random.u64(..12),
                delivered: load as u64 / 2 + random.u64(..25),
                ..Counts::default()
            };
            counts.handled = counts.accepted;
            if (14..22).contains(&minutes_ago) {
                counts.retried = random.u64(5..20);
                (counts.refused, counts.failed) = (random.u64(8..30), random.u64(3..12));
            }
            Tally::new(self.clock.now() - Duration::from_mins(minutes_ago), counts)
        });
        self.store.save_tallies(Token::new([1; 16]), &tallies.collect::<Vec<_>>()).await.unwrap();
    }
}
