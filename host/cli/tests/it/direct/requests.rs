//! The requests that a controller sends during its call.

use super::*;

#[test]
fn each_verb_gets_the_servers_reply_and_later_reads_see_it() {
    let world = World::new();
    let patch = |format: &str, body: Value| {
        let options = json!({"fieldManager": "its-own"});
        send(
            "patch",
            CONFIG_MAP,
            "kept",
            json!({"send": {"patchType": format, "options": options}, "body": body}),
        )
    };
    let doomed = |name: &str| CONFIG_MAP.object(name, json!({"metadata": {"labels": {"doomed": "yes"}}}));
    let report = json!({"status": {
        "uid": "${made.json.metadata.uid}", "again": "${again.json.reason}", "stale": "${stale.status}",
        "seen": "${seen.data}", "listed": "${listed.*.metadata.name}", "scope": "${scope}",
    }});
    let steps = json!([
        {"if": "${object.status}", "return": true},
        create(config_map("kept", json!({"a": "1"})), "made"),
        create(config_map("kept", json!({})), "again"),
        patch("merge", json!({"data": {"b": "2"}})),
        patch("json", json!([{"op": "add", "path": "/data/c", "value": "3"}])),
        patch("strategic", json!({"data": {"d": "4"}})),
        patch("apply", config_map("kept", json!({"e": "5"}))),
        send("update", CONFIG_MAP, "kept", json!({"body": "${made.json}", "as": "stale"})),
        create(doomed("one"), "_"), create(doomed("two"), "_"), create(doomed("three"), "_"),
        send("delete", CONFIG_MAP, "one", json!({})),
        send("deletecollection", CONFIG_MAP, "", json!({"send": {"options": {"labelSelector": "doomed"}}})),
        get(CONFIG_MAP, "kept", "seen"),
        {"list": CONFIG_MAP, "as": "listed"},
        {"describeKind": NAMESPACE, "as": "scope"},
        merged(merge(THING, "a", report), json!({"send": {"subresource": "status"}})),
    ]);
    let host = world.run_script(controller(), steps);

    world.create(&thing("a", json!({})));

    world.wait_for_field(THING, "a", "/status/again", "AlreadyExists");
    let kept = world.get(CONFIG_MAP, "kept");
    let data = json!({"a": "1", "b": "2", "c": "3", "d": "4", "e": "5"});
    let expected = json!({
        "uid": kept["metadata"]["uid"], "again": "AlreadyExists", "stale": 409, "seen": data, "listed": ["kept"],
        "scope": {"plural": "namespaces", "namespaced": false},
    });
    assert_eq!((world.field(THING, "a", "/status"), &kept["data"]), (expected, &data));
    let managers = kept["metadata"]["managedFields"].to_string();
    assert!(managers.contains("\"its-own\"") && managers.contains("\"tholepin/script\""), "{managers}");
    assert_eq!(world.field(THING, "a", "/metadata/finalizers"), Value::Null);
    host.assert_at_rest(THING, "a");
    assert_eq!(world.audit().writes_to("configmaps").len(), 12);
}

#[test]
fn next_reconcile_waits_for_the_cache_to_show_its_writes() {
    let world = World::new();
    let proxy = world.proxy();
    let generated = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"generateName": "one-"}});
    let steps = json!([
        {"list": CONFIG_MAP, "as": "all"},
        {"unless": "${all}", "steps": [create(generated, "_"), {"requeueAfter": 0}]},
        {"log": "saw ${all.#}"},
    ]);
    let mut host = world.host().through(&proxy);
    host.add("script", &Module::script(), script_spec(controller(), steps));
    host.start();
    proxy.watches("configmaps").hold();

    world.create(&thing("a", json!({})));
    eventually_eq(|| said(&host, "saw "), ["0"]);
    world.patch(THING, "a", json!({"spec": {"again": true}}));
    eventually("the key to be put back", || host.metrics().sum("workqueue_adds_total", &[]) >= 3.0);
    proxy.watches("configmaps").release();

    eventually("a later reconcile", || said(&host, "saw ").contains(&"1".to_owned()));
    assert_eq!(world.audit().creates("configmaps").len(), 1);
}

#[test]
fn request_outside_the_manifest_or_the_namespaces_ends_the_call_unsent() {
    let world = World::new();
    let other = world.another_namespace("other");
    let host = world.run_script(controller(), json!([]));
    let changed = |step: Value, change: Value| merged(step, json!({"send": change}));
    let make = || create(config_map("x", json!({})), "_");
    let mistakes = [
        (create(deployment("x", 1), "_"), "add {apiVersion: apps/v1, kind: Deployment} to \"writes\""),
        (send("delete", THING, "0", json!({})), "add the verb delete"),
        (
            changed(merge(CONFIG_MAP, "x", json!({})), json!({"subresource": "scale"})),
            "add the subresource scale",
        ),
        (
            changed(send("get", CONFIG_MAP, "x", json!({})), json!({"subresource": "proxy"})),
            "cannot use that",
        ),
        (changed(make(), json!({"namespace": other.namespace()})), "not granted that namespace"),
        (
            changed(send("deletecollection", CONFIG_MAP, "", json!({})), json!({"namespace": ""})),
            "give a namespace",
        ),
        (send("delete", CONFIG_MAP, "", json!({})), "go without a name"),
        (send("get", CONFIG_MAP, "..", json!({})), "cannot name an object"),
        (
            changed(send("list", CONFIG_MAP, "", json!({})), json!({"options": {"watch": "1"}})),
            "not supported",
        ),
    ];
    for (index, (step, _)) in mistakes.iter().enumerate() {
        world.create(&thing(&index.to_string(), json!({"script": [step]})));
    }
    world.create(&thing("plan", json!({"script": [{"status": {"a": 1}}]})));

    for (index, (_, words)) in mistakes.iter().enumerate() {
        let message = world.wait_for_warning(THING, &index.to_string(), "InvalidRead");
        assert!(message.contains(words), "{message}");
    }
    assert!(world.wait_for_warning(THING, "plan", "InvalidPlan").contains("writes with requests"));
    host.settle();
    assert!(world.audit().writes().iter().all(|write| write.resource == "events"));
}

