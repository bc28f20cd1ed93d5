//! The command line: one file for each subcommand. An error is one line, and exit code 1.

mod allocator;
#[cfg(feature = "tools")]
mod author;
mod explain;
mod finalizers;
mod leader_connection;
mod logs;
mod peer;
mod rollback;
mod run;
mod shell;
mod status;
mod uninstall;

use std::ffi::OsString;
use std::process::ExitCode;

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
    Run(Box<run::Args>),
    #[cfg(feature = "tools")]
    #[command(flatten)]
    Author(author::Command),
    /// Show what a host runs, its queues and its failing objects
    Status(status::Args),
    /// Show what triggered an object's last reconciles, what they read and wrote, and what webhooks denied
    Explain(explain::Args),
    /// Show a plugin's latest log lines
    Logs(logs::Args),
    /// Return a plugin to its version before, after showing what that would delete
    Rollback(rollback::Args),
    /// Count the objects that could not be deleted if the hosts were gone
    Finalizers(finalizers::Args),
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

fn dispatch(command: Command) -> anyhow::Result<ExitCode> {
    match command {
        Command::Run(args) => run::run(*args).map(|()| ExitCode::SUCCESS),
        #[cfg(feature = "tools")]
        Command::Author(command) => author::dispatch(command),
        Command::Explain(args) => explain::run(args).map(|()| ExitCode::SUCCESS),
        Command::Status(args) => status::run(args).map(|()| ExitCode::SUCCESS),
        Command::Logs(args) => logs::run(args).map(|()| ExitCode::SUCCESS),
        Command::Rollback(args) => rollback::run(args).map(|()| ExitCode::SUCCESS),
        Command::Finalizers(args) => finalizers::run(args),
        Command::Uninstall(args) => uninstall::run(args).map(|()| ExitCode::SUCCESS),
        Command::Completions { shell } => {
            clap_complete::generate(shell, &mut Cli::command(), "tholepin", &mut std::io::stdout());
            Ok(ExitCode::SUCCESS)
        }
        Command::Compile { arguments } => Ok(tholepin_sandbox::compile_main(&arguments)),
    }
}

fn main() -> ExitCode {
    let cli = Cli::try_parse().unwrap_or_else(|error| {
        // From `plan`, clap's exit code for a usage error would mean that there are changes.
        if error.use_stderr() && std::env::args_os().nth(1).is_some_and(|command| command == "plan") {
            let _ = error.print();
            std::process::exit(1);
        }
        error.exit()
    });
    dispatch(cli.command).unwrap_or_else(|error| {
        eprintln!("{}", text::error_report(&error));
        ExitCode::FAILURE
    })
}
