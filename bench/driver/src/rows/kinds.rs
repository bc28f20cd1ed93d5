//! What the janitor costs when it serves many kinds, on a real API server.

use std::thread;

use anyhow::{Result, anyhow};
use serde_json::{Value, json};
use xtask::repository;

use crate::{
    bench::Bench,
    cluster::Cluster,
    figures::{Figures, Unit},
    fleet,
    sides::{PluginFolder, Running},
};

const SUFFIX: &str = "kinds.bench.tholepin.dev";
const KINDS_OF_A_GROUP: usize = 10;
const CONNECTIONS: usize = 4;
const JANITOR: &str = "janitor";
const NO_PLUGIN: &str = "no plugin";
const SOME: &str = "a tenth expire";
const ALL: &str = "all expire";

/// One of the custom kinds.
struct Numbered(usize);

impl Numbered {
    fn group(&self) -> String {
        format!("g{}.{SUFFIX}", self.0 / KINDS_OF_A_GROUP)
    }

    fn collection(&self) -> String {
        format!("/apis/{}/v1/namespaces/default/thing{}s", self.group(), self.0)
    }

    fn crd(&self) -> Value {
        let (group, plural) = (self.group(), format!("thing{}s", self.0));
        let schema =
            json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
        json!({
            "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
            "metadata": {"name": format!("{plural}.{group}")},
            "spec": {
                "group": group, "scope": "Namespaced", "names": {"kind": format!("Thing{}", self.0), "plural": plural},
                "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
            },
        })
    }

    fn object(&self, index: usize) -> Value {
        json!({
            "apiVersion": format!("{}/v1", self.group()), "kind": format!("Thing{}", self.0),
            "metadata": {"name": format!("object-{index}"), "labels": {"app": "bench"}},
            "spec": {"padding": "x".repeat(1000)},
        })
    }
}

fn fill(cluster: &Cluster, kinds: usize, each: usize) -> Result<()> {
    for kind in (0..kinds).map(Numbered) {
        cluster.admin.create("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", &kind.crd())?;
    }
    (0..kinds).try_for_each(|kind| cluster.wait_until_cached(&Numbered(kind).collection()))?;
    for_each_object(kinds, each, |kind, index| cluster.admin.create(&kind.collection(), &kind.object(index)))
}

/// Gives the `chosen` objects of each kind a time to live that is not up.
fn annotate(cluster: &Cluster, kinds: usize, each: usize, chosen: fn(usize) -> bool) -> Result<()> {
    let patch = json!({"metadata": {"annotations": {"janitor/ttl": "2w"}}});
    for_each_object(kinds, each, |kind, index| match chosen(index) {
        true => cluster.admin.patch(&format!("{}/object-{index}", kind.collection()), &patch).map(drop),
        false => Ok(()),
    })
}

fn for_each_object(
    kinds: usize,
    each: usize,
    send: impl Fn(&Numbered, usize) -> Result<()> + Sync,
) -> Result<()> {
    let share = &|first: usize| {
        (first..kinds)
            .step_by(CONNECTIONS)
            .map(Numbered)
            .try_for_each(|kind| (0..each).try_for_each(|index| send(&kind, index)))
    };
    thread::scope(|scope| {
        let threads: Vec<_> = (0..CONNECTIONS).map(|first| scope.spawn(move || share(first))).collect();
        threads.into_iter().try_for_each(|thread| thread.join().map_err(|_| anyhow!("a thread panicked"))?)
    })
}

fn start(bench: &Bench, cluster: &Cluster, side: &str) -> Result<Running> {
    let folder = PluginFolder::new()?;
    if side != NO_PLUGIN {
        folder.add(
            JANITOR,
            &repository::plugin(JANITOR)?,
            json!({"kinds": [{"group": format!("*.{SUFFIX}")}]}),
        )?;
    }
    cluster.wait_until_idle()?;
    bench.programs.start_tholepin(&cluster.kubeconfig, folder, &[])
}

fn measure(
    bench: &Bench,
    cluster: &Cluster,
    side: &str,
    objects: usize,
    figures: &mut Figures,
) -> Result<()> {
    let mut host = start(bench, cluster, side)?;
    figures.record(side, "ready", Unit::Seconds, host.wait_until_ready()?.as_secs_f64());
    if side != NO_PLUGIN {
        let reconciled = host.wait_for("every reconcile", |host| {
            // A scrape of so many controllers would take a good part of the processors otherwise.
            thread::sleep(std::time::Duration::from_millis(250));
            Ok(host.reconciles() >= objects as u64)
        });
        figures.record(side, "all reconciled", Unit::Seconds, reconciled?.as_secs_f64());
    }
    fleet::rest(bench, &mut host)?;
    let memory = host.memory()?;
    figures.record(side, "PSS", Unit::Mebibytes, memory.pss);
    figures.record(side, "anonymous", Unit::Mebibytes, memory.anonymous);
    figures.record(side, "peak RSS", Unit::Mebibytes, memory.peak);
    Ok(())
}

pub fn run(bench: &Bench, figures: &mut Figures) -> Result<()> {
    let (kinds, each) = bench.scale.pick((2, 2), (20, 100), (200, 100));
    figures.note(format!(
        "The janitor on {kinds} custom kinds with {each} objects each. An object that expires needs a timer."
    ));
    let cluster = Cluster::start(bench)?;
    fill(&cluster, kinds, each)?;
    // This compiles the module.
    start(bench, &cluster, SOME)?.wait_until_ready()?;

    annotate(&cluster, kinds, each, |index| index % 10 == 0)?;
    for side in bench.turns(&[SOME, NO_PLUGIN]) {
        measure(bench, &cluster, side, kinds * each, figures)?;
    }
    annotate(&cluster, kinds, each, |index| index % 10 != 0)?;
    for side in bench.turns(&[ALL]) {
        measure(bench, &cluster, side, kinds * each, figures)?;
    }
    for side in [SOME, ALL] {
        let added = figures
            .median(side, "PSS")
            .zip(figures.median(NO_PLUGIN, "PSS"))
            .map(|(with, without)| with - without);
        figures.target(
            format!("seconds until the janitor is ready, if {side}"),
            figures.median(side, "ready"),
            10.0,
        );
        figures.target(format!("MiB of PSS that the janitor adds, if {side}"), added, 30.0);
    }
    Ok(())
}
