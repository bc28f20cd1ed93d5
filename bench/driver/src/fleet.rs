//! Any number of AppService plugins in one language, each with a module, a group and objects of its
//! own, for the replayed server. Their compiled modules outlast the run.

use std::{
    collections::BTreeSet,
    path::PathBuf,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tholepin_devkit::{disk, progress};
use xtask::repository;

use crate::{
    bench::Bench,
    replay::{Server, samples},
    sides::{PluginFolder, Running, controller_name},
};

/// A process that takes no processor time for this long has finished its work.
const STILL: Duration = Duration::from_millis(250);
/// Longer than the daemon waits before it unmaps an idle plugin and gives free memory back.
pub const REST: Duration = Duration::from_secs(6);

/// The folder of compiled modules for one plugin's copies. The daemon deletes unused ones past a bound
/// whenever it compiles, so plugins that do not run together must not share a folder.
pub fn compiled(plugin: &str) -> Result<PathBuf> {
    let folder = repository::root().join("target/bench/compiled").join(plugin);
    disk::create_dir(&folder)?;
    Ok(folder)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Fleet {
    /// Which of the repository's plugins.
    pub plugin: &'static str,
    pub size: usize,
}

impl Fleet {
    pub fn rust(size: usize) -> Self {
        Self { plugin: "app-service", size }
    }

    /// A smaller fleet has the first groups of a larger one, and so its modules too.
    pub fn groups(self) -> Vec<String> {
        (0..self.size).map(|number| format!("fleet-{number}.bench.tholepin.dev")).collect()
    }

    pub fn folder(self) -> Result<PluginFolder> {
        let (module, folder) = (repository::plugin(self.plugin)?, PluginFolder::new()?);
        for group in self.groups() {
            folder.add(controller_name(&group), &module, json!({"config": {"group": group}}))?;
        }
        Ok(folder)
    }

    /// A replayed server that serves their kinds.
    pub fn server(self) -> Result<Server> {
        let server = Server::start()?;
        let mut crd: Value = samples::definition()?;
        for group in self.groups() {
            crd["spec"]["group"] = group.into();
            server.define(&crd);
        }
        Ok(server)
    }

    /// Gives each plugin `count` new objects.
    pub fn seed(self, server: &Server, count: usize) -> Result<()> {
        self.groups().iter().try_for_each(|group| {
            let apps = (0..count).map(|number| samples::app_service(group, number));
            server.put(&format!("{group}/v1alpha1"), "appservices", apps)
        })
    }

    pub fn start(self, bench: &Bench, server: &Server, flags: &[&str]) -> Result<Running> {
        bench.programs.start_tholepin_on(&server.kubeconfig(), self.folder()?, &compiled(self.plugin)?, flags)
    }

    /// Has every module compiled, so that no later start includes that. Gives the time that it took, or
    /// none if this run has done it before.
    pub fn warm(self, bench: &Bench) -> Result<Option<Duration>> {
        static WARM: Mutex<BTreeSet<Fleet>> = Mutex::new(BTreeSet::new());
        if WARM.lock().iter().any(|warm| warm.plugin == self.plugin && warm.size >= self.size) {
            return Ok(None);
        }
        let _step = progress::step(format!(
            "Loading {} copies of {}, and compiling those that are new",
            self.size, self.plugin
        ));
        let server = self.server()?;
        let mut host = self.start(bench, &server, &[])?;
        // Each wait has its own patience, which a thousand compilations together may exceed.
        let mut loaded = 0;
        while loaded < self.size {
            let before = loaded;
            host.wait_for("its plugins to load", |host| {
                std::thread::sleep(Duration::from_millis(self.size as u64));
                loaded = running_plugins(host)?;
                Ok(loaded > before)
            })?;
        }
        WARM.lock().insert(self);
        Ok(Some(host.began.elapsed()))
    }
}

/// How many plugins run. It fails if one cannot.
fn running_plugins(host: &Running) -> Result<usize> {
    let status: Value = host.get("/status").map_or(Ok(Value::Null), |page| serde_json::from_str(&page))?;
    let plugins = || status["plugins"].as_array().into_iter().flatten();
    for plugin in plugins() {
        ensure!(
            plugin["message"].is_null(),
            "the plugin {} does not run: {}",
            plugin["name"],
            plugin["message"]
        );
    }
    Ok(plugins().filter(|plugin| plugin["state"] == "Running").count())
}

/// Waits until `count` AppServices each have a Deployment and a status, and gives the time of the last write.
pub fn converge(controller: &mut Running, server: &Server, count: usize) -> Result<Instant> {
    controller.wait_for(&format!("{count} objects to converge"), |_| {
        server.traffic().map(|traffic| traffic.created >= count && traffic.first_statuses >= count)
    })?;
    let traffic = server.traffic()?;
    ensure!(traffic.created == count, "{} Deployments were made for {count} AppServices", traffic.created);
    Ok(traffic.last_progress.unwrap_or(controller.began))
}

/// Waits until the process has nothing left to do, and gives its processor time so far.
pub fn settle(controller: &mut Running) -> Result<Duration> {
    let mut last = (controller.cpu()?, Instant::now());
    controller.wait_for("it to fall idle", |controller| {
        let cpu = controller.cpu()?;
        if cpu != last.0 {
            last = (cpu, Instant::now());
        }
        Ok(last.1.elapsed() >= STILL)
    })?;
    Ok(last.0)
}

/// Waits until the process is idle, and has had the time to give memory back.
pub fn rest(bench: &Bench, controller: &mut Running) -> Result<()> {
    settle(controller)?;
    std::thread::sleep(bench.scale.pick(Duration::ZERO, REST, REST));
    Ok(())
}
