//! A new version is held for what it would do beyond the running one, and for nothing else.

use std::fs;

use rustix::process::Signal;
use tholepin_devkit::disk;
use tholepin_devkit::process::Process;

use crate::harness::*;

/// Asks for a version, and gives the log line that holds it.
#[track_caller]
pub fn held(host: &Host, name: &str, module: &Module, spec: Value) -> Value {
    host.causing(json!({"message": "plugin held", "plugin": name}), || host.add(name, module, spec))
}

#[track_caller]
pub(super) fn assert_says(line: &Value, words: &str) {
    assert!(line["error"].as_str().unwrap().contains(words), "{line}");
}

/// A script plugin at rest on the Things `a` and `b`.
pub(super) fn at_rest(world: &World, spec: Value) -> Host {
    let host = world.run("script", &Module::script(), spec);
    for name in ["a", "b"] {
        world.create(&thing(name, json!({})));
    }
    eventually("both to be reconciled", || host.reconciles("script/Thing") >= 2);
    host.settle();
    host
}

/// The line that holds the step from `old` to `new`, which has written nothing.
#[track_caller]
fn held_step(old: Value, new: Value) -> Value {
    let world = World::new();
    let host = at_rest(&world, old);
    let audit = world.audit_from_now();
    let line = held(&host, "script", &Module::script(), new);
    host.settle();
    audit.assert_no_writes();
    line
}

/// A version that would replace every Thing's ConfigMap by one with this prefix.
pub(super) fn renaming(prefix: &str) -> Value {
    let child = config_map(&format!("{prefix}${{object.metadata.name}}"), json!({}));
    script_spec(json!({"for": THING, "owns": [CONFIG_MAP]}), json!([{"child": child}, {"prune": CONFIG_MAP}]))
}

#[test]
fn a_prefix_that_would_replace_a_hundred_deployments_waits_for_approval() {
    let (world, module) = (World::new(), Module::named("app-service"));
    let host = world.run("app", &module, json!({}));
    world.create_all((0..100).map(|n| app_service(&format!("a{n}"), &format!("d{n}"), 1)));
    eventually_eq(|| world.list(APP_SERVICE).iter().filter(|it| it["status"].is_object()).count(), 100);
    host.settle();
    let audit = world.audit_from_now();

    let mut spec = json!({"config": {"namePrefix": "v2-"}});
    let line = held(&host, "app", &module, spec.clone());

    assert_eq!([&line["judged"], &line["deletes"], &line["failures"]], [100, 100, 0], "{line}");
    host.settle();
    audit.assert_no_writes();
    world.create(&app_service("late", "late", 1));
    world.wait_for(DEPLOYMENT, "late");

    spec["rollout"] = json!({"approve": line["approve"]});
    host.load("app", &module, spec);
    eventually("every Deployment to be replaced", || {
        let names = world.names(DEPLOYMENT);
        names.len() == 101 && names.iter().all(|name| name.starts_with("v2-"))
    });
}

#[test]
fn a_harmless_change_goes_through_unasked() {
    let world = World::new();
    let host = at_rest(&world, mirror("one"));

    host.load("script", &Module::script(), mirror("two"));

    let line = host.wait_for_log(json!({"message": "new version passed the gate"}));
    assert_eq!([&line["judged"], &line["changes"], &line["deletes"]], [2, 2, 0]);
    world.wait_for_field(CONFIG_MAP, "a", "/data/tag", "two");
}

#[test]
fn a_recreate_counts_as_a_delete() {
    let spec = |tag| {
        let mut spec = mirror(tag);
        spec["config"]["script"][0]["options"] = json!({"strategy": "recreate"});
        spec
    };
    assert_eq!(held_step(spec("one"), spec("two"))["deletes"], 2);
}

#[test]
fn an_http_delete_counts_and_is_not_sent() {
    let endpoint = Endpoint::ok();
    let delete =
        json!({"fetch": "gate", "request": {"method": "DELETE", "path": "/${object.metadata.name}"}});

    let line = held_step(calling(endpoint.url(), json!([])), calling(endpoint.url(), json!([delete])));

    assert_eq!(line["deletes"], 2);
    assert_says(&line, "DELETE /a on the endpoint gate");
    assert!(endpoint.requests().iter().all(|request| request.method() == "GET"));
}

