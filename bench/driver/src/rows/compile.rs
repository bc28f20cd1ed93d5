//! Compiles the many modules of `scale` and `idle`, which those rows would otherwise do first.

use anyhow::Result;

use super::{idle, scale};
use crate::{
    bench::Bench,
    figures::{Figures, Unit},
};

pub fn run(bench: &Bench, figures: &mut Figures) -> Result<()> {
    figures.note("Modules that an earlier run left in target/bench/compiled are only loaded.");
    let others = idle::languages(bench).into_iter().map(|language| language.many);
    for fleet in [scale::largest_fleet(bench)].into_iter().chain(others) {
        if let Some(time) = fleet.warm(bench)? {
            figures.record(fleet.plugin, "modules", Unit::Count, fleet.size as f64);
            figures.record(fleet.plugin, "until all run", Unit::Seconds, time.as_secs_f64());
        }
    }
    Ok(())
}
