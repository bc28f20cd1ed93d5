//! `tholepin replay`: makes a recorded call again, offline.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use tholepin_devkit::disk;
use tholepin_model::text::printable;
use tholepin_model::yaml;
use tholepin_runtime::recorder::format::Recording;
use tholepin_tools::cases::Verdict;
use tholepin_tools::cases::report::diff;
use tholepin_tools::cases::{Difference, Runner};
use tholepin_tools::module_file;
use tholepin_tools::replay::{Replayed, outcome, replay, to_case};

use crate::explain::request_line;
use crate::shell::block_on;

#[derive(clap::Args)]
pub struct Args {
    /// A recording that `tholepin explain --save` wrote
    file: PathBuf,
    /// Call this module in place of the recorded one
    #[arg(long, value_name = "FILE")]
    module: Option<PathBuf>,
    /// Also write the call as a test case, which expects what the module gave
    #[arg(long, value_name = "FILE")]
    save_case: Option<PathBuf>,
}

/// Exits with 0 if the plan or the answer is the recorded one, and with 2 if it differs.
pub fn run(args: Args) -> Result<ExitCode> {
    let recording = Recording::open(&args.file)?;
    block_on(async {
        let (sandbox, module) = match (&args.module, &recording.module) {
            (Some(path), _) => module_file::open(path).await?,
            (None, Some(text)) => {
                module_file::load(BASE64_STANDARD.decode(text).context("its module is damaged")?, &args.file)
                    .await?
            }
            (None, None) => bail!(
                "{} holds no module: pass --module with the file whose digest is {}",
                args.file.display(),
                recording.digest
            ),
        };
        let replayed = replay(&sandbox, module.clone(), &recording)
            .await
            .with_context(|| args.file.display().to_string())?;
        let same = report(&recording, &replayed, module.digest());
        if let Some(path) = &args.save_case {
            let runner = Runner {
                checks_schemas: false,
                sandbox,
                module,
                filter: String::new(),
                update: true,
                converger: None,
            };
            save_case(path, &recording, &replayed, &runner).await?;
        }
        Ok(if same { ExitCode::SUCCESS } else { ExitCode::from(2) })
    })
}

/// Prints the replay, and says whether it gave what was recorded.
fn report(recording: &Recording, replayed: &Replayed, digest: &str) -> bool {
    let recorded = outcome(recording);
    let same = recorded == replayed.outcome;
    let mut lines = vec![format!("{} at {}, plugin {}", recording.title(), recording.time, recording.plugin)];
    lines.extend(recording.admission.as_ref().map(request_line));
    if digest != recording.digest {
        lines.push(format!("recorded with {}, replayed with {digest}", recording.digest));
    }
    lines.extend(replayed.log.iter().map(|line| format!("log: {}", line.text)));
    lines.push(String::new());
    match same {
        true => lines.extend(yaml::document(&replayed.outcome).lines().map(str::to_owned)),
        false => {
            lines.extend(diff(&Difference { expected: Some(recorded), actual: replayed.outcome.clone() }))
        }
    }
    lines.push(String::new());
    let result = if recording.admission.is_some() { "answer" } else { "plan" };
    lines.push(match same {
        true => format!("The {result} is identical to the recorded one."),
        false => format!("The {result} differs: - was recorded, + was replayed."),
    });
    let gaps: Vec<&str> = recording.gaps.iter().chain(&replayed.gaps).map(String::as_str).collect();
    lines.push(if gaps.is_empty() {
        "The replay is exact.".into()
    } else {
        format!("The replay is not exact: {}.", gaps.join("; "))
    });
    for line in lines {
        let _ = writeln!(std::io::stdout(), "{}", printable(&line));
    }
    same
}

async fn save_case(path: &Path, recording: &Recording, replayed: &Replayed, runner: &Runner) -> Result<()> {
    ensure!(!path.exists(), "{} exists: choose another name for the case", path.display());
    disk::write(path, yaml::document(&to_case::case(recording, &replayed.config)?))?;
    for finding in runner.run_file(path).await {
        let cause = match finding.verdict {
            Verdict::Broken(cause) => format!("needs an edit before it runs: {cause}"),
            Verdict::Unsettled(lines) => format!("has no `expect`, because it fails: {}", lines.join("; ")),
            _ => continue,
        };
        bail!("{} was written, but {cause}", path.display());
    }
    let _ = writeln!(std::io::stdout(), "Saved the case as {}.", path.display());
    Ok(())
}
