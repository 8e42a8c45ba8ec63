//! Applies an order to the events of one source.

use super::{Order, Position, Rule, Version};
use crate::verify::field::FieldReader;
use crate::verify::json::Picker;
use crate::{Arrival, ConfigError, Field, Key, Pattern, Provider, Text};

/// An [`Order`] that was checked against its source's provider.
#[derive(Clone)]
pub(crate) struct Placer {
    order: Order,
    pub(crate) types: Vec<Pattern>,
    scope: Vec<Field>,
}

impl Placer {
    pub(crate) fn new(
        order: Order,
        provider: &Provider,
        picker: &mut Picker,
    ) -> Result<Self, ConfigError> {
        if let Rule::Fields { object, version } = &order.rule {
            object.register(picker)?;
            version.register(picker)?;
        }
        let scope = [provider.object_scope(), &order.scope].concat();
        scope.iter().try_for_each(|field| field.register(picker))?;
        Ok(Self { types: patterns(order.types.as_deref(), provider)?, scope, order })
    }

    pub(crate) fn place(&self, fields: &FieldReader<'_>, arrival: &Arrival) -> Option<Position> {
        let (tenant, source) = (&arrival.envelope.tenant, &arrival.envelope.source);
        let event_type = arrival.envelope.event_type.as_ref().map_or("", Text::as_str);
        let pattern = self.types.iter().find(|pattern| pattern.matches(event_type))?;

        let (object, mut version): (_, Option<Version>) = match &self.order.rule {
            Rule::Fields { object, version } => {
                let Some(id) = fields.read(object) else {
                    // A type that was named should have its object. With no version, it is counted.
                    return (!pattern.is_all()).then(|| Position::new(arrival.envelope.key, None));
                };
                let version = fields.read(version);
                let version =
                    version.and_then(|text| std::str::from_utf8(&text).ok()?.parse().ok());
                (Key::object(tenant, source, id), version)
            }
            Rule::Closure(locate) => {
                let (id, version) = locate(arrival)?;
                (Key::object(tenant, source, id), version)
            }
        };
        if let Some(rank) = &self.order.tie_breaker {
            version = version.map(|version| version.with_rank(rank(arrival)));
        }
        // An event that names no account gets a scope too, because a version with none would stand
        // in every account. A closure may have chosen a scope itself, and that is kept apart.
        if !self.scope.is_empty() {
            version = version.map(|version| {
                let parts = fields.read_all(&self.scope).chain([version.scope().to_vec().into()]);
                version.within(Key::within("object-scope", tenant, source, parts))
            });
        }
        Some(Position::new(object, version))
    }
}

fn patterns(named: Option<&[String]>, provider: &Provider) -> Result<Vec<Pattern>, ConfigError> {
    let (name, has_types) = (provider.name(), provider.event_type().is_some());
    let patterns: Vec<_> = match named {
        None if has_types => {
            return Err(ConfigError::new(format!(
                "the events of {name} have types, and an order that skips any of them can drop a \
                 payment; name those that are snapshots of the object by adding \
                 .types([\"thing.updated\"]) to the order, or .types([\"*\"]) if all are"
            )));
        }
        None => vec![Pattern::new("*")?],
        Some(named) => named.iter().map(|text| Pattern::new(text)).collect::<Result<_, _>>()?,
    };
    if patterns.is_empty() {
        return Err(ConfigError::new("the order's types are empty; name one, or remove the order"));
    }
    if !has_types && !patterns.iter().any(Pattern::is_all) {
        return Err(ConfigError::new(format!(
            "the events of {name} have no type, so the order's types match none; remove them"
        )));
    }
    Ok(patterns)
}
