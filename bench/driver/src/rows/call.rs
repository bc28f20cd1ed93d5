//! What the sandbox adds to the least that wasmtime needs for the same call.

use anyhow::Result;

use crate::{
    bench::Bench,
    calls::{Bare, Hosted, Reach},
    figures::{Figures, Unit},
};

const BARE: &str = "bare wasmtime";
const SANDBOX: &str = "sandbox";
const CHECKED: &str = "sandbox, then checking the plan";

pub fn run(bench: &Bench, figures: &mut Figures) -> Result<()> {
    let calls = bench.scale.pick(10, 2_000, 10_000);
    figures.note(format!(
        "The mean of {calls} calls, one at a time, for an AppService whose Deployment is available. Both sides run the \
         same machine code on the same engine, in a fresh instance. The bare side calls on its own thread and stack, \
         answers with ready strings and drops the plan. The sandbox adds its slots, limits and WASI state, the way to a \
         guest thread and back, finding the child, judging whether it is outdated, and parsing each action."
    ));
    let hosted = Hosted::load(bench, "app-service")?;
    let bare = Bare::beside(&hosted)?;
    let sides = [(BARE, None), (SANDBOX, Some(Reach::Plan)), (CHECKED, Some(Reach::Writes))];
    for (side, reach) in bench.turns(&sides) {
        let cost = reach.map_or_else(|| bare.time(calls), |reach| hosted.time(calls, reach))?;
        figures.record(side, "time", Unit::Microseconds, cost.wall);
        figures.record(side, "CPU", Unit::Microseconds, cost.cpu);
    }
    figures.target(
        "time of a checked call over that of bare wasmtime",
        figures.ratio("time", CHECKED, &[BARE]),
        1.7,
    );
    Ok(())
}
