//! AppServices on a real cluster: seeding them, and waiting until a side has nothing left to do.

pub mod edits;
pub mod end_state;
pub mod floor;
pub mod written;

use std::{
    sync::atomic::{AtomicUsize, Ordering},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use tholepin_devkit::disk;
use xtask::repository;

use crate::{
    cluster::{Audit, Cluster},
    sides::{Running, WORKERS, controller_name},
};

pub const DEPLOYMENTS: &str = "/apis/apps/v1/namespaces/default/deployments";

/// One AppService. Its Deployment has the same name, which no other group uses.
#[derive(Clone, Debug)]
pub struct App {
    pub group: String,
    pub name: String,
}

impl App {
    pub fn path(&self) -> String {
        format!("{}/{}", collection(&self.group), self.name)
    }
}

pub fn collection(group: &str) -> String {
    format!("/apis/{group}/v1alpha1/namespaces/default/appservices")
}

/// Installs the CRD of `plugins/app-service` in each group.
pub fn define(cluster: &Cluster, groups: &[String]) -> Result<()> {
    let mut crd: Value =
        serde_saphyr::from_str(&disk::read_text(&repository::root().join("plugins/app-service/crd.yaml"))?)?;
    for group in groups {
        crd["metadata"]["name"] = format!("appservices.{group}").into();
        crd["spec"]["group"] = group.as_str().into();
        cluster.admin.create("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", &crd)?;
    }
    groups.iter().try_for_each(|group| cluster.wait_until_cached(&collection(group)))
}

/// Creates `count` AppServices in each group.
pub fn seed(cluster: &Cluster, groups: &[String], count: usize) -> Result<Vec<App>> {
    let app =
        |group: &String, n| App { group: group.clone(), name: format!("{}-{n:05}", controller_name(group)) };
    let apps: Vec<App> = groups.iter().flat_map(|group| (0..count).map(move |n| app(group, n))).collect();
    on_workers(&apps, |App { group, name }| {
        let object = json!({
            "apiVersion": format!("{group}/v1alpha1"),
            "kind": "AppService",
            "metadata": {"name": name},
            "spec": {"deploymentName": name, "replicas": 1, "image": "nginx:1.27"},
        });
        cluster.admin.create(&collection(group), &object)
    })?;
    Ok(apps)
}

/// Does `work` for each item, as many at once as a controller would.
pub fn on_workers<T: Sync>(items: &[T], work: impl Fn(&T) -> Result<()> + Sync) -> Result<()> {
    let next = AtomicUsize::new(0);
    let worker =
        || std::iter::from_fn(|| items.get(next.fetch_add(1, Ordering::Relaxed))).try_for_each(&work);
    thread::scope(|scope| {
        let workers: Vec<_> = (0..WORKERS).map(|_| scope.spawn(worker)).collect();
        workers.into_iter().try_for_each(|worker| worker.join().expect("a worker does not panic"))
    })
}

/// Until the processes have written nothing, and all but stopped computing, for a moment.
pub fn wait_until_quiet(processes: &mut [Running], audit: &mut Audit) -> Result<()> {
    const WINDOW: Duration = Duration::from_millis(400);
    let began = Instant::now();
    loop {
        let before: Vec<Duration> = processes.iter().map(Running::cpu).collect::<Result<_>>()?;
        audit.read()?;
        thread::sleep(WINDOW);
        let mut quiet = !audit.read()?.iter().any(|request| request.is_write());
        for (process, before) in processes.iter_mut().zip(before) {
            process.check()?;
            quiet &= process.cpu()? - before <= WINDOW / 20;
        }
        if quiet {
            return Ok(());
        }
        ensure!(began.elapsed() < Duration::from_secs(300), "it never comes to rest");
    }
}
