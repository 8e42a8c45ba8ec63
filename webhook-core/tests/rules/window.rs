use std::time::Duration;

use proptest::prelude::*;
use webhook_core::{ReplayWindow, Request, VerifyError};

use crate::support::{SECRET, at, receive, seeded, source};

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_time_passes_exactly_when_it_is_within_the_tolerance(signed in 0..20_u64, now in 0..20_u64, tolerance in 0..10_u64) {
        let distance = Duration::from_secs(signed.abs_diff(now));
        let expected = match signed.abs_diff(now) > tolerance {
            false => Ok(()),
            true if signed < now => Err(VerifyError::TooOld { age: distance }),
            true => Err(VerifyError::TooNew { ahead: distance }),
        };
        let window = ReplayWindow::new(Duration::from_secs(tolerance));
        prop_assert_eq!(window.check(at(signed), at(now)), expected);
    }
}

#[test]
fn the_window_applies_after_the_signature() {
    let result = |source, proof, now| {
        let refusal = receive(source, &Request::new(&[("x-proof", proof)], b""), now).err();
        refusal.map(|refusal| refusal.to_string()).unwrap_or_default()
    };
    let (usual, endless) = (source(), source().window(ReplayWindow::new(Duration::MAX)));
    assert_eq!([result(&usual, SECRET, 700), result(&usual, SECRET, 1300)], ["", ""]);
    assert!(result(&usual, SECRET, 1301).contains("301 s ago"));
    assert!(result(&usual, "wrong", 1301).contains("no signature matches"));
    assert_eq!(result(&endless, SECRET, 1 << 40), "");
}
