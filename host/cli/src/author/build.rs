//! `tholepin build`: a plugin's folder to one module.

use std::path::{self, PathBuf};

use anyhow::Result;
use tholepin_devkit::{
    progress,
    project::{Built, Project},
};

#[derive(clap::Args)]
pub struct Args {
    /// The plugin's folder
    #[arg(default_value = ".")]
    dir: PathBuf,
    /// Where to write the module [default: DIR/dist/NAME.wasm]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Compile even if no source file has changed
    #[arg(long)]
    force: bool,
}

pub fn run(args: Args) -> Result<()> {
    let mut project = Project::open(&args.dir)?;
    if let Some(output) = args.output {
        project.module = path::absolute(output)?;
    }
    let built = if args.force { project.rebuild()? } else { project.build()? };
    let state = if built == Built::Changed { "is built" } else { "is up to date" };
    progress::note(format!(
        "{} {state} ({:.1} MB)",
        project.name,
        project.module.metadata()?.len() as f64 / 1e6
    ));
    // Alone on standard output, so that a script can take it.
    println!("{}", project.module.display());
    Ok(())
}
