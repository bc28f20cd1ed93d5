//! Measures Tholepin beside its peers. `bench/README.md` describes each row.

// The calls that are timed in this process allocate as the daemon's do.
#[path = "../../../host/cli/src/allocator.rs"]
mod allocator;
mod bench;
mod calls;
mod chart;
mod cluster;
mod figures;
mod fleet;
mod machine;
mod meter;
mod replacing;
mod replay;
mod rows;
mod sides;
mod webhooks;
mod workload;

use std::{path::PathBuf, process::ExitCode, time::Instant};

use anyhow::{Result, ensure};
use clap::{
    Parser,
    builder::{PossibleValue, PossibleValuesParser},
};
use tholepin_devkit::progress;
use xtask::repository;

use crate::{
    bench::{Bench, Scale},
    figures::{Figures, Report},
    machine::Machine,
    sides::Programs,
};

#[derive(Parser)]
#[command(bin_name = "cargo xtask bench", about)]
struct Options {
    /// Measure only these rows [default: all]
    #[arg(value_name = "ROW", value_parser = row_names())]
    rows: Vec<String>,
    /// Small sizes and one round
    #[arg(long)]
    quick: bool,
    /// The least that runs every path, as a check of the benchmark itself. Its figures mean nothing
    #[arg(long, conflicts_with = "quick")]
    tiny: bool,
    /// Print every sample as JSON, instead of the tables
    #[arg(long)]
    json: bool,
    /// How often each side is measured [default: 3]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    rounds: Option<u16>,
    /// Neither build nor measure the peers
    #[arg(long)]
    only_tholepin: bool,
    /// The daemon to measure [default: a release build of this checkout]
    #[arg(long, value_name = "PATH")]
    daemon: Option<PathBuf>,
    /// Draw every saved row of this size, as SVG
    #[arg(long, value_name = "FILE")]
    chart: Option<PathBuf>,
    /// Measure nothing: only draw
    #[arg(long, requires = "chart", conflicts_with_all = ["rows", "json"])]
    saved: bool,
}

fn row_names() -> PossibleValuesParser {
    PossibleValuesParser::new(rows::ALL.iter().map(|row| PossibleValue::new(row.name).help(row.about)))
}

fn main() -> ExitCode {
    match run(&Options::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

/// A missed target is a result. Only a row that could not be measured is a failure.
fn run(options: &Options) -> Result<()> {
    let scale = match (options.tiny, options.quick) {
        (true, _) => Scale::Tiny,
        (_, true) => Scale::Quick,
        _ => Scale::Full,
    };
    let folder = repository::root().join("target/bench").join(scale.name());
    let draw = || options.chart.iter().try_for_each(|file| chart::write(&folder, file));
    if options.saved {
        return draw();
    }
    let bench = Bench {
        scale,
        rounds: options.rounds.map_or(scale.pick(1, 1, 3), usize::from),
        only_tholepin: options.only_tholepin,
        programs: Programs::new(options.daemon.as_deref())?,
    };
    let mut report = Report::new(Machine::describe()?, scale, bench.rounds);

    for row in rows::ALL {
        if !options.rows.is_empty() && !options.rows.iter().any(|name| name == row.name) {
            continue;
        }
        progress::note(format!("==> {}: {}", row.name, row.about));
        let (mut figures, began) = (Figures::new(row.name, row.about), Instant::now());
        figures.failure = (row.run)(&bench, &mut figures).err().map(|error| format!("{error:#}"));
        figures.seconds = began.elapsed().as_secs_f64();
        if !options.json {
            println!("{figures}");
        }
        report.versions = bench.programs.versions();
        report.rows.push(figures);
        report.save_last_row(&folder)?;
    }

    if options.json {
        println!("{}", serde_json::to_string_pretty(&report)?);
    } else {
        println!("{}\nEvery sample is in {}", report.conditions(), folder.display());
    }
    draw()?;
    let failed: Vec<String> = report
        .rows
        .iter()
        .filter_map(|row| Some(format!("{}: {}", row.row, row.failure.as_ref()?)))
        .collect();
    ensure!(failed.is_empty(), "not every row could be measured\n{}", failed.join("\n"));
    Ok(())
}
