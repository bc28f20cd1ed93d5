//! The processes of one side: the two originals, or one host with the three plugins.

use std::{
    sync::mpsc::{self, RecvTimeoutError},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tholepin_devkit::{
    disk,
    originals::{self, Original},
};
use xtask::repository;

use crate::{
    bench::Bench,
    cluster::{Audit, Cluster},
    meter::{self, Memory},
    sides::{PluginFolder, Running, Side, total, unused_port},
};

const PLUGINS: [&str; 3] = ["reloader", "reflector", "trust-manager"];
const ORIGINALS: [Original; 2] = [Original::Reloader, Original::TrustManager];
/// The namespace of the plugins' ServiceAccounts.
const SYSTEM: &str = "tholepin-system";
/// Whom the host impersonates for the work that neither original does.
pub const REFLECTOR: &str = "system:serviceaccount:tholepin-system:reflector";

pub enum Processes {
    Host(Box<Running>),
    Originals(Vec<originals::Running>),
}

/// Builds the originals, unless the run leaves out the peers. Has the host compile the three modules, on a
/// cluster that lets them do nothing yet. Then creates their ServiceAccounts.
pub fn prepare(bench: &Bench, cluster: &Cluster) -> Result<()> {
    for original in ORIGINALS.into_iter().filter(|_| !bench.only_tholepin) {
        original.binary()?;
        bench.programs.set_version(original.name(), original.version());
    }
    bench.programs.start_tholepin(&cluster.kubeconfig, plugin_folder()?, &[])?.wait_until_ready()?;

    cluster.admin.create("/api/v1/namespaces", &json!({"metadata": {"name": SYSTEM}}))?;
    for name in PLUGINS {
        let accounts = format!("/api/v1/namespaces/{SYSTEM}/serviceaccounts");
        cluster.admin.create(&accounts, &json!({"metadata": {"name": name}}))?;
    }
    let binding = json!({
        "metadata": {"name": "plugins"},
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "cluster-admin"},
        "subjects": PLUGINS.map(|name| json!({"kind": "ServiceAccount", "namespace": SYSTEM, "name": name})),
    });
    cluster.admin.create("/apis/rbac.authorization.k8s.io/v1/clusterrolebindings", &binding)
}

/// Each plugin's own `Plugin` file, with the module of this checkout.
fn plugin_folder() -> Result<PluginFolder> {
    let folder = PluginFolder::new()?;
    for name in PLUGINS {
        let file = repository::project(name)?.dir.join("plugin.yaml");
        let mut plugin: Value = serde_saphyr::from_str(&disk::read_text(&file)?)?;
        plugin["spec"]["module"] = json!({"file": repository::plugin(name)?});
        plugin["spec"]["serviceAccount"] = json!({"namespace": SYSTEM, "name": name});
        disk::write(&folder.path().join(format!("{name}.yaml")), plugin.to_string())?;
    }
    Ok(folder)
}

impl Processes {
    pub const HOST: &str = Side::Tholepin.name();
    pub const ORIGINALS: &str = "the originals";

    /// Returns once all three plugins are ready, and the webhook is registered.
    pub fn host(bench: &Bench, cluster: &Cluster) -> Result<Self> {
        let address = format!("127.0.0.1:{}", unused_port()?);
        let flags = ["--webhook-addr", &address];
        let mut host = bench.programs.start_tholepin(&cluster.kubeconfig, plugin_folder()?, &flags)?;
        host.wait_until_ready()?;
        host.wait_for("its plugins to run", |host| {
            let page = host.get("/metrics").unwrap_or_default();
            Ok(total(&page, "tholepin_plugin_ready") == PLUGINS.len() as f64)
        })?;
        Ok(Self::Host(Box::new(host)))
    }

    /// Returns once both are ready, and the webhook is registered.
    pub fn originals(cluster: &Cluster) -> Result<Self> {
        let [reloader, trust] =
            ORIGINALS.map(|original| original.start(cluster.plane(), &cluster.kubeconfig, &[]));
        let (reloader, trust) = (reloader?, trust?);
        trust.register_webhook(cluster.plane())?;
        Ok(Self::Originals(vec![reloader, trust]))
    }

    fn ids(&self) -> Vec<u32> {
        match self {
            Self::Host(host) => vec![host.process_id()],
            Self::Originals(all) => all.iter().map(originals::Running::process_id).collect(),
        }
    }

    pub fn memory(&self) -> Result<Memory> {
        memory(&self.ids())
    }

    pub fn cpu(&self) -> Result<Duration> {
        self.ids().into_iter().map(meter::cpu).sum()
    }

    /// Fails, with the end of its log, if a process has ended.
    pub fn check(&mut self) -> Result<()> {
        match self {
            Self::Host(host) => host.check(),
            Self::Originals(all) => all.iter_mut().try_for_each(originals::Running::check),
        }
    }

    /// Does `work`, and meanwhile reads the PSS of the processes together, five times a second.
    pub fn sampling_pss<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<(T, Vec<f64>)> {
        let (ids, (working, ended)) = (self.ids(), mpsc::channel::<()>());
        let sampler = thread::spawn(move || -> Result<Vec<f64>> {
            let mut samples = vec![memory(&ids)?.pss];
            while ended.recv_timeout(Duration::from_millis(200)) == Err(RecvTimeoutError::Timeout) {
                samples.push(memory(&ids)?.pss);
            }
            Ok(samples)
        });
        let outcome = work(self);
        drop(working);
        let samples = sampler.join().ok().context("reading the memory panicked")?;
        Ok((outcome?, samples?))
    }

    /// Until the processes have neither listed nor written, and have all but stopped computing, for a moment.
    pub fn wait_until_quiet(&mut self, audit: &mut Audit) -> Result<()> {
        // Longer than the pause between two requests under client-go's rate limit.
        const WINDOW: Duration = Duration::from_millis(500);
        let began = Instant::now();
        loop {
            self.check()?;
            let before = self.cpu()?;
            audit.read()?;
            thread::sleep(WINDOW);
            let is_working = audit.read()?.iter().any(|request| request.is_write() || request.verb == "list");
            if !is_working && self.cpu()? - before <= WINDOW / 20 {
                return Ok(());
            }
            ensure!(began.elapsed() < Duration::from_secs(300), "it never comes to rest");
        }
    }
}

fn memory(ids: &[u32]) -> Result<Memory> {
    ids.iter().copied().map(meter::memory).sum()
}
