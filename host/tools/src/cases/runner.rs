//! Finds case files, runs their cases, and updates their expectations.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use tholepin_devkit::disk;
use tholepin_model::document;
use tholepin_runtime::files::read_up_to;
use tholepin_sandbox::{Module, Sandbox};

use super::converge::Converger;
use super::finding::{Finding, Verdict};
use super::format::Case;
use super::{expect, rewrite, run};

/// The case files of a plugin's folder, in order. A file stands for itself.
pub fn files(path: &Path) -> Result<Vec<PathBuf>> {
    if !fs::metadata(path).with_context(|| format!("cannot open {}", path.display()))?.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let is_cases = path.canonicalize()?.ends_with("cases") && !path.join("cases").exists();
    let folder = if is_cases { path.to_owned() } else { path.join("cases") };
    let mut files = Vec::new();
    if folder.exists() {
        collect(&folder, &mut files).with_context(|| format!("cannot read {}", folder.display()))?;
    }
    ensure!(
        !files.is_empty(),
        "there is no case in {}: add a YAML file with `kind: TestCase`",
        folder.display()
    );
    files.sort();
    Ok(files
        .into_iter()
        .map(|file| file.strip_prefix(".").map_or_else(|_| file.clone(), Path::to_owned))
        .collect())
}

fn collect(folder: &Path, files: &mut Vec<PathBuf>) -> std::io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().to_lowercase();
        // Editors leave lock and backup files with such names.
        if name.starts_with(['.', '#', '~']) {
            continue;
        }
        if entry.file_type()?.is_dir() {
            collect(&entry.path(), files)?;
        } else if [".yaml", ".yml", ".json"].iter().any(|suffix| name.ends_with(suffix)) {
            files.push(entry.path());
        }
    }
    Ok(())
}

/// Runs cases on one module.
pub struct Runner {
    pub sandbox: Sandbox,
    pub module: Arc<Module>,
    /// Only cases whose file or name contains this are run.
    pub filter: String,
    /// Rewrite the expectations that differ.
    pub update: bool,
    /// Check what each plan writes against the schemas of its kinds.
    pub checks_schemas: bool,
    /// Also run each case that passes on a control plane.
    pub converger: Option<Converger>,
}

impl Runner {
    /// One finding for each case of the file that the filter lets through.
    pub async fn run_file(&self, path: &Path) -> Vec<Finding> {
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        let read = read_up_to(path, document::MAX_BYTES).map_err(|error| format!("cannot read it: {error}"));
        let (bytes, cases) = match read.and_then(|bytes| Case::parse_file(&bytes).map(|cases| (bytes, cases)))
        {
            Ok(file) => file,
            Err(cause) => {
                let verdict = Verdict::Broken(cause);
                return vec![Finding { name: stem.into(), verdict, log: Vec::new(), time: Duration::ZERO }];
            }
        };
        let whole_file = path.to_string_lossy().contains(&self.filter);
        let mut findings = Vec::new();
        for (index, case) in cases.iter().enumerate() {
            let name = match &case.name {
                Some(name) => name.clone(),
                None if cases.len() == 1 => stem.to_string(),
                None => format!("{stem} {}", index + 1),
            };
            let wanted = whole_file || name.contains(&self.filter);
            findings.push(if wanted { Some(self.run_case(name, case).await) } else { None });
        }
        if self.update {
            update(path, &bytes, &mut findings);
        }
        findings.into_iter().flatten().collect()
    }

    async fn run_case(&self, name: String, case: &Case) -> Finding {
        let started = Instant::now();
        let (verdict, log) = match run::observe(&self.sandbox, &self.module, case, self.checks_schemas).await
        {
            Ok(observed) => match (expect::judge(&case.expect, &observed), &self.converger) {
                (Verdict::Passed, Some(converger)) => (converger.judge(case, &observed).await, observed.log),
                (verdict, _) => (verdict, observed.log),
            },
            Err(cause) => (Verdict::Broken(cause), Vec::new()),
        };
        Finding { name, verdict, log, time: started.elapsed() }
    }
}

/// Makes the file expect what its failed cases gave. `findings` has an entry for each of its cases.
fn update(path: &Path, bytes: &[u8], findings: &mut [Option<Finding>]) {
    let actual = |finding: &Option<Finding>| match &finding.as_ref()?.verdict {
        Verdict::Failed(difference) => Some(difference.actual.clone()),
        _ => None,
    };
    let expectations: Vec<_> = findings.iter().map(actual).collect();
    if expectations.iter().all(Option::is_none) {
        return;
    }
    let written = rewrite::with_expectations(bytes, &expectations)
        .and_then(|rewritten| replace(path, bytes, &rewritten).map_err(|error| format!("{error:#}")));
    for finding in findings.iter_mut().flatten() {
        finding.verdict = match (std::mem::replace(&mut finding.verdict, Verdict::Passed), &written) {
            (Verdict::Failed(difference), Ok(())) => Verdict::Updated(difference),
            (Verdict::Failed(_), Err(cause)) => Verdict::Broken(cause.clone()),
            (other, _) => other,
        };
    }
}

fn replace(path: &Path, old: &[u8], new: &[u8]) -> Result<()> {
    // Ports of a plugin to other languages share its cases through symlinks, which must stay symlinks.
    let path = path.canonicalize()?;
    ensure!(fs::read(&path)? == old, "the file changed while its cases ran: run them again");
    let permissions = fs::metadata(&path)?.permissions();
    disk::write(&path, new)?;
    Ok(fs::set_permissions(&path, permissions)?)
}
