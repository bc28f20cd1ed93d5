//! What a plugin or an operator writes arrives as it was meant.

use super::*;

#[test]
fn any_text_arrives_unchanged() {
    let world = World::new();
    let text: String =
        ('\u{7f}'..='\u{a0}').chain("a\u{2028} b\u{2029}\u{feff}\u{fffe}\u{ffff}😀".chars()).collect();
    let steps = json!([
        {"child": config_map("c", json!({"text": "${object.spec.text}"}))},
        {"status": {"text": "${object.spec.text}", "${object.spec.key}": true}},
    ]);
    let host = world.run_script(for_things(json!({"owns": [CONFIG_MAP]})), steps);
    let key = "k".repeat(2000);

    world.create(&thing("a", json!({"text": text, "key": key})));

    world.wait_for_field(THING, "a", "/status/text", text.as_str());
    assert_eq!(world.field(THING, "a", &format!("/status/{key}")), true);
    assert_eq!(world.field(CONFIG_MAP, "c", "/data/text"), text);
    host.assert_at_rest(THING, "a");
}

#[test]
fn number_with_a_leading_zero_in_a_plugin_file_is_octal_as_for_kubectl() {
    let world = World::new();
    let mut host = world.host();
    let mut spec = script_spec(for_things(json!({})), json!([{"status": {"mode": "${config.mode}"}}]));
    spec["module"] = json!({"file": Module::path_of("script")});
    spec["config"]["mode"] = "MODE".into();
    host.plugins.put("script.yaml", plugin_file("script", spec).replace("\"MODE\"", "0440"));
    host.start();

    world.create(&thing("a", json!({})));

    world.wait_for_field(THING, "a", "/status/mode", 288);
}

#[test]
fn what_admission_made_of_a_new_child_is_not_undone_after_a_restart() {
    let world = World::new();
    let _admission = super::children::rewrite_images(&world);
    let mut host = start(&world, json!({"owns": [POD]}));
    carry_out(&world, json!([{"child": pod("p", "app")}]));
    let image = || world.field(POD, "p", "/spec/containers/0/image");
    assert_eq!(image(), "mirror/app");
    let audit = world.audit_from_now();

    host.restart();

    host.assert_at_rest(THING, "parent");
    audit.assert_no_writes();
    assert_eq!(image(), "mirror/app");
    world.patch(POD, "p", json!([{"op": "replace", "path": "/spec/containers/0/image", "value": "edited"}]));
    eventually("the edit to be undone", || image() != "edited");
}

#[test]
fn object_that_changes_during_a_call_is_seen_at_one_version() {
    let (world, gate) = (World::new(), Endpoint::ok());
    let read = json!({"get": CONFIG_MAP.named("c"), "as": "first"});
    let seen = json!(["${first.data.v}", "${all.0.data.v}", "${again.data.v}"]);
    let steps = json!([{"list": CONFIG_MAP, "as": "all"}, {"get": CONFIG_MAP.named("c"), "as": "again"}, {"log": {"seen": seen}}]);
    let mut spec = calling(gate.url(), steps);
    spec["config"]["script"].as_array_mut().unwrap().insert(0, read);
    world.create(&config_map("c", json!({"v": "1"})));
    let host = world.run("script", &Module::script(), spec);
    gate.hold();
    world.create(&thing("a", json!({})));
    gate.wait_for_requests(1);

    world.patch(CONFIG_MAP, "c", json!({"data": {"v": "2"}}));
    eventually("the change to reach the cache", || host.metrics().sum("workqueue_depth", &[]) == 1.0);
    gate.release();

    assert_eq!(host.wait_for_log(json!({"message": "seen"}))["message"], r#"{"seen":["1","1","1"]}"#);
    host.wait_for_log(json!({"message": r#"["2","2","2"]"#}));
}
