//! `tholepin test`: runs a plugin's cases on its compiled module, with no cluster unless
//! they are to converge.

use std::io::{IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use tholepin_devkit::disk;
use tholepin_devkit::project::Project;
use tholepin_tools::cases::Verdict;
use tholepin_tools::cases::converge::Converger;
use tholepin_tools::cases::report::Report;
use tholepin_tools::cases::{self, Runner};
use tholepin_tools::module_file;

use crate::shell::block_on;

#[derive(clap::Args)]
pub struct Args {
    /// A plugin's folder, whose cases/ holds the cases, or one case file
    #[arg(default_value = ".")]
    path: PathBuf,
    /// The module to test [default: that of the folder, which is built if it is out of date]
    #[arg(long, value_name = "FILE")]
    module: Option<PathBuf>,
    /// Run only the cases whose file or name contains this
    #[arg(long, value_name = "TEXT")]
    filter: Option<String>,
    /// Rewrite each case's expectations where they are missing or differ
    #[arg(long)]
    update: bool,
    /// Also reconcile each case on a local control plane until it settles, and disturb it
    #[arg(long, conflicts_with = "update")]
    converge: bool,
    /// Do not check plans against the schemas of the built-in kinds and of the plugin's CRDs
    #[arg(long)]
    no_schemas: bool,
    /// Also write the results as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let files = cases::files(&args.path)?;
    let module = args.module.map_or_else(|| built_module(&args.path), Ok)?;
    let filter = args.filter.unwrap_or_default();
    let mut out = std::io::stdout();
    let in_colour = out.is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());

    let report = block_on(async {
        let (sandbox, compiled) = module_file::open(&module).await?;
        let converger = if args.converge { Some(Converger::new(disk::read(&module)?.into())) } else { None };
        let runner = Runner {
            sandbox,
            module: compiled,
            filter: filter.clone(),
            update: args.update,
            checks_schemas: !args.no_schemas,
            converger,
        };
        let mut report = Report::default();
        for file in files {
            let findings = runner.run_file(&file).await;
            for finding in &findings {
                // A reader that has gone, such as `head`, must not stop an update halfway.
                let _ = out.write_all(finding.show(&file, in_colour).as_bytes());
            }
            report.files.push((file, findings));
        }
        Ok(report)
    })?;

    ensure!(report.findings().next().is_some(), "no case's file or name contains {filter:?}");
    let _ = writeln!(out, "\n{}", report.summary());
    if let Some(path) = args.junit {
        disk::write(&path, report.junit())?;
    }
    let is_skipped = |verdict: &Verdict| matches!(verdict, Verdict::Skipped(_));
    ensure!(
        !report.findings().all(|finding| is_skipped(&finding.verdict)),
        "no case could be put on a control plane"
    );
    Ok(if report.is_good() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// The module of the plugin whose folder `path` is, or whose `cases` it lies in.
fn built_module(path: &Path) -> Result<PathBuf> {
    let path = std::path::absolute(path)?;
    let above_cases = path.ancestors().find(|folder| folder.ends_with("cases")).and_then(Path::parent);
    let folder = if path.join("cases").is_dir() { &path } else { above_cases.unwrap_or(&path) };
    let project = Project::open(folder).context("cannot tell which module to test; name it with --module")?;
    if project.is_stale() {
        project.build()?;
    }
    Ok(project.module)
}
