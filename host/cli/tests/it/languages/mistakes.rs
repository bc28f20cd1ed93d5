//! What `tholepin test` says about a mistake that compiles, in a new plugin of each language.

use crate::authoring::Authored;

/// Replaces `old` in `file`, and gives what `tholepin test` then prints and the place of the line that has `marker`.
fn tested_with(plugin: &Authored, file: &str, (old, new): (&str, &str), marker: &str) -> (String, String) {
    let good = plugin.read(file);
    plugin.edit(file, old, new);
    let line = 1 + plugin.read(file).lines().position(|line| line.contains(marker)).unwrap();

    let output = plugin.command(&["test"]).output().unwrap();

    plugin.write(file, good);
    (String::from_utf8([output.stdout, output.stderr].concat()).unwrap(), format!("{file}:{line}"))
}

#[track_caller]
fn assert_placed(plugin: &Authored, file: &str, edit: (&str, &str), marker: &str, advice: &str) {
    let (printed, place) = tested_with(plugin, file, edit, marker);
    assert!(
        printed.lines().any(|line| line.contains(&place) && line.contains(advice)),
        "{place}:\n{printed}"
    );
}

#[test]
#[ignore = "long"]
fn rust_names_an_undeclared_kind() {
    let (plugin, file) = (Authored::new("rust", &[]), "src/lib.rs");
    assert_placed(&plugin, file, (".owns(", ".reads("), "plan.child(", "add .owns(ConfigMap::kind())");
    let read = "_snapshot.get(Kind::<Value>::new(\"v1\", \"Secret\").named(\"a\"))?;\nplan.status(";
    assert_placed(&plugin, file, ("plan.status(", read), "_snapshot.get(", "add .reads(Secret::kind())");
}

#[test]
#[ignore = "long"]
fn go_names_an_undeclared_kind() {
    let (plugin, file) = (Authored::new("go", &[]), "main.go");
    assert_placed(
        &plugin,
        file,
        ("Owns:", "Reads:"),
        "plan.Child(",
        "add ConfigMapKind to the Controller's Owns",
    );
    assert_placed(&plugin, file, ("{corev1.ConfigMapKind}", "{}"), "plan.Child(", "add it to Owns or Writes");
    let read = "tholepin.Get(snapshot, corev1.SecretKind, \"a\")\nplan.Status(";
    assert_placed(
        &plugin,
        file,
        ("plan.Status(", read),
        "tholepin.Get(",
        "add SecretKind to the Controller's Reads",
    );
}

#[test]
#[ignore = "long"]
fn python_names_an_undeclared_kind_a_returned_value_and_a_change_in_place() {
    let (plugin, file) = (Authored::new("python", &[]), "plugin.py");
    assert_placed(&plugin, file, ("owns=", "reads="), "plan.child(", "add owns=[ConfigMap] to @controller");
    let lost = "obj.metadata.labels = {\"a\": \"b\"}\n    return {\"a\": 1}";
    for advice in ["does not see what a handler returns", "call plan.apply(...)"] {
        assert_placed(&plugin, file, ("plan.condition(\"Ready\", True)", lost), "@controller(", advice);
    }
}

#[test]
#[ignore = "long"]
fn typescript_names_an_undeclared_kind_a_returned_value_and_a_change_in_place() {
    let (plugin, file) = (Authored::new("typescript", &[]), "src/index.ts");
    assert_placed(&plugin, file, ("owns:", "reads:"), "plan.child(", "add `owns: [ConfigMap]`");
    let lost = "Object.assign(object.metadata, { labels: {} });\nreturn { a: 1 } as never;";
    let (printed, _) = tested_with(&plugin, file, ("plan.condition(\"Ready\", true);", lost), "return");
    for advice in ["does not see what a handler returns", "call plan.apply(...)"] {
        assert!(printed.contains(advice), "{printed}");
    }
}
