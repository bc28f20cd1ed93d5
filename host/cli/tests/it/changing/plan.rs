//! `tholepin plan` tells what the daemon would do, and does none of it.

use std::collections::BTreeSet;

use crate::cases::webhooks::widgets;
use crate::harness::*;

/// The exit code and the output of a plan of the plugin `it`, whose Plugin file lies beside its module.
pub fn plan(world: &World, module: &Module, spec: &Value, flags: &[&str]) -> (i32, String) {
    let folder = tempfile::tempdir().unwrap();
    let put = |name: &str, content: &[u8]| std::fs::write(folder.path().join(name), content).unwrap();
    put("it.wasm", module.bytes());
    put("it.yaml", plugin_file("it", spec.clone()).as_bytes());
    put("kubeconfig", world.kubeconfig().to_string().as_bytes());
    let arguments = ["plan", "it.wasm", "--kubeconfig", "kubeconfig", "--namespace", world.namespace()];
    let output = tholepin().current_dir(&folder).args(arguments).args(flags).output().unwrap();
    (output.status.code().unwrap(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

fn plan_json(world: &World, module: &Module, spec: &Value) -> (i32, Value) {
    let (code, text) = plan(world, module, spec, &["-o", "json"]);
    (code, serde_json::from_str(&text).unwrap_or_else(|_| panic!("{text}")))
}

#[test]
fn it_sends_only_dry_runs_and_the_real_run_does_what_it_printed() {
    let (world, module) = (World::new(), Module::named("app-service"));
    let mut host = world.run("it", &module, json!({}));
    for name in ["kept", "renamed", "scaled"] {
        world.create(&app_service(name, name, 1));
        world.wait_for_condition(APP_SERVICE, name, "Ready", "False");
    }
    host.settle();
    host.stop();
    assert_eq!(
        plan(&world, &module, &json!({}), &[]),
        (0, "it: 0 to create, 0 to change, 0 to delete; 3 judged\n".into())
    );
    world.patch(APP_SERVICE, "renamed", json!({"spec": {"deploymentName": "other"}}));
    world.patch(APP_SERVICE, "scaled", json!({"spec": {"replicas": 3}}));
    let audit = world.audit_from_now();

    let (code, text) = plan(&world, &module, &json!({}), &[]);
    let (_, planned) = plan_json(&world, &module, &json!({}));

    audit.assert_no_writes();
    assert!(audit.requests().iter().any(|request| request.uri.contains("dryRun=All")));
    assert_eq!((code, world.names(DEPLOYMENT).join(" ")), (2, "kept renamed scaled".into()), "{text}");
    let manual = std::fs::read_to_string(repository().join("docs/changing.md")).unwrap();
    let sample = text.replace(world.namespace(), "team").replace("\nit: ", "\napp-service: ");
    assert!(manual.contains(&sample), "docs/changing.md does not show\n{sample}");
    assert!(text.ends_with("it: 1 to create, 3 to change, 1 to delete; 3 judged\n"), "{text}");

    host.start();
    world.wait_until_gone(DEPLOYMENT, "renamed");
    world.wait_for_field(DEPLOYMENT, "scaled", "/spec/replicas", 3);
    host.settle();
    let changes =
        planned["objects"].as_array().unwrap().iter().flat_map(|it| it["changes"].as_array().unwrap());
    let text = |value: &Value| value.as_str().unwrap_or_default().to_lowercase();
    let printed: BTreeSet<String> = changes
        .map(|it| ["verb", "kind", "name", "subresource"].map(|field| text(&it[field])).join(" "))
        .collect();
    let done = audit.writes().into_iter().filter(|write| write.code < 300).map(|write| {
        let verb = match (write.verb.as_str(), write.code) {
            ("delete", _) => "delete",
            (_, 201) => "create",
            _ => "change",
        };
        [verb, write.resource.trim_end_matches('s'), &write.name, &write.subresource].join(" ")
    });
    assert_eq!(done.collect::<BTreeSet<_>>(), printed);
    assert_eq!(plan(&world, &module, &json!({}), &[]).0, 0);
}

#[test]
fn finalizers_and_the_status_are_shown() {
    let world = World::new();
    world.create(&thing("a", json!({})));
    let spec = script_spec(json!({"for": THING, "finalizer": true}), json!([{"status": {"phase": "Up"}}]));

    let (code, text) = plan(&world, &Module::script(), &spec, &[]);

    assert_eq!(code, 2, "{text}");
    assert!(
        text.contains("metadata.finalizers: (none) -> [") && text.contains("status.phase: (none) -> \"Up\""),
        "{text}"
    );
    world.audit().assert_no_writes();
}

#[test]
fn an_unsafe_request_is_not_sent_and_its_object_is_not_judged() {
    let (world, endpoint) = (World::new(), Endpoint::ok());
    world.create(&thing("a", json!({})));
    let spec =
        calling(endpoint.url(), json!([{"fetch": "gate", "request": {"method": "POST", "path": "/make"}}]));

    let (code, planned) = plan_json(&world, &Module::script(), &spec);

    assert_eq!((code, &planned["totals"]["notJudged"]), (2, &json!(1)));
    assert_eq!(planned["objects"][0]["notJudged"], "it would send POST /make to the endpoint gate");
    assert_eq!(endpoint.paths(), ["/a/original"]);
}

#[test]
fn a_write_that_the_server_refuses_is_an_error() {
    let world = World::new();
    world.create(&thing("a", json!({})));
    let steps = json!([{"child": config_map("a", json!({"not a key": ""}))}]);
    let spec = script_spec(json!({"for": THING, "owns": [CONFIG_MAP]}), steps);

    let (code, text) = plan(&world, &Module::script(), &spec, &[]);

    assert!(code == 1 && text.contains("! fails: WriteFailed") && text.contains("not a key"), "{text}");
}

#[test]
fn no_value_of_a_secret_is_printed() {
    let world = World::new();
    world.create(&SECRET.object("source", json!({"stringData": {"password": "hunter22"}})));
    world.create(&thing("a", json!({})));
    world.create(&thing("b", json!({"fail": true})));
    let controller = json!({"for": THING, "owns": [CONFIG_MAP, SECRET], "writes": [SECRET.with(json!({"verbs": ["patch"]}))]});
    let steps = json!([
        {"get": SECRET.named("source"), "as": "source"},
        {"if": "${object.spec.fail}", "fail": "with ${source.data.password}"},
        {"child": config_map("copy", json!({"leak": "${source.data.password}"}))},
        {"child": SECRET.object("made", json!({"stringData": {"token": "swordfish"}}))},
        {"patch": SECRET.named("source"), "with": {"stringData": {"password": "tr0ub4dor"}}},
    ]);
    let spec = script_spec(controller, steps);

    let printed =
        ["text", "json"].map(|format| plan(&world, &Module::script(), &spec, &["-o", format]).1).concat();

    assert!(printed.contains("data.password: \"[masked]\" -> \"[masked]\""), "{printed}");
    assert!(printed.contains("2 to create") && printed.contains("1 failing"), "{printed}");
    for secret in ["hunter22", "aHVudGVyMjI", "swordfish", "c3dvcmRmaXNo", "tr0ub4dor", "dHIwdWI0ZG9y"] {
        assert!(!printed.contains(secret), "{printed}");
    }
}

#[test]
fn an_absent_crd_is_reported_and_not_installed() {
    let world = World::new();

    let spec = json!({"config": {"group": world.group()}});
    let (code, text) = plan(&world, &Module::named("app-service"), &spec, &[]);

    assert!(code == 2 && text.contains("is absent, and would be installed"), "{text}");
    assert!(!world.exists(CRD, &format!("appservices.{}", world.group())));
}

#[test]
fn bad_input_exits_with_1_and_never_with_the_code_for_changes() {
    let (world, script) = (World::new(), Module::script());
    let missing_kind = script_spec(json!({"for": world.own_kind("Absent")}), json!([]));
    for (module, spec, flags, advice) in [
        (&script, json!({}), &["--colour"][..], "--colour"),
        (&script, json!({}), &["--plugin", "missing.yaml"], "missing.yaml"),
        (&script, json!({"confg": {}}), &[], "it.yaml"),
        (&script, missing_kind, &[], "install its CRD"),
        (&Module::from_bytes("text"), json!({}), &[], "it.wasm"),
    ] {
        let (code, text) = plan(&world, module, &spec, flags);
        assert!(code == 1 && text.contains(advice), "{code}: {text}");
    }
}

#[test]
fn it_names_the_objects_that_webhooks_would_refuse_or_harm() {
    let world = World::new();
    let (kind, module, mut spec) =
        (world.own_kind("Widget"), Module::script(), json!({"config": widgets(&world.group())}));
    let (code, text) = plan(&world, &module, &spec, &[]);
    assert!(code == 2 && text.ends_with("webhooks: 0 tried, 0 refused, 0 lossy\n"), "{text}");
    world.install_crd(&kind.crd());
    world.create(&kind.object("negative", json!({"spec": {"size": -1}})));
    world.create(&kind.object("red", json!({"spec": {"size": 1, "colour": "red"}})));
    spec["config"]["convert"][0][0]["set"]["spec"]["colour"] = Value::Null;

    let ((code, text), (_, planned)) = (plan(&world, &module, &spec, &[]), plan_json(&world, &module, &spec));

    let (namespace, group) = (world.namespace(), world.group());
    let expected = format!(
        "Widget {namespace}/negative
  ! a write would be refused: spec.size: must not be negative
Widget {namespace}/red
  ! a round trip harms it: spec.colour is lost through {group}/v2
note: the CRD widgets.{group} would call this plugin for its conversions

it: 0 to create, 0 to change, 0 to delete; 0 judged; webhooks: 4 tried, 1 refused, 1 lossy
"
    );
    assert_eq!((code, text), (1, expected));
    assert_eq!(
        planned["webhooks"]["refused"],
        json!([{"object": format!("Widget {namespace}/negative"), "message": "spec.size: must not be negative"}])
    );
}

#[test]
fn change_to_a_child_whose_body_is_not_cached_shows_only_what_differs() {
    let world = World::new();
    let spec = |version: &str| {
        let body =
            json!({"metadata": {"annotations": {"hash": version}}, "data": {"a": version, "b": "steady"}});
        let child = json!({"child": CONFIG_MAP.object("c", body), "options": {"strategy": "byMetadata"}});
        script_spec(
            json!({"for": THING, "owns": [CONFIG_MAP.with(json!({"cache": "metadata"}))]}),
            json!([child]),
        )
    };
    let _host = world.run("it", &Module::script(), spec("before"));
    world.create(&thing("parent", json!({})));
    world.wait_for(CONFIG_MAP, "c");

    let (code, text) = plan(&world, &Module::script(), &spec("after"), &[]);

    assert!(code == 2 && text.contains("data.a") && !text.contains("steady"), "{text}");
}
