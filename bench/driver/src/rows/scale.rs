//! Whether time and memory grow in proportion to the objects, and to the plugins.

use anyhow::Result;

use crate::{
    bench::Bench,
    figures::{Figures, Unit},
    fleet::{self, Fleet},
};

const OBJECTS_OF_A_PLUGIN: usize = 10;

#[derive(Clone)]
struct Load {
    name: String,
    fleet: Fleet,
    /// Of each plugin.
    objects: usize,
}

impl Load {
    fn total(&self) -> usize {
        self.fleet.size * self.objects
    }
}

fn plugin_counts(bench: &Bench) -> &'static [usize] {
    bench.scale.pick(&[1, 2][..], &[3, 30], &[10, 100, 1_000])
}

/// The most plugins that it runs.
pub fn largest_fleet(bench: &Bench) -> Fleet {
    Fleet::rust(plugin_counts(bench).iter().copied().fold(1, usize::max))
}

pub fn run(bench: &Bench, figures: &mut Figures) -> Result<()> {
    figures.note(format!(
        "From the daemon's start until every AppService has its Deployment and status, on a replayed server, with \
         modules compiled before. One plugin has all the objects, or each Rust plugin has {OBJECTS_OF_A_PLUGIN}."
    ));
    let objects =
        |&objects: &usize| Load { name: format!("{objects} objects"), fleet: Fleet::rust(1), objects };
    let plugins = |&size: &usize| Load {
        name: format!("{size} plugins"),
        fleet: Fleet::rust(size),
        objects: OBJECTS_OF_A_PLUGIN,
    };
    let series: [Vec<Load>; 2] = [
        bench
            .scale
            .pick(&[10, 100][..], &[1_000, 10_000], &[1_000, 10_000, 100_000])
            .iter()
            .map(objects)
            .collect(),
        plugin_counts(bench).iter().map(plugins).collect(),
    ];
    largest_fleet(bench).warm(bench)?;

    for load in bench.turns(&series.concat()) {
        let server = load.fleet.server()?;
        load.fleet.seed(&server, load.objects)?;
        let mut host = load.fleet.start(bench, &server, &[])?;
        let time = fleet::converge(&mut host, &server, load.total())? - host.began;
        let (cpu, memory) = (fleet::settle(&mut host)?, host.memory()?);
        figures.record(&load.name, "time", Unit::Seconds, time.as_secs_f64());
        figures.record(&load.name, "CPU", Unit::Seconds, cpu.as_secs_f64());
        figures.record(&load.name, "PSS", Unit::Mebibytes, memory.pss);
        figures.record(&load.name, "peak RSS", Unit::Mebibytes, memory.peak);
    }

    for (small, large) in series.iter().flat_map(|loads| loads.iter().zip(&loads[1..])) {
        let factor = large.total() / small.total();
        for measure in ["time", "PSS"] {
            let growth = figures.ratio(measure, &large.name, &[&small.name]);
            figures.target(
                format!("{measure} of {} over that of {}", large.name, small.name),
                growth,
                1.1 * factor as f64,
            );
        }
    }
    if let Some(Load { name, .. }) = series[1].last() {
        figures.target(format!("MiB of peak RSS of {name}"), figures.median(name, "peak RSS"), 400.0);
    }
    Ok(())
}
