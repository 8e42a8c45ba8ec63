//! An arrival that is read from an application's own queue is written and read again unchanged.

#![no_main]

use webhook_core::Arrival;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Ok(arrival) = serde_json::from_slice::<Arrival>(input) else { return };
    let written = serde_json::to_vec(&arrival).unwrap();
    assert!(serde_json::from_slice::<Arrival>(&written).unwrap() == arrival);
});
