use std::time::{Duration, Instant};

use webhook_core::fair::{Demand, Job, Load, Scheduler};

type Lane = (u32, u32);

const SIZE: Load = Load { slots: 256, bytes: 128 << 20 };

fn backlog(lane: Lane) -> Demand<u32, u32> {
    Demand { lane, due: usize::MAX, concurrency: 16, is_failing: false }
}

fn tenant(name: u32, endpoints: u32) -> Vec<Demand<u32, u32>> {
    (0..endpoints).map(|endpoint| backlog((name, endpoint))).collect()
}

/// Starts all that may start, and tells how many that was for each demand.
fn fill(scheduler: &mut Scheduler<u32, u32>, demands: &[Demand<u32, u32>]) -> Vec<usize> {
    let mut counts = vec![0; demands.len()];
    for (index, count) in scheduler.share(demands, usize::MAX).quotas {
        let Demand { lane, is_failing, .. } = demands[index];
        (0..count).for_each(|_| scheduler.start(&Job { lane, bytes: 1, is_failing }));
        counts[index] = count;
    }
    counts
}

fn started(scheduler: &mut Scheduler<u32, u32>, demands: &[Demand<u32, u32>]) -> usize {
    fill(scheduler, demands).iter().sum()
}

fn succeed(scheduler: &mut Scheduler<u32, u32>, lane: Lane) {
    scheduler.end(&Job { lane, bytes: 1, is_failing: false }, true);
}

#[test]
fn tenants_share_first_and_then_their_endpoints() {
    let mut scheduler = Scheduler::for_tenants(SIZE, Instant::now());
    let counts = fill(&mut scheduler, &[tenant(0, 1_000), tenant(1, 2), tenant(2, 200)].concat());
    assert_eq!(counts[1_000..1_002], [16, 16]);
    assert_eq!([&counts[..1_000], &counts[1_002..]].map(|own| own.iter().sum::<usize>()), [80, 80]);
    assert!(counts[..1_000].iter().all(|count| *count <= 1));
}

#[test]
fn the_reserve_outlasts_sixty_four_tenants_that_hang_or_thirty_two_that_were_busy() {
    for (was_moving, outlasted) in [(false, 64), (true, 32)] {
        let mut scheduler = Scheduler::for_tenants(SIZE, Instant::now());
        started(&mut scheduler, &tenant(0, 1_000));
        if was_moving {
            succeed(&mut scheduler, (0, 0));
            assert_eq!(started(&mut scheduler, &tenant(0, 1_000)), 33, "a lone tenant has 7/8");
        }
        assert!((1..=outlasted).all(|name| started(&mut scheduler, &tenant(name, 20)) == 1));
        assert_eq!(scheduler.free_slots(false), 0);
    }
}

#[test]
fn the_reserve_of_a_tenant_outlasts_thirty_four_of_its_endpoints() {
    let mut scheduler = Scheduler::for_tenants(SIZE, Instant::now());
    let served =
        (0..99).take_while(|&endpoint| started(&mut scheduler, &[backlog((0, endpoint))]) > 0);
    assert_eq!(served.count(), 35);
}

#[test]
fn it_outlasts_eleven_of_them_that_were_busy() {
    let now = Instant::now();
    let quiet_one_gets = |busy| {
        let mut scheduler = Scheduler::for_tenants(SIZE, now);
        started(&mut scheduler, &tenant(0, busy));
        (0..busy).for_each(|endpoint| succeed(&mut scheduler, (0, endpoint)));
        started(&mut scheduler, &tenant(0, busy));
        scheduler.advance(now + Duration::from_secs(2));
        started(&mut scheduler, &[backlog((0, busy))]).min(1)
    };
    assert_eq!([11, 12].map(quiet_one_gets), [1, 0]);
}

#[test]
fn a_neighbour_earns_more_of_the_reserve_while_its_calls_succeed() {
    let now = Instant::now();
    let mut scheduler = Scheduler::for_tenants(SIZE, now);
    started(&mut scheduler, &tenant(0, 1_000));
    assert_eq!(started(&mut scheduler, &tenant(1, 99)), 1);
    succeed(&mut scheduler, (1, 0));
    succeed(&mut scheduler, (0, 0));
    assert_eq!(started(&mut scheduler, &tenant(0, 1_000)), 1, "it is not alone");

    let mut later = scheduler.clone();
    later.advance(now + Duration::from_secs(2));
    assert_eq!([&mut scheduler, &mut later].map(|it| started(it, &tenant(1, 99))), [16, 1]);
}

#[test]
fn failing_endpoints_get_half_the_slots_and_share_those_fairly() {
    let failing = |name, endpoints| {
        Vec::from_iter(
            tenant(name, endpoints).into_iter().map(|it| Demand { is_failing: true, ..it }),
        )
    };
    let mut scheduler = Scheduler::for_tenants(SIZE, Instant::now());
    assert_eq!(started(&mut scheduler, &failing(0, 1_000)), 96);
    assert_eq!(Vec::from_iter(scheduler.full_groups(true)), [&0]);
    assert_eq!(scheduler.full_groups(false).count(), 0);
    assert_eq!((1..999).map(|name| started(&mut scheduler, &failing(name, 1))).sum::<usize>(), 32);
    assert_eq!([true, false].map(|is_failing| scheduler.free_slots(is_failing)), [0, 128]);
}

#[test]
fn large_payloads_leave_bytes_for_a_quiet_lane() {
    let mut scheduler = Scheduler::for_sources(SIZE, 3, Instant::now());
    assert_eq!(scheduler.share(&tenant(0, 1), 9).max_bytes, 96 << 20);
    scheduler.start(&Job { lane: (0, 0), bytes: 100 << 20, is_failing: false });
    let shares = scheduler.share(&[backlog((0, 0)), backlog((1, 0))], 9);
    assert_eq!((shares.quotas, shares.max_bytes), (vec![(1, 1)], 28 << 20));
}

#[test]
fn nothing_is_kept_for_sources_that_do_not_exist() {
    let all = [Demand { concurrency: usize::MAX, ..backlog((0, 0)) }];
    for (slots, sources, at_first, once_moving) in [(64, 1, 64, 64), (64, 2, 48, 63), (1, 9, 1, 1)]
    {
        let mut scheduler = Scheduler::for_sources(Load { slots, ..SIZE }, sources, Instant::now());
        assert_eq!(started(&mut scheduler, &all), at_first);
        succeed(&mut scheduler, (0, 0));
        assert_eq!(at_first - 1 + started(&mut scheduler, &all), once_moving);
    }
}
