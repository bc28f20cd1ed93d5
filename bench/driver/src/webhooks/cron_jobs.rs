//! The CronJobs of `plugins/cron-job`, as their clients write and read them.

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use tholepin_devkit::disk;
use xtask::repository;

use crate::{cluster::Cluster, sides::GROUP, workload};

pub const DEFINITION: &str =
    "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/cronjobs.examples.tholepin.dev";
const IMAGE: &str = "busybox:1.37";

pub fn collection(version: &str) -> String {
    format!("/apis/{GROUP}/{version}/namespaces/default/cronjobs")
}

/// Installs the CRD, which has no conversion until a side is registered.
pub fn define(cluster: &Cluster) -> Result<()> {
    let text = disk::read_text(&repository::root().join("plugins/cron-job/crd.yaml"))?;
    cluster.admin.apply(DEFINITION, "bench", &serde_saphyr::from_str(&text)?)?;
    cluster.wait_until_cached(&collection("v1"))
}

/// A valid one at v1, the stored version, that leaves its concurrency policy to the default.
pub fn object(number: usize) -> Value {
    let container = json!({"name": "report", "image": IMAGE, "args": ["/bin/sh", "-c", "date"]});
    json!({
        "apiVersion": format!("{GROUP}/v1"),
        "kind": "CronJob",
        "metadata": {"name": format!("report-{number:05}"), "labels": {"app": "report"}},
        "spec": {
            "schedule": format!("{} */2 * * 1-5", number % 60),
            "jobTemplate": {"spec": {"template": {"spec": {"restartPolicy": "OnFailure", "containers": [container]}}}},
        },
    })
}

/// Stores the first `count` objects.
pub fn seed(cluster: &Cluster, count: usize) -> Result<()> {
    let numbers: Vec<usize> = (0..count).collect();
    workload::on_workers(&numbers, |&number| cluster.admin.create(&collection("v1"), &object(number)))
}

/// Fails unless `objects` are the `count` seeded ones, in order and at v2.
pub fn check_converted(objects: &Value, count: usize) -> Result<()> {
    let objects = objects.as_array().map_or(&[][..], Vec::as_slice);
    ensure!(objects.len() == count, "there are {} of {count} CronJobs", objects.len());
    for (number, converted) in objects.iter().enumerate() {
        let minute = (number % 60).to_string();
        let schedule =
            json!({"minute": minute, "hour": "*/2", "dayOfMonth": "*", "month": "*", "dayOfWeek": "1-5"});
        let pod = &converted["spec"]["jobTemplate"]["spec"]["template"]["spec"];
        ensure!(
            converted["apiVersion"] == format!("{GROUP}/v2")
                && converted["metadata"]["labels"]["app"] == "report"
                && converted["spec"]["schedule"] == schedule
                && pod["containers"][0]["image"] == IMAGE,
            "a CronJob was wrongly converted: {converted}"
        );
    }
    Ok(())
}
