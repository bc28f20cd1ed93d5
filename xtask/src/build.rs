//! `cargo xtask build`: `target/dist` holds this checkout's binaries and plugins, and nothing else.
//! `cargo xtask image` adds the image.

use std::fs;

use anyhow::{Context, Result};
use tholepin_devkit::disk;
use xtask::image;
use xtask::repository::{self, Role};

use crate::host;

/// The folders of `target/dist`. The binary in `image` is built without the feature `tools`.
pub const FOLDERS: [&str; 3] = ["bin", "image", "plugins"];

pub fn image() -> Result<()> {
    let (examples, mut plugins) = (repository::projects(Role::Example)?, Vec::new());
    for name in image::PLUGINS {
        let project =
            examples.iter().find(|project| project.name == name).context("a replacement is missing")?;
        project.build()?;
        plugins.push(project.module.clone());
    }
    let name = format!("target/dist/tholepin-{}-image.tar", env!("CARGO_PKG_VERSION"));
    let archive = repository::root().join(&name);
    let digest = image::build(&host::release_daemon_without_tools()?, &plugins, &archive)?;
    println!("{:>6.1} MB  {name}  {digest}", fs::metadata(archive)?.len() as f64 / 1e6);
    Ok(())
}

pub fn run() -> Result<()> {
    // Cargo leaves both binaries at one path, so the first is set aside.
    let lean = tempfile::NamedTempFile::new()?.into_temp_path();
    fs::copy(host::release_daemon_without_tools()?, &lean).context("cannot copy the image's binary")?;
    let mut files = vec![
        (host::release_daemon()?, "bin/tholepin".to_owned()),
        (lean.to_path_buf(), "image/tholepin".to_owned()),
    ];
    for project in repository::projects(Role::Example)? {
        project.build()?;
        files.push((project.module, format!("plugins/{}.wasm", project.name)));
    }

    let dist = repository::root().join("target/dist");
    for folder in FOLDERS {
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
