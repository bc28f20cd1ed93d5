//! Admission and conversion cases.

use super::{Author, HEAD, run};
use crate::harness::*;

/// The config of a script plugin with no controller, for a CRD that it brings. A Widget has `spec.size` in `v1`,
/// which is stored, and `spec.length` in `v2`. Its colour defaults to blue, and a negative size is denied.
pub fn widgets(group: &str) -> Value {
    let [v1, v2] = ["v1", "v2"].map(|version| Kind::new(&format!("{group}/{version}"), "Widget"));
    let mut crd = v1.crd();
    let stored = crd["spec"]["versions"][0].take();
    crd["spec"]["versions"] =
        json!([stored, merged(stored.clone(), json!({"name": "v2", "storage": false}))]);
    let conversion =
        |from: Kind, to: Kind| json!({"kind": "Widget", "from": from.api_version, "to": to.api_version});
    let manifest = json!({
        "crds": [{"text": crd.to_string()}],
        "admission": [{"type": "validating", "for": v1}, {"type": "mutating", "for": v1}],
        "conversions": [conversion(v1, v2), conversion(v2, v1)],
    });
    let mutate =
        json!([{"unless": "${object.spec.colour}", "set": {"spec": {"colour": "blue"}}}, {"return": true}]);
    let admit = json!([
        {"if": "${controller}", "steps": mutate},
        {"unless": "${object.spec.colour}", "fail": "it has no colour"},
        {"if": {"$eq": ["${object.spec.colour}", "mauve"]}, "fail": "it is \u{1b}[35mmauve"},
        {"if": {"$lt": ["${object.spec.size}", 0]}, "deny": "must not be negative", "field": "spec.size"},
    ]);
    let convert = json!([
        [{"set": {"spec": {"size": null, "length": "${object.spec.size}"}}}],
        [{"set": {"spec": {"length": null, "size": "${object.spec.length}"}}}],
    ]);
    json!({"manifest": manifest, "admit": admit, "convert": convert})
}

/// A case about a Widget at `version`, with `change` merged into the config. `rest` is more YAML.
fn case(change: Value, version: &str, spec: Value, rest: &str) -> String {
    let object = Kind::new(&format!("a.example/{version}"), "Widget").object("w", json!({"spec": spec}));
    format!("{HEAD}config: {}\nobject: {object}\n{rest}\n", merged(widgets("a.example"), change))
}

#[test]
fn update_writes_what_the_webhooks_give_in_order_and_at_the_version_of_the_request() {
    let cases = [
        case(json!({}), "v2", json!({"length": 1}), "admission: {}"),
        case(json!({}), "v2", json!({"length": -1}), "admission: {operation: UPDATE}"),
        case(json!({}), "v1", json!({"size": 2}), "convertTo: a.example/v2"),
    ];
    let author = Author::with(&cases.join("---\n"));

    assert!(author.test(&["--update"]).1.ends_with("0 passed, 3 updated\n"));

    let written = crate::authoring::documents(&author.read("cases/a.yaml"));
    assert_eq!(
        written.iter().map(|case| case["expect"].clone()).collect::<Vec<_>>(),
        [
            json!({"admission": {"changes": {"spec": {"colour": "blue"}}}}),
            json!({"admission": {"denials": [{"field": "spec.size", "message": "must not be negative"}]}}),
            json!({"converted": {"spec": {"length": 2}}}),
        ]
    );
    author.assert_passes();
    assert_eq!(author.test(&["--converge"]).1.matches("only a reconcile can converge").count(), 3);
}

#[test]
fn mutation_that_changes_its_own_result_and_conversion_that_loses_a_field_fail_even_under_update() {
    let growing =
        json!({"admit": [{"if": "${controller}", "set": {"spec": {"colour": "${object.spec.colour}er"}}}]});
    let lossy = json!({"convert": [[{"set": {"spec": {"colour": null}}}], []]});
    let cases = [
        case(growing, "v1", json!({"colour": "green"}), "admission: {}"),
        case(lossy, "v1", json!({"colour": "green"}), "convertTo: a.example/v2"),
    ];

    let (code, output) = Author::with(&cases.join("---\n")).test(&["--update"]);

    assert!(code == 1 && output.ends_with("0 passed, 2 failed\n"), "{output}");
    assert!(output.contains("the mutating webhook changes spec.colour again"), "{output}");
    assert!(output.contains("a round trip through a.example/v2 loses spec.colour"), "{output}");
}

#[test]
fn case_that_would_reach_no_webhook_or_is_misspelt_says_why() {
    let selective = |change: Value| {
        let webhook = json!({"type": "validating", "for": {"apiVersion": "a.example/v1", "kind": "Widget"}});
        json!({"manifest": {"admission": [merged(webhook, change)]}})
    };
    let in_default = "admission: {}\nobjects: [{apiVersion: v1, kind: Namespace, metadata: {name: default}}]";
    let mistakes = [
        (json!({}), "admission: {operation: DELETE}", "does not have DELETE in its operations"),
        (json!({}), "admission: {operation: UPDATE, subresource: status}", "\"status\" in its subresources"),
        (json!({}), "admission: {}\nnamespaces: [other]", "is confined to `namespaces`"),
        (selective(json!({"for": {"labels": "a=b"}})), "admission: {}", "only objects with the labels a=b"),
        (selective(json!({"namespaceSelector": "team"})), in_default, "only namespaces with the labels team"),
        (json!({}), "admission: {user: {usrname: jo}}", "line 5"),
        (json!({}), "admission: {}\nprevious: {}", "only an UPDATE has `previous`"),
        (json!({}), "admission: {}\nstate: live", "an admission does not see `state`"),
        (json!({}), "expect: {admission: {}}", "add `admission: {operation: CREATE}`"),
        (json!({}), "convertTo: v2", "write a.example/v2"),
        (json!({}), "", "the plugin has no controller"),
    ];
    let author = Author::with("");
    for (change, rest, cause) in mistakes {
        author.write("a.yaml", case(change, "v1", json!({}), rest));
        author.assert_fails_with(cause);
    }
}

#[test]
fn inspect_lists_the_webhooks() {
    let (code, output) = run(repository(), &["inspect", Module::path_of("cron-job").to_str().unwrap()]);

    let parts = ["type: mutating", "type: validating", "conversions:", "to: examples.tholepin.dev/v2"];
    assert!(code == 0 && parts.iter().all(|part| output.contains(part)), "{output}");
}
