//! Moves time, gives each node its turn, and reads the store at the end.

use std::time::Duration;

use tokio::runtime::Runtime;
use webhook_kit::send::{Endpoint, EndpointId};
use webhook_kit::store::{DeliveryFilter, Inbox, InboxEntry, InboxFilter, Outbox, Page, Tenants};
use webhook_kit::testkit::MemoryStore;
use webhook_kit::{Delivery, Endpoints};

use crate::customers::Customer;
use crate::history::{Entry, Recorder};
use crate::link::Flaw;
use crate::node::{Node, Site, paused_runtime};
use crate::provider::{Provider, Sent};
use crate::scenario::{CALM, NODES, Rates, STORM, up_to};

/// The longest that one node runs while the others stand still.
pub(crate) const LONGEST_TICK: Duration = Duration::from_millis(300);

pub(crate) struct World {
    site: Site,
    nodes: Vec<Node>,
    provider: Provider,
    customers: Vec<(Customer, EndpointId)>,
    /// For the world's own calls to the store, which nothing disturbs.
    observer: Runtime,
}

/// All that the checker knows.
pub(crate) struct Ending {
    pub(crate) rates: Rates,
    pub(crate) came_to_rest: bool,
    pub(crate) sent: Vec<Sent>,
    pub(crate) history: Vec<Entry>,
    pub(crate) inbox: Vec<InboxEntry>,
    /// The ids of the events whose handlers' transactions committed, in that order.
    pub(crate) ledger: Vec<String>,
    pub(crate) endpoints: Vec<(Customer, Endpoint)>,
    pub(crate) deliveries: Vec<Delivery>,
}

impl World {
    pub(crate) fn new(flaw: Option<Flaw>) -> Self {
        let (rates, recorder, observer) = (Rates::choose(), Recorder::new(), paused_runtime());
        let model = MemoryStore::with_clock(recorder.clock.clone());
        let endpoints = Endpoints::new(model.clone());
        let register = |customer: Customer| {
            let created = observer.block_on(endpoints.create(customer.endpoint()));
            (customer, created.expect("a valid endpoint").0.id)
        };
        let customers = Customer::ALL.into_iter().map(register).collect();
        let site = Site { model, rates, flaw, recorder: recorder.clone() };
        Self {
            nodes: (0..NODES).map(|number| Node::new(number, site.clone())).collect(),
            provider: Provider::new(rates, recorder),
            site,
            customers,
            observer,
        }
    }

    pub(crate) fn play(mut self) -> Ending {
        while !self.is_at_rest() && self.site.recorder.elapsed() < STORM + CALM {
            let listening: Vec<_> = self.nodes.iter().filter_map(Node::listening).collect();
            self.provider.send_due(&listening);
            let tick = up_to(LONGEST_TICK).max(Duration::from_millis(1));
            fastrand::shuffle(&mut self.nodes);
            self.nodes.iter_mut().for_each(|node| node.take_turn(tick));
            self.site.recorder.clock.advance(tick);
        }
        self.ending()
    }

    fn is_at_rest(&self) -> bool {
        if !self.provider.is_finished() || self.nodes.iter().any(Node::is_stopping) {
            return false;
        }
        let summary = self.observer.block_on(self.site.model.summary(1));
        summary.is_ok_and(|summary| summary.inbox.pending + summary.outbox.pending == 0)
    }

    fn ending(self) -> Ending {
        let came_to_rest = self.is_at_rest();
        let Site { model, rates, recorder, .. } = self.site;
        let (everyone, page) = (Tenants::All, Page::first(Page::MAX_LIMIT));
        let (events, deliveries) =
            (InboxFilter::new(Tenants::All), DeliveryFilter::new(Tenants::All));
        let inbox = self.observer.block_on(model.list_events(&events, page));
        let deliveries = self.observer.block_on(model.list_deliveries(&deliveries, page));
        let endpoints = Endpoints::new(model.clone());
        let read = |(customer, id): &(Customer, EndpointId)| {
            let endpoint = self.observer.block_on(endpoints.get(&everyone, id));
            (*customer, endpoint.expect("no endpoint is deleted"))
        };
        let history = std::mem::take(&mut *recorder.entries());
        Ending {
            rates,
            came_to_rest,
            sent: self.provider.events(),
            history,
            inbox: inbox.expect("the model answers"),
            ledger: model.committed(),
            endpoints: self.customers.iter().map(read).collect(),
            deliveries: deliveries.expect("the model answers"),
        }
    }
}
