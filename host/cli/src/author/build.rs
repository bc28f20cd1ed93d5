//! `tholepin build`: a plugin's folder to one module.

use std::path::{self, PathBuf};

use anyhow::Result;
use tholepin_devkit::{
    disk, progress,
    project::{Built, Project},
};
use tholepin_tools::dev;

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
    /// Write the module that `tholepin dev` runs, which for Python and TypeScript is quick to build and slow to call
    #[arg(long, requires = "output", conflicts_with = "force")]
    dev: bool,
}

pub fn run(args: Args) -> Result<()> {
    let mut project = Project::open(&args.dir)?;
    if let Some(output) = args.output {
        project.module = path::absolute(output)?;
    }
    let is_changed = match if args.dev { dev::quick_module(&project)? } else { None } {
        Some(module) => disk::write(&project.module, module)?,
        None if args.force => project.rebuild()? == Built::Changed,
        None => project.build()? == Built::Changed,
    };
    let state = if is_changed { "is built" } else { "is up to date" };
    progress::note(format!(
        "{} {state} ({:.1} MB)",
        project.name,
        project.module.metadata()?.len() as f64 / 1e6
    ));
    // Alone on standard output, so that a script can take it.
    println!("{}", project.module.display());
    Ok(())
}
