//! The command line: one file for each subcommand. An error is one line, and exit code 1.

mod build;
mod codegen;
mod dev;
mod explain;
mod inspect;
mod leader_connection;
mod module_file;
mod new;
mod plan;
mod push;
mod rbac;
mod replay;
pub mod run;
mod status;
mod test;
mod uninstall;

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::Context;
use clap::{CommandFactory, Parser, Subcommand};
use tholepin_model::text;

/// One daemon that hosts many Kubernetes controllers, each a sandboxed WebAssembly plugin.
#[derive(Parser)]
#[command(name = "tholepin", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the daemon
    Run(run::Options),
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
    /// Print a plugin's service account and least roles
    Rbac(rbac::Args),
    /// Publish a module to an OCI registry
    Push(push::Args),
    /// Show what a host runs, its queues and its failing objects
    Status(status::Args),
    /// Show what triggered an object's last reconciles, what they read and what they wrote
    Explain(explain::Args),
    /// Make a recorded reconcile again, offline
    Replay(replay::Args),
    /// Retire a plugin, and remove its finalizers without its clean-up
    Uninstall(uninstall::Args),
    /// Print completions for a shell
    Completions { shell: clap_complete::Shell },
    /// The child process in which a module is compiled
    #[command(hide = true)]
    Compile {
        #[arg(allow_hyphen_values = true, trailing_var_arg = true)]
        arguments: Vec<OsString>,
    },
}

/// Runs an async command to its end.
pub fn block_on<T>(command: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    // A start with many plugins takes many threads for a moment, and each holds its stack while it stays.
    let mut threads = tokio::runtime::Builder::new_multi_thread();
    threads.enable_all().thread_keep_alive(std::time::Duration::from_secs(1));
    let runtime = threads.build().context("cannot start threads")?;
    let result = runtime.block_on(command);
    // A blocking task, such as a name lookup, must not hold up the exit.
    runtime.shutdown_background();
    result
}

fn dispatch(command: Command) -> anyhow::Result<ExitCode> {
    match command {
        Command::Run(options) => run::main(options),
        Command::Dev(args) => dev::run(args).map(|()| ExitCode::SUCCESS),
        Command::New(args) => new::run(args).map(|()| ExitCode::SUCCESS),
        Command::Build(args) => build::run(args).map(|()| ExitCode::SUCCESS),
        Command::Codegen(args) => codegen::run(args).map(|()| ExitCode::SUCCESS),
        Command::Test(args) => test::run(args),
        Command::Plan(args) => plan::run(args),
        Command::Inspect(args) => inspect::run(args),
        Command::Rbac(args) => rbac::run(args).map(|()| ExitCode::SUCCESS),
        Command::Push(args) => push::run(args).map(|()| ExitCode::SUCCESS),
        Command::Explain(args) => explain::run(args).map(|()| ExitCode::SUCCESS),
        Command::Replay(args) => replay::run(args),
        Command::Status(args) => status::run(args).map(|()| ExitCode::SUCCESS),
        Command::Uninstall(args) => uninstall::run(args).map(|()| ExitCode::SUCCESS),
        Command::Completions { shell } => {
            clap_complete::generate(shell, &mut Cli::command(), "tholepin", &mut std::io::stdout());
            Ok(ExitCode::SUCCESS)
        }
        Command::Compile { arguments } => Ok(tholepin_sandbox::compile_main(&arguments)),
    }
}

/// An error as it is printed. A compiler's report keeps its lines; nothing in it may steer the terminal.
fn report(error: &anyhow::Error) -> String {
    let message = format!("{error:#}");
    let lines: Vec<_> =
        message.lines().map(|line| text::printable(&line.replace('\t', "    ")).into_owned()).collect();
    format!("error: {}", lines.join("\n"))
}

/// The whole program.
pub fn main() -> ExitCode {
    let cli = Cli::try_parse().unwrap_or_else(|error| {
        // From `plan`, clap's exit code for a usage error would mean that there are changes.
        if error.use_stderr() && std::env::args_os().nth(1).is_some_and(|command| command == "plan") {
            let _ = error.print();
            std::process::exit(1);
        }
        error.exit()
    });
    dispatch(cli.command).unwrap_or_else(|error| {
        eprintln!("{}", report(&error));
        ExitCode::FAILURE
    })
}
