//! `tholepin new`: a working plugin, with an example object and tests.

use std::path::PathBuf;

use anyhow::Result;
use tholepin_devkit::language::Language;
use tholepin_tools::scaffold::{self, Subject};

use super::codegen::language_parser;

#[derive(clap::Args)]
pub struct Args {
    /// The plugin's name: lower-case letters, digits and hyphens
    name: String,
    /// The language to write it in
    #[arg(long, value_name = "LANGUAGE", value_parser = language_parser())]
    lang: Language,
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
    let subject = match (args.crd, args.api_version, args.kind) {
        (Some(file), api_version, kind) => {
            Subject::defined_in(&file, api_version.as_deref(), kind.as_deref())?
        }
        (None, Some(api_version), Some(kind)) if args.existing => Subject::Existing { api_version, kind },
        (None, api_version, kind) => Subject::New { api_version, kind },
    };
    let dir = args.dir.unwrap_or_else(|| args.name.clone().into());
    scaffold::create(&args.name, &dir, args.lang, subject)?;
    println!("Created {}. To run it on a throwaway local cluster:\n", args.name);
    println!("  cd {}\n  tholepin dev", dir.display());
    Ok(())
}
