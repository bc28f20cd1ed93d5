//! `cargo xtask build`: `target/dist` holds this checkout's daemon and plugins, and nothing else.

use std::fs;

use anyhow::{Context, Result};
use tholepin_devkit::{
    disk,
    repository::{self, Role},
};

use crate::host;

pub fn run() -> Result<()> {
    let mut files = vec![(host::release_daemon()?, "bin/tholepin".to_owned())];
    for project in repository::projects(Role::Example)? {
        project.build()?;
        files.push((project.module, format!("plugins/{}.wasm", project.name)));
    }

    let dist = repository::root().join("target/dist");
    for folder in ["bin", "plugins"] {
        disk::remove_dir(&dist.join(folder))?;
        disk::create_dir(&dist.join(folder))?;
    }
    for (built, name) in files {
        let size =
            fs::copy(built, dist.join(&name)).with_context(|| format!("cannot write target/dist/{name}"))?;
        println!("{:>6.1} MB  target/dist/{name}", size as f64 / 1e6);
    }
    Ok(())
}
