//! The event types, which everyone may read and operators declare.

use std::cmp::Reverse;

use webhook_core::Delivery;
use webhook_retry::EventDefinition;

use super::caller::{Caller, Operator};
use super::cursor::Cursor;
use super::error::{OperationError, Result};
use super::paging::{PageRequest, Paged};

impl Caller {
    /// A customer is shown a type with flags only through a link that has one of them.
    pub(super) fn sees(&self, it: &EventDefinition) -> bool {
        let own = self.link().map_or(&[][..], |link| &link.grant.feature_flags);
        self.is_operator()
            || it.feature_flags.is_empty()
            || own.iter().any(|flag| it.feature_flags.contains(flag))
    }

    /// All of them by name, without their schemas and examples.
    pub(crate) async fn event_types(&self) -> Result<Vec<EventDefinition>> {
        let mut all = self.backend.endpoints()?.catalogue().list().await?;
        all.retain(|it| self.sees(it));
        Ok(all)
    }

    pub(crate) async fn event_type(&self, name: &str) -> Result<EventDefinition> {
        let found = self.backend.endpoints()?.catalogue().get(name).await?;
        found
            .filter(|it| self.sees(it))
            .ok_or(OperationError::NotFound("there is no such event type"))
    }

    /// A page of whole types, which is bounded in bytes as one of deliveries is.
    pub(crate) async fn list_event_types(
        &self,
        page: PageRequest,
    ) -> Result<Paged<EventDefinition>> {
        let mut left = self.event_types().await?;
        left.retain(|it| page.cursor.is_none_or(|Cursor(last)| it.sequence < last));
        left.sort_by_key(|it| Reverse(it.sequence));

        let (mut records, mut bytes) = (Vec::<EventDefinition>::new(), 0);
        for listed in left {
            if records.len() == page.limit || bytes >= Delivery::BYTES_ON_A_PAGE {
                return Ok(Paged {
                    next: records.last().map(|last| Cursor(last.sequence)),
                    records,
                });
            }
            let whole = self.backend.endpoints()?.catalogue().complete(listed).await?;
            bytes += whole.schema.iter().chain(&whole.example).map(String::len).sum::<usize>();
            records.push(whole);
        }
        Ok(Paged { records, next: None })
    }
}

impl Operator {
    pub(crate) async fn declare(&self, definition: EventDefinition) -> Result<EventDefinition> {
        Ok(self.backend.endpoints()?.catalogue().declare(definition).await?)
    }

    /// It is only advice, so a catalogue that cannot be read gives none.
    pub(crate) async fn doubt_about(&self, event_type: &str) -> Option<String> {
        self.backend.endpoints().ok()?.catalogue().doubt_about(event_type).await.ok()?
    }
}
