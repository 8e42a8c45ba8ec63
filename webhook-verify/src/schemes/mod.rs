//! The signing rules. Most providers need only [`HmacScheme`].

mod plain;

pub use self::plain::HmacScheme;
