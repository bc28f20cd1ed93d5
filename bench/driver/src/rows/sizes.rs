//! Whether one call's time and memory grow in proportion to what it is given and what it returns.

use std::{
    process::Command,
    thread,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use tholepin_devkit::{disk, process::Scratch};
use xtask::repository;

use crate::{
    bench::Bench,
    figures::{Figures, Unit},
    meter,
    sides::Side,
};

/// What grows, its size in a large controller, and a test case of any size.
type Shape = (&'static str, usize, fn(usize) -> Value);

const SHAPES: [Shape; 5] = [
    ("children in a plan", 1_000, |count| {
        let child = config_map("c${n}", json!({"size": "small"}));
        case(json!([{"repeat": count, "as": "n", "do": [{"child": child}]}]), json!([]), 0)
    }),
    ("objects in a list", 1_000, |count| {
        let children = (0..count).map(|n| config_map(&format!("c{n}"), json!({"size": "small"})));
        case(json!([{"children": {"apiVersion": "v1", "kind": "ConfigMap"}}]), children.collect(), 0)
    }),
    ("fields of a child", 2_000, |count| {
        let child = config_map("c", (0..count).map(|n| (format!("key-{n}"), "x".repeat(32))).collect());
        case(json!([{"child": child}]), json!([child]), 0)
    }),
    ("bytes of a child", 100_000, |count| {
        let child = config_map("c", json!({"text": "x".repeat(count)}));
        case(json!([{"child": child}]), json!([child]), 0)
    }),
    ("kinds in a manifest", 25, |count| case(json!([]), json!([]), count)),
];

fn config_map(name: &str, data: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data})
}

/// A case in which the `script` plugin takes `steps`, and declares so many more `kinds`.
fn case(steps: Value, children: Value, kinds: usize) -> Value {
    let reads: Value =
        (0..kinds).map(|n| json!({"apiVersion": "example.com/v1", "kind": format!("K{n}")})).collect();
    let controller = json!({
        "for": {"apiVersion": "v1", "kind": "Pod"}, "owns": [{"apiVersion": "v1", "kind": "ConfigMap"}], "reads": reads,
    });
    json!({
        "apiVersion": "tholepin.dev/v1alpha1", "kind": "TestCase", "limits": {"timeout": "5m"},
        "config": {"manifest": {"controllers": [controller]}, "script": steps},
        "object": {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p"}}, "children": children,
    })
}

pub fn run(bench: &Bench, figures: &mut Figures) -> Result<()> {
    figures.note("Each is one `tholepin test --update`: it reads the case, calls the plugin, and checks and saves the plan.");
    let (daemon, module) = (bench.programs.prepare(Side::Tholepin)?, repository::plugin("script")?);
    let measure = |case: Value| {
        let scratch = Scratch::new("tholepin-bench-")?;
        let file = scratch.path().join("case.json");
        disk::write(&file, case.to_string())?;
        cost(&scratch, daemon.command().arg("test").arg(&file).arg("--update").arg("--module").arg(&module))
    };
    // The module is compiled now.
    measure(case(json!([]), json!([]), 0))?;

    let sizes = |(_, usual, _): &Shape| [1, 10].map(|factor| factor * usual / bench.scale.pick(25, 1, 1));
    for shape @ (name, _, case) in bench.turns(&SHAPES) {
        for size in sizes(&shape) {
            let ((time, peak), side) = (measure(case(size))?, format!("{size} {name}"));
            figures.record(&side, "time", Unit::Seconds, time.as_secs_f64());
            figures.record(&side, "peak RSS", Unit::Mebibytes, peak);
        }
    }
    for (shape, measure) in SHAPES.iter().flat_map(|shape| [(shape, "time"), (shape, "peak RSS")]) {
        let [small, large] = sizes(shape).map(|size| format!("{size} {}", shape.0));
        let growth = figures.ratio(measure, &large, &[&small]);
        figures.target(format!("{measure} with ten times the {}", shape.0), growth, 10.0);
    }
    Ok(())
}

/// How long a command takes, and its highest RSS as last seen before its end.
fn cost(scratch: &Scratch, command: &mut Command) -> Result<(Duration, f64)> {
    let (began, mut process, mut peak) = (Instant::now(), scratch.spawn("test", command)?, 0.0);
    loop {
        if let Some(status) = process.exit_status() {
            ensure!(status.success(), "the case failed:\n{}", scratch.log_tail("test"));
            return Ok((began.elapsed(), peak));
        }
        peak = meter::peak(process.id()).unwrap_or(peak);
        thread::sleep(Duration::from_millis(1));
    }
}
