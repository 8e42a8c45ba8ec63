//! One page of a list, with the links that filter it and lead through it.

use webhook_core::Tenant;

use super::fields::Fields;
use super::problem::Problem;
use super::visit::Visit;
use crate::admin::operations::{Cursor, OperationError, PageRequest, Paged};

const ROWS: usize = 25;

pub(super) struct Listing<T> {
    pub(super) rows: Vec<T>,
    /// The fields of the query that narrow the list.
    pub(super) filters: Fields,
    url: String,
    /// The query that leads to this page of the list.
    place: String,
    back: String,
    next: Option<Cursor>,
    is_first: bool,
}

impl<T> Listing<T> {
    /// Reads the page that the visit's `cursor` names.
    pub(super) async fn read<Listed: Future<Output = Result<Paged<T>, OperationError>>>(
        visit: &Visit,
        filters: &[&str],
        list: impl FnOnce(PageRequest) -> Listed,
    ) -> Result<Self, Problem> {
        let cursor = visit.query.read("cursor", |cursor| cursor.parse().ok())?;
        let Paged { records: rows, next } = list(PageRequest { limit: ROWS, cursor }).await?;
        let (filters, url) = (visit.query.only(filters), visit.url(&visit.path));
        let filters = if visit.is_operator() { filters } else { filters.with("tenant", "") };
        let place = filters.clone().with("cursor", visit.query.text("cursor")).encoded();
        Ok(Self {
            rows,
            filters,
            url,
            place,
            back: visit.back().to_owned(),
            next,
            is_first: cursor.is_none(),
        })
    }

    /// The first page of this list, with one filter changed.
    pub(super) fn link(&self, filter: &str, value: &str) -> String {
        self.filters.clone().with(filter, value).with("back", &self.back).after(&self.url)
    }

    /// The query of a row's link, by which the record's page leads back here.
    pub(super) fn way_back(&self) -> Fields {
        Fields::default().with("back", &self.place)
    }

    pub(super) fn newest(&self) -> Option<String> {
        (!self.is_first).then(|| self.link("cursor", ""))
    }

    pub(super) fn older(&self) -> Option<String> {
        self.next.map(|cursor| self.link("cursor", &cursor.to_string()))
    }

    /// Whether an empty page could be the work of a filter or a cursor.
    pub(super) fn is_narrowed(&self) -> bool {
        !self.filters.is_empty() || !self.is_first
    }

    /// Whether the page speaks of tenants. A service with only the default one never does.
    pub(super) fn has_tenants(&self, visit: &Visit, tenant: fn(&T) -> &Tenant) -> bool {
        let is_named = |row| !tenant(row).is_default();
        let is_chosen = self.filters.get("tenant").is_some();
        visit.is_operator() && (is_chosen || self.rows.iter().any(is_named))
    }
}
