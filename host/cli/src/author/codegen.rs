//! `tholepin codegen`: types from CustomResourceDefinitions. It replaces only files that it wrote.

use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use tholepin_devkit::disk;
use tholepin_devkit::language::Language;
use tholepin_tools::codegen::{self, Generated};
use tholepin_tools::crd;

#[derive(clap::Args)]
pub struct Args {
    /// YAML or JSON files with CustomResourceDefinitions
    #[arg(value_name = "FILE", default_value = "crd.yaml")]
    files: Vec<PathBuf>,
    /// The language [default: that of the plugin in this folder]
    #[arg(long, value_name = "LANGUAGE", value_parser = language_parser())]
    lang: Option<Language>,
    /// Only this kind
    #[arg(long)]
    kind: Option<String>,
    /// The version of the kind, such as v1beta1 [default: the stored one]
    #[arg(long, value_name = "VERSION")]
    crd_version: Option<String>,
    /// The file to write, or - for standard output [default: the language's usual place]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Replace a file even if it was not generated
    #[arg(long)]
    force: bool,
}

pub fn run(args: Args) -> Result<()> {
    let crds = crd::read_all(&args.files, args.kind.as_deref(), args.crd_version.as_deref())?;
    let Some(language) = args.lang.or_else(|| Language::detect(".".as_ref()).ok()) else {
        bail!("this folder holds no plugin to tell the language from: name it with --lang");
    };

    for (path, Generated { kind, source }) in
        codegen::generate(language, &crds, args.output.as_deref(), args.force)?
    {
        if path.as_os_str() == "-" {
            print!("{source}");
        } else {
            let state = if disk::write(&path, source)? { "Wrote" } else { "Already up to date:" };
            println!("{state} {} ({kind})", path.display());
        }
    }
    Ok(())
}

pub(super) fn language_parser() -> impl TypedValueParser<Value = Language> {
    PossibleValuesParser::new(Language::ALL.map(Language::name)).try_map(|name| Language::named(&name))
}
