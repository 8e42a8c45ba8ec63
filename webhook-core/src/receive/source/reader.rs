use std::time::SystemTime;

use bytes::Bytes;

use super::keying::{Keying, Occasion, Subject};
use crate::Pattern;
use crate::receive::order::Placer;
use crate::time::{as_event_time, parse_event_time};
use crate::verify::field::FieldReader;
use crate::verify::json::Picker;
use crate::{
    Arrival, ConfigError, Envelope, Field, Order, Provider, RequestId, SourceName, Tenant, Text,
    Verified,
};

/// Every element of a batch gets a copy of its headers, which nobody has signed.
const LONGEST_BATCH_HEADER: usize = 1024;

/// Turns a verified request into what is stored.
#[derive(Clone)]
pub(super) struct Reader {
    source: SourceName,
    provider: Provider,
    keying: Keying,
    kept_headers: Vec<String>,
    order: Option<Placer>,
    picker: Picker,
}

impl Reader {
    pub(super) fn new(source: SourceName, provider: Provider) -> Self {
        Self {
            source,
            keying: Keying::new(provider.clone()),
            kept_headers: provider.0.kept_headers.clone(),
            order: None,
            picker: provider.0.picker.clone(),
            provider,
        }
    }

    pub(super) fn source(&self) -> &SourceName {
        &self.source
    }

    pub(super) fn provider(&self) -> &Provider {
        &self.provider
    }

    pub(super) fn is_ordered(&self) -> bool {
        self.order.is_some()
    }

    pub(super) fn ordered_types(&self) -> &[Pattern] {
        self.order.as_ref().map_or(&[], |placer| &placer.types)
    }

    pub(super) fn has_exact_keys(&self) -> bool {
        self.keying.is_exact()
    }

    pub(super) fn deduplicate(&mut self, is_on: bool) {
        self.keying.own_deduplication = Some(is_on);
    }

    pub(super) fn identify_by(&mut self, id: Field) -> Result<(), ConfigError> {
        self.keying.identify_by(id, &mut self.picker)
    }

    pub(super) fn key_from(&mut self, parts: Vec<Field>) -> Result<(), ConfigError> {
        self.keying.key_from(parts, &mut self.picker)
    }

    pub(super) fn keep_header(&mut self, name: String) {
        if !self.kept_headers.contains(&name) {
            self.kept_headers.push(name);
        }
    }

    pub(super) fn order_by(&mut self, order: Order) -> Result<(), ConfigError> {
        self.order = Some(Placer::new(order, &self.provider, &mut self.picker)?);
        Ok(())
    }

    /// One arrival for the request, or one for each element of a batch.
    pub(super) fn read(
        &self,
        verified: &Verified<'_>,
        tenant: &Tenant,
        request_id: &RequestId,
        time: SystemTime,
    ) -> Vec<Arrival> {
        let body = verified.request.owned_body();
        let signed_at = verified.signed_at();
        let arrival = |index: usize, is_in_batch: bool, fields_in: &[u8], payload: Bytes| {
            let occasion = Occasion { request_id, time, index, is_in_batch, signed_at };
            self.arrival(verified, fields_in, payload, tenant, occasion)
        };
        match self.provider.0.batch.as_ref().map(|batch| batch.split(&body)) {
            None => vec![arrival(0, false, &body, body.clone())],
            Some(Ok(elements)) => {
                let elements = elements.into_iter().enumerate();
                elements
                    .map(|(index, event)| arrival(index, true, event, body.slice_ref(event)))
                    .collect()
            }
            Some(Err(unsplit)) => {
                // No field speaks for all the events of a batch that stays whole.
                let defect = unsplit.defect();
                let mut whole = arrival(0, defect.is_some(), b"", body.clone());
                if let Some(defect) = defect {
                    whole.envelope.note_defect(&defect);
                    whole.position = None;
                }
                vec![whole]
            }
        }
    }

    fn arrival(
        &self,
        verified: &Verified<'_>,
        fields_in: &[u8],
        payload: Bytes,
        tenant: &Tenant,
        occasion: Occasion<'_>,
    ) -> Arrival {
        let (rules, request) = (&self.provider.0, verified.request.with_body(fields_in));
        let fields = FieldReader::new(request, &self.picker);
        let text = |field: &Option<Field>| fields.text(field.as_ref()?);

        // A request that has no place for a body says everything in its query.
        let is_bodiless = matches!(request.method(), "GET" | "DELETE") && payload.is_empty();
        let is_kept = is_bodiless || self.provider.signs_query();
        let query = request.query().filter(|query| is_kept && !query.is_empty());
        let (event_id, event_type) = (self.keying.event_id(&fields), text(&rules.event_type));
        let (key, former_key) = self.keying.keys(&Subject {
            tenant,
            source: &self.source,
            fields: &fields,
            method: request.method(),
            query: query.unwrap_or_default(),
            payload: &payload,
            id: event_id.as_ref(),
            event_type: event_type.as_ref(),
            occasion,
        });
        let mut envelope =
            Envelope::new(key, tenant.clone(), self.source.clone(), occasion.request_id.clone());
        envelope.event_id = event_id;
        envelope.delivery_id = text(&rules.delivery_id);
        envelope.event_type = event_type;
        envelope.event_time = match &rules.event_time {
            Some(field) => fields.read(field).and_then(|time| parse_event_time(&time)),
            None => verified.signed_at().and_then(as_event_time),
        };
        let fits = |value: &&[u8]| rules.batch.is_none() || value.len() <= LONGEST_BATCH_HEADER;
        envelope.content_type = fields.content_type().filter(fits).map(Text::from);
        envelope.query = query.map(Text::from);
        for name in &self.kept_headers {
            if let Some(value) = request.header(name).filter(fits) {
                envelope.headers.insert_checked(name, value);
            }
        }

        let mut arrival = Arrival::new(envelope, payload);
        arrival.former_key = former_key;
        arrival.proof = self.keying.proof(&fields, &arrival, verified.window());
        arrival.position = self.order.as_ref().and_then(|order| order.place(&fields, &arrival));
        arrival
    }
}
