//! `tholepin codegen`: types from CustomResourceDefinitions. It replaces only files that it wrote.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use tholepin_devkit::crd::{self, Crd};
use tholepin_devkit::disk;
use tholepin_devkit::language::{self, Language};
use tholepin_tools::plugin_file::read_document;

#[derive(clap::Args)]
pub struct Args {
    /// YAML or JSON files with CustomResourceDefinitions
    #[arg(value_name = "FILE", default_value = "crd.yaml")]
    files: Vec<PathBuf>,
    /// The language [default: that of the plugin in this folder]
    #[arg(long, value_name = "LANGUAGE", value_parser = language_parser())]
    lang: Option<&'static dyn Language>,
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
    let mut crds = Vec::new();
    for file in &args.files {
        crds.extend(definitions(file, args.kind.as_deref(), args.crd_version.as_deref())?);
    }
    let Some(language) = args.lang.or_else(|| language::detect(".".as_ref()).ok()) else {
        bail!("this folder holds no plugin to tell the language from: name it with --lang");
    };

    // Everything is made and checked before the first file is written.
    let mut outputs = BTreeMap::new();
    for crd in &crds {
        let path = args.output.clone().unwrap_or_else(|| language.types_file(crd));
        if let Some((other, _)) = outputs.get(&path) {
            bail!("{other} and {} would both go to {}: choose one with --kind", crd.kind, path.display());
        }
        let is_ours = !path.is_file() || is_generated(&disk::read_text(&path)?);
        ensure!(
            is_ours || args.force,
            "{} was not written by `tholepin codegen`: choose another --output, or replace it with --force",
            path.display()
        );
        outputs.insert(path, (&crd.kind, language.codegen(crd)?));
    }
    for (path, (kind, source)) in outputs {
        if path.as_os_str() == "-" {
            print!("{source}");
        } else {
            let state = if disk::write(&path, source)? { "Wrote" } else { "Already up to date:" };
            println!("{state} {} ({kind})", path.display());
        }
    }
    Ok(())
}

/// The definitions in a user's file, or that of `kind` alone, at `version` or else the stored one.
pub(super) fn definitions(file: &Path, kind: Option<&str>, version: Option<&str>) -> Result<Vec<Crd>> {
    let read = || {
        let objects = tholepin_model::crd::documents(&read_document(file)?).map_err(anyhow::Error::msg)?;
        crd::among(objects, kind, version)
    };
    read().with_context(|| file.display().to_string())
}

fn is_generated(source: &str) -> bool {
    source.lines().take(5).any(|line| line.contains("tholepin codegen"))
}

pub(super) fn language_parser() -> impl TypedValueParser<Value = &'static dyn Language> {
    PossibleValuesParser::new(language::ALL.iter().map(|language| language.name()))
        .try_map(|name| language::named(&name))
}