#[test]
fn controller_that_returns_a_plan_cannot_send_requests() {
    let world = World::new();
    let step = create(config_map("x", json!({})), "_");
    let _host = world.run_script(json!({"for": THING, "writes": [CONFIG_MAP]}), json!([step]));

    world.create(&thing("a", json!({})));

    assert!(world.wait_for_warning(THING, "a", "InvalidRead").contains("set \"mode\" to \"direct\""));
    assert!(!world.exists(CONFIG_MAP, "x"));
}

#[test]
fn it_keeps_its_own_finalizer_is_called_for_what_has_gone_and_records_events_when_it_fails() {
    let world = World::new();
    let finalizers = |list: Value| merge(THING, "a", json!({"metadata": {"finalizers": list}}));
    let regarding = THING.with(json!({"namespace": HERE, "name": "a", "uid": "${object.metadata.uid}"}));
    let steps = json!([
        {"in": "gone", "steps": [{"log": "gone: ${object.metadata.name}"}, {"return": true}]},
        {"if": "${object.metadata.deletionTimestamp}", "steps": [finalizers(json!([])), {"return": true}]},
        finalizers(json!(["example.com/its-own"])),
        {"recordEvent": regarding, "with": {"reason": "Tried hard", "message": "before it failed"}},
        {"fail": "no luck", "options": {"permanent": true}},
    ]);
    let host = world.run_script(controller(), steps);
    world.create(&thing("a", json!({})));
    world.wait_for_warning(THING, "a", "ReconcileFailed");
    assert!(world.events(THING, "a").iter().any(|event| event["message"] == "before it failed"));
    assert_eq!(world.field(THING, "a", "/metadata/finalizers"), json!(["example.com/its-own"]));

    world.delete(THING, "a");

    world.wait_until_gone(THING, "a");
    eventually("a call about the name", || said(&host, "gone: ").contains(&"a".to_owned()));
}

#[test]
fn kind_of_a_pattern_is_watched_only_from_its_first_cached_read_and_the_call_waits_for_that() {
    let world = World::new();
    let secrets = json!({"group": "", "kind": "Secret", "verbs": ["create"]});
    let steps = json!([
        {"unless": "${object.spec.reads}", "steps": [send("list", SECRET, "", json!({})), {"return": true}]},
        create(SECRET.object("", json!({"metadata": {"generateName": "once-"}})), "_"),
        {"list": SECRET, "as": "all", "options": {"index": {"name": "none", "value": ""}}},
        {"log": "listed ${all.#}"},
    ]);
    let host = world.run_script(json!({"mode": "direct", "for": THING, "writes": [secrets]}), steps);
    world.create(&thing("a", json!({})));
    eventually("a reconcile", || host.reconciles("script/Thing") > 0);
    assert_eq!((world.audit().lists("secrets").len(), world.audit().watches("secrets").len()), (1, 0));

    world.create(&thing("b", json!({"reads": true})));

    eventually("the list", || said(&host, "listed ").first().is_some_and(|count| count == "1"));
    host.settle();
    // A call that was given up and repeated would have created without logging. A second whole reconcile is
    // possible, if the new watch reports the first Secret only after its list.
    assert_eq!(world.audit().creates("secrets").len(), said(&host, "listed ").len());
}

#[test]
fn printed_roles_have_just_the_declared_verbs() {
    let folder = tempfile::tempdir().unwrap();
    let pods =
        POD.with(json!({"verbs": ["deletecollection", "evict", "update"], "subresources": ["status"]}));
    let spec =
        script_spec(json!({"mode": "direct", "for": DEPLOYMENT, "owns": [JOB], "writes": [pods]}), json!([]));
    std::fs::write(folder.path().join("config.yaml"), spec["config"].to_string()).unwrap();
    let mut rbac = tholepin();
    rbac.current_dir(&folder).arg("rbac").arg(Module::path_of("script")).args(["--config", "config.yaml"]);

    let printed: Vec<Value> = tholepin_model::document::from_yaml(&rbac.output().unwrap().stdout).unwrap();

    let mut rules = crate::platform::roles::rules(&printed);
    rules.retain(|rule| rule.starts_with("plugin"));
    assert_eq!(
        rules,
        [
            "plugin * events create,patch",
            "plugin * pods deletecollection,get,list,update,watch",
            "plugin * pods/eviction create",
            "plugin * pods/status get,patch,update",
            "plugin * deployments get,list,watch",
            "plugin * deployments/finalizers update",
            "plugin * jobs get,list,watch",
        ]
    );
}
