use std::time::Duration;

use webhook_core::time::{from_unix_micros, micros, to_unix_micros};

use crate::support::at;

#[test]
fn a_store_gets_no_wait_over_a_hundred_years() {
    assert_eq!(micros(Duration::from_millis(2)), 2_000);
    assert_eq!(micros(Duration::MAX), 3_153_600_000_000_000);
}

#[test]
fn a_stored_time_comes_back_on_either_side_of_1970() {
    let before = at(0) - Duration::from_micros(5);
    for (time, count) in [(at(2), 2_000_000), (at(0), 0), (before, -5)] {
        assert_eq!((to_unix_micros(time), from_unix_micros(count)), (count, time));
    }
}
