use crate::field::FieldReader;
use crate::json::Picker;
use crate::time::parse_event_time;
use crate::{
    Arrival, ConfigError, Envelope, Field, Key, Order, Provider, RequestId, SourceName, Tenant,
    Text, Verified,
};

/// Turns a verified request into what is stored.
#[derive(Clone)]
pub(super) struct Reader {
    source: SourceName,
    provider: Provider,
    event_id: Option<Field>,
    key_parts: Option<Vec<Field>>,
    kept_headers: Vec<String>,
    order: Option<Order>,
    picker: Picker,
}

/// What makes two requests the same event.
pub(super) enum Identity {
    Id(Field),
    Parts(Vec<Field>),
}

impl Reader {
    pub(super) fn new(source: SourceName, provider: Provider) -> Self {
        Self {
            source,
            event_id: provider.0.event_id.clone(),
            key_parts: None,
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

    pub(super) fn identify_by(&mut self, identity: Identity) -> Result<(), ConfigError> {
        match identity {
            Identity::Id(field) => {
                field.register(&mut self.picker)?;
                let usual = self.provider.0.event_id.clone();
                self.event_id = Some(usual.into_iter().fold(field, Field::or));
                self.key_parts = None;
            }
            Identity::Parts(fields) => {
                fields.iter().try_for_each(|field| field.register(&mut self.picker))?;
                self.key_parts = Some(fields);
            }
        }
        Ok(())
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

    pub(super) fn read(
        &self,
        verified: &Verified<'_>,
        tenant: &Tenant,
        request_id: &RequestId,
    ) -> Arrival {
        let (request, rules) = (verified.request, &self.provider.0);
        let fields = FieldReader::new(request, &self.picker);
        let read = |field: &Option<Field>| fields.read(field.as_ref()?);
        let text = |field| read(field).map(|value| Text::from(value.into_owned()));

        let event_id = text(&self.event_id);
        let key = self.key_from_fields(&fields, tenant, event_id.as_ref()).unwrap_or_else(|| {
            Key::within("event-bytes", tenant, &self.source, [request.body(), b""])
        });
        let mut envelope =
            Envelope::new(key, tenant.clone(), self.source.clone(), request_id.clone());
        envelope.event_id = event_id;
        envelope.delivery_id = text(&rules.delivery_id);
        envelope.event_type = text(&rules.event_type);
        envelope.event_time = read(&rules.event_time).and_then(|time| parse_event_time(&time));
        envelope.content_type = request.header("content-type").map(Text::from);
        for name in &self.kept_headers {
            if let Some(value) = request.header(name) {
                envelope.headers.insert_checked(name, value);
            }
        }

        let mut arrival = Arrival::new(envelope, request.owned_body());
        arrival.position = self.order.as_ref().and_then(|order| order.place(&fields, &arrival));
        arrival
    }

    fn key_from_fields(
        &self,
        fields: &FieldReader<'_>,
        tenant: &Tenant,
        event_id: Option<&Text>,
    ) -> Option<Key> {
        let Some(parts) = &self.key_parts else {
            return Some(Key::event(tenant, &self.source, event_id?.as_bytes()));
        };
        let values: Vec<_> = parts.iter().map(|part| fields.read(part)).collect::<Option<_>>()?;
        (!values.is_empty()).then(|| Key::within("event-parts", tenant, &self.source, values))
    }
}
