//! The `tholepin` binary under test.

use std::process::{Command, Stdio};

/// The daemon's command, with nothing of the environment that could point it at another cluster.
pub fn tholepin() -> Command {
    tholepin_under(&[])
}

pub(super) fn tholepin_under(wrapper: &[String]) -> Command {
    let mut words = wrapper.iter().map(String::as_str).chain([env!("CARGO_BIN_EXE_tholepin")]);
    let mut command = Command::new(words.next().unwrap());
    command.args(words);
    for (name, _) in std::env::vars_os() {
        let upper = name.to_string_lossy().to_uppercase();
        if upper.starts_with("KUBERNETES_") || upper.ends_with("_PROXY") || upper == "RUST_LOG" {
            command.env_remove(name);
        }
    }
    command.env("KUBECONFIG", "/dev/null").stdin(Stdio::null());
    command
}