#[test]
fn a_key_dropped_from_a_secret_counts_and_its_value_is_not_told() {
    let spec = |data| {
        let secret = SECRET.object("${object.metadata.name}", json!({"stringData": data}));
        script_spec(json!({"for": THING, "owns": [SECRET]}), json!([{"child": secret}]))
    };

    let line = held_step(spec(json!({"user": "me", "password": "hunter22"})), spec(json!({"user": "me"})));

    assert_eq!(line["deletes"], 2);
    assert_says(&line, "the key password of Secret");
    assert!(!line.to_string().contains("hunter22") && !line.to_string().contains("aHVudGVyMjI"));
}

#[test]
fn more_changes_than_the_limit_are_held() {
    let mut new = mirror("two");
    new["rollout"] = json!({"maxChanges": 1});
    assert_says(&held_step(mirror("one"), new), "would make 2 changes");
}

#[test]
fn deletes_within_the_limit_go_through() {
    let world = World::new();
    let host = at_rest(&world, renaming("old-"));
    let mut new = renaming("new-");
    new["rollout"] = json!({"maxDeletes": 2});

    host.load("script", &Module::script(), new);

    eventually_eq(|| world.names(CONFIG_MAP), ["new-a", "new-b"]);
}

#[test]
fn only_a_failure_that_the_running_version_does_not_have_counts() {
    let spec = |condition| script_spec(json!({"for": THING}), json!([{"if": condition, "fail": "no"}]));
    let world = World::new();
    let host = at_rest(&world, spec(json!({"$eq": ["${object.metadata.name}", "a"]})));
    host.reconcile(THING, "b");

    let line = held(&host, "script", &Module::script(), spec(json!(true)));

    assert_eq!(line["failures"], 1);
    assert_says(&line, "/b: ReconcileFailed");
}

#[test]
fn dropping_a_finalizer_that_objects_carry_is_held() {
    let spec = |finalizer| script_spec(json!({"for": THING, "finalizer": finalizer}), json!([]));
    assert_says(&held_step(spec(true), spec(false)), "which 2 objects of kind Thing still carry");
}

#[test]
fn the_old_version_keeps_running_across_a_restart() {
    let world = World::new();
    let mut host = at_rest(&world, renaming("old-"));
    let before = held(&host, "script", &Module::script_version("v2"), renaming("new-"));

    host.restart();

    assert_eq!(host.wait_for_log(json!({"message": "plugin held"}))["approve"], before["approve"]);
    world.create(&thing("c", json!({})));
    eventually_eq(|| world.names(CONFIG_MAP), ["old-a", "old-b", "old-c"]);
}

#[test]
fn with_the_old_module_lost_a_new_one_waits_for_approval() {
    let (world, next) = (World::new(), Module::script_version("v2"));
    let mut host = at_rest(&world, renaming("old-"));
    host.stop();
    std::fs::remove_dir_all(host.state_dir().join("modules")).unwrap();
    let mut spec = renaming("new-");
    host.add("script", &next, spec.clone());
    let audit = world.audit_from_now();

    host.start();

    let line = host.wait_for_log(json!({"message": "plugin held"}));
    assert_says(&line, "cannot be compared with the last good version");
    audit.assert_no_writes();
    spec["rollout"] = json!({"approve": line["approve"]});
    host.load("script", &next, spec);
    eventually_eq(|| world.names(CONFIG_MAP), ["new-a", "new-b"]);
}

#[test]
fn dev_does_not_gate() {
    let folder = tempfile::tempdir().unwrap();
    let (plugins, log) = (folder.path().join("plugins"), folder.path().join("log"));
    let put = |steps| {
        let spec = script_spec(json!({"for": NAMESPACE}), steps);
        disk::write(&plugins.join("script.yaml"), plugin_file("script", spec)).unwrap();
    };
    let wait_for = |text: &str| {
        eventually_within(patience() * 5, text, || {
            let printed = fs::read_to_string(&log).unwrap();
            assert!(!printed.contains("plugin held"), "{printed}");
            if printed.contains(text) { Ok(()) } else { Err(printed) }
        });
    };
    fs::create_dir(&plugins).unwrap();
    fs::copy(Module::path_of("script"), plugins.join("script.wasm")).unwrap();
    put(json!([{"log": "the first version succeeds"}]));
    let mut command = tholepin();
    command.args(["dev", "--plugins"]).arg(&plugins).stderr(fs::File::create(&log).unwrap());
    let mut dev = Process::spawn(&mut command).unwrap();
    wait_for("the first version succeeds");

    put(json!([{"fail": "the second version fails"}]));

    wait_for("the second version fails");
    dev.signal(Signal::INT);
    eventually("dev to exit", || dev.exit_status());
}
