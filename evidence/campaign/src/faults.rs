//! The faults that every stage has, and the order in which a stage's faults strike.

use std::collections::BTreeMap;
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Context, Result};
use rustix::process::Signal;
use webhook_kit::testkit::servers::Proxy;

use crate::fleet::Fleet;
use crate::load::Load;
use crate::setup::{LEASE, NODES, Plan};

/// It gets the fleet and a random node, and returns once it has undone its damage.
type Strike<'a> = Box<dyn FnMut(&mut Fleet, usize) -> Result<()> + 'a>;

pub(crate) struct Fault<'a> {
    name: &'static str,
    /// How often it is drawn, compared with the others.
    weight: usize,
    strike: Strike<'a>,
}

impl<'a> Fault<'a> {
    pub(crate) fn new(
        name: &'static str,
        weight: usize,
        strike: impl FnMut(&mut Fleet, usize) -> Result<()> + 'a,
    ) -> Self {
        Self { name, weight, strike: Box::new(strike) }
    }
}

/// Lets a fault last, or spaces faults out, for up to this many milliseconds.
pub(crate) fn linger(most: u64) {
    sleep(Duration::from_millis(fastrand::u64(most / 4..=most)));
}

pub(crate) fn on_processes<'a>() -> Vec<Fault<'a>> {
    vec![
        Fault::new("kill -9", 12, |fleet, node| {
            fleet.kill(node)?;
            linger(500);
            fleet.start(node, 0)
        }),
        Fault::new("SIGSTOP past a lease", 4, |fleet, node| {
            fleet.signal(node, Signal::STOP)?;
            sleep(LEASE * 3 / 2);
            fleet.signal(node, Signal::CONT)
        }),
        Fault::new("a clock that is an hour wrong", 2, |fleet, node| {
            fleet.start(node, if fastrand::bool() { 1 } else { -1 })?;
            sleep(LEASE);
            fleet.start(node, 0)
        }),
    ]
}

pub(crate) fn on_connections(proxies: &[Proxy; NODES]) -> [Fault<'_>; 2] {
    let cut = |name, drop_traffic: fn(&Proxy)| {
        Fault::new(name, 6, move |_, node| {
            drop_traffic(&proxies[node]);
            linger(600);
            proxies[node].cut();
            proxies[node].restore();
            Ok(())
        })
    };
    [
        cut("connections cut before a commit", Proxy::silence),
        cut("connections cut after a commit", Proxy::lose_replies),
    ]
}

/// Strikes with each kind once, and then at random until the plan has enough. Faults are spread
/// over the load's events, and each waits until work is flowing again.
pub(crate) fn inflict(
    mut faults: Vec<Fault<'_>>,
    plan: &Plan,
    fleet: &mut Fleet,
    load: &Load,
) -> Result<BTreeMap<&'static str, usize>> {
    let tickets: Vec<_> = (0..faults.len()).flat_map(|i| vec![i; faults[i].weight]).collect();
    let mut order: Vec<_> = (0..faults.len()).collect();
    order.resize_with(plan.faults.max(faults.len()), || tickets[fastrand::usize(..tickets.len())]);
    fastrand::shuffle(&mut order);

    let mut struck = BTreeMap::new();
    for (done, &index) in order.iter().enumerate() {
        let Fault { name, strike, .. } = &mut faults[index];
        let events = load.wait_for_share(done, order.len())?;
        linger(300);
        plan.say(format_args!(
            "fault {} of {}, after {events} events: {name}",
            done + 1,
            order.len()
        ));
        strike(fleet, fastrand::usize(..NODES)).context(*name)?;
        *struck.entry(*name).or_default() += 1;
    }
    Ok(struck)
}
