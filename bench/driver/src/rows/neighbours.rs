//! A healthy plugin's latency, alone and beside ten that misbehave.

use std::{
    net::TcpListener,
    path::Path,
    sync::atomic::{AtomicBool, Ordering},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Result, anyhow};
use serde_json::{Value, json};
use tholepin_devkit::disk;
use xtask::repository;

use crate::{
    bench::Bench,
    cluster::Cluster,
    figures::{Figures, Unit, quantile},
    fleet,
    sides::{GROUP, PluginFolder, Running, controller_name, total},
    workload::{self, edits::Editor},
};

/// All ten reconcile the objects of this group.
const THEIR_GROUP: &str = "neighbours.bench.tholepin.dev";
/// The one that never fails.
const REQUEUE: &str = "requeue";
const QUIET: &str = "quiet";
const AT_FIRST: &str = "as the ten start";
const LATER: &str = "once each has been stopped";
const UNANSWERED: &str = "failed probes";

/// Each one's name, and the spec with which the `script` plugin misbehaves so.
fn neighbours(silent_server: &str) -> [(&'static str, Value); 10] {
    let controller = json!({
        "for": {"apiVersion": format!("{THEIR_GROUP}/v1alpha1"), "kind": "AppService"},
        "owns": [{"apiVersion": "v1", "kind": "ConfigMap"}],
    });
    let running =
        |script: Value| json!({"config": {"manifest": {"controllers": [controller]}, "script": script}});
    let misbehaving = |how: &str| running(json!([{"misbehave": how}]));
    let mut fetching = running(
        json!([{"fetch": "silent", "request": {"path": "/"}, "as": "reply"}, {"fail": "${reply.error}"}]),
    );
    fetching["config"]["manifest"]["endpoints"] = json!([{"name": "silent"}]);
    fetching["endpoints"] = json!({"silent": {"url": silent_server}});
    [
        ("spin", misbehaving("loop")),
        ("recurse", misbehaving("recurse")),
        ("grow-memory", misbehaving("allocate")),
        ("leak-handles", misbehaving("leakHandles")),
        ("flood-log", misbehaving("floodLog")),
        ("huge-plan", misbehaving("floodPlan")),
        ("malformed-plan", running(json!([{"child": {"$raw": "{oops"}}]))),
        (REQUEUE, running(json!([{"requeueAfter": 0}]))),
        ("hang-in-describe", json!({"config": {"describe": [{"misbehave": "loop"}]}})),
        ("hang-in-fetch", fetching),
    ]
}

pub fn run(bench: &Bench, figures: &mut Figures) -> Result<()> {
    let (edits, their_objects) = bench.scale.pick((5, 1), (100, 8), (200, 8));
    figures.note(format!(
        "{edits} edits in each phase. Each of the ten has {their_objects} objects and the default limits, and the daemon \
         is probed throughout."
    ));
    // It listens and never accepts, so a request is sent and no answer comes.
    let silent = TcpListener::bind("127.0.0.1:0")?;
    let neighbours = neighbours(&format!("http://{}", silent.local_addr()?));
    let (cluster, groups) = (Cluster::start(bench)?, [GROUP.to_owned(), THEIR_GROUP.to_owned()]);
    workload::define(&cluster, &groups)?;
    let apps = workload::seed(&cluster, &groups[..1], edits)?;
    workload::seed(&cluster, &groups[1..], their_objects)?;
    let mut editor = Editor::new(&cluster, &apps);

    for _ in 0..bench.rounds {
        let folder = PluginFolder::new()?;
        let plugins = folder.path();
        folder.add(controller_name(GROUP), &repository::plugin("app-service")?, json!({}))?;
        // With nothing to do, it has the module of the ten compiled and loaded before they come.
        let idle = json!({"controllers": [{"for": {"apiVersion": "v1", "kind": "Pod"}}]});
        folder.add("script", &repository::plugin("script")?, json!({"config": {"manifest": idle}}))?;
        let mut host = bench.programs.start_tholepin_on(
            &cluster.kubeconfig,
            folder,
            &fleet::compiled("script")?,
            &[],
        )?;
        host.wait_until_ready()?;
        host.wait_for_reconciles(apps.len())?;
        workload::wait_until_quiet(std::slice::from_mut(&mut host), &mut cluster.audit()?)?;
        cluster.wait_until_idle()?;
        phase(figures, QUIET, &host, &mut editor)?;

        for (name, spec) in &neighbours {
            add(bench, &plugins, name, spec.clone())?;
        }
        host.wait_for("the ten to start", |host| Ok(calls(host, REQUEUE) > 0.0))?;
        phase(figures, AT_FIRST, &host, &mut editor)?;
        let names = neighbours.each_ref().map(|(name, _)| *name);
        host.wait_for("each of the ten to be stopped", |host| have_misbehaved(host, &names, their_objects))?;
        phase(figures, LATER, &host, &mut editor)?;
    }

    for (phase, share) in [AT_FIRST, LATER].into_iter().flat_map(|phase| [(phase, "p50"), (phase, "p99")]) {
        figures.target(
            format!("{share} {phase}, over the quiet one"),
            figures.ratio(share, phase, &[QUIET]),
            if phase == AT_FIRST { 2.0 } else { 1.5 },
        );
    }
    let worst =
        [QUIET, AT_FIRST, LATER].into_iter().filter_map(|phase| Some(figures.find(phase, UNANSWERED)?.most));
    figures.target("failed probes, in the worst phase", worst.reduce(f64::max), 0.0);
    Ok(())
}

fn add(bench: &Bench, plugins: &Path, name: &str, mut spec: Value) -> Result<()> {
    spec["module"] = json!({"file": "script.wasm"});
    if let Some(timeout) = bench.scale.pick(Some("500ms"), None, None) {
        spec["limits"] = json!({"timeout": timeout});
    }
    let plugin = json!({"apiVersion": "tholepin.dev/v1alpha1", "kind": "Plugin", "metadata": {"name": name}, "spec": spec});
    disk::write(&plugins.join(format!("{name}.yaml")), plugin.to_string()).map(drop)
}

fn calls(host: &Running, plugin: &str) -> f64 {
    total(&host.get("/metrics").unwrap_or_default(), &format!("tholepin_calls_total{{plugin=\"{plugin}\"}}"))
}

/// Whether each has failed in its calls, rather than for a mistake in its spec.
fn have_misbehaved(host: &Running, names: &[&str], objects: usize) -> Result<bool> {
    let status: Value = serde_json::from_str(&host.get("/status").unwrap_or_default())?;
    let has_misbehaved = |&name: &&str| {
        let plugin = status["plugins"].as_array().into_iter().flatten().find(|plugin| plugin["name"] == name);
        match plugin.and_then(|plugin| plugin["message"].as_str()) {
            Some(message) if message.contains("cannot describe itself") => Ok(true),
            Some(message) => Err(anyhow!("{name} does not run: {message}")),
            None if name == REQUEUE => Ok(calls(host, name) > objects as f64),
            None => Ok(plugin.is_some_and(|plugin| plugin["failing"] != 0)),
        }
    };
    Ok(names.iter().map(has_misbehaved).collect::<Result<Vec<_>>>()?.into_iter().all(|has| has))
}

/// Edits each object once, while a thread probes the daemon as a kubelet would, but more often.
fn phase(figures: &mut Figures, name: &str, host: &Running, editor: &mut Editor) -> Result<()> {
    const PATIENCE: Duration = Duration::from_secs(1);
    let (over, cpu, began) = (AtomicBool::new(false), host.cpu()?, Instant::now());
    let (mut slowest, mut failed) = (Duration::ZERO, 0);
    let delays = thread::scope(|scope| {
        scope.spawn(|| {
            for path in
                ["/healthz", "/readyz"].into_iter().cycle().take_while(|_| !over.load(Ordering::Relaxed))
            {
                let asked = Instant::now();
                failed += u32::from(host.get(path).is_none() || asked.elapsed() > PATIENCE);
                slowest = slowest.max(asked.elapsed());
                thread::sleep(Duration::from_millis(50));
            }
        });
        let delays = editor.edit(|_| true, |_, _| Ok(()));
        over.store(true, Ordering::Relaxed);
        delays
    })?;
    figures.record(name, "p50", Unit::Milliseconds, quantile(&delays, 0.5));
    figures.record(name, "p99", Unit::Milliseconds, quantile(&delays, 0.99));
    figures.record(
        name,
        "cores that the daemon used",
        Unit::Count,
        (host.cpu()? - cpu).div_duration_f64(began.elapsed()),
    );
    figures.record(name, "slowest probe", Unit::Milliseconds, slowest.as_secs_f64() * 1e3);
    figures.record(name, UNANSWERED, Unit::Count, failed.into());
    Ok(())
}
