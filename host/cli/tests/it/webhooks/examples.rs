//! The example plugins that have webhooks.

use tholepin_model::document;

use super::judges::{assert_has, patient};
use crate::harness::*;

const V1: Kind = Kind::known("examples.tholepin.dev/v1", "CronJob");
const V2: Kind = Kind::known("examples.tholepin.dev/v2", "CronJob");

fn example(plugin: &str, file: &str) -> Vec<Value> {
    let path = repository().join("plugins").join(plugin).join("examples").join(file);
    document::from_yaml(&std::fs::read(path).unwrap()).unwrap()
}

#[track_caller]
fn running_cron_job(world: &World) -> Host {
    let mut host = world.host().serving_webhooks();
    host.add("cron-job", &Module::named("cron-job"), json!({"webhooks": {"timeoutSeconds": 30}}));
    host.start();
    host
}

#[test]
fn cron_job_is_defaulted_validated_and_converted() {
    let world = World::for_webhooks();
    let _host = running_cron_job(&world);
    let [hello, nightly] = ["hello.yaml", "nightly.yaml"].map(|file| example("cron-job", file).remove(0));
    let scheduled =
        |object: &Value, schedule: Value| merged(object.clone(), json!({"spec": {"schedule": schedule}}));
    world.wait_for_dry_run(&hello, |reply| reply.body["spec"]["concurrencyPolicy"] == "Allow");

    for wrong in [scheduled(&hello, json!("every day")), scheduled(&nightly, json!({"hour": "25"}))] {
        let refused = world.wait_for_dry_run(&wrong, |reply| reply.code == 422);
        assert_has(refused.message(), &["spec.schedule"]);
        assert_eq!(refused.body["details"]["causes"][0]["field"], "spec.schedule");
    }

    world.create(&hello);
    assert_eq!(world.create(&nightly)["spec"], nightly["spec"]);
    assert_eq!(world.field(V1, "nightly", "/spec/schedule"), "30 2 * * *");
    assert_eq!(world.field(V2, "nightly", "/spec"), nightly["spec"]);
    world.patch(V1, "nightly", json!({"spec": {"schedule": "15 3 * * 1", "concurrencyPolicy": null}}));
    let spec = world.field(V2, "nightly", "/spec");
    assert_eq!(
        spec["schedule"],
        json!({"minute": "15", "hour": "3", "dayOfMonth": "*", "month": "*", "dayOfWeek": "1"})
    );
    assert_eq!(spec["concurrencyPolicy"], "Allow");
    world.patch(V2, "nightly", json!({"spec": {"schedule": {"hour": "4"}}}));
    assert_eq!(world.field(V1, "nightly", "/spec/schedule"), "15 4 * * 1");
    assert_eq!(world.names(V2), ["hello", "nightly"]);
    world.wait_for_condition(V2, "nightly", "Ready", "True");
}

/// No time before a CronJob was made counts, so its first Job is due at the next full minute.
#[test]
#[ignore = "long"]
fn cron_job_makes_a_job_on_schedule() {
    let world = World::private();
    let _host = running_cron_job(&world);

    world.create(&example("cron-job", "hello.yaml")[0]);

    let active = eventually_within(patience() * 2, "a Job", || {
        world.field(V2, "hello", "/status/active/0/name").as_str().map(str::to_owned)
    });
    let job = world.get(JOB, &active);
    assert_eq!(job["spec"]["template"]["spec"]["containers"][0]["command"], json!(["echo", "hello"]));
    assert_eq!(job["metadata"]["ownerReferences"][0]["uid"], world.field(V1, "hello", "/metadata/uid"));
    let minute: i64 = active.strip_prefix("hello-").unwrap().parse().unwrap();
    let made: jiff::Timestamp = job["metadata"]["creationTimestamp"].as_str().unwrap().parse().unwrap();
    assert!(made.as_second() >= minute * 60, "{active} was made early, at {made}");
}

#[test]
#[ignore = "long"]
fn pod_policy_sends_a_pod_to_the_pool_of_its_namespace() {
    const POOL: &str = "examples.tholepin.dev/pool";
    let world = World::for_webhooks();
    let mut host = world.host().without("--namespace").serving_webhooks();
    host.add("pod-policy", &Module::named("pod-policy"), json!({"webhooks": patient()}));
    host.start();
    let [namespace, pod] = example("pod-policy", "training.yaml").try_into().unwrap();
    world.create(&namespace);
    let stray = example("pod-policy", "other-pool.yaml").remove(0);

    let refused = world.wait_for_dry_run(&stray, |reply| reply.code == 422);
    assert_has(refused.message(), &["spec.nodeSelector", "the pool of the namespace training"]);

    let made = world.create(&pod);
    let elsewhere = world.create(&merged(pod, json!({"metadata": {"namespace": world.namespace()}})));
    let mut expected = elsewhere["spec"].clone();
    expected["nodeSelector"] = json!({POOL: "gpu"});
    let toleration = json!({"key": POOL, "operator": "Equal", "value": "gpu", "effect": "NoSchedule"});
    expected["tolerations"].as_array_mut().unwrap().push(toleration);
    assert_eq!(made["spec"], expected);
    assert_eq!(elsewhere["spec"].get("nodeSelector"), None);
}
