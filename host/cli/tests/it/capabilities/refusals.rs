//! Going on after a refused write.

use super::*;

#[test]
fn plan_goes_on_after_refused_children_prunes_nothing_and_sees_the_failed_writes_until_they_succeed() {
    let world = World::new();
    let (absent, go_on) = (world.own_kind("Absent"), json!({"onError": "continue"}));
    let generated = json!({"metadata": {"generateName": "made-"}, "data": {"${object.spec.key}": ""}});
    let foreign = CONFIG_MAP.object("foreign", json!({"metadata": {"namespace": "not-granted"}}));
    let steps = json!([
        {"child": config_map("named", json!({"${object.spec.key}": ""})), "options": go_on},
        {"if": "${object.spec.more}", "steps": [
            {"create": CONFIG_MAP.with(generated), "options": go_on},
            {"child": absent.object("unserved", json!({})), "options": go_on},
            {"child": foreign, "options": go_on},
        ]},
        {"child": config_map("${object.spec.last}", json!({}))},
        {"prune": CONFIG_MAP},
        {"failedWrites": true, "as": "failed"},
        {"status": {"failed": "${failed}", "count": "${failed.#}"}},
    ]);
    let owns = json!([CONFIG_MAP, absent.with(json!({"optional": true}))]);
    let host = world.run_script(for_things(json!({"owns": owns})), steps);
    world.apply(&thing("a", json!({"key": "good", "last": "old"})));
    world.wait_for_field(THING, "a", "/status/count", 0);

    world.apply(&thing("a", json!({"key": "not a key", "last": "new", "more": true})));

    world.wait_for_field(THING, "a", "/status/count", 4);
    assert_eq!(world.names(CONFIG_MAP), ["named", "new", "old"]);
    let failed = world.field(THING, "a", "/status/failed");
    for (name, action, code, cause) in [
        ("named", "child", json!(422), "not a key"),
        ("made-", "create", json!(422), "not a key"),
        ("unserved", "child", Value::Null, "Absent"),
        ("foreign", "child", Value::Null, "not-granted"),
    ] {
        let is_it = |write: &&Value| write["name"].as_str().is_some_and(|own| own.starts_with(name));
        let write =
            failed.as_array().unwrap().iter().find(is_it).unwrap_or_else(|| panic!("{name}: {failed}"));
        assert_eq!((&write["action"], &write["code"]), (&json!(action), &code), "{write}");
        assert_has(&write["message"], &[cause]);
    }
    eventually("a Warning", || !world.warnings().is_empty());
    // Each attempt has another generated name, and so other failed writes. It must back off all the same.
    host.settle();
    assert!(host.reconciles("script/Thing") < 60, "{}", host.reconciles("script/Thing"));

    world.apply(&thing("a", json!({"key": "mended", "last": "new"})));

    world.wait_for_field(THING, "a", "/status/count", 0);
    assert_eq!(world.names(CONFIG_MAP), ["named", "new"]);
    host.assert_at_rest(THING, "a");
}
