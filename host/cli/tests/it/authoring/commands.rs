//! What `new`, `build` and `codegen` do with an author's mistakes, and with work that is already done.

use std::fs;

use tholepin_devkit::language::Language;
use tholepin_tools::codegen;

use super::{Authored, at_home, fails, succeeds};
use crate::harness::*;

#[track_caller]
fn assert_says(printed: &str, parts: &[&str]) {
    for part in parts {
        assert!(printed.contains(part), "{part:?} is not in:\n{printed}");
    }
}

#[test]
fn new_overwrites_nothing() {
    let plugin = Authored::new("go", &[]);
    plugin.write("README.md", "my notes");

    let printed = plugin.fails(&["new", "greeter", "--lang", "python", "--dir", "."]);

    assert_says(&printed, &["already exists", "choose another name"]);
    assert_eq!(plugin.read("README.md"), "my notes");
    assert!(!plugin.dir.join("pyproject.toml").exists());
}

#[test]
fn new_refuses_what_kubernetes_would_and_leaves_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let mistakes: [(&[&str], &str); 5] = [
        (&["My_Plugin"], "lower-case letters"),
        (&["site", "--kind", "web site"], "starting with a capital"),
        (&["site", "--api-version", "a/b/c"], "not an API version"),
        (&["site", "--api-version", "apps/v1", "--kind", "Deployment"], "add --existing"),
        (&["site", "--crd", "missing.yaml"], "missing.yaml: cannot read it"),
    ];
    for (arguments, advice) in mistakes {
        let printed = fails(at_home().current_dir(&folder).args(["new", "--lang", "go"]).args(arguments));
        assert_says(&printed, &[advice]);
    }
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
}

#[test]
#[ignore = "long"]
fn new_for_a_defined_kind_has_its_types_and_brings_no_crd() {
    let crd = repository().join("plugins/app-service/crd.yaml");
    let parsed = tholepin_tools::crd::read(&crd, None, None).unwrap().remove(0);
    for language in Language::ALL {
        let plugin = Authored::new(language.name(), &["--crd", crd.to_str().unwrap()]);

        assert_says(&plugin.read(codegen::file(language, &parsed).to_str().unwrap()), &["AppService"]);
        assert_eq!(plugin.example()["kind"], "AppService");
        assert!(!plugin.dir.join("crd.yaml").exists());
    }
}

#[test]
fn build_outside_a_plugin_says_how_to_start_one() {
    let folder = tempfile::tempdir().unwrap();

    let printed = fails(at_home().arg("build").arg(folder.path()));

    assert_says(&printed, &["Cargo.toml", "go.mod", "tholepin new"]);
}

#[test]
fn a_toolchain_that_is_missing_and_cannot_be_fetched_says_what_to_install() {
    let toolchains = [("rust", "Rust"), ("go", "Go 1."), ("python", "Python 3."), ("typescript", "Node.js")];
    for (language, toolchain) in toolchains {
        let plugin = Authored::new(language, &[]);
        let nothing = tempfile::tempdir().unwrap();
        let mut build = plugin.command(&["build"]);
        build.env_clear().env("PATH", nothing.path()).env("HOME", nothing.path());

        assert_says(&fails(&mut build), &[toolchain, "on PATH", "micromamba"]);
    }
}

#[test]
fn a_crd_without_a_schema_says_what_to_add() {
    let folder = tempfile::tempdir().unwrap();
    let mut crd = THING.crd();
    crd["spec"]["versions"][0]["schema"] = json!({"openAPIV3Schema": {"type": "object"}});
    fs::write(folder.path().join("thing.json"), crd.to_string()).unwrap();

    for arguments in [&["codegen", "thing.json"][..], &["new", "things", "--crd", "thing.json"]] {
        let printed = fails(at_home().current_dir(&folder).args(arguments).args(["--lang", "python"]));
        assert_says(
            &printed,
            &["thing.json", "has no schema for v1", "openAPIV3Schema.properties", "plain JSON"],
        );
    }
}

#[test]
fn codegen_follows_the_crd_and_spares_a_file_that_it_did_not_write() {
    for language in Language::ALL {
        let plugin = Authored::new(language.name(), &[]);
        let crd = tholepin_tools::crd::read(&plugin.dir.join("crd.yaml"), None, None).unwrap().remove(0);
        let types = codegen::file(language, &crd).display().to_string();
        assert_says(&plugin.succeeds(&["codegen"]), &["Already up to date"]);

        let edited = plugin.read("crd.yaml").replace("configMap:", "keptIn:");
        plugin.write("crd.yaml", format!("\u{feff}{}", edited.replace('\n', "\r\n")));
        plugin.succeeds(&["codegen"]);
        let generated = plugin.read(&types);
        assert_says(&generated.to_lowercase().replace('_', ""), &["keptin"]);

        plugin.write(&types, "mine");
        assert_says(&plugin.fails(&["codegen"]), &[&types, "--force"]);
        assert_eq!(plugin.read(&types), "mine");
        assert!(succeeds(&mut plugin.command(&["codegen", "-o", "-"])).starts_with(&generated));
    }
}

#[test]
fn codegen_passes_over_other_files_and_tells_two_groups_apart() {
    let folder = tempfile::tempdir().unwrap();
    let crd = fs::read_to_string(repository().join("plugins/app-service/crd.yaml")).unwrap();
    let files = ["a.yaml", "b.yaml", "kustomization.yaml", "template.yaml"];
    let other = crd.replace("examples.tholepin.dev", "other.example");
    for (file, text) in files.into_iter().zip([&*crd, &other, "resources: [a.yaml]", "{{ if .Values.x }}: ["])
    {
        fs::write(folder.path().join(file), text).unwrap();
    }
    let codegen = |files: &[&str]| {
        let mut command = at_home();
        command.current_dir(&folder).args(["codegen", "--lang", "rust"]).args(files);
        command
    };
    succeeds(&mut codegen(&files[..1]));

    let printed = succeeds(&mut codegen(&files));

    assert_says(
        &printed,
        &["up to date: src/app_service_types.rs", "Wrote src/app_service_other_example_types.rs"],
    );
    assert_says(&fails(&mut codegen(&files[2..])), &["none of the 2 files"]);
}

#[test]
#[ignore = "long"]
fn test_builds_a_module_that_is_older_than_its_source() {
    let plugin = Authored::new("go", &[]);
    plugin.succeeds(&["test"]);

    plugin.edit("main.go", "\"Ready\"", "\"Saved\"");

    assert_says(&plugin.fails(&["test"]), &["Building greeter", "Saved"]);
}
