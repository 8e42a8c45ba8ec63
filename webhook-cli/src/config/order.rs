//! A source's `order`: the name of a ready-made one, or a table that describes one.

use std::fmt;

use serde::Deserialize;
use serde::de::value::MapAccessDeserializer;
use serde::de::{self, Deserializer, MapAccess, Visitor};
use webhook_kit::receive::Pattern;
use webhook_kit::{Field, Order, Provider, orders};

use super::{AtKey, Invalid};

pub(super) enum OrderConfig {
    Named(String),
    Described(Description),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Description {
    key: String,
    version: String,
    types: Option<Vec<String>>,
    #[serde(default)]
    scope: Vec<String>,
}

impl OrderConfig {
    pub(super) fn order(&self, provider: &Provider) -> Result<Order, Invalid> {
        match self {
            Self::Described(description) => description.order(provider),
            Self::Named(wanted) => {
                let found =
                    orders::of(provider).into_iter().find(|(name, _)| *name == wanted.trim());
                found.map(|(_, order)| order).ok_or_else(|| {
                    let problem = "this provider has no ready-made order of that name; write \
                                   order = { key = \"/id\", version = \"/version\", types = \
                                   [\"thing.updated\"] }";
                    Invalid::new("order", format!("{problem}{}", ready_made(provider)))
                })
            }
        }
    }
}

impl Description {
    fn order(&self, provider: &Provider) -> Result<Order, Invalid> {
        let key = pointer(&self.key).at("order.key")?;
        let version = pointer(&self.version).at("order.version")?;
        let mut scope = Vec::new();
        for (index, text) in self.scope.iter().enumerate() {
            scope.push(Field::json(pointer(text).at(format!("order.scope[{index}]"))?));
        }
        let order = Order::by_pointers(key, version).scope(scope);
        match &self.types {
            Some(types) => {
                for (index, text) in types.iter().enumerate() {
                    Pattern::new(text).at(format!("order.types[{index}]"))?;
                }
                Ok(order.types(types))
            }
            // The library refuses this too, but the remedy that it names is Rust.
            None if provider.event_type().is_some() => {
                let problem = "this source's events have types, and an order that skips any of \
                               them can drop a payment; name those that are snapshots of the \
                               object by adding types = [\"thing.updated\"] to the order, or \
                               types = [\"*\"] if all are";
                Err(Invalid::new("order.types", format!("{problem}{}", ready_made(provider))))
            }
            None => Ok(order),
        }
    }
}

/// The end of a message, which offers the provider's ready-made orders if it has any.
fn ready_made(provider: &Provider) -> String {
    let offer = |(name, _)| format!(", or write order = \"{name}\"");
    orders::of(provider).into_iter().map(offer).collect()
}

// The library checks this as well, but its error quotes the value.
fn pointer(text: &str) -> Result<&str, &'static str> {
    let pointer = Some(text.trim()).filter(|text| text.starts_with('/'));
    pointer.ok_or("must be a JSON pointer, such as \"/data/id\"")
}

// Written by hand, because an untagged enum would not say which key of the table is wrong.
impl<'de> Deserialize<'de> for OrderConfig {
    fn deserialize<D: Deserializer<'de>>(reader: D) -> Result<Self, D::Error> {
        reader.deserialize_any(NameOrTable)
    }
}

struct NameOrTable;

impl<'de> Visitor<'de> for NameOrTable {
    type Value = OrderConfig;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a name, or a table: { key = \"/id\", version = \"/version\", types = [...] }")
    }

    fn visit_str<E: de::Error>(self, name: &str) -> Result<OrderConfig, E> {
        Ok(OrderConfig::Named(name.to_owned()))
    }

    fn visit_map<A: MapAccess<'de>>(self, table: A) -> Result<OrderConfig, A::Error> {
        Description::deserialize(MapAccessDeserializer::new(table)).map(OrderConfig::Described)
    }
}
