//! The campaign's events. Each is known by its number alone.

/// Neighbouring events are versions of one account, and go to different nodes, so they race.
const VERSIONS_PER_ACCOUNT: u32 = 4;

pub(crate) fn id(number: u32) -> String {
    format!("evt_{number}")
}

pub(crate) fn account(number: u32) -> u32 {
    number / VERSIONS_PER_ACCOUNT
}

/// The number is also the version.
pub(crate) fn payload(number: u32) -> String {
    format!(r#"{{"account":{},"number":{number}}}"#, account(number))
}

/// The type that only this node's endpoint subscribes to.
pub(crate) fn type_for(node: usize) -> String {
    format!("entry.{node}")
}

#[derive(serde::Deserialize)]
pub(crate) struct Payload {
    pub(crate) number: u32,
}

/// A receipt is a ledger row whose number is this much above its event's.
pub(crate) const RECEIPTS: u32 = 1 << 30;

/// Whether its handler leaves a receipt as a follow-up.
pub(crate) fn has_receipt(number: u32) -> bool {
    number % 5 == 4
}
