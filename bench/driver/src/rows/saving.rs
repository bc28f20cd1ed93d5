//! The time from saving a file under `tholepin dev` to a reconcile by the new version.

use std::{path::Path, process::Command, thread, time::Duration};

use anyhow::{Context, Result, bail};
use tholepin_devkit::{
    control_plane, disk,
    process::{self, Scratch, wait_until},
    progress,
};
use xtask::repository;

use crate::{
    bench::{Bench, Scale},
    figures::{Figures, Unit},
    meter,
    sides::Side,
};

const MEASURE: &str = "from a save to its reconcile";
/// Each language, the file of its template that has the handler, and its target in seconds.
const LANGUAGES: [(&str, &str, Option<f64>); 4] = [
    ("rust", "src/lib.rs", None),
    ("go", "main.go", None),
    ("python", "plugin.py", Some(3.0)),
    ("typescript", "src/index.ts", Some(3.0)),
];

pub fn run(bench: &Bench, figures: &mut Figures) -> Result<()> {
    figures.note("The plugin is that of `tholepin new`. Each save renames the condition that it sets.");
    let count = if bench.scale == Scale::Tiny { 1 } else { LANGUAGES.len() };
    for (language, file, target) in &LANGUAGES[..count] {
        let _step = progress::step(format!("Saving a plugin in {language}"));
        for seconds in saves(bench, language, file)? {
            figures.record(language, MEASURE, Unit::Seconds, seconds);
        }
        if let Some(at_most) = target {
            figures.target(
                format!("seconds {MEASURE} in {language}"),
                figures.median(language, MEASURE),
                *at_most,
            );
        }
    }
    Ok(())
}

fn saves(bench: &Bench, language: &str, file: &str) -> Result<Vec<f64>> {
    let (scratch, program) = (Scratch::new("tholepin-bench-")?, bench.programs.prepare(Side::Tholepin)?);
    let dir = scratch.path().join("echo");
    let tholepin = |dir: &Path| -> Command {
        let mut command = program.command();
        command.current_dir(dir).env("CARGO_TARGET_DIR", repository::guest_target_dir());
        command
    };
    process::run(tholepin(scratch.path()).args(["new", "echo", "--lang", language]))?;
    let (source, mut dev) =
        (disk::read_text(&dir.join(file))?, scratch.spawn("dev", tholepin(&dir).arg("dev").arg(&dir))?);
    let mut wait_for_lines = |text: &str, count: usize| {
        wait_until(text, Duration::from_secs(600), || {
            if dev.exit_status().is_some() {
                bail!("`tholepin dev` has ended:\n{}", scratch.log_tail("dev"));
            }
            let log = disk::read_text(&scratch.log("dev"))?;
            Ok((log.matches(text).count() >= count).then_some(log))
        })
    };
    wait_for_lines("plugin running", 1)?;
    let log = wait_for_lines("export KUBECONFIG=", 1)?;
    let kubeconfig = log.split("export KUBECONFIG='").nth(1).and_then(|rest| rest.split('\'').next());
    let kubeconfig = kubeconfig.context("`tholepin dev` has printed no kubeconfig")?;
    let kubectl = |arguments: &[&str]| {
        let mut command = control_plane::kubectl()?.command();
        command
            .current_dir(&dir)
            .env("KUBECONFIG", kubeconfig)
            .env("KUBECACHEDIR", scratch.path().join("kubectl"));
        process::run(command.args(arguments))
    };
    kubectl(&["apply", "-f", "examples/example.yaml"])?;

    let save = |round: usize| {
        // A person does not save while the last save's type check still runs.
        thread::sleep(Duration::from_secs(bench.scale.pick(0, 6, 6)));
        let (_, time) = meter::timed(|| {
            disk::write(&dir.join(file), source.replace("\"Ready\"", &format!("\"Saved{round}\"")))?;
            kubectl(&["wait", "echo/example", "--timeout=300s", &format!("--for=condition=Saved{round}")])
        })?;
        Ok(time.as_secs_f64())
    };
    (0..bench.rounds).map(save).collect()
}
