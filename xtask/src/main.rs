//! Builds, tests and demonstrates Tholepin. Each task installs what it needs.

mod bench;
mod build;
mod demo;
mod host;
mod package;
mod soak;
mod test;

use std::process::ExitCode;

use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "cargo xtask", about)]
enum Task {
    /// Make a release build of the daemon and every plugin, in target/dist
    Build,
    /// Make the OCI image, in target/dist, with no container engine
    Image,
    /// Make the release archive, in target/dist
    Package(package::Options),
    /// Run every formatter, linter, type checker and test
    Test(test::Options),
    /// Run the example plugins through random edits and faults, and check what is left
    Soak(soak::Options),
    /// Tour the example plugins on a throwaway local cluster
    Demo(demo::Options),
    /// Measure a release build beside controller-runtime, kube-rs and kopf
    Bench(bench::Options),
}

fn main() -> ExitCode {
    let outcome = match Task::parse() {
        Task::Build => build::run(),
        Task::Image => build::image(),
        Task::Package(options) => package::run(&options),
        Task::Test(options) => test::run(options),
        Task::Soak(options) => soak::run(&options),
        Task::Demo(options) => demo::run(&options),
        Task::Bench(options) => bench::measure(&options),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
