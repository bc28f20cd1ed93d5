//! A Python author's way, and what only the real sandbox can show of the Python SDK.
//! Each module takes half a minute to build and compile, so the SDK's own tests have all the rest.

use std::collections::BTreeMap;

use tholepin_devkit::{disk, process, tree};
use xtask::python::development_python;

use crate::authoring::{Authored, existing_kind_is_reconciled, new_plugin_reconciles};
use crate::harness::*;

#[track_caller]
fn assert_says(printed: &str, parts: &[&str]) {
    for part in parts {
        assert!(printed.contains(part), "{part:?} is not in:\n{printed}");
    }
}

#[track_caller]
fn passes(plugin: &Authored, tool: &[&str]) {
    let mut command = development_python().unwrap().command();
    process::run(command.args(["-P", "-m"]).args(tool).current_dir(&plugin.dir)).unwrap();
}

#[test]
#[ignore = "long"]
fn a_new_plugin_reconciles_and_passes_its_own_checks() {
    let plugin = new_plugin_reconciles("python");

    passes(&plugin, &["pytest"]);
    passes(&plugin, &["mypy"]);
}

#[test]
#[ignore = "long"]
fn a_plugin_for_an_existing_kind_reconciles() {
    existing_kind_is_reconciled("python");
}

#[test]
#[ignore = "long"]
fn every_sort_of_kind_gets_a_plugin_that_passes_its_tests() {
    let crd = repository().join("plugins/app-service/crd.yaml");
    let kinds: [&[&str]; 4] = [
        &["--existing", "--api-version", "apps/v1", "--kind", "Deployment"],
        &["--existing", "--api-version", "example.com/v1", "--kind", "Unknown"],
        &["--crd", crd.to_str().unwrap()],
        // The SDK has a class of this name.
        &["--kind", "Snapshot"],
    ];
    for flags in kinds {
        let plugin = Authored::new("python", flags);
        passes(&plugin, &["pytest"]);
        passes(&plugin, &["ruff", "check", "--exclude", ".tholepin"]);
    }
}

#[test]
#[ignore = "long"]
fn packages_late_imports_clocks_and_chance_work_in_the_sandbox() {
    let plugin = Authored::new("python", &["--existing", "--api-version", "v1", "--kind", "ConfigMap"]);
    let source = repository().join("sdk/python/tests/sandbox");
    disk::remove_dir(&plugin.dir.join("cases")).unwrap();
    for file in tree::files(&source).unwrap() {
        plugin.write(file.to_str().unwrap(), disk::read(&source.join(&file)).unwrap());
    }
    plugin.succeeds(&["build"]);

    // The plugin reports what it finds as a status, which a ConfigMap does not have.
    plugin.succeeds(&["test", "--no-schemas"]);

    let world = World::new();
    let _host = world.run("greeter", &plugin.module(), json!({}));
    let [first, second] = ["live-1", "live-2"].map(|name| {
        world.create(&config_map(name, json!({"call": "chance"})));
        let event = eventually("its event", || world.events(CONFIG_MAP, name).pop());
        let message = event["message"].as_str().or(event["note"].as_str()).unwrap();
        serde_json::from_str::<BTreeMap<String, String>>(message).unwrap()
    });
    let same: Vec<_> = first.keys().filter(|&source| first[source] == second[source]).collect();
    assert_eq!(same, ["seeded"], "{first:?}\n{second:?}");
}

#[test]
fn a_syntax_error_names_its_line() {
    let plugin = Authored::new("python", &[]);
    plugin.write("plugin.py", "import json\n\ndef reconcile(:\n");

    let printed = plugin.fails(&["build"]);

    assert_says(&printed, &["plugin.py:3:15: SyntaxError", "def reconcile(:"]);
    assert!(!printed.contains("Traceback"), "{printed}");
}

#[test]
fn an_import_that_cannot_work_says_what_to_use() {
    let plugin = Authored::new("python", &[]);
    plugin.edit("plugin.py", "    metadata = ", "    import urllib.request\n    metadata = ");

    assert_says(&plugin.fails(&["build"]), &["plugin.py:", "urllib.request cannot work", "snapshot.fetch"]);
}

#[test]
#[ignore = "long"]
fn a_package_that_needs_native_code_is_named() {
    let plugin = Authored::new("python", &[]);
    plugin.edit("pyproject.toml", "dependencies = []", r#"dependencies = ["orjson"]"#);
    plugin.edit("plugin.py", "from tholepin import", "import orjson\nfrom tholepin import");

    assert_says(&plugin.fails(&["build"]), &["plugin.py:3", "orjson needs native code", "pure-Python"]);
}
