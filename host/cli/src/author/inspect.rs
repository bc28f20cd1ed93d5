//! `tholepin inspect`: what a module is, and what it declares for a config.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow};
use serde_json::json;
use tholepin_model::manifest::Manifest;
use tholepin_model::spec::Spec;
use tholepin_model::yaml;
use tholepin_runtime::evaluate::describe;
use tholepin_sandbox::Module;
use tholepin_tools::plugin_file::{explain, plugin_from};

use super::module_source::ModuleSource;
use crate::shell::{Format, block_on, print};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    module: ModuleSource,
    /// The config to describe it with: YAML, JSON or a Plugin file [default: {}]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Print for programs, with the whole manifest
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
    /// Print only the CRDs that it brings, ready for `kubectl apply`
    #[arg(long, conflicts_with = "output")]
    crds: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let spec = match &args.config {
        Some(path) => plugin_from(path, Some("default")).with_context(|| path.display().to_string())?.1,
        None => Spec::default(),
    };
    block_on(async {
        let (sandbox, module) = args.module.open().await?;
        // Printed first, since it is of use even if the module refuses its config.
        if args.output.is_none() && !args.crds {
            print(&identity(&module))?;
        }
        let described = describe(&sandbox, module.clone(), &spec).await;
        let manifest =
            described.map_err(|error| explain(error, &args.module.place, args.config.as_deref()))?.manifest;
        if args.crds {
            let crds = manifest.definitions().map_err(anyhow::Error::msg)?;
            return print(
                &crds.iter().map(|crd| yaml::document(crd.value())).collect::<Vec<_>>().join("---\n"),
            );
        }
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
