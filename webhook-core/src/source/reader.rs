use bytes::Bytes;

use crate::field::FieldReader;
use crate::json::Picker;
use crate::time::parse_event_time;
use crate::{
    Arrival, ConfigError, Envelope, Field, Key, Order, Provider, Request, RequestId, SourceName,
    Tenant, Text, Verified,
};

/// Every element of a batch gets a copy of its headers, which nobody has signed.
const LONGEST_BATCH_HEADER: usize = 1024;

/// Turns a verified request into what is stored.
#[derive(Clone)]
pub(super) struct Reader {
    source: SourceName,
    provider: Provider,
    /// The source's own place for the id, which comes before the provider's.
    own_id: Option<Field>,
    own_key_parts: Option<Vec<Field>>,
    kept_headers: Vec<String>,
    order: Option<Order>,
    picker: Picker,
}

impl Reader {
    pub(super) fn new(source: SourceName, provider: Provider) -> Self {
        Self {
            source,
            own_id: None,
            own_key_parts: None,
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

    pub(super) fn identify_by(&mut self, id: Field) -> Result<(), ConfigError> {
        self.register_key(std::slice::from_ref(&id))?;
        (self.own_id, self.own_key_parts) = (Some(id), None);
        Ok(())
    }

    pub(super) fn key_from(&mut self, parts: Vec<Field>) -> Result<(), ConfigError> {
        self.register_key(&parts)?;
        self.own_key_parts = Some(parts);
        Ok(())
    }

    fn register_key(&mut self, parts: &[Field]) -> Result<(), ConfigError> {
        let is_shared = !parts.is_empty() && parts.iter().all(|part| !part.headers().is_empty());
        if is_shared && self.provider.is_batched() {
            return Err(ConfigError::new(format!(
                "{} sends several events in one request, so a header cannot tell them apart",
                self.provider.name()
            )));
        }
        parts.iter().try_for_each(|part| part.register(&mut self.picker))
    }

    pub(super) fn keep_header(&mut self, name: String) {
        if !self.kept_headers.contains(&name) {
            self.kept_headers.push(name);
        }
    }

    pub(super) fn order_by(&mut self, order: Order) -> Result<(), ConfigError> {
        order.register(&mut self.picker)?;
        self.order = Some(order);
        Ok(())
    }

    /// One arrival for the request, or one for each element of a batch.
    pub(super) fn read(
        &self,
        verified: &Verified<'_>,
        tenant: &Tenant,
        request_id: &RequestId,
    ) -> Vec<Arrival> {
        let (request, body) = (verified.request, verified.request.owned_body());
        let arrival = |fields_in: &[u8], payload: Bytes| {
            self.arrival(request.with_body(fields_in), payload, tenant, request_id)
        };
        match self.provider.0.batch.as_ref().map(|batch| batch.split(&body)) {
            None => vec![arrival(&body, body.clone())],
            Some(Some(elements)) => {
                elements.into_iter().map(|event| arrival(event, body.slice_ref(event))).collect()
            }
            // No field speaks for all the events of a batch that stays whole.
            Some(None) => vec![arrival(b"", body.clone())],
        }
    }

    fn arrival(
        &self,
        request: Request<'_>,
        payload: Bytes,
        tenant: &Tenant,
        request_id: &RequestId,
    ) -> Arrival {
        let rules = &self.provider.0;
        let fields = FieldReader::new(request, &self.picker);
        let text = |field: &Option<Field>| fields.text(field.as_ref()?);

        let query = request.query().filter(|query| self.provider.signs_url() && !query.is_empty());
        let event_id = text(&self.own_id).or_else(|| text(&rules.event_id));
        let key = self.key_from_fields(&fields, tenant, event_id.as_ref()).unwrap_or_else(|| {
            let parts = [&payload, query.unwrap_or_default().as_bytes()];
            Key::within("event-bytes", tenant, &self.source, parts)
        });
        let mut envelope =
            Envelope::new(key, tenant.clone(), self.source.clone(), request_id.clone());
        envelope.event_id = event_id;
        envelope.delivery_id = text(&rules.delivery_id);
        envelope.event_type = text(&rules.event_type);
        let event_time = rules.event_time.as_ref().and_then(|field| fields.read(field));
        envelope.event_time = event_time.and_then(|time| parse_event_time(&time));
        let fits = |value: &&[u8]| rules.batch.is_none() || value.len() <= LONGEST_BATCH_HEADER;
        envelope.content_type = request.header("content-type").filter(fits).map(Text::from);
        envelope.query = query.map(Text::from);
        for name in &self.kept_headers {
            if let Some(value) = request.header(name).filter(fits) {
                envelope.headers.insert_checked(name, value);
            }
        }

        let mut arrival = Arrival::new(envelope, payload);
        arrival.position = self.order.as_ref().and_then(|order| order.place(&fields, &arrival));
        arrival
    }

    /// `None` means that the event is known by its bytes.
    fn key_from_fields(
        &self,
        fields: &FieldReader<'_>,
        tenant: &Tenant,
        event_id: Option<&Text>,
    ) -> Option<Key> {
        let has_own_id = || self.own_id.as_ref().is_some_and(|id| fields.read(id).is_some());
        let values: Vec<_> = match (&self.own_key_parts, &self.provider.0.key_parts[..]) {
            (Some(parts), _) => {
                parts.iter().map(|part| fields.read(part)).collect::<Option<_>>()?
            }
            (None, parts @ [first, ..]) if !has_own_id() => {
                fields.read(first)?;
                parts.iter().map(|part| fields.read(part).unwrap_or_default()).collect()
            }
            (None, _) => return Some(Key::event(tenant, &self.source, event_id?.as_bytes())),
        };
        (!values.is_empty()).then(|| Key::within("event-parts", tenant, &self.source, values))
    }
}
