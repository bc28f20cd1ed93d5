//! A Rust author's way. Every plugin here shares the guests' target folder, so only its own crate is compiled.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use tholepin_devkit::{language, process};
use xtask::repository;

use crate::authoring::{Authored, existing_kind_is_reconciled, new_plugin_reconciles};
use crate::harness::*;

/// The native tests of a plugin, which is given a name of its own in the shared target folder.
#[track_caller]
fn unit_tests_pass(plugin: &Authored, name: &str) {
    plugin.edit("Cargo.toml", "name = \"greeter\"", &format!("name = \"{name}\""));
    let mut cargo = language::rust::cargo(&plugin.dir, Some(&repository::guest_target_dir())).unwrap();
    let printed = process::run(cargo.args(["test", "--lib"])).unwrap_or_else(|error| panic!("{error:#}"));
    assert!(printed.contains("test result: ok") && !printed.contains(" 0 passed"), "{printed}");
}

#[track_caller]
fn build_fails_with(plugin: &Authored, parts: &[&str]) {
    let printed = plugin.fails(&["build"]);
    assert!(parts.iter().all(|part| printed.contains(part)), "not all of {parts:?} are in:\n{printed}");
}

fn depend_on(plugin: &Authored, line: &str) {
    plugin.edit("Cargo.toml", "[dependencies]\n", &format!("[dependencies]\n{line}\n"));
}

#[test]
fn new_plugin_reconciles_its_example() {
    new_plugin_reconciles("rust");
}

#[test]
#[ignore = "long"]
fn new_plugin_passes_its_own_tests() {
    unit_tests_pass(&new_plugin_reconciles("rust"), "new-kind");
}

#[test]
#[ignore = "long"]
fn plugin_for_an_existing_kind_reconciles_and_passes_its_own_tests() {
    let plugin = existing_kind_is_reconciled("rust");
    plugin.succeeds(&["test"]);
    unit_tests_pass(&plugin, "existing-kind");
}

#[test]
#[ignore = "long"]
fn plugin_for_a_kind_without_types_passes_its_cases() {
    let plugin =
        Authored::new("rust", &["--existing", "--api-version", "example.com/v1", "--kind", "Widget"]);
    plugin.succeeds(&["build"]);
    plugin.succeeds(&["test"]);
}

#[test]
fn mistakes_in_the_code_name_their_place() {
    let plugin = Authored::new("rust", &[]);
    let good = plugin.read("src/lib.rs");
    let line = 1 + good.lines().position(|line| line.contains("message.is_empty()")).unwrap();
    let place = format!("src/lib.rs:{line}");

    plugin.edit("src/lib.rs", "message.is_empty()", "mesage.is_empty()");
    build_fails_with(&plugin, &["no field `mesage`", &place]);

    plugin.write("src/lib.rs", good.replace("message.is_empty()", "message.is_empty() = = 1"));
    build_fails_with(&plugin, &["expected expression", &place]);

    plugin.write("src/lib.rs", good.replace("plugin!(describe);", ""));
    build_fails_with(&plugin, &["exports no plugin", "plugin!(describe)"]);

    plugin.edit("Cargo.toml", "crate-type = [\"cdylib\"]", "");
    build_fails_with(&plugin, &["Cargo.toml builds no module", "cdylib"]);
}

#[test]
#[ignore = "long"]
fn ordinary_dependency_works_and_the_system_clock_says_what_to_use() {
    let plugin = Authored::new("rust", &[]);
    depend_on(&plugin, "rand = \"0.10\"");
    let draws = "assert_ne!(rand::random::<u128>(), rand::random::<u128>());";
    plugin.edit("src/lib.rs", "    plan.status(", &format!("    {draws}\n    plan.status("));
    plugin.succeeds(&["build"]);
    plugin.succeeds(&["test"]);

    plugin.edit("src/lib.rs", draws, "std::time::SystemTime::now();");
    plugin.succeeds(&["build"]);
    let printed = plugin.fails(&["test"]);
    assert!(printed.contains("use snapshot.now()"), "{printed}");
}

#[test]
#[ignore = "long"]
fn crate_that_needs_sockets_says_what_to_use() {
    let plugin = Authored::new("rust", &[]);
    depend_on(&plugin, "socket2 = \"0.6\"");
    build_fails_with(&plugin, &["The crate `socket2` needs sockets", "snapshot.fetch"]);
}

