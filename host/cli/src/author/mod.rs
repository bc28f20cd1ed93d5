//! The subcommands for a plugin's author. They need the feature `tools`.

mod build;
mod codegen;
mod dev;
mod inspect;
mod module_source;
mod new;
mod plan;
mod pull;
mod push;
mod rbac;
mod replay;
mod test;

use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Run a plugin on a throwaway local cluster, and reload it on save
    Dev(dev::Args),
    /// Start a plugin in a new folder
    New(new::Args),
    /// Compile a plugin's folder to one module
    Build(build::Args),
    /// Make types from a CustomResourceDefinition
    Codegen(codegen::Args),
    /// Run a plugin's cases on its module, with no cluster
    Test(test::Args),
    /// Show what a module would do to a cluster, and change nothing
    Plan(plan::Args),
    /// Show a module's digest, size, contract version and manifest
    Inspect(inspect::Args),
    /// Print a plugin's ServiceAccount and minimal RBAC roles
    Rbac(rbac::Args),
    /// Publish a module to an OCI registry
    Push(push::Args),
    /// Save a module from an OCI registry
    Pull(pull::Args),
    /// Make a recorded reconcile again, offline
    Replay(replay::Args),
}

pub fn dispatch(command: Command) -> anyhow::Result<ExitCode> {
    match command {
        Command::Dev(args) => dev::run(args).map(|()| ExitCode::SUCCESS),
        Command::New(args) => new::run(args).map(|()| ExitCode::SUCCESS),
        Command::Build(args) => build::run(args).map(|()| ExitCode::SUCCESS),
        Command::Codegen(args) => codegen::run(args).map(|()| ExitCode::SUCCESS),
        Command::Test(args) => test::run(args),
        Command::Plan(args) => plan::run(args),
        Command::Inspect(args) => inspect::run(args),
        Command::Rbac(args) => rbac::run(args).map(|()| ExitCode::SUCCESS),
        Command::Push(args) => push::run(args).map(|()| ExitCode::SUCCESS),
        Command::Pull(args) => pull::run(args).map(|()| ExitCode::SUCCESS),
        Command::Replay(args) => replay::run(args),
    }
}
