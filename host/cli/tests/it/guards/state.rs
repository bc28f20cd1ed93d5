//! A state folder that is damaged, full or read-only costs a warning, and no plugin.

use std::fs;

use super::*;

#[track_caller]
fn assert_warns(host: &Host, words: &[&str]) {
    for words in words {
        host.wait_for_log(json!({"level": "WARN", "message": words}));
    }
}

#[test]
fn damaged_files_are_passed_over_and_mended() {
    let world = World::new();
    let mut host = world.host().compiling_alone();
    host.add("tiny", &tiny_module("", ""), json!({"config": {"controllers": [{"for": THING}]}}));
    host.start();
    host.stop();
    for folder in ["cache", "plugins", "modules"] {
        for file in fs::read_dir(host.state_dir().join(folder)).unwrap() {
            fs::write(file.unwrap().path(), "\0\0torn").unwrap();
        }
    }

    host.start();

    assert_warns(&host, &["cannot use the last good version", "compiling again"]);
    world.create(&thing("a", json!({})));
    eventually("a reconcile", || host.reconciles("tiny/Thing") > 0);
    host.restart();
    assert_eq!(host.logged(json!({"level": "WARN"})), [] as [Value; 0]);
}

/// Runs a host whose state folder is a file system with these options, in a mount namespace of its
/// own. Permissions would not stop root.
fn assert_runs_on(options: &str, cause: &str) {
    let world = World::new();
    let host = world.host().compiling_alone();
    fs::create_dir(host.state_dir()).unwrap();
    let script = format!(r#"mount -t tmpfs -o {options} tmpfs state && exec "$@""#);
    let mut host = host.under(&["unshare", "--map-root-user", "--mount", "sh", "-c", &script, "sh"]);
    host.add("mirror", &Module::script(), mirror("first"));

    host.start();

    assert_warns(&host, &["cannot keep", "cannot write to the state folder"]);
    assert!(host.log().contains(cause), "{}", host.log());
    assert_mirrors(&world, "a");
    host.load("mirror", &Module::script(), mirror("second"));
    world.wait_for_field(CONFIG_MAP, "a", "/data/tag", "second");
}

#[test]
#[ignore = "long: it needs permission to create a user namespace"]
fn full_folder_costs_a_warning() {
    assert_runs_on("size=16k", "No space left");
}

#[test]
#[ignore = "long: it needs permission to create a user namespace"]
fn read_only_folder_costs_a_warning() {
    assert_runs_on("ro", "Read-only file system");
}
