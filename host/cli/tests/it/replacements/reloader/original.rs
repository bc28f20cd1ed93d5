//! The plugin beside the real Reloader.

use tholepin_devkit::control_plane::Credentials;
use tholepin_devkit::originals::{Original, Running};

use super::edits::{Edit, Edits};
use super::objects::*;
use crate::harness::*;

const STEPS: usize = 80;
const WITNESS: &str = "witness";

/// Reloader as the user of `world`, for one namespace. Each field of `config` becomes its flag.
fn start_original(world: &World, namespace: &str, config: &Value) -> Running {
    let mut flags = vec![format!("--namespaces={namespace}")];
    for (field, value) in config.as_object().unwrap() {
        let words = field.chars().map(|it| if it.is_uppercase() { format!("-{it}") } else { it.into() });
        let value = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        flags.push(format!("--{}={value}", String::from_iter(words).to_lowercase()));
    }
    let flags = Vec::from_iter(flags.iter().map(String::as_str));
    let token = Credentials::Token(world.token().to_owned());
    let kubeconfig = world.plane().kubeconfig(&token).unwrap();
    Original::Reloader.start(world.plane(), &kubeconfig, &flags).unwrap()
}

/// A Deployment with a ConfigMap and a Secret of its own.
fn create_witness(api: &Api) {
    let mut annotations = json!({});
    for kind in [CONFIG_MAP, SECRET] {
        api.create(&kind.object(WITNESS, json!({"metadata": {"labels": {"reload": "yes"}}})));
        annotations[format!("{}.reloader.stakater.com/reload", kind.kind.to_lowercase())] = WITNESS.into();
    }
    api.create(&workload(DEPLOYMENT, WITNESS, annotations, pod_using(&[])));
}

/// Both programs take the changes of one kind in order. So once the witness has been restarted for a new
/// change of each kind, they have seen all earlier ones.
fn catch_up(api: &Api, moment: &str) {
    for kind in [CONFIG_MAP, SECRET] {
        restarting(api, DEPLOYMENT, WITNESS, || set(api, kind, WITNESS, moment));
    }
}

/// The annotations and the spec of each workload, without the namespace and the times.
fn comparable(api: &Api) -> Vec<Value> {
    let workloads = WORKLOADS.into_iter().flat_map(|kind| api.list(kind));
    Vec::from_iter(workloads.map(|mut object| {
        if let Some(Value::String(mark)) = object
            .pointer_mut("/spec/template/metadata/annotations")
            .and_then(|annotations| annotations.get_mut(LAST_RELOAD))
        {
            let time = serde_json::from_str::<Value>(mark).unwrap()["observedAt"].as_u64().unwrap();
            *mark = mark.replace(&format!(":{time}"), ":TIME").replace(api.namespace(), "NAMESPACE");
        }
        let mut annotations = object["metadata"]["annotations"].take();
        if let Some(Value::String(time)) = annotations.get_mut(PAUSED_AT) {
            time.parse::<jiff::Timestamp>().unwrap();
            *time = "TIME".into();
        }
        json!({"name": name_of(&object), "annotations": annotations, "spec": object["spec"]})
    }))
}

/// Reloader pauses and restarts with two writes, and the plugin with one.
fn restarted(audit: &Audit) -> Vec<String> {
    let mut names = patched(audit);
    names.retain(|name| name != WITNESS);
    names.dedup();
    names
}

fn compare(strategy: &str, first_seed: u64) {
    let plane = World::private();
    let configs = [
        json!({}),
        json!({"reloadOnCreate": true, "reloadOnDelete": true, "autoReloadAll": true}),
        json!({"reloadOnCreate": true, "reloadOnDelete": true, "resourceLabelSelector": "reload:yes"}),
    ];
    for (seed, mut config) in (first_seed..).zip(configs) {
        config["reloadStrategy"] = strategy.into();
        let (worlds, mut edits) = ([plane.neighbour(), plane.neighbour()], Edits::new(seed));
        let [theirs, ours] = &worlds;
        let make = |edit: &Edit| worlds.iter().for_each(|world| edit.make(world));
        edits.first().iter().for_each(make);
        worlds.iter().for_each(|world| create_witness(world));
        let (_original, host) =
            (start_original(theirs, theirs.namespace(), &config), run(ours, config.clone()));

        let mut restarts = 0;
        for step in 0..STEPS {
            let (edit, audits) = (edits.another(), worlds.each_ref().map(World::audit_from_now));
            make(&edit);
            std::thread::scope(|threads| {
                threads.spawn(|| catch_up(theirs, &step.to_string()));
                catch_up(ours, &step.to_string());
            });
            host.settle();

            let context = format!("seed {seed}, step {step}, {config}, after {edit:?}");
            let [expected, actual] = worlds.each_ref().map(|world| comparable(world));
            assert_eq!(expected.len(), actual.len(), "{context}");
            for (expected, actual) in expected.iter().zip(&actual) {
                assert!(expected == actual, "{context}\nReloader: {expected}\nreloader: {actual}");
            }
            let [expected, actual] = audits.each_ref().map(restarted);
            assert_eq!(expected, actual, "{context}");
            restarts += actual.len();
        }
        assert_eq!(host.logged(json!({"message": "reconciles are slowed"})), Vec::<Value>::new());
        eprintln!("seed {seed}, {config}: {restarts} restarts in {STEPS} edits");
        assert!(restarts > STEPS / 4, "seed {seed} restarts too little to compare");
    }
}

#[test]
#[ignore = "long"]
fn random_edits_leave_the_same_objects_with_variables() {
    compare("env-vars", 1);
}

#[test]
#[ignore = "long"]
fn random_edits_leave_the_same_objects_with_annotations() {
    compare("annotations", 11);
}

#[test]
#[ignore = "long"]
fn switching_to_the_plugin_and_back_changes_no_pod_template() {
    let plane = World::private();
    for strategy in ["env-vars", "annotations"] {
        let (world, their_user) = (plane.neighbour(), plane.neighbour());
        let (config, mut edits) = (json!({"reloadStrategy": strategy}), Edits::new(21));
        let start_original = || start_original(&their_user, world.namespace(), &config);
        let specs = || {
            let all =
                WORKLOADS.into_iter().flat_map(|kind| world.list(kind)).filter(|it| name_of(it) != WITNESS);
            Vec::from_iter(
                all.map(|it| json!([it["metadata"]["uid"], it["metadata"]["generation"], it["spec"]])),
            )
        };
        let mut edit = |count| (0..count).for_each(|_| edits.another().make(&world));
        Edits::new(20).first().iter().for_each(|edit| edit.make(&world));
        create_witness(&world);

        // Reloader leaves marks that are current, and stale ones for the changes that it misses.
        let original = start_original();
        edit(40);
        catch_up(&world, "marked");
        assert!(!restarted(their_user.audit()).is_empty());
        drop(original);
        edit(10);
        let original = start_original();
        let before = specs();

        let mut host = run(&world, config.clone());
        drop(original);
        catch_up(&world, "switched");
        host.settle();
        assert_eq!(specs(), before, "{strategy}");

        edit(40);
        catch_up(&world, "edited");
        host.settle();
        assert!(!restarted(world.audit()).is_empty());
        let before = specs();

        let original = start_original();
        host.stop();
        world.delete(SECRET, STATE);
        catch_up(&world, "switched back");
        assert_eq!(specs(), before, "{strategy}");
        drop(original);
    }
}
