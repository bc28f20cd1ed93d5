//! The SDKs, the WIT and the templates, carried in the binary so that it needs no checkout and no registry.
//!
//! Paths are those of the checkout, such as `sdk/go`. A development build prefers the checkout that
//! it was built from, so edits show at once. Build output and caches are never included (see [`tree`]).

use std::{
    borrow::Cow,
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};

use crate::{disk, text, tools, tree};

static INDEX: &[(&str, usize, usize)] = include!(concat!(env!("OUT_DIR"), "/assets.rs"));
static CONTENTS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/assets.bin"));

pub struct Asset {
    /// Relative to the folder that was asked for.
    pub path: PathBuf,
    pub contents: Cow<'static, [u8]>,
}

/// The checkout that this code was built from. An installed binary may no longer have it.
pub fn checkout() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("the crate is in host/devkit")
}

/// Every file under `folder`, sorted.
pub fn files(folder: &str) -> Result<Vec<Asset>> {
    let on_disk = checkout().join(folder);
    let found = if env!("THOLEPIN_ASSETS") == "checkout" && on_disk.is_dir() {
        let read = |path: PathBuf| Ok(Asset { contents: disk::read(&on_disk.join(&path))?.into(), path });
        tree::files(&on_disk)?.into_iter().map(read).collect::<Result<_>>()?
    } else {
        embedded(folder)
    };
    ensure!(!found.is_empty(), "this build of Tholepin does not include {folder}");
    Ok(found)
}

fn embedded(folder: &str) -> Vec<Asset> {
    let under = |&(path, start, end): &(&str, usize, usize)| {
        let path = Path::new(path).strip_prefix(folder).ok()?.to_owned();
        Some(Asset { path, contents: CONTENTS[start..end].into() })
    };
    INDEX.iter().filter_map(under).collect()
}

/// One text file, such as `wit/controller.wit`.
pub fn text(path: &str) -> Result<String> {
    let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
    let asset = files(folder)?.into_iter().find(|asset| asset.path == Path::new(name));
    let asset = asset.with_context(|| format!("this build of Tholepin does not include {path}"))?;
    Ok(text::decode(&asset.contents).into_owned())
}

/// A hash of the names and contents of these files.
pub fn fingerprint(assets: &[Asset]) -> String {
    disk::fingerprint(
        assets.iter().flat_map(|asset| [asset.path.as_os_str().as_encoded_bytes(), &asset.contents]),
    )
}

/// Makes the source files of `destination` exactly these. Unchanged files keep their times, so a
/// compiler's cache stays good. Returns whether anything changed.
pub fn mirror(assets: &[Asset], destination: &Path) -> Result<bool> {
    let mut changed = false;
    for asset in assets {
        changed |= disk::write(&destination.join(&asset.path), &asset.contents)?;
    }
    for file in tree::files(destination)? {
        if !assets.iter().any(|asset| asset.path == file) {
            let stale = destination.join(file);
            fs::remove_file(&stale).with_context(|| format!("cannot remove {}", stale.display()))?;
            changed = true;
        }
    }
    Ok(changed)
}

/// A read-only copy of `folder` in the cache, for a tool that needs it on disk.
pub fn unpack(folder: &str) -> Result<PathBuf> {
    let assets = files(folder)?;
    let parent = tools::cache_dir()?.join("assets");
    tools::install_in(
        &parent,
        folder,
        &[&fingerprint(&assets)],
        || (),
        |copy| mirror(&assets, copy).map(drop),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_binary_carries_the_contract_and_no_build_output() {
        let wit = embedded("wit");
        let contract = wit.iter().find(|asset| asset.path == Path::new("controller.wit")).unwrap();
        assert!(text::decode(&contract.contents).contains("world controller"));

        for root in tree::ASSET_ROOTS {
            assert!(!embedded(root).is_empty(), "{root}");
        }
        for (path, ..) in INDEX {
            assert!(tree::ASSET_ROOTS.iter().any(|root| path.starts_with(root)), "{path}");
            assert!(
                !["/target/", "/node_modules/", "/__pycache__/"].iter().any(|part| path.contains(part)),
                "{path}"
            );
        }
    }

    #[test]
    fn a_mirror_drops_stale_sources_and_spares_build_output() {
        let copy = tempfile::tempdir().unwrap();
        disk::write(&copy.path().join("src/old.rs"), "").unwrap();
        disk::write(&copy.path().join("target/cached"), "").unwrap();
        let assets = [Asset { path: "src/new.rs".into(), contents: b"new".into() }];

        assert!(mirror(&assets, copy.path()).unwrap());

        assert_eq!(tree::files(copy.path()).unwrap(), [Path::new("src/new.rs")]);
        assert!(copy.path().join("target/cached").exists());
        assert!(!mirror(&assets, copy.path()).unwrap());
    }
}
