//! `cargo xtask test`: runs every step, carries on past a failure, and ends with each one's time.

mod clippy;
mod go;
mod imports;
mod lanes;
mod peers;
mod python;
mod report;
mod rust;
mod step;
mod typescript;
mod workspace;

use std::{env, process::Command, time::Instant};

use anyhow::{Result, ensure};
use tholepin_devkit::{control_plane, language::Language};
use xtask::{neutron, repository};

use self::step::{Lane, Step};
use crate::host;

#[derive(clap::Args)]
pub struct Options {
    /// Run only these steps, or those in these groups: `python`, `host/clippy`, `fmt`
    #[arg(value_name = "STEP")]
    only: Vec<String>,
    /// Leave out this step or group
    #[arg(long, value_name = "STEP")]
    skip: Vec<String>,
    /// Print the steps instead of running them
    #[arg(long)]
    list: bool,
    /// Also run the long tests and steps: soaks, fuzzing, more new plugins, the demo and the benchmark
    #[arg(long)]
    long: bool,
    /// Arguments for the host's test binaries, such as a part of a test's name
    #[arg(last = true, value_name = "ARGUMENT")]
    test_arguments: Vec<String>,
}

pub fn run(options: Options) -> Result<()> {
    let mut steps = steps(&options);
    for pattern in options.only.iter().chain(&options.skip) {
        let exists = steps.iter().any(|step| selects(pattern, &step.name));
        ensure!(exists, "there is no step {pattern}: `cargo xtask test --list --long` names them");
    }
    let any = |patterns: &[String], step: &Step| patterns.iter().any(|pattern| selects(pattern, &step.name));
    steps.retain(|step| {
        let is_wanted =
            if options.only.is_empty() { options.long || !step.is_long } else { any(&options.only, step) };
        is_wanted && !any(&options.skip, step)
    });
    if options.list {
        steps.iter().for_each(|step| println!("{}", step.name));
        return Ok(());
    }

    let start = Instant::now();
    let outcomes = lanes::run(steps, report::step_ended);
    report::summary(&outcomes, start.elapsed());
    let failed: Vec<&str> =
        outcomes.iter().filter(|it| it.result.is_err()).map(|it| it.name.as_str()).collect();
    ensure!(
        failed.is_empty(),
        "not every step passed. To run those again: cargo xtask test {}",
        failed.join(" ")
    );
    Ok(())
}

fn selects(pattern: &str, name: &str) -> bool {
    pattern == name || name.split('/').any(|part| part == pattern)
}

/// Each lane runs its steps in this order. Cargo first builds what the integration tests need, so
/// that the other steps have the processors while those tests wait.
fn steps(options: &Options) -> Vec<Step> {
    let runs = |name: &str| {
        let any = |patterns: &[String]| patterns.iter().any(|pattern| selects(pattern, name));
        (options.only.is_empty() || any(&options.only)) && !any(&options.skip)
    };
    let lints = runs("host/clippy");
    let mut steps = vec![
        workspace::build(lints),
        workspace::clippy(),
        Step::new("servers", Lane::Tests, |_| {
            control_plane::kubectl().and_then(|_| neutron::install()).map(drop)
        }),
        build_plugins(Language::Go, options.long),
        build_plugins(Language::Python, options.long),
        build_plugins(Language::TypeScript, options.long),
        build_plugins(Language::Rust, options.long),
        Step::new("imports", Lane::Lints, |_| imports::check(repository::root())),
    ];
    steps.extend(rust::steps(runs("rust/clippy")));
    for group in [workspace::lints, go::steps, python::steps, typescript::steps, peers::steps] {
        steps.extend(group());
    }
    steps.extend([
        workspace::test(options.long, lints, options.test_arguments.clone())
            .after(&["host/build", "host/clippy"]),
        Step::new("demo", Lane::Tests, |output| {
            output.run(Command::new(env::current_exe()?).args(["demo", "--once", "--all"]))
        })
        .long(),
        Step::new("bench", Lane::Tests, |output| {
            output.run(Command::new(host::bench()?).args(["--tiny", "--only-tholepin"]))
        })
        .long(),
    ]);
    steps
}

/// Builds this repository's plugins in one language, so that no test has to wait for one.
fn build_plugins(language: Language, long: bool) -> Step {
    Step::new(format!("{}/build", language.name()), Lane::Tests, move |_| {
        let mut projects = repository::projects_in(language)?;
        projects.retain(|project| long || !repository::is_interpreted_example(project));
        projects.iter().try_for_each(|project| project.build().map(drop))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_step_is_selected_by_its_name_or_either_half() {
        for pattern in ["host/fmt", "host", "fmt"] {
            assert!(selects(pattern, "host/fmt"));
        }
        assert!(!selects("fmt", "go/gofmt") && !selects("host/test", "host/fmt"));
    }
}
