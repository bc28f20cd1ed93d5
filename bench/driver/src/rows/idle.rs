//! What one more plugin costs in each language: memory while it is idle, and time when it is called.

use anyhow::Result;

use crate::{
    bench::{Bench, Scale},
    calls::{self, Hosted},
    figures::{Figures, Unit},
    fleet::{self, Fleet},
    meter::Memory,
};

#[derive(Clone, Copy)]
pub struct Language {
    name: &'static str,
    few: Fleet,
    pub many: Fleet,
    /// In MiB.
    target: Option<f64>,
}

pub fn languages(bench: &Bench) -> Vec<Language> {
    let language = |name, plugin, (few, many), target| Language {
        name,
        few: Fleet { plugin, size: few },
        many: Fleet { plugin, size: many },
        target,
    };
    let slow_to_compile = (1, bench.scale.pick(2, 2, 5));
    let mut all =
        vec![language("Rust", "app-service", bench.scale.pick((1, 2), (3, 30), (10, 100)), Some(0.5))];
    if bench.scale != Scale::Tiny {
        all.extend([
            language("Python", "app-service-python", slow_to_compile, Some(10.0)),
            language("TypeScript", "app-service-typescript", slow_to_compile, Some(10.0)),
            language("Go", "app-service-go", slow_to_compile, None),
        ]);
    }
    all
}

pub fn run(bench: &Bench, figures: &mut Figures) -> Result<()> {
    let languages = languages(bench);
    figures.note(
        "Memory is the difference between two daemons, over their difference in plugins. Each plugin has a module \
         of its own and has converged one object. The code of an idle plugin stays in the kernel's file cache, \
         where it counts for no process.",
    );
    for language in &languages {
        figures.note(format!(
            "{}: {} plugins against {}.",
            language.name, language.many.size, language.few.size
        ));
        language.many.warm(bench)?;
    }

    for Language { name, few, many, .. } in bench.turns(&languages) {
        let [less, more] = at_rest(bench, [few, many])?;
        let further = (many.size - few.size) as f64;
        figures.record(name, "PSS", Unit::Mebibytes, (more.pss - less.pss) / further);
        figures.record(name, "RSS", Unit::Mebibytes, (more.rss - less.rss) / further);
        figures.record(name, "anonymous", Unit::Mebibytes, (more.anonymous - less.anonymous) / further);
        let hosted = Hosted::load(bench, few.plugin)?;
        let calls = bench.scale.pick(5, 50, 200);
        figures.record(name, "one call", Unit::Microseconds, hosted.time(calls, calls::Reach::Plan)?.wall);
    }

    for (name, at_most) in languages.iter().filter_map(|language| Some((language.name, language.target?))) {
        figures.target(
            format!("MiB of PSS for each further idle plugin in {name}"),
            figures.median(name, "PSS"),
            at_most,
        );
    }
    Ok(())
}

/// One daemon after the other, since two at once would share the pages of the program and the modules.
fn at_rest(bench: &Bench, fleets: [Fleet; 2]) -> Result<[Memory; 2]> {
    let measure = |fleet: Fleet| {
        let server = fleet.server()?;
        fleet.seed(&server, 1)?;
        let mut host = fleet.start(bench, &server, &[])?;
        fleet::converge(&mut host, &server, fleet.size)?;
        fleet::rest(bench, &mut host)?;
        host.memory()
    };
    Ok([measure(fleets[0])?, measure(fleets[1])?])
}
