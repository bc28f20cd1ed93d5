//! JobSet, fetched as a Go module and not edited, as a plugin beside its native binary.
//!
//! No Job controller runs here. The test gives each Job its status.

use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use tholepin_devkit::language::go::go;
use tholepin_devkit::{disk, process};
use tholepin_model::document::from_yaml;

use super::native::{self, Native};
use super::*;
use crate::authoring::Authored;
use crate::changing::gate::held;
use crate::changing::plan::plan;
use crate::changing::recorder::{assert_says, run, save};

const MODULE: &str = "sigs.k8s.io/jobset@v0.12.0";
const JOB_SET: Kind = Kind::known("jobset.x-k8s.io/v1alpha2", "JobSet");

fn source() -> PathBuf {
    let nowhere = tempfile::tempdir().unwrap();
    let answer =
        process::run(go(nowhere.path(), "mod").unwrap().args(["download", "-json", MODULE])).unwrap();
    serde_json::from_str::<Value>(&answer).unwrap()["Dir"].as_str().unwrap().into()
}

/// The native binary with its webhooks registered.
fn start_native(world: &World, program: &Path, config: &Path) -> Native {
    let (port, serving) = (process::free_port().unwrap(), world.plane().serving_certificate().unwrap());
    let settings = json!({
        "apiVersion": "config.jobset.x-k8s.io/v1alpha1", "kind": "Configuration",
        "leaderElection": {"leaderElect": false}, "internalCertManagement": {"enable": false},
        "webhook": {"host": "127.0.0.1", "port": port, "certDir": "tls"},
    });
    let files = [
        ("config.yaml", &*settings.to_string()),
        ("tls/tls.crt", &serving.certificate),
        ("tls/tls.key", &serving.key),
    ];
    let flags = ["--config=config.yaml", "--metrics-bind-address=0", "--health-probe-bind-address=0"];
    let native = Native::start(world, program, &flags, &files);
    for mut configuration in
        from_yaml::<Value>(&disk::read(&config.join("webhook/manifests.yaml")).unwrap()).unwrap()
    {
        for webhook in configuration["webhooks"].as_array_mut().unwrap() {
            let url = format!(
                "https://127.0.0.1:{port}{}",
                webhook["clientConfig"]["service"]["path"].as_str().unwrap()
            );
            webhook["clientConfig"] =
                json!({"url": url, "caBundle": BASE64_STANDARD.encode(world.plane().ca_certificate())});
        }
        world.apply(&configuration);
    }
    eventually("its controllers", || native.log().matches("Starting workers").count() >= 2);
    wait_for_webhooks(world);
    native
}

fn stop_native(world: &World, native: Native) {
    world.delete(MUTATING, "mutating-webhook-configuration");
    world.delete(VALIDATING, "validating-webhook-configuration");
    drop(native);
}

fn wait_for_webhooks(api: &Api) {
    api.wait_for_dry_run(&job_set("probe"), |reply| reply.body["spec"]["successPolicy"].is_object());
    let wrong = merged(
        job_set("probe"),
        json!({"spec": {"successPolicy": {"operator": "All", "targetReplicatedJobs": ["x"]}}}),
    );
    api.wait_for_dry_run(&wrong, |reply| reply.text.contains("invalid replicatedJob name"));
}

fn job_set(name: &str) -> Value {
    let pod = json!({"spec": {"containers": [{"name": "work", "image": "busybox"}]}});
    let job = json!({"spec": {"parallelism": 1, "completions": 1, "backoffLimit": 0, "template": pod}});
    let spec = json!({"failurePolicy": {"maxRestarts": 1}, "replicatedJobs": [{"name": "work", "replicas": 2, "template": job}]});
    JOB_SET.object(name, json!({"spec": spec}))
}

fn jobs(name: &str) -> [String; 2] {
    [0, 1].map(|index| format!("{name}-work-{index}"))
}

fn end_job(api: &Api, name: &str, succeeds: bool) {
    const TIME: &str = "2026-01-01T00:00:00Z";
    api.wait_for(JOB, name);
    let (types, reason) = match succeeds {
        true => (["SuccessCriteriaMet", "Complete"], "CompletionsReached"),
        false => (["FailureTarget", "Failed"], "BackoffLimitExceeded"),
    };
    let conditions =
        types.map(|it| json!({"type": it, "status": "True", "reason": reason, "lastTransitionTime": TIME}));
    let counts = if succeeds {
        json!({"succeeded": 1, "completedIndexes": "0", "completionTime": TIME})
    } else {
        json!({"failed": 1})
    };
    api.patch_status(JOB, name, merged(json!({"startTime": TIME, "conditions": conditions}), counts));
}

/// Fails one Job, and waits until all have been made again.
fn restart(api: &Api, name: &str) {
    api.wait_for(JOB, &jobs(name)[1]);
    end_job(api, &jobs(name)[0], false);
    for job in jobs(name) {
        api.wait_for_field(JOB, &job, "/metadata/labels/jobset.sigs.k8s.io~1restart-attempt", "1");
    }
}

fn suspend(api: &Api, name: &str, is_suspended: bool) {
    api.patch(JOB_SET, name, json!({"spec": {"suspend": is_suspended}}));
    jobs(name).iter().for_each(|job| api.wait_for_field(JOB, job, "/spec/suspend", is_suspended));
    api.wait_for_condition(JOB_SET, name, "Suspended", if is_suspended { "True" } else { "False" });
    api.wait_for_field(
        JOB_SET,
        name,
        "/status/replicatedJobsStatus/0/suspended",
        2 * u32::from(is_suspended),
    );
}

