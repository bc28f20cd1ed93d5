//! A TypeScript author's plugins, outside the checkout, and what the JavaScript engine must get right.
//! A module takes long to build and compile, so most tests stop at the type checker.

use std::process::Command;

use tholepin_devkit::{disk, process, tools};

use crate::authoring::{Authored, documents, existing_kind_is_reconciled, new_plugin_reconciles};
use crate::harness::*;

#[track_caller]
fn assert_typed_and_tested(plugin: &Authored) {
    let npm = tools::node().unwrap().sibling("npm");
    let run = |arguments: &[&str]| process::run(npm.command().current_dir(&plugin.dir).args(arguments));
    run(&["exec", "--no", "tsc"]).unwrap();
    assert!(run(&["test"]).unwrap().contains("pass "));
}

fn test_conformance_module() -> Command {
    let mut command = tholepin();
    command.arg("test").arg("--module").arg(Module::path_of("conformance-typescript"));
    command
}

#[test]
#[ignore = "long"]
fn a_new_plugin_reconciles_its_example() {
    let plugin = new_plugin_reconciles("typescript");
    assert_typed_and_tested(&plugin);

    // A colleague's clone has none of the ignored folders, and an edit to a test makes no new module.
    let before = plugin.module();
    for ignored in ["node_modules", ".tholepin/sdk"] {
        disk::remove_dir(&plugin.dir.join(ignored)).unwrap();
    }
    plugin.edit("src/index.test.ts", "Hello", "Goodbye");
    plugin.succeeds(&["build"]);
    assert_eq!(plugin.module().digest(), before.digest());
}

#[test]
#[ignore = "long"]
fn a_plugin_for_an_existing_kind_reconciles_it() {
    existing_kind_is_reconciled("typescript");
}

#[test]
#[ignore = "long"]
fn a_plugin_for_a_built_in_or_unknown_kind_passes_its_own_tests() {
    for (api_version, kind, types) in [("apps/v1", "Deployment", "sdk/k8s"), ("a.io/v2", "Map", "plain JSON")]
    {
        let plugin =
            Authored::new("typescript", &["--existing", "--api-version", api_version, "--kind", kind]);

        assert!(plugin.read(&format!("src/kinds/{}.ts", kind.to_lowercase())).contains(types));
        assert_typed_and_tested(&plugin);
    }
}

#[test]
#[ignore = "long"]
fn each_mistake_is_named_with_its_place_or_its_fix() {
    let plugin = Authored::new("typescript", &[]);
    let source = plugin.read("src/index.ts");
    plugin.write("node_modules/dials/index.js", "module.exports = require('net');");
    let first = |line: &str| format!("{line}\n{source}");
    let mistakes = [
        (first("const = 1;"), &["src/index.ts:1:", "Expected identifier"][..]),
        (source.replace("{ configMap:", "{ confgMap:"), &["src/index.ts:", "'confgMap' does not exist"]),
        (source.replace(" data:", " dat:"), &["src/index.ts:", "'dat' does not exist"]),
        (
            first("import 'node:fs';"),
            &["src/index.ts:1:", "node:fs cannot work in the sandbox", "snapshot.get"],
        ),
        (first("import 'dials';"), &["net cannot work in the sandbox", "The package dials needs Node.js"]),
        (first("import 'not-installed';"), &["src/index.ts:1:", "npm install"]),
        (source.replace("export default", ""), &["src/index.ts has no default export"]),
        (first("crypto.randomUUID();"), &["one fixed value", "(src/index.ts:1)", "into a handler"]),
    ];
    for (broken, parts) in mistakes {
        plugin.write("src/index.ts", broken);

        let printed = plugin.fails(&["build"]);

        assert!(parts.iter().all(|part| printed.contains(part)), "{parts:?} are not all in:\n{printed}");
    }
}

#[test]
fn the_repositorys_generated_types_are_current() {
    for (plugin, types) in
        [("plugins/app-service-typescript", "app-service"), ("sdk/conformance/typescript", "probe")]
    {
        let dir = repository().join(plugin);

        let generated = process::run(tholepin().current_dir(&dir).args(["codegen", "-o", "-"])).unwrap();

        let committed = disk::read_text(&dir.join(format!("src/kinds/{types}.ts"))).unwrap();
        assert_eq!(generated.trim_end(), committed.trim_end(), "run `tholepin codegen` in {plugin}");
    }
}

#[test]
fn the_engine_fits_the_sandbox() {
    process::run(test_conformance_module().arg(repository().join("sdk/conformance/typescript"))).unwrap();
}

#[test]
fn every_source_of_random_values_follows_the_seed_although_the_build_used_it() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("entropy.yaml");
    let case = |seed: &str| {
        format!(
            "apiVersion: tholepin.dev/v1alpha1\nkind: TestCase\nseed: {seed}\nobject:\n  \
             apiVersion: conformance.tholepin.dev/v1\n  kind: Probe\n  metadata: {{name: p}}\n  \
             spec: {{scenario: entropy}}\n"
        )
    };
    disk::write(&file, ["one", "two", "one"].map(case).join("---\n")).unwrap();

    process::run(test_conformance_module().arg(&file).arg("--update")).unwrap();

    let cases = documents(&disk::read_text(&file).unwrap());
    let [one, two, one_again] = [0, 1, 2].map(|index| &cases[index]["expect"]["actions"][0]["status"]);
    for source in ["math", "uuid", "nanoid"] {
        assert_ne!(one[source], two[source], "{source}");
    }
    assert_eq!(one, one_again);
}
