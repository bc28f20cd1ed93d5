//! A removed plugin leaves no configuration, and leaves its CRD a conversion only while that is needed.

use tholepin_model::document;

use super::judges::{
    both_types, configuration, judging, labelling, wait_until_labelled, wait_until_unjudged,
    wait_until_withdrawn,
};
use super::widgets::Widgets;
use crate::harness::*;

const PLUGIN: Kind = Kind::known("tholepin.dev/v1alpha1", "Plugin");

fn strategy(widgets: &Widgets) -> Value {
    widgets.world.field(CRD, &widgets.crd_name(), "/spec/conversion/strategy")
}

fn stop_serving_v2(widgets: &Widgets) {
    let patch = json!([{"op": "replace", "path": "/spec/versions/1/served", "value": false}]);
    widgets.world.patch(CRD, &widgets.crd_name(), patch);
}

#[test]
fn plugin_that_leaves_the_folder_is_withdrawn_also_while_no_host_runs() {
    let (widgets, balancer) = (Widgets::new(), Balancer::new());
    let world = &widgets.world;
    let mut host = widgets.host(&balancer);
    let (judge, probe) = (world.unique("judge"), config_map("probe", json!({})));
    host.add(&judge, &Module::script(), judging(both_types(json!(CONFIG_MAP)), json!([labelling()])));
    balancer.start(&mut host);
    widgets.wait_until_served();
    wait_until_labelled(world, &probe);

    host.kill();
    host.remove(&judge);
    balancer.start(&mut host);

    wait_until_withdrawn(world, &judge);
    wait_until_unjudged(world, &probe);
    assert!(world.exists(MUTATING, &configuration(&widgets.plugin)));
    widgets.wait_until_served();

    host.remove(&widgets.plugin);

    wait_until_withdrawn(world, &widgets.plugin);
    eventually("a warning that the CRD needs its conversion", || {
        let names_it = |line: &Value| line.to_string().contains(&widgets.crd_name());
        host.logged(json!({"level": "WARN", "message": "conversion"})).iter().any(names_it)
    });
    assert_eq!(strategy(&widgets), "Webhook");

    // With `crds: skip` the CRD is the operator's, who leaves it one version before the plugin goes.
    host.load(&widgets.plugin, &Module::script(), merged(widgets.spec(), json!({"crds": "skip"})));
    widgets.wait_until_served();
    stop_serving_v2(&widgets);
    host.remove(&widgets.plugin);

    wait_until_withdrawn(world, &widgets.plugin);
    eventually_eq(|| strategy(&widgets), "None");
}

/// A started host of the test's own shard.
#[track_caller]
fn host_of_objects(world: &World, balancer: &Balancer) -> Host {
    let definition = document::from_yaml(tholepin_daemon::sources::cluster::DEFINITION.as_bytes());
    world.install_crd(&definition.unwrap()[0]);
    let host = world.host().without("--plugins").switch("--cluster-plugins").behind(balancer);
    let mut host = host
        .flag("--shard", world.namespace())
        .flag("--allow-host", "identity,files")
        .flag("--leader-elect-namespace", world.another_namespace("host").namespace())
        .flag("--leader-elect-lease-duration", "10m");
    balancer.start(&mut host);
    host
}

/// Runs the plugin from a `Plugin` object, until it has reconciled a Widget.
#[track_caller]
fn run_as_object(widgets: &Widgets, spec: Value) {
    let Widgets { world, plugin, .. } = widgets;
    let spec = merged(spec, json!({"module": {"file": Module::path_of("script")}}));
    let labels = json!({"tholepin.dev/shard": world.namespace()});
    world.create(&PLUGIN.object(plugin, json!({"metadata": {"labels": labels}, "spec": spec})));
    world.wait_for_condition(PLUGIN, plugin, "Ready", "True");
    assert!([MUTATING, VALIDATING].iter().all(|kind| world.exists(*kind, &configuration(plugin))));
    widgets.wait_until_served();
    widgets.assert_reconciled(4);
}

#[track_caller]
fn wait_until_it_says(widgets: &Widgets, reason: &str, words: &str) {
    eventually(&format!("the Plugin to say {reason}: {words}"), || {
        let ready = condition(&widgets.world.get(PLUGIN, &widgets.plugin), "Ready");
        let has_words = ready["message"].as_str().is_some_and(|message| message.contains(words));
        if ready["reason"] == reason && has_words { Ok(()) } else { Err(ready) }
    });
}

#[test]
fn plugin_object_stays_and_converts_until_its_crd_has_one_version() {
    let (widgets, balancer) = (Widgets::new(), Balancer::new());
    let Widgets { world, plugin, v2, .. } = &widgets;
    let mut host = host_of_objects(world, &balancer);
    run_as_object(&widgets, widgets.spec());

    world.delete(PLUGIN, plugin);

    wait_until_withdrawn(world, plugin);
    wait_until_it_says(&widgets, "ConversionNeeded", &widgets.crd_name());
    let unjudged = |reply: &Reply| reply.body["spec"] == json!({"length": -1});
    world.wait_for_dry_run(&widgets.widget("a", -1), unjudged);

    // The next host has never run the plugin, and converts for it all the same.
    host.stop();
    std::fs::remove_dir_all(host.state_dir()).unwrap();
    balancer.start(&mut host);
    host.wait_for_log(json!({"message": "plugin running"}));
    let read = || world.send("GET", &world.path(*v2, "kept"), None);
    assert_eq!(eventually("a read at v2", read)["spec"]["length"], 4);

    // That is also the version which the controller reads. The host must not bring it back as it starts.
    host.stop();
    stop_serving_v2(&widgets);
    balancer.start(&mut host);

    world.wait_until_gone(PLUGIN, plugin);
    eventually_eq(|| strategy(&widgets), "None");
    wait_until_withdrawn(world, plugin);
}

#[test]
fn plugin_object_stays_for_a_finalizer_at_any_version_and_goes_with_its_crd() {
    let (widgets, balancer) = (Widgets::new(), Balancer::new());
    let Widgets { world, plugin, v1, v2 } = &widgets;
    let host = host_of_objects(world, &balancer);
    let mut spec = widgets.spec();
    spec["config"]["manifest"]["controllers"][0]["finalizer"] = true.into();
    run_as_object(&widgets, spec);
    world.delete(PLUGIN, plugin);
    wait_until_it_says(&widgets, "FinalizersRemain", "1 objects still carry");

    let missing = json!({"message": "plugin waiting", "error": "does not exist"});
    host.causing(missing, || stop_serving_v2(&widgets));
    let finalizers = world.field(*v1, "kept", "/metadata/finalizers");
    world.create(&v1.object("other", json!({"metadata": {"finalizers": finalizers}, "spec": {"size": 1}})));

    wait_until_it_says(&widgets, "FinalizersRemain", "2 objects still carry");
    assert!(!world.exists(*v2, "kept"));

    world.delete(CRD, &widgets.crd_name());
    for name in ["kept", "other"] {
        world.patch(*v1, name, json!({"metadata": {"finalizers": null}}));
    }

    world.wait_until_gone(PLUGIN, plugin);
    world.wait_until_gone(CRD, &widgets.crd_name());
}