fn succeed(api: &Api, name: &str) {
    jobs(name).iter().for_each(|job| end_job(api, job, true));
    api.wait_for_condition(JOB_SET, name, "Completed", "True");
}

/// Takes three JobSets through success, a failure with a restart, and suspension.
fn exercise(api: &Api) {
    for name in ["succeeds", "restarts", "pauses"] {
        api.create(&job_set(name));
    }
    succeed(api, "succeeds");
    restart(api, "restarts");
    jobs("pauses").iter().for_each(|job| drop(api.wait_for(JOB, job)));
    suspend(api, "pauses", true);
}

/// Without what the API server makes up, and without times. Of the field managers, the names stay.
fn comparable(value: &mut Value) {
    match value {
        Value::Object(members) => {
            let is_made_up = |name: &str| {
                ["resourceVersion", "uid", "time", "fieldsV1"].contains(&name)
                    || ["-uid", "Timestamp", "lastTransitionTime"].iter().any(|end| name.ends_with(end))
            };
            members.retain(|name, _| !is_made_up(name));
            members.values_mut().for_each(comparable);
            members
                .get_mut("managedFields")
                .and_then(Value::as_array_mut)
                .into_iter()
                .for_each(|it| it.sort_by_key(Value::to_string));
        }
        Value::Array(items) => items.iter_mut().for_each(comparable),
        _ => {}
    }
}

fn objects(api: &Api) -> Vec<Value> {
    let mut all: Vec<Value> = [JOB_SET, JOB, SERVICE].into_iter().flat_map(|kind| api.list(kind)).collect();
    all.iter_mut().for_each(comparable);
    all
}

/// A cluster with a garbage collector, which a restart needs, and with JobSet's CRD.
fn cluster(config: &Path) -> World {
    let controllers = vec!["garbagecollector".to_owned()];
    let world =
        World::private_with(tholepin_devkit::control_plane::Options { controllers, ..Default::default() });
    let crd = disk::read(&config.join("crd/bases/jobset.x-k8s.io_jobsets.yaml")).unwrap();
    world.install_crd(&from_yaml(&crd).unwrap().remove(0));
    world
}

#[test]
#[ignore = "long"]
fn it_makes_the_same_objects_as_its_native_binary_and_switches_both_ways() {
    let plugin = Authored::wrapping(&source());
    plugin.write("main.go", include_str!("jobset/main.go"));
    // JobSet's own main comes along, so that both are built from the same modules.
    plugin.write("native.go", "//go:build native\n\npackage main\n\nimport _ \"sigs.k8s.io/jobset\"\n");
    process::run(go(&plugin.dir, "mod").unwrap().arg("tidy")).unwrap();
    let printed = plugin.succeeds(&["build"]);
    assert!(!printed.contains("repeat the module's start-up"), "{printed}");
    let (module, config) = (plugin.module().precompiled(), plugin.dir.join("config/components"));
    let program = native::build(&plugin.dir, "sigs.k8s.io/jobset", "jobset");
    let world = cluster(&config);

    let native = start_native(&world, &program, &config);
    exercise(&world);
    let expected = objects(&world);
    stop_native(&world, native);
    let mut host = world.host().serving_webhooks();
    host.add("it", &module, json!({}));
    host.start();
    wait_for_webhooks(&world);
    host.settle();
    assert_eq!(objects(&world), expected);
    for name in world.names(JOB_SET) {
        world.delete(JOB_SET, &name);
    }
    eventually_eq(|| objects(&world).len(), 0);

    exercise(&world);

    eventually_eq(|| objects(&world), expected);
    assert_says(&run(&["replay", &save(&host, "jobset/pauses")]), 0, &["The replay is exact."]);
    assert!(
        world.events(JOB_SET, "succeeds").iter().any(|event| event["source"]["component"] == "tholepin/it")
    );
    host.wait_for_log(json!({"message": "Prometheus metrics are not served"}));

    // One JobSet goes from the plugin to the native binary and back, and keeps its objects.
    let uids = || jobs("pauses").map(|job| world.field(JOB, &job, "/metadata/uid"));
    let before = (uids(), world.field(SERVICE, "pauses", "/metadata/uid"));
    host.stop();
    [MUTATING, VALIDATING].into_iter().for_each(|kind| world.delete(kind, "tholepin-it"));
    let native = start_native(&world, &program, &config);
    suspend(&world, "pauses", false);
    stop_native(&world, native);
    host.start();
    wait_for_webhooks(&world);
    succeed(&world, "pauses");
    assert_eq!((uids(), world.field(SERVICE, "pauses", "/metadata/uid")), before);

    // After a second failure the JobSet fails.
    host.stop();
    end_job(&world, &jobs("restarts")[0], false);
    assert_says(
        &plan(&world, &module, &json!({}), &[]),
        2,
        &["~ change JobSet", "restarts (status)", "ReachedMaxRestarts"],
    );
    let idle = world.run_script(json!({"for": JOB_SET}), json!([]));
    let strict = json!({"rollout": {"maxChanges": 0}, "webhooks": {"admission": false}});
    assert!(held(&idle, "script", &module, strict)["error"].as_str().unwrap().contains("1 changes"));
}
