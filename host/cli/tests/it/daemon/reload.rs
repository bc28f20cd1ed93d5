//! Adding, replacing, reconfiguring and removing plugins while the host runs.

use std::sync::atomic::{AtomicBool, Ordering};

use crate::harness::*;

/// A host whose plugin `mirror` has given the Thing `a` its ConfigMap.
fn converged(world: &World) -> Host {
    let host = world.run("mirror", &Module::script(), mirror("good"));
    world.create(&thing("a", json!({})));
    world.wait_for(CONFIG_MAP, "a");
    host
}

fn refusal() -> Value {
    json!({"message": "plugin not loaded", "plugin": "mirror"})
}

/// Checks that a new Thing is served by the module and the config of [`converged`].
#[track_caller]
fn assert_first_version_runs(world: &World, name: &str) {
    world.create(&thing(name, json!({})));
    let data = world.wait_for(CONFIG_MAP, name)["data"].take();
    assert_eq!([&data["version"], &data["tag"]], ["original", "good"]);
}

#[test]
fn added_plugin_reconciles_the_objects_that_exist() {
    let world = World::new();
    let mut host = world.host();
    host.start();
    world.create(&thing("a", json!({})));

    let line = host.reloading("mirror", || host.add("mirror", &Module::script(), mirror("")));

    assert_eq!(line["digest"], Module::script().digest());
    world.wait_for(CONFIG_MAP, "a");
}

#[test]
fn new_module_or_config_reconciles_every_object_again() {
    let world = World::new();
    let host = converged(&world);

    host.add("mirror", &Module::script_version("v2"), mirror("good"));
    world.wait_for_field(CONFIG_MAP, "a", "/data/version", "v2");

    host.add("mirror", &Module::script_version("v2"), mirror("changed"));
    world.wait_for_field(CONFIG_MAP, "a", "/data/tag", "changed");
}

#[test]
fn removed_plugin_stops_and_leaves_its_children_also_after_a_restart() {
    let world = World::new();
    let mut host = converged(&world);
    host.load(
        "witness",
        &Module::script(),
        script_spec(json!({"for": THING}), json!([{"status": {"seen": true}}])),
    );

    host.causing(json!({"message": "plugin removed", "plugin": "mirror"}), || host.remove("mirror"));
    world.create(&thing("b", json!({})));
    world.wait_for_field(THING, "b", "/status/seen", true);
    assert!(host.metrics().values("workqueue_depth", &[("controller", "mirror/Thing")]).is_empty());
    host.restart();
    host.reconcile(THING, "b");

    assert_eq!(world.names(CONFIG_MAP), ["a"]);
}

#[test]
fn saving_the_same_plugin_again_or_changing_another_reloads_nothing() {
    let world = World::new();
    let host = converged(&world);

    host.add("mirror", &Module::script(), mirror("good"));
    host.load("other", &Module::script(), script_spec(json!({"for": THING}), json!([])));

    host.settle();
    assert_eq!(host.logged(json!({"message": "plugin running", "plugin": "mirror"})).len(), 1);
}

#[test]
#[ignore = "long"]
fn objects_created_during_twenty_reloads_all_converge_with_no_new_list_or_watch() {
    let world = World::new();
    let host = converged(&world);
    let modules = [Module::script(), Module::script_version("v2")];
    eventually("both watches", || {
        ["things", "configmaps"].iter().all(|kind| !world.audit().watches(kind).is_empty())
    });
    let audit = world.audit_from_now();

    let is_done = AtomicBool::new(false);
    std::thread::scope(|threads| {
        threads.spawn(|| {
            // Bounded, so that it ends if the reloads fail. The pause spreads the objects over them.
            for n in (0..150).take_while(|_| !is_done.load(Ordering::Relaxed)) {
                world.create(&thing(&format!("thing-{n}"), json!({})));
                std::thread::sleep(std::time::Duration::from_millis(40));
            }
        });
        for reload in 1..=20 {
            world.create(&thing(&format!("reload-{reload}"), json!({})));
            host.load("mirror", &modules[reload % 2], mirror(if reload == 20 { "last" } else { "good" }));
        }
        is_done.store(true, Ordering::Relaxed);
    });

    let things = world.names(THING).len();
    eventually_eq(
        || world.list(CONFIG_MAP).iter().filter(|child| child["data"]["tag"] == "last").count(),
        things,
    );
    let reopened: Vec<_> =
        audit.requests().into_iter().filter(|request| ["list", "watch"].contains(&&*request.verb)).collect();
    assert!(reopened.is_empty(), "{reopened:#?}");
    assert_eq!(world.audit().creates("configmaps").len(), things);
    assert_eq!(world.warnings(), [] as [Value; 0]);
}

#[test]
fn bad_module_leaves_the_last_good_one_running_also_across_a_restart() {
    let world = World::new();
    let mut host = converged(&world);

    host.causing(refusal(), || host.add("mirror", &Module::from_bytes("not a module"), mirror("bad")));
    assert_first_version_runs(&world, "before-restart");

    host.stop();
    std::fs::remove_file(host.plugins.path().join(Folder::file_of(&Module::script()))).unwrap();
    host.spawn();
    host.wait_for_log(refusal());
    assert_first_version_runs(&world, "after-restart");

    host.load("mirror", &Module::script_version("v2"), mirror("mended"));
    world.wait_for_field(CONFIG_MAP, "a", "/data/tag", "mended");
}

#[test]
fn broken_plugin_file_leaves_the_last_good_one_running_also_across_a_restart() {
    let world = World::new();
    let mut host = converged(&world);

    host.causing(refusal(), || host.plugins.put("mirror.yaml", "spec: [unclosed"));
    assert_first_version_runs(&world, "before-restart");

    host.kill();
    host.spawn();
    host.wait_for_log(refusal());
    assert_first_version_runs(&world, "after-restart");
}

#[test]
fn version_whose_kind_is_missing_waits_while_the_old_one_runs() {
    let world = World::new();
    let host = converged(&world);
    let missing = world.own_kind("Missing");
    let needy = script_spec(
        json!({"for": THING, "owns": [CONFIG_MAP], "reads": [missing]}),
        json!([mirror_step("needy")]),
    );

    host.causing(json!({"message": "plugin waiting", "plugin": "mirror", "error": "Missing"}), || {
        host.add("mirror", &Module::script(), needy)
    });
    assert_first_version_runs(&world, "meanwhile");

    world.install_crd(&missing.crd());
    world.wait_for_field(CONFIG_MAP, "a", "/data/tag", "needy");
}