#[test]
#[ignore = "long"]
fn generated_types_compile_and_lose_nothing() {
    let text = json!({"type": "string"});
    let spec = json!({
        "type": "object",
        "required": ["ratio", "mode"],
        "properties": {
            "ratio": {"type": "number"},
            "mode": {"type": "string", "enum": ["", "read-only", "ReadOnly", "Self", "Other", "1"]},
            "modes": {"type": "array", "items": {"type": "string", "enum": ["a"]}},
            "type": text, "self": text, "a-b": text, "aB": text, "other": text, "$ref": text,
            "port": {"x-kubernetes-int-or-string": true},
            "count": {"type": "integer", "description": "Two lines,\r\nwith */ and \u{202e}."},
            "free": {"type": "object", "x-kubernetes-preserve-unknown-fields": true},
            "parts": {"type": "object", "additionalProperties": {"type": "object", "properties": {"x": text}}},
        },
    });
    let mut crd = THING.crd();
    crd["spec"]["names"]["kind"] = json!("Snapshot");
    crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"] =
        json!({"type": "object", "required": ["spec"], "properties": {"spec": spec}});
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, crd.to_string()).unwrap();
    let plugin = Authored::new("rust", &["--crd", file.path().to_str().unwrap()]);
    let object = json!({
        "apiVersion": "example.com/v1", "kind": "Snapshot", "metadata": {"name": "a"}, "later": true,
        "spec": {
            "ratio": 1, "mode": "read-only", "modes": ["a", "new"], "type": "t", "self": "s", "a-b": "1", "aB": "2",
            "other": "o", "$ref": "r", "port": 80, "count": 9_007_199_254_740_993_u64, "free": {"one": 1.0},
            "parts": {"p": {"x": "x", "later": [1]}},
        },
    });
    let round_trip = format!(
        "#[test]
        fn round_trip() {{
            let stored: Value = {:?}.parse().unwrap();
            let typed: SnapshotResource = tholepin_sdk::serde_json::from_value(stored.clone()).unwrap();
            assert_eq!(typed.spec.r#type.as_deref(), Some(\"t\"));
            assert_eq!(json!(typed), stored);
        }}",
        object.to_string()
    );
    plugin.write("src/lib.rs", plugin.read("src/lib.rs") + &round_trip);

    plugin.succeeds(&["build"]);
    plugin.succeeds(&["test"]);
    unit_tests_pass(&plugin, "generated-types");
}

#[test]
fn rustup_is_asked_for_the_target_before_anything_is_installed() {
    let plugin = Authored::new("rust", &[]);
    let home = tempfile::tempdir().unwrap();
    let scripts = [
        ("rustc", r#"if [ "$1" = --version ]; then echo "rustc 1.95.0"; else echo "$HOME/std"; fi"#),
        ("rustup", r#"[ "$*" = "target add wasm32-unknown-unknown" ] && command -p mkdir "$HOME/std""#),
        ("cargo", "echo the author\\'s own cargo ran >&2; exit 1"),
    ];
    for (name, script) in scripts {
        fs::write(home.path().join(name), format!("#!/bin/sh\n{script}\n")).unwrap();
        fs::set_permissions(home.path().join(name), fs::Permissions::from_mode(0o755)).unwrap();
    }

    let mut build = plugin.command(&["build"]);
    let output = build.env_clear().env("PATH", home.path()).env("HOME", home.path()).output().unwrap();

    let printed = String::from_utf8_lossy(&output.stderr);
    assert!(printed.contains("the author's own cargo ran"), "{printed}");
}

#[test]
fn plugin_in_the_manual_builds() {
    let manual = fs::read_to_string(repository().join("docs/rust.md")).unwrap();
    let code = manual.split("```rust\n").nth(1).unwrap().split("```").next().unwrap();
    let plugin = Authored::new("rust", &[]);
    plugin.write("src/lib.rs", code);
    plugin.succeeds(&["build"]);
}

#[test]
#[ignore = "long"]
fn namesakes_that_share_a_target_folder_get_their_own_modules() {
    let [older, newer] = [(), ()].map(|()| Authored::new("rust", &[]));
    newer.edit("src/lib.rs", "spec.message is empty", "another plugin");

    newer.succeeds(&["build"]);
    older.succeeds(&["build"]);

    assert_ne!(older.module().digest(), newer.module().digest());
}
