//! `plan`, the gate and `replay` for a controller that writes during its call.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::*;
use crate::changing::gate::held;
use crate::changing::plan::plan;
use crate::changing::recorder::{assert_says, explain, run, save};

#[test]
fn plan_sends_only_dry_runs_which_later_requests_and_reads_see() {
    let world = World::new();
    world.create(&thing("a", json!({"wanted": true})));
    world.create(&thing("filtered", json!({})));
    for name in ["old", "replaced", "swept"] {
        world.create(&CONFIG_MAP.object(name, json!({"metadata": {"labels": {name: "yes"}}})));
    }
    let report = json!({"status": {"cached": "${new.data}", "live": "${live.json.data}", "left": "${left.*.metadata.name}"}});
    let steps = json!([
        create(config_map("new", json!({"a": "1"})), "_"),
        merge(CONFIG_MAP, "new", json!({"data": {"b": "2"}})),
        send("delete", CONFIG_MAP, "old", json!({"body": {"propagationPolicy": "Background", "dryRun": []}})),
        send("delete", CONFIG_MAP, "replaced", json!({})),
        create(config_map("replaced", json!({})), "_"),
        send("deletecollection", CONFIG_MAP, "", json!({"send": {"options": {"labelSelector": "swept"}}})),
        get(CONFIG_MAP, "new", "new"),
        send("get", CONFIG_MAP, "new", json!({"as": "live"})),
        {"list": CONFIG_MAP, "as": "left"},
        merged(merge(THING, "a", report), json!({"send": {"subresource": "status"}})),
    ]);
    let mut spec = script_spec(merged(controller(), json!({"watches": [THING]})), steps);
    let key = json!({"namespace": world.namespace(), "name": "${change.object.metadata.name}"});
    spec["config"]["route"] = json!([{"if": "${change.object.spec.wanted}", "enqueue": key}]);

    let (code, text) = plan(&world, &Module::script(), &spec, &[]);

    let lines = [
        "+ create ConfigMap team/new",
        "data.b: (none) -> \"2\"",
        "- delete ConfigMap team/old",
        "+ create ConfigMap team/replaced",
        "- delete ConfigMap team/swept",
        "status.cached.b: (none) -> \"2\"",
        "status.live.b: (none) -> \"2\"",
        r#"["new","replaced"]"#,
        "it: 2 to create, 2 to change, 3 to delete; 1 judged",
    ];
    assert_says(&(code, text.replace(world.namespace(), "team")), 2, &lines);
    assert_eq!(world.names(CONFIG_MAP), ["old", "replaced", "swept"]);
    assert_eq!(world.field(THING, "a", "/status"), Value::Null);
}

#[test]
fn gate_holds_a_version_that_would_delete_also_if_it_then_fails() {
    let world = World::new();
    world.create(&config_map("precious", json!({})));
    world.create(&SECRET.object("keys", json!({"stringData": {"password": "irreplaceable"}})));
    let host = world.run_script(controller(), json!([]));
    world.create(&thing("a", json!({})));
    eventually("a reconcile", || host.reconciles("script/Thing") > 0);
    let steps = json!([
        send("delete", CONFIG_MAP, "precious", json!({})),
        send("update", SECRET, "keys", json!({"body": SECRET.object("keys", json!({}))})),
        {"fail": "afterwards"},
    ]);

    let line = held(&host, "script", &Module::script(), script_spec(controller(), steps));

    let error = line["error"].as_str().unwrap();
    assert!(error.contains("2 deletes") && error.contains("the key password of Secret"), "{error}");
    assert!(world.exists(CONFIG_MAP, "precious") && world.get(SECRET, "keys")["data"].is_object());
}

#[test]
fn recording_replays_the_replies_and_shows_a_write_that_differs() {
    let world = World::new();
    let data = json!({"uid": "${first.json.metadata.uid}", "chance": "${chance}", "version": "${version}"});
    let steps = json!([
        {"random": 4, "as": "chance"},
        create(config_map("first", json!({})), "first"),
        create(config_map("second", data), "_"),
    ]);
    let host = world.run_script(controller(), steps);
    world.create(&thing("a", json!({})));
    let uid = world.wait_for(CONFIG_MAP, "second")["data"]["uid"].clone();

    let file = save(&host, "thing/a");

    assert_says(&explain(&host, "thing/a", &[]), 0, &["sent     create ConfigMap", ": 201"]);
    assert_says(&run(&["replay", &file]), 0, &[uid.as_str().unwrap(), "The replay is exact."]);
    let other = host.file("v2.wasm", Module::script_version("v2").bytes());
    assert_says(&run(&["replay", &file, "--module", other.to_str().unwrap()]), 2, &["version: v2"]);
    let case = host.home().join("case.yaml");
    assert_says(&run(&["replay", &file, "--save-case", case.to_str().unwrap()]), 1, &["direct mode"]);
}

#[test]
fn secrets_in_requests_and_replies_reach_no_log_or_recording() {
    let world = World::new();
    world.create(&SECRET.object("stored", json!({"stringData": {"long": "stored-password", "pin": "#7~"}})));
    let steps = json!([
        send("list", SECRET, "", json!({"as": "all"})),
        merge(SECRET, "stored", json!({"stringData": {"new": "written-password", "short": "#8~"}})),
        {"log": "has written-password and ${all.json.items.0.data.long}"},
    ]);
    let host = world.run_script(controller(), steps);
    world.create(&thing("a", json!({})));

    let shown = std::fs::read_to_string(save(&host, "thing/a")).unwrap();

    let mut recording: Value = serde_json::from_str(&shown).unwrap();
    recording["module"] = Value::Null;
    assert_eq!(recording["apiRequests"].as_array().unwrap().len(), 2);
    // The script itself is in the config, where a value as short as its own cannot be searched for.
    let shown = format!("{} {} {}", recording["apiRequests"], recording["log"], host.log());
    for secret in ["stored-password", "written-password", "#7~", "#8~"] {
        assert!(
            !shown.contains(secret) && !shown.contains(&BASE64_STANDARD.encode(secret)),
            "{secret}: {shown}"
        );
    }
}
