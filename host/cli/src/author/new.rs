//! `tholepin new`: a working plugin, with an example object and tests.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tholepin_devkit::language::Language;
use tholepin_tools::scaffold::{self, Kubebuilder, Subject};

use super::codegen::language_parser;

#[derive(clap::Args)]
pub struct Args {
    /// The plugin's name: lower-case letters, digits and hyphens
    #[arg(required_unless_present = "from_kubebuilder")]
    name: Option<String>,
    /// The language to write it in
    #[arg(long, value_name = "LANGUAGE", value_parser = language_parser(), required_unless_present = "from_kubebuilder")]
    lang: Option<Language>,
    /// Run the controllers and webhooks of the kubebuilder project in this folder, unedited. NAME defaults to the project's
    #[arg(long, value_name = "DIR", conflicts_with_all = ["kind", "api_version", "existing", "crd"])]
    from_kubebuilder: Option<PathBuf>,
    /// The kind that it reconciles [default: NAME in CamelCase]
    #[arg(long)]
    kind: Option<String>,
    /// The kind's API version [default: example.com/v1alpha1]
    #[arg(long, value_name = "GROUP/VERSION")]
    api_version: Option<String>,
    /// The cluster already has the kind, so the plugin brings no CRD
    #[arg(long, requires_all = ["kind", "api_version"], conflicts_with = "crd")]
    existing: bool,
    /// Reconcile the existing custom kind that this file defines, with types made from it
    #[arg(long, value_name = "FILE")]
    crd: Option<PathBuf>,
    /// The folder to write, which must be missing or empty [default: NAME]
    #[arg(long)]
    dir: Option<PathBuf>,
}

pub fn run(args: Args) -> Result<()> {
    if let Some(project) = &args.from_kubebuilder {
        return wrap(project, &args);
    }
    let (name, language) = args.name.zip(args.lang).context("give NAME and --lang")?;
    let subject = match (args.crd, args.api_version, args.kind) {
        (Some(file), api_version, kind) => {
            Subject::defined_in(&file, api_version.as_deref(), kind.as_deref())?
        }
        (None, Some(api_version), Some(kind)) if args.existing => Subject::Existing { api_version, kind },
        (None, api_version, kind) => Subject::New { api_version, kind },
    };
    let dir = args.dir.unwrap_or_else(|| name.clone().into());
    scaffold::create(&name, &dir, language, subject)?;
    println!("Created {name}. To run it on a throwaway local cluster:\n");
    println!("  cd {}\n  tholepin dev", dir.display());
    Ok(())
}

fn wrap(project: &Path, args: &Args) -> Result<()> {
    anyhow::ensure!(
        args.lang.is_none_or(|it| it == Language::Go),
        "a kubebuilder project is in Go: leave out --lang"
    );
    let project = Kubebuilder::open(project)?;
    let name = args.name.as_deref().unwrap_or(project.name());
    let dir = args.dir.clone().unwrap_or_else(|| name.into());
    let doubts = scaffold::wrap(name, &dir, &project)?;
    println!(
        "Created {name}. Copy any indexes, flags and other schemes of the project's main into its main.go."
    );
    doubts.iter().for_each(|doubt| println!("  {}.", tholepin_model::text::printable(doubt)));
    println!("\nThen run it on a throwaway local cluster:\n\n  cd {}\n  tholepin dev", dir.display());
    Ok(())
}
