//! The quick, fixed set of seeds, and the evidence that the checker has teeth.

use webhook_simulation::{Flaw, Totals, simulate};

const SEEDS: u64 = 200;

#[test]
fn every_promise_holds_under_every_kind_of_fault() {
    let mut totals = Totals::default();
    for seed in 0..SEEDS {
        let run = simulate(seed, None);
        assert_eq!(run.violations, [], "repeat it with: scripts/simulate --seed {seed}");
        totals += run.totals;
    }
    assert_eq!(totals.kinds().count(), 18, "some kind of step never happened:\n{totals}");
    for rare in ["copies of one event in both", "three events or more", "three calls or more"] {
        let is_common =
            totals.kinds().any(|(kind, seeds)| kind.ends_with(rare) && seeds > SEEDS / 5);
        assert!(is_common, "too few seeds have {rare}:\n{totals}");
    }
}

#[test]
fn a_seed_repeats_its_history() {
    for seed in 0..20 {
        let [first, second] = [(); 2].map(|()| simulate(seed, None));
        let parting = first.history().zip(second.history()).find(|(a, b)| a != b);
        assert!(first == second, "seed {seed} parts at {parting:?}");
    }
    assert!(simulate(1, None) != simulate(2, None));
}

/// The search ends at the first seed that shows the flaw, so it starts at one that has.
fn assert_caught(flaw: Flaw, from: u64, promise: &str, detail: &str) {
    let seeds = from..from + 10 * SEEDS;
    let mut violations = seeds.flat_map(|seed| simulate(seed, Some(flaw)).violations);
    assert!(violations.any(|found| found.promise == promise && found.detail.ends_with(detail)));
}

#[test]
fn acknowledging_before_the_commit_is_caught() {
    assert_caught(Flaw::AcknowledgeBeforeCommit, 0, "R3", "was lost");
}

#[test]
fn a_missing_fence_is_caught() {
    assert_caught(Flaw::NoFencing, 678, "R8", "with 2 ledger rows");
}

#[test]
fn marking_done_before_the_effect_is_caught() {
    assert_caught(Flaw::DoneBeforeEffect, 0, "R8", "is Done, with 0 ledger rows");
}
