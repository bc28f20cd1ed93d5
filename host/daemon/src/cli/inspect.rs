//! `tholepin inspect`: what a module is, and what it declares for a config.

use std::fs::File;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::{Value, json};
use tholepin_model::document;
use tholepin_model::failure::Failure;
use tholepin_model::manifest::Manifest;
use tholepin_model::spec::{API_VERSION, Plugin, Spec};
use tholepin_sandbox::Module;

use super::{block_on, module_file};
use crate::cases::yaml;
use crate::evaluate::describe;

#[derive(clap::Args)]
pub struct Args {
    /// The module's file
    module: PathBuf,
    /// The config to describe it with: YAML, JSON or a Plugin file [default: {}]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Print for programs, with the whole manifest
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub(super) enum Format {
    Json,
    Yaml,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let spec = match &args.config {
        Some(path) => plugin_from(path).with_context(|| path.display().to_string())?.1,
        None => Spec::default(),
    };
    block_on(async {
        let (sandbox, module) = module_file::open(&args.module).await?;
        // Printed first, since it is of use even if the module refuses its config.
        if args.output.is_none() {
            print(&identity(&module))?;
        }
        let described = describe(&sandbox, module.clone(), &spec).await;
        let manifest =
            described.map_err(|error| explain(error, &args.module, args.config.as_deref()))?.manifest;
        let whole = json!({
            "digest": module.digest(), "size": module.size(), "world": module.world(), "manifest": manifest,
        });
        print(&match args.output {
            Some(Format::Json) => format!("{whole:#}\n"),
            Some(Format::Yaml) => yaml::document(&whole),
            None => outline(manifest)?,
        })
    })?;
    Ok(ExitCode::SUCCESS)
}

/// The bytes of a file or a pipe, and of one that is too large only enough to refuse it.
pub(super) fn read_document(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read =
        File::open(path).and_then(|file| file.take(document::MAX_BYTES as u64 + 1).read_to_end(&mut bytes));
    read.map(|_| bytes).context("cannot read it")
}

/// The spec in a Plugin file, with its name if it has one, or the spec for a file of config.
pub(super) fn plugin_from(path: &Path) -> Result<(Option<String>, Spec)> {
    let bytes = read_document(path)?;
    let mut documents: Vec<Value> = document::from_yaml(&bytes)?;
    ensure!(documents.len() <= 1, "it has {} documents: give a file with one config", documents.len());
    match documents.pop() {
        Some(document) if document["apiVersion"] == API_VERSION && document["kind"] == "Plugin" => {
            let mut plugins = Plugin::parse_file(&bytes, "inspected").map_err(|cause| anyhow!(cause))?;
            let name = document["metadata"]["name"].as_str().map(str::to_owned);
            Ok((name, plugins.pop().map(|plugin| plugin.spec).unwrap_or_default()))
        }
        config => Ok((None, Spec { config, ..Spec::default() })),
    }
}

/// Why `module` could not be described with the file `config`.
pub(super) fn explain(error: anyhow::Error, module: &Path, config: Option<&Path>) -> anyhow::Error {
    let module = module.display();
    match (error.downcast_ref::<Failure>().filter(|failure| failure.reason == "InvalidConfig"), config) {
        (Some(failure), Some(config)) => {
            anyhow!("{module} refuses the config in {}: {failure}", config.display())
        }
        (Some(failure), None) => anyhow!("{module} needs a config; give one with --config: {failure}"),
        (None, _) => error.context(module.to_string()),
    }
}

fn identity(module: &Module) -> String {
    let mebibytes = module.size() as f64 / f64::from(1 << 20);
    let (digest, size, world) = (module.digest(), module.size(), module.world());
    format!("digest: {digest}\nsize: {size} bytes ({mebibytes:.1} MiB)\nworld: {world}\n")
}

/// The manifest with its definitions by name: their text would bury the rest.
fn outline(manifest: Manifest) -> Result<String> {
    let definitions = manifest.definitions().map_err(|cause| anyhow!(cause))?;
    let mut outline = json!(Manifest { crds: Vec::new(), ..manifest });
    if !definitions.is_empty() {
        outline["crds"] = definitions.iter().map(|crd| crd.name()).collect();
    }
    Ok(yaml::document(&outline))
}

/// A reader that has seen enough, such as `head`, is no error.
pub(super) fn print(text: &str) -> Result<()> {
    match std::io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(error).context("cannot print"),
        _ => Ok(()),
    }
}
