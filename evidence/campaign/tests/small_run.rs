//! A small campaign with every kind of fault, and the evidence that its audit has teeth.

use std::process::Command;
use std::sync::Mutex;

/// Whether the audit was clean, and the report.
fn campaign(arguments: &[&str]) -> (bool, String) {
    // Each run is five processes or more, whose leases are short.
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _turn = ONE_AT_A_TIME.lock();
    let mut command = Command::new(env!("CARGO_BIN_EXE_webhook-campaign"));
    let output = command.args(["--events", "300"]).args(arguments).output().unwrap();
    let report = String::from_utf8(output.stdout).unwrap();
    assert!(report.contains("acknowledged"), "{}", String::from_utf8_lossy(&output.stderr));
    (output.status.success(), report)
}

fn assert_clean(stage: &str, kinds_of_fault: usize) {
    let (is_clean, report) = campaign(&[stage, "--faults", "0"]);
    assert!(is_clean && report.contains(" 0 lost"), "{report}");
    assert_eq!(report.lines().count(), 1 + kinds_of_fault, "{report}");
}

fn assert_caught(flaw: &str, harm: &str) {
    // A crash can fall in a moment when its node has no work.
    let is_caught = |_| {
        let (is_clean, report) = campaign(&["--plant", flaw, "--faults", "3"]);
        !is_clean && !report.contains(&format!(" 0 {harm}"))
    };
    assert!((0..5).any(is_caught));
}

#[test]
fn postgres_loses_and_repeats_nothing() {
    assert_clean("postgres", 8);
}

#[test]
fn sqlite_loses_and_repeats_nothing() {
    assert_clean("sqlite", 4);
}

#[test]
fn inline_mode_loses_nothing_on_redis() {
    assert_clean("redis", 6);
}

#[test]
fn inline_mode_loses_nothing_on_a_cluster() {
    assert_clean("cluster", 4);
}

#[test]
fn the_inbox_loses_nothing_on_redis() {
    assert_clean("redis-inbox", 7);
}

#[test]
fn acknowledging_before_the_commit_is_caught() {
    assert_caught("acknowledge-before-commit", "lost");
}

#[test]
fn a_missing_fence_is_caught() {
    assert_caught("no-fencing", "written twice");
}

#[test]
fn marking_done_before_the_effect_is_caught() {
    assert_caught("done-before-effect", "lost");
}
