//! `tholepin pull`: saves a module from an OCI registry, and prints its reference by digest.

use std::path::PathBuf;

use anyhow::Result;
use tholepin_devkit::disk;

use super::module_source::{RegistryOptions, repository_name};
use crate::shell::{block_on, read_keys};

#[derive(clap::Args)]
pub struct Args {
    /// Where it is, such as registry.example/team/name:1.0
    reference: String,
    /// The file to write [default: NAME.wasm]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Refuse it unless a cosign public key in this file has signed it; repeat it for several
    #[arg(long, value_name = "FILE")]
    key: Vec<PathBuf>,
    #[command(flatten)]
    registry: RegistryOptions,
}

pub fn run(args: Args) -> Result<()> {
    let keys = read_keys("--key", &args.key)?;
    let (pinned, module) = block_on(args.registry.pull(&args.reference, &keys))?;
    let path = args.output.unwrap_or_else(|| format!("{}.wasm", repository_name(&args.reference)).into());
    disk::write(&path, module)?;
    eprintln!("Saved {}.", path.display());
    println!("{pinned}");
    Ok(())
}
