//! What an application does through the facade.

mod builder;
mod parts;
mod support;
mod traces;
