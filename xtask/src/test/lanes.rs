//! Runs steps in their lanes. A step that fails stops no other.

use std::{
    collections::HashMap,
    panic::{self, AssertUnwindSafe},
    sync::OnceLock,
    thread,
    time::{Duration, Instant},
};

use anyhow::{Result, anyhow};

use super::step::{Lane, Output, Step};

pub struct Outcome {
    pub name: String,
    pub took: Duration,
    /// What the step printed, unless that was shown as it ran.
    pub printed: String,
    pub result: Result<()>,
}

/// Runs every step, and calls `on_end` as each one ends. The outcomes are in the order of the steps.
/// Output is shown live if all steps are in one lane.
pub fn run(steps: Vec<Step>, on_end: impl Fn(&Outcome) + Sync) -> Vec<Outcome> {
    let names: Vec<String> = steps.iter().map(|step| step.name.clone()).collect();
    let mut outcomes: HashMap<&str, OnceLock<Outcome>> =
        names.iter().map(|name| (name.as_str(), OnceLock::new())).collect();
    let mut lanes: HashMap<Lane, Vec<Step>> = HashMap::new();
    for step in steps {
        lanes.entry(step.lane).or_default().push(step);
    }
    let is_live = lanes.len() == 1;
    let run_lane = |lane: Vec<Step>| {
        for step in lane {
            for earlier in step.after.iter().filter_map(|name| outcomes.get(name)) {
                earlier.wait();
            }
            let slot = &outcomes[step.name.as_str()];
            on_end(slot.get_or_init(|| run_step(step, is_live)));
        }
    };
    thread::scope(|scope| {
        for lane in lanes.into_values() {
            scope.spawn(|| run_lane(lane));
        }
    });
    names.iter().filter_map(|name| outcomes.remove(name.as_str())?.into_inner()).collect()
}

fn run_step(step: Step, is_live: bool) -> Outcome {
    println!("==> {}", step.name);
    let (began, mut printed) = (Instant::now(), String::new());
    let run = || {
        let output = if is_live { Output::Live } else { Output::Buffered(tempfile::tempfile()?) };
        let result = (step.run)(&output);
        printed = output.into_text()?;
        result
    };
    // Another lane may be waiting for this step, so even a panic must give it an outcome.
    let result = panic::catch_unwind(AssertUnwindSafe(run)).unwrap_or_else(|_| Err(anyhow!("it panicked")));
    Outcome { name: step.name, took: began.elapsed(), printed, result }
}

#[cfg(test)]
mod tests {
    use std::{
        process::Command,
        sync::{Mutex, mpsc},
    };

    use super::*;

    #[test]
    fn lanes_run_side_by_side_and_keep_their_output_apart() {
        let (sender, receiver) = mpsc::channel();
        let steps = vec![
            Step::new("waits", Lane::Cargo, move |output| {
                receiver.recv_timeout(Duration::from_secs(60))?;
                output.run(Command::new("sh").args(["-c", "echo one; echo two >&2"]))
            }),
            Step::new("sends", Lane::Lints, move |output| {
                output.run(Command::new("sh").args(["-c", "echo three"]))?;
                Ok(sender.send(())?)
            }),
        ];

        let outcomes = run(steps, |outcome| assert!(outcome.result.is_ok()));

        assert_eq!([&outcomes[0].printed, &outcomes[1].printed], ["one\ntwo\n", "three\n"]);
    }

    #[test]
    fn a_step_follows_those_that_it_names_even_if_they_fail_or_are_left_out() {
        static ORDER: Mutex<Vec<&str>> = Mutex::new(Vec::new());
        let steps = vec![
            Step::new("test", Lane::Tests, |_| {
                ORDER.lock().unwrap().push("test");
                Ok(())
            })
            .after(&["build", "left-out"]),
            Step::new("build", Lane::Cargo, |output| {
                let result = output.run(&mut Command::new("false"));
                ORDER.lock().unwrap().push("build");
                result
            }),
        ];

        let outcomes = run(steps, |_| ());

        assert_eq!(*ORDER.lock().unwrap(), ["build", "test"]);
        assert!(outcomes[0].result.is_ok() && outcomes[1].result.is_err());
    }
}
