//! `tholepin push`: publishes a module to an OCI registry, and prints its reference by digest.

use std::path::PathBuf;

use anyhow::{Context, Result};
use tholepin_devkit::{disk, progress};
use tholepin_tools::module_file;

use super::module_source::RegistryOptions;
use crate::shell::block_on;

#[derive(clap::Args)]
pub struct Args {
    /// The module's file
    module: PathBuf,
    /// Where to put it, such as registry.example/team/name:1.0
    reference: String,
    #[command(flatten)]
    registry: RegistryOptions,
}

pub fn run(args: Args) -> Result<()> {
    let pinned = block_on(async {
        let repository =
            args.registry.repository(&args.reference).await.with_context(|| args.reference.clone())?;
        // What no host could load is refused here, and not at each of them.
        module_file::open(&args.module).await?;
        let (module, name) = (disk::read(&args.module)?, args.module.file_name().unwrap_or_default());
        let _step = progress::step(format!("Pushing {}", args.reference));
        repository
            .push(module.into(), &name.to_string_lossy())
            .await
            .with_context(|| format!("cannot push to {}", args.reference))
    })?;
    println!("{pinned}");
    Ok(())
}
