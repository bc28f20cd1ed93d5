//! The limits of `docs/limits.md` as a user meets them, careless neighbours, and a host that runs long.

mod files;
mod growth;
mod neighbours;
mod offline;
mod rates;
mod reloads;
mod state;

use std::process::Command;

use crate::harness::*;

/// Runs `tholepin` with 2 GiB and a minute of processor time, so that a refusal which comes only after
/// the damage is done kills it. Gives its exit code and all that it printed.
#[track_caller]
fn capped(arguments: &[&str]) -> (i32, String) {
    let mut command = Command::new("sh");
    command.args(["-c", r#"ulimit -d 2097152 && ulimit -t 60 && exec "$@""#, "sh"]);
    let output = command.arg(tholepin().get_program()).args(arguments).output().unwrap();
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    (output.status.code().unwrap_or_else(|| panic!("it ended with {}: {text:.2000}", output.status)), text)
}

#[track_caller]
fn assert_refused((code, text): (i32, String), words: &str) {
    assert!(code == 1 && text.contains(words), "exit {code}, and no {words:?} in:\n{text:.2000}");
}

/// A guest of a few lines that runs `body` in each reconcile. Its config is its manifest.
fn tiny_module(fields: &str, body: &str) -> Module {
    let text = crate::sandbox::text(fields, &format!("(if (local.get $snapshot) (then {body}))"));
    Module::from_bytes(wat::parse_str(text).unwrap())
}

/// Shows that the plugin of [`mirror`] works, with an object of this name.
#[track_caller]
fn assert_mirrors(world: &World, name: &str) {
    world.create(&thing(name, json!({})));
    world.wait_for(CONFIG_MAP, name);
}
