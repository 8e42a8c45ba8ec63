//! Values that travel as text, each with its check and its schema side by side.

use std::time::{SystemTime, UNIX_EPOCH};

use jiff::Timestamp;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use utoipa::openapi::{KnownFormat, ObjectBuilder, RefOr, Schema, SchemaFormat, Type};
use utoipa::{PartialSchema, ToSchema};
use webhook_core::store::{EventState, Page, Tenants};
use webhook_core::time::{from_unix_micros, to_unix_micros};
use webhook_core::{Channel, DeliveryState, EventType, SourceName, Tenant};

use crate::admin::operations::Cursor;

macro_rules! text_value {
    ($name:ident($inner:ty), $parse:expr, $schema:expr) => {
        pub(crate) struct $name(pub(crate) $inner);

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                $parse(String::deserialize(from)?.as_str()).map(Self).map_err(de::Error::custom)
            }
        }

        impl PartialSchema for $name {
            fn schema() -> RefOr<Schema> {
                $schema.into()
            }
        }

        impl ToSchema for $name {}
    };
}

fn string() -> ObjectBuilder {
    ObjectBuilder::new().schema_type(Type::String)
}

text_value!(
    Time(SystemTime),
    parse_time,
    string().format(Some(SchemaFormat::KnownFormat(KnownFormat::DateTime)))
);

/// No record is older than 1970, and not every store can hold an earlier time.
pub(crate) fn parse_time(text: &str) -> Result<SystemTime, &'static str> {
    let time: Timestamp = text.parse().map_err(
        |_| "a time must be like 2030-01-31T09:00:00Z; in a query, write an offset's + as %2B",
    )?;
    Ok(from_unix_micros(time.as_microsecond()).max(UNIX_EPOCH))
}

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let time = Timestamp::from_microsecond(to_unix_micros(self.0));
        to.collect_str(&time.unwrap_or(Timestamp::MAX))
    }
}

text_value!(
    Limit(usize),
    |text: &str| {
        let limit = text.parse().ok().filter(|limit| (1..=Page::MAX_LIMIT).contains(limit));
        limit.ok_or_else(|| format!("it must be a whole number from 1 to {}", Page::MAX_LIMIT))
    },
    ObjectBuilder::new().schema_type(Type::Integer).minimum(Some(1)).maximum(Some(Page::MAX_LIMIT))
);

text_value!(
    PageCursor(Cursor),
    str::parse::<Cursor>,
    string().pattern(Some("^[0-7][0-9a-f]{15}$"))
);

text_value!(
    TenantFilter(Tenant),
    |name: &str| if name.is_empty() { Ok(Tenant::default()) } else { Tenant::new(name) },
    string().max_length(Some(255)).pattern(Some(r"^[^\x00-\x1f\x7f-\x9f]*$"))
);

/// The tenant that a filter names, or else all that the caller may see.
pub(super) fn tenants(filter: Option<TenantFilter>) -> Tenants {
    filter.map_or(Tenants::All, |named| Tenants::One(named.0))
}

text_value!(
    Source(SourceName),
    SourceName::new,
    string().pattern(Some(r"^[A-Za-z0-9_-]{1,64}(\.[A-Za-z0-9_-]{1,64})?$"))
);

text_value!(
    TypeName(EventType),
    EventType::new,
    string().pattern(Some(r"^[^\s\x00-\x1f\x7f-\x9f]{1,255}$"))
);

text_value!(
    ChannelName(Channel),
    Channel::new,
    string().pattern(Some("^[A-Za-z0-9_.:/+@-]{1,128}$"))
);

text_value!(
    Uid(String),
    |text: &str| (!text.contains(char::is_control))
        .then(|| text.to_owned())
        .ok_or("it has a control character"),
    string().pattern(Some(r"^[^\x00-\x1f\x7f-\x9f]*$"))
);

macro_rules! state_value {
    ($name:ident($inner:ident): $($state:ident),+) => {
        text_value!(
            $name($inner),
            |name| $inner::from_name(name).ok_or_else(|| {
                format!("it must be one of {}", [$($inner::$state.as_str()),+].join(", "))
            }),
            string().enum_values(Some([$($inner::$state.as_str()),+]))
        );

        impl Serialize for $name {
            fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
                to.serialize_str(self.0.as_str())
            }
        }
    };
}

state_value!(DeliveryStateName(DeliveryState): Pending, Delivered, Failed, Skipped);
state_value!(EventStateName(EventState): Pending, Done, Stale, Ignored, Dead, Dismissed);
