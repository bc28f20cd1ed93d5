//! Moves a module's start-up to its build, with the Go program in `warm/`.

use std::{
    env::consts::EXE_SUFFIX,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::Result;

use super::command::go;
use crate::{assets, disk, process, progress, tools};

/// The SDK's exports for this need the tag and the linker's flag, and the program needs the functions' names.
pub const BUILD_FLAGS: [&str; 2] = ["-tags=tholepin_warm", "-ldflags=-w -checklinkname=0"];

fn program() -> Result<PathBuf> {
    let source = assets::files("host/devkit/src/language/go/warm")?;
    let name = format!("warm{EXE_SUFFIX}");
    let folder =
        tools::install("the tool that warms Go modules", &[&assets::fingerprint(&source)], |folder| {
            let work = folder.join("source");
            assets::mirror(&source, &work)?;
            let mut build = go(&work, "build")?;
            build.env("GOWORK", "off").env_remove("GOOS").env_remove("GOARCH");
            process::run(build.args(["-buildvcs=false", "-o"]).arg(folder.join(&name)))?;
            disk::remove_dir(&work)
        })?;
    Ok(folder.join(name))
}

/// The module `cold` with its start-up done, in a file beside it. If that cannot be saved, a warning says why, and
/// the module starts up in each call.
pub fn warm(cold: &Path) -> Result<PathBuf> {
    let (program, warmed, note) =
        (program()?, cold.with_extension("warm.wasm"), cold.with_extension("warm.txt"));
    let stamp = disk::fingerprint([program.as_os_str().as_encoded_bytes(), &disk::read(cold)?]);
    let known = disk::read_text(&note).ok().filter(|_| warmed.exists());
    let obstacle = match known.as_ref().and_then(|text| text.strip_prefix(&stamp)) {
        Some(obstacle) => obstacle.to_owned(),
        None => {
            disk::write(&note, "")?;
            let obstacle = process::run(Command::new(&program).arg(cold).arg(&warmed))?;
            disk::write(&note, format!("{stamp}{obstacle}"))?;
            obstacle
        }
    };
    if !obstacle.is_empty() {
        progress::note(format!(
            "warning: each call will repeat the module's start-up, because {}",
            obstacle.trim()
        ));
    }
    Ok(warmed)
}
