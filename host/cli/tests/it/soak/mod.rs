//! The soak: every example plugin in one host, under random edits and random faults, and then a
//! check of what is left and of all that happened on the way. `cargo xtask soak` runs [`long_run`].
//!
//! | file | job |
//! |---|---|
//! | `stage` | the control plane, Neutron, their proxies and the host |
//! | `workload`, `strangers` | what users do; objects that are not the plugins' |
//! | `schedule`, `faults`, `tally` | what goes wrong, and when; how often that hit something |
//! | `history`, `checker` | every state that the cluster has had; the judgement |
//! | `proofs` | each clause of the checker can fail |

mod checker;
mod dice;
mod faults;
mod history;
mod objects;
mod proofs;
mod schedule;
mod stage;
mod strangers;
mod tally;
mod workload;

use std::time::Instant;

use checker::Finding;
use dice::Dice;
use faults::Faults;
use stage::Stage;
use tally::Tally;
use workload::Workload;

/// One seed, from an empty namespace to an empty namespace.
fn run(seed: u64, steps: usize) -> (Tally, Vec<Finding>) {
    let mut stage = Stage::for_faults();
    let mut workload = Workload::new(&stage);
    let mut faults = Faults::new(seed, steps);
    workload.populate(&mut Dice::new(seed, "population", 0));
    for step in 0..steps {
        faults.step(&mut stage, &mut workload, step);
    }
    let mut tally = faults.stop(&mut stage);
    workload.let_go();

    let findings = checker::judge(&mut stage, &mut workload, faults.time_to_notice());
    tally.note_work(&stage, &workload);
    if !findings.is_empty() {
        println!("seed {seed}: the host's log and the history are in {}", stage.save(seed).display());
    }
    (tally, findings)
}

/// Runs every seed, even after one has failed.
fn soak(seeds: std::ops::Range<u64>, steps: usize) -> Tally {
    let (mut total, mut failed) = (Tally::default(), Vec::new());
    for seed in seeds.clone() {
        let began = Instant::now();
        let (tally, findings) = run(seed, steps);
        let verdict = if findings.is_empty() { "ok" } else { "FAILED" };
        println!("seed {seed}: {verdict}, {} faults, {:.0?}", tally.faults(), began.elapsed());
        findings.iter().for_each(|finding| println!("  {finding}"));
        failed.extend((!findings.is_empty()).then_some(seed));
        total.absorb(tally);
    }
    println!("\n{} seeds of {steps} steps, {} failed\n{total}", seeds.count(), failed.len());
    assert!(
        failed.is_empty(),
        "these seeds failed: {failed:?}. To run one: cargo xtask soak --seed N --steps {steps}"
    );
    total
}

#[test]
fn short_run() {
    let tally = soak(1..2, 40);
    assert!(tally.faults() >= 20, "too few faults hit anything:\n{tally}");
}

#[test]
#[ignore = "long"]
fn long_run() {
    let setting = |name: &str, default: u64| {
        std::env::var(name)
            .map_or(default, |text| text.parse().unwrap_or_else(|_| panic!("{name} is not a number")))
    };
    let first = setting("THOLEPIN_SOAK_SEED", 1);
    let tally =
        soak(first..first + setting("THOLEPIN_SOAK_SEEDS", 3), setting("THOLEPIN_SOAK_STEPS", 400) as usize);
    assert!(tally.faults() > 0, "no fault hit anything");
}
