//! The `tholepin` command.

fn main() -> std::process::ExitCode {
    tholepin::cli::main()
}
