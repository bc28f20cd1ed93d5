//! A running plugin changes language, and large modules compile without holding anything up.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use rustix::process::{Pid, Signal, kill_process};

use crate::harness::*;

fn app_service(kind: Kind, name: &str, spec: Value) -> Value {
    let mut object = kind.object(name, json!({"spec": spec}));
    object["spec"]["deploymentName"] = name.into();
    object
}

fn start(world: &World, mut host: Host) -> (Host, Value, Kind) {
    let spec = json!({"config": {"group": world.group(), "namePrefix": "web-"}});
    host.add("app-service", &Module::named("app-service"), spec.clone());
    host.start();
    (host, spec, world.wait_for_crd(&format!("appservices.{}", world.group())))
}

/// A large module takes a development build of the daemon far longer than other waits allow for.
#[track_caller]
fn wait_until_running(host: &Host, module: &Module) {
    eventually_within(patience() * 5, "the new module to run", || {
        assert_eq!(host.logged(json!({"message": "plugin not loaded"})), Vec::<Value>::new());
        !host.logged(json!({"message": "plugin running", "digest": module.digest()})).is_empty()
    });
}

#[test]
fn swapping_from_rust_to_go_writes_to_no_converged_object() {
    swap_through(&["go"]);
}

#[test]
#[ignore = "long"]
fn swapping_through_every_language_writes_to_no_converged_object() {
    swap_through(&["python", "typescript", "go"]);
}

fn swap_through(languages: &[&str]) {
    let world = World::new();
    let (host, spec, kind) = start(&world, world.host());
    let specs = [
        ("ready", json!({"replicas": 2, "image": "nginx:1.27"})),
        ("starting", json!({"replicas": 3})),
        ("scaled-down", json!({"replicas": 0})),
        ("autoscaled", json!({})),
    ];
    for (name, spec) in &specs {
        world.create(&app_service(kind, name, spec.clone()));
        world.wait_for_condition(kind, name, "Ready", "False");
    }
    let available =
        json!({"observedGeneration": 1, "replicas": 2, "readyReplicas": 2, "availableReplicas": 2});
    world.patch_status(DEPLOYMENT, "web-ready", available);
    world.wait_for_condition(kind, "ready", "Ready", "True");
    host.settle();
    let audit = world.audit_from_now();

    let successes = || host.metrics().sum("controller_runtime_reconcile_total", &[("result", "success")]);
    for language in languages {
        let before = successes();
        let twin = Module::named(&format!("app-service-{language}"));
        host.add("app-service", &twin, spec.clone());
        wait_until_running(&host, &twin);
        eventually(&format!("{language} to reconcile them all"), || {
            successes() >= before + specs.len() as f64
        });
        host.settle();
        audit.assert_no_writes();
    }

    world.patch(kind, "ready", json!({"spec": {"replicas": 5}}));
    world.wait_for_field(DEPLOYMENT, "web-ready", "/spec/replicas", 5);
}

#[test]
#[ignore = "long"]
fn compiling_a_large_module_stalls_nothing_and_a_restart_does_not_repeat_it() {
    let world = World::new();
    let (mut host, spec, kind) = start(&world, world.host().compiling_alone());
    let large = Module::named("app-service-python");

    // Held still, the compiler takes for ever, so whatever happens meanwhile did not wait for it.
    host.add("app-service", &large, spec);
    let compiler = eventually("the compiler to start", || compiler_of(&host));
    kill_process(compiler, Signal::STOP).unwrap();
    world.create(&app_service(kind, "meanwhile", json!({"replicas": 1})));
    world.wait_for(DEPLOYMENT, "web-meanwhile");
    assert!(host.is_ready());
    kill_process(compiler, Signal::CONT).unwrap();
    wait_until_running(&host, &large);
    let compiled = compiled_files(&host);
    assert!(compiled.keys().any(|file| file.to_string_lossy().contains("-shared-")), "{compiled:?}");

    host.restart();

    world.create(&app_service(kind, "afterwards", json!({"replicas": 1})));
    world.wait_for(DEPLOYMENT, "web-afterwards");
    assert!(compiled_files(&host).iter().all(|(file, inode)| compiled.get(file) == Some(inode)));
}

/// The host's child, once it runs a program of its own.
fn compiler_of(host: &Host) -> Option<Pid> {
    let command_line = |pid: u32| fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default();
    let child = super::children_of(host.pid()).into_iter().find(|&child| {
        let line = command_line(child);
        !line.is_empty() && line != command_line(host.pid())
    });
    Pid::from_raw(child? as i32)
}

/// A file that is compiled again is replaced, which gives it another inode.
fn compiled_files(host: &Host) -> BTreeMap<PathBuf, u64> {
    let files = fs::read_dir(host.state_dir().join("cache")).unwrap().map(Result::unwrap);
    files.map(|file| (file.path(), file.metadata().unwrap().ino())).collect()
}
