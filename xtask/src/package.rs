//! `cargo xtask package`: the release archive and its checksum, in `target/dist`.

use std::{
    env::consts::{ARCH, OS},
    fs,
    path::Path,
    process::Command,
};

use anyhow::{Context, Result};
use sha2::{Digest, Sha256};
use tholepin_devkit::{disk, process};
use xtask::repository;

use crate::build;

const CHECKSUMS: &str = "SHA256SUMS";

#[derive(clap::Args)]
pub struct Options {
    /// Package what `cargo xtask build` left in target/dist, without building again
    #[arg(long)]
    no_build: bool,
}

pub fn run(options: &Options) -> Result<()> {
    if !options.no_build {
        build::run()?;
    }
    let (root, name) = (repository::root(), format!("tholepin-{}-{OS}-{ARCH}", env!("CARGO_PKG_VERSION")));
    let (dist, staging) = (root.join("target/dist"), tempfile::tempdir()?);
    let (folder, mut sums) = (staging.path().join(&name), String::new());
    for part in build::FOLDERS {
        copy(&dist, part, &folder, &mut sums).context("run `cargo xtask build` first")?;
    }
    for part in ["deploy", "docs", "LICENSE", "README.md"].into_iter().filter(|part| root.join(part).exists())
    {
        copy(root, part, &folder, &mut sums)?;
    }
    // In a folder of their own, since a host would read YAML beside the modules as Plugin files.
    for project in repository::projects(repository::Role::Example)? {
        for part in ["README.md", "plugin.yaml", "examples"]
            .into_iter()
            .filter(|part| project.dir.join(part).exists())
        {
            let target = format!("examples/{}/{}", project.name, part.trim_end_matches("examples"));
            copy_as(&project.dir.join(part), target.trim_end_matches('/'), &folder, &mut sums)?;
        }
    }
    disk::write(&folder.join(CHECKSUMS), sums)?;

    let archive = format!("{name}.tar.gz");
    let mut tar = Command::new("tar");
    tar.args(["--create", "--gzip", "--sort=name", "--owner=0", "--group=0", "--numeric-owner", "--file"]);
    process::run(tar.arg(dist.join(&archive)).arg("--directory").arg(staging.path()).arg(&name))?;
    let bytes = disk::read(&dist.join(&archive))?;
    disk::write(&dist.join(CHECKSUMS), checksum(&bytes, &archive))?;
    println!("{:>6.1} MB  target/dist/{archive}", bytes.len() as f64 / 1e6);
    Ok(())
}

/// A line as `sha256sum --check` reads it.
fn checksum(bytes: &[u8], name: &str) -> String {
    format!("{}  {name}\n", hex::encode(Sha256::digest(bytes)))
}

fn copy(parent: &Path, name: &str, folder: &Path, sums: &mut String) -> Result<()> {
    copy_as(&parent.join(name), name, folder, sums)
}

/// Copies a file or a tree to `name` below `folder`, and adds the checksum of each file to `sums`.
fn copy_as(source: &Path, name: &str, folder: &Path, sums: &mut String) -> Result<()> {
    if !source.is_dir() {
        let target = folder.join(name);
        *sums += &checksum(&disk::read(source)?, name);
        disk::create_dir(target.parent().unwrap_or(folder))?;
        return fs::copy(source, target)
            .map(drop)
            .with_context(|| format!("cannot copy {}", source.display()));
    }
    let mut entries = fs::read_dir(source)?.collect::<Result<Vec<_>, _>>()?;
    entries.sort_by_key(fs::DirEntry::file_name);
    entries.iter().try_for_each(|entry| {
        copy_as(&entry.path(), &format!("{name}/{}", entry.file_name().display()), folder, sums)
    })
}
