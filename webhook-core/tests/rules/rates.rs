use std::time::{Duration, UNIX_EPOCH};

use webhook_core::RateLimit;

#[test]
fn no_window_has_more_calls_than_the_limit_allows() {
    for per_second in [1, 2, 3, 7, 999, RateLimit::MAX] {
        let rate = RateLimit::per_second(per_second).unwrap();
        let (mut now, mut spent_until, mut leases) =
            (UNIX_EPOCH + Duration::from_hours(9), None, vec![]);
        for step in 0..400_u64 {
            // Uneven gaps, from none to over two seconds.
            now += Duration::from_micros(step.pow(3) % 1_009 * [1, 30, 2_500][step as usize % 3]);
            let calls = rate.allowance(spent_until, now);
            spent_until = Some(rate.spend(spent_until, now, calls));
            assert_eq!(rate.allowance(spent_until, now), 0);
            assert!(rate.allowance(spent_until, rate.opens_at(spent_until.unwrap())) > 0);
            leases.push((now, calls));
            let mut total = 0;
            for (at, calls) in leases.iter().rev() {
                total += calls;
                let seconds = now.duration_since(*at).unwrap().as_secs_f64();
                assert!(total as f64 <= f64::from(per_second) * (seconds + 1.0));
            }
        }
    }
}

#[test]
fn a_limit_out_of_range_is_refused_with_the_range() {
    assert_eq!(" 50 ".parse::<RateLimit>().unwrap().get(), 50);
    for text in ["0", "-1", "100001", "1.5", "", "fast"] {
        assert!(text.parse::<RateLimit>().unwrap_err().to_string().contains("from 1 to 100000"));
    }
}
