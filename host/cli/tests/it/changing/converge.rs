//! `tholepin test --converge` passes a sound plugin, and names what is wrong with a broken one.
//! Each run starts a control plane, so one run holds many cases.

use std::path::Path;

use crate::harness::*;

fn test(folder: &Path, module: &str, flag: &str) -> (i32, String) {
    let mut command = tholepin();
    let output =
        command.arg("test").arg(folder).arg("--module").arg(Module::path_of(module)).arg(flag).output();
    let output = output.unwrap();
    (output.status.code().unwrap(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

fn case(name: &str, steps: Value, more: Value) -> String {
    let controller = json!({"for": THING, "owns": [CONFIG_MAP, SECRET, DEPLOYMENT], "finalizer": true, "tombstones": true});
    let manifest = json!({"controllers": [controller], "endpoints": [{"name": "api"}]});
    let mut case = json!({
        "apiVersion": "tholepin.dev/v1alpha1", "kind": "TestCase", "name": name,
        "object": thing("a", json!({})), "config": {"manifest": manifest, "script": steps},
    });
    json_patch::merge(&mut case, &more);
    let fields = case.as_object().unwrap().iter().map(|(key, value)| format!("{key}: {value}\n"));
    fields.collect()
}

#[test]
fn the_cases_of_app_service_converge() {
    let (code, output) = test(&repository().join("plugins/app-service"), "app-service", "--converge");

    assert_eq!(code, 0, "{output}");
    assert_eq!(output.matches("settles; children deleted: 1, altered: 1;").count(), 6, "{output}");
    assert!(output.contains("6 passed, 1 skipped") && output.contains("it expects a failure"), "{output}");
}

#[test]
fn each_kind_of_broken_plugin_is_caught_and_sound_ones_pass() {
    let keeping = |value: &str| json!({"child": config_map("a", json!({"value": value}))});
    let random = json!({"random": 8, "as": "random"});
    let children = |kind: Kind| json!({"children": kind, "as": "children"});
    let generated = json!({"create": CONFIG_MAP.with(json!({"metadata": {"generateName": "a-"}}))});
    let is_first = json!({"$eq": ["${object.status.order.0}", "x"]});
    let replies = json!([{"endpoint": "api", "path": "/case-uid", "body": "red"}]);
    let reply = json!({"object": {"metadata": {"uid": "case-uid"}}, "replies": replies});
    let fetch = json!({"fetch": "api", "request": {"path": "/${object.metadata.uid}"}, "as": "reply"});
    let password = json!({"child": SECRET.object("a", json!({"data": {"password": "${random}"}}))});
    let own_value = json!([children(CONFIG_MAP), keeping("${children.0.data.value ?? \"first\"}")]);
    let unless_done = |step: &Value| json!([{"unless": "${object.status.done}", "steps": [step]}, {"status": {"done": true}}]);
    let two = json!([keeping("x"), {"child": config_map("b", json!({}))}]);
    let with_env = |env: Value| {
        let mut child = deployment("a", 1);
        child["spec"]["template"]["spec"]["containers"][0]["env"] = env;
        child
    };
    let cases = [
        (
            "timestamp",
            json!([{"status": {"seenAt": "${now}"}}]),
            json!({}),
            "FAILED",
            &["status.seenAt", "a timestamp"][..],
        ),
        (
            "random",
            json!([random, keeping("${random}")]),
            json!({}),
            "FAILED",
            &["data.value", "a random value"],
        ),
        (
            "unordered",
            json!([{"if": is_first, "status": {"order": ["y", "x"]}}, {"unless": is_first, "status": {"order": ["x", "y"]}}]),
            json!({}),
            "FAILED",
            &["status.order", "an unordered list"],
        ),
        (
            "made once",
            unless_done(&keeping("x")),
            json!({}),
            "FAILED",
            &["after ConfigMap default/a was deleted"],
        ),
        (
            "trusts its child",
            own_value,
            json!({}),
            "FAILED",
            &["data.value of ConfigMap default/a was altered"],
        ),
        (
            "union and list key",
            json!([{"child": with_env(json!([{"name": "A", "value": "b"}]))}]),
            json!({}),
            "ok",
            &["altered: 1"],
        ),
        (
            "half done",
            json!([
                children(CONFIG_MAP),
                {"unless": "${children}", "status": {"began": true}},
                {"if": "${object.status.began}", "status": {"began": true}},
                {"steps": two},
            ]),
            json!({}),
            "FAILED",
            &["interrupted after write 1", "status.began"],
        ),
        (
            "generated name",
            json!([children(CONFIG_MAP), {"unless": "${children}", "steps": [generated]}, {"status": {"names": "${children.*.metadata.name}"}}]),
            json!({}),
            "ok",
            &["children deleted: 1"],
        ),
        (
            "password",
            json!([random, children(SECRET), {"if": "${children}", "let": "${children.0.data.password}", "as": "random"}, password]),
            json!({}),
            "ok",
            &["children deleted: 1, altered: 1"],
        ),
        ("endpoint", json!([fetch, keeping("${reply.body}")]), reply, "ok", &["settles"]),
        (
            "clean-up",
            json!([{"in": "deleting", "release": true}]),
            json!({"state": "deleting"}),
            "ok",
            &["interruptions: 1"],
        ),
        ("gone", json!([]), json!({"state": "gone"}), "skipped", &["its object is gone"]),
        ("manifest", json!([]), json!({"object": null}), "skipped", &["it has no object"]),
        (
            "invalid",
            json!([]),
            json!({"objects": [DEPLOYMENT.object("d", json!({}))]}),
            "skipped",
            &["refuses Deployment"],
        ),
    ];
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("all.yaml");
    let texts = cases.iter().map(|(name, steps, more, ..)| case(name, steps.clone(), more.clone()));
    std::fs::write(&file, texts.collect::<Vec<_>>().join("---\n")).unwrap();
    let (code, output) = test(&file, "script", "--update");
    assert_eq!(code, 0, "{output}");

    let (code, output) = test(&file, "script", "--converge");

    assert_eq!(code, 1, "{output}");
    let findings = output.replace("\n        ", " | ");
    for (name, _, _, verdict, words) in cases {
        let finding =
            findings.lines().find(|line| line.contains(&format!("all.yaml: {name} |"))).unwrap_or_default();
        assert!(
            finding.starts_with(verdict) && words.iter().all(|it| finding.contains(it)),
            "{name}: {output}"
        );
    }
}
