//! `cargo xtask test`: runs every step, carries on past a failure, and ends with each one's time.

use std::{process::Command, time::Instant};

use anyhow::{Result, ensure};
use tholepin_devkit::{
    language::{self, Check},
    process::run_visibly,
    repository::{self, Role},
    tools::{self, Tool},
};

use crate::{bench, demo, host};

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
    /// Also run the long tests: soaks, fuzzing and installs from nothing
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
        ensure!(exists, "there is no step {pattern}: `cargo xtask test --list` names them");
    }
    let any = |patterns: &[String], step: &Check| patterns.iter().any(|pattern| selects(pattern, &step.name));
    steps.retain(|step| (options.only.is_empty() || any(&options.only, step)) && !any(&options.skip, step));
    if options.list {
        steps.iter().for_each(|step| println!("{}", step.name));
        return Ok(());
    }

    let (start, mut report, mut failed) = (Instant::now(), String::new(), Vec::new());
    for step in steps {
        println!("\n==> {}", step.name);
        let began = Instant::now();
        let outcome = (step.run)();
        let verdict = if outcome.is_ok() { "ok" } else { "FAILED" };
        let line = format!("{verdict:<6} {:>7.1} s  {}\n", began.elapsed().as_secs_f64(), step.name);
        if let Err(error) = outcome {
            eprintln!("error: {error:#}");
            failed.push(step.name);
        }
        print!("{line}");
        report += &line;
    }
    println!("\n{report}{:>14.1} s  in all", start.elapsed().as_secs_f64());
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

/// The quick steps come first, and the plugins are built before any test waits for one.
fn steps(options: &Options) -> Vec<Check> {
    let mut steps = vec![Check::new("host/fmt", || {
        run_visibly(host::cargo_with("rustfmt", "fmt")?.args(["--all", "--check"]))
    })];
    steps.push(Check::new("host/deny", || deny("Cargo.toml", &[])));
    // The guests use only some of the licences and duplicates that the host does.
    let unused = ["--allow=license-not-encountered", "--allow=unmatched-skip", "--allow=unnecessary-skip"];
    steps.push(Check::new("plugins/deny", move || deny("plugins/Cargo.toml", &unused)));
    for language in language::ALL {
        let named = |check: Check| Check { name: format!("{}/{}", language.name(), check.name), ..check };
        steps.extend(language.checks().into_iter().map(named));
    }
    let mut test = host::cargo();
    test.args(["test", "--workspace", "--locked", "--no-fail-fast", "--"]);
    test.args(options.long.then_some("--include-ignored")).args(&options.test_arguments);
    steps.push(Check::new("host/clippy", || {
        let arguments = ["--workspace", "--all-targets", "--locked", "--", "--deny", "warnings"];
        run_visibly(host::cargo_with("clippy", "clippy")?.args(arguments))
    }));
    steps.extend(bench::check_peers());
    steps.extend([
        Check::new("host/build", || {
            run_visibly(host::cargo().args(["test", "--workspace", "--locked", "--no-run"]))
        }),
        Check::new("plugins/build", build_plugins),
        Check::new("plugins/cases", run_cases),
        Check::new("host/test", move || run_visibly(&mut test)),
        Check::new("demo", || demo::run(&demo::Options { once: true, all: true })),
        Check::new("bench", bench::check_rows),
    ]);
    steps
}

/// Checks a workspace's licences, duplicate versions and sources. Advisories would need the network.
fn deny(manifest: &str, flags: &[&str]) -> Result<()> {
    let tool = Tool::at(tools::conda("cargo-deny", &["cargo-deny=0.19"])?.join("bin/cargo-deny"));
    let mut command = tool.command();
    command.current_dir(repository::root()).args(["--locked", "--manifest-path", manifest, "check"]);
    command.arg("--config").arg(repository::root().join("deny.toml"));
    run_visibly(command.args(flags).args(["licenses", "bans", "sources"]))
}

fn build_plugins() -> Result<()> {
    for role in Role::ALL {
        for project in repository::projects(role)? {
            repository::plugin(&project.name)?;
        }
    }
    Ok(())
}

/// `tholepin test` on each example plugin that has cases.
fn run_cases() -> Result<()> {
    let daemon = host::daemon()?;
    for project in repository::projects(Role::Example)? {
        if project.dir.join("cases").is_dir() {
            let module = repository::plugin(&project.name)?;
            run_visibly(Command::new(&daemon).arg("test").arg(&project.dir).arg("--module").arg(module))?;
        }
    }
    Ok(())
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
