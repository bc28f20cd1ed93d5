//! What one run stands on: three namespaces, a host with every example plugin, and a proxy before
//! each of the API server and Neutron. Runs share a control plane, and one with faults has it alone.

use std::any::Any;
use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use parking_lot::RwLock;
use tholepin_devkit::control_plane::Options;

use super::history::History;
use super::objects::*;
use crate::controllers::neutron::NEUTRON;
use crate::harness::*;

pub const PLUGINS: [&str; 7] =
    ["app-service", "replica-set", "network", "pod-ports", "secret-mirror", "pod-simulator", "pod-watcher"];

static PLANE: LazyLock<RwLock<World>> = LazyLock::new(|| {
    // So that etcd keeps every version of every object, in a form that the checker can read.
    let apiserver_flags = ["--storage-media-type=application/json", "--etcd-compaction-interval=0"];
    let world = World::private_with(Options {
        controllers: vec!["garbagecollector".to_owned()],
        apiserver_flags: apiserver_flags.map(String::from).into(),
        ..Options::default()
    });
    // The garbage collector would take up to 30 s to notice kinds that the first host installs.
    world.plane().kill_part(Part::ControllerManager);
    let mut host = world.host();
    for name in ["app-service", "replica-set", "network"] {
        host.add(name, &Module::named(name), spec(name, &world, &NEUTRON.url()));
    }
    host.start();
    world.plane().start_part(Part::ControllerManager).unwrap();
    RwLock::new(world)
});

pub struct Stage {
    pub host: Host,
    pub api_proxy: Proxy,
    pub neutron_proxy: Proxy,
    pub world: World,
    /// The world's own namespace, and the two that Secrets are mirrored to.
    pub namespaces: [Api; 3],
    /// Children whose create the proxy gave to the server long after it had answered 504.
    pub committed_late: HashSet<String>,
    /// The etcd revision at which the run began.
    began: u64,
    earlier_logs: String,
    _guard: Box<dyn Any>,
}

fn spec(plugin: &str, world: &World, neutron: &str) -> Value {
    // A loaded machine must not guard a slow call into a fault that nobody counted.
    let mut spec = json!({"limits": {"timeout": "5m"}});
    if plugin != "secret-mirror" {
        spec["namespaces"] = json!([world.namespace()]);
    }
    if matches!(plugin, "network" | "pod-ports") {
        spec["endpoints"] = json!({"neutron": {"url": neutron, "timeout": "5m"}});
    }
    spec
}

impl Stage {
    /// For a run that may stop the control plane.
    pub fn for_faults() -> Self {
        let guard = PLANE.write();
        Self::new(guard.neighbour(), Box::new(guard), |host| host)
    }

    /// For a run that leaves the control plane running.
    pub fn calm(set_up: impl FnOnce(Host) -> Host) -> Self {
        let guard = PLANE.read();
        Self::new(guard.neighbour(), Box::new(guard), set_up)
    }

    fn new(world: World, guard: Box<dyn Any>, set_up: impl FnOnce(Host) -> Host) -> Self {
        let began =
            text(&world.field(NAMESPACE, world.namespace(), "/metadata/resourceVersion")).parse().unwrap();
        let namespaces = [(*world).clone(), world.another_namespace("a"), world.another_namespace("b")];
        let (api_proxy, neutron_proxy) = (world.proxy(), Proxy::before(&NEUTRON.url()));
        let grant = |host: Host, api: &Api| host.flag("--namespace", api.namespace());
        let mut host = set_up(namespaces[1..].iter().fold(world.host().through(&api_proxy), grant));
        for name in PLUGINS {
            host.add(name, &Module::named(name), spec(name, &world, neutron_proxy.url()));
        }
        host.start();
        let (committed_late, earlier_logs) = Default::default();
        Self {
            host,
            api_proxy,
            neutron_proxy,
            world,
            namespaces,
            committed_late,
            began,
            earlier_logs,
            _guard: guard,
        }
    }

    pub fn spec_of(&self, plugin: &str) -> Value {
        spec(plugin, &self.world, self.neutron_proxy.url())
    }

    /// How many requests the host has sent, or none while one is unanswered.
    pub fn requests_if_idle(&self) -> Option<usize> {
        Some(self.api_proxy.count_if_idle()? + self.neutron_proxy.count_if_idle()?)
    }

    /// Starts a host that has ended. No host can know of a create that its forerunner sent and that
    /// has yet to happen, so this waits for those first.
    pub fn revive_host(&mut self) {
        eventually("the requests of the last host to end", || self.requests_if_idle());
        self.earlier_logs += &self.host.log();
        self.host.spawn();
    }

    /// What all of the run's hosts have logged.
    pub fn log(&self) -> String {
        format!("{}{}", self.earlier_logs, self.host.log())
    }

    /// The objects of the plugins' kinds as they are now, and the namespaces.
    pub fn objects(&self) -> Vec<Value> {
        let mut objects: Vec<Value> = KINDS.iter().flat_map(|kind| self.world.list(*kind)).collect();
        for api in &self.namespaces[1..] {
            objects.extend(api.list(SECRET));
            objects.push(api.get(NAMESPACE, api.namespace()));
        }
        objects
    }

    /// This run's `networks`, `subnets` or `ports`.
    pub fn in_neutron(&self, collection: &str) -> Vec<Value> {
        let prefix = format!("{}/", self.world.namespace());
        let all = NEUTRON.get(collection).unwrap();
        items(&all[collection]).filter(|item| text(&item["name"]).starts_with(&prefix)).cloned().collect()
    }

    pub fn history(&self) -> History {
        History::read(&self.world, self.began, &self.namespaces.each_ref().map(Api::namespace))
    }

    /// Keeps what explains a failure, and gives its folder.
    pub fn save(&self, seed: u64) -> PathBuf {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("soak-{seed}"));
        std::fs::create_dir_all(&folder).unwrap();
        let lines = |proxy: &Proxy| -> String {
            let line =
                |Exchange { call, code, .. }| format!("{code} {} {} {}\n", call.verb, call.uri, call.body);
            proxy.exchanges().into_iter().map(line).collect()
        };
        for (name, content) in [
            ("host.log", self.log()),
            ("history.jsonl", self.history().to_string()),
            ("api-writes.txt", lines(&self.api_proxy)),
            ("neutron-writes.txt", lines(&self.neutron_proxy)),
        ] {
            std::fs::write(folder.join(name), content).unwrap();
        }
        folder
    }
}
