//! `tholepin codegen`: types from CustomResourceDefinitions. It replaces only files that it wrote.

pub(crate) mod go;
pub(crate) mod python;
pub(crate) mod rust;
pub(crate) mod typescript;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use tholepin_devkit::disk;
use tholepin_devkit::language::Language;

use crate::crd::Crd;

/// The types of one kind, not yet written.
pub struct Generated {
    pub kind: String,
    pub source: String,
}

/// Makes the types of each kind, by the file that they go to: `output`, or else the language's usual
/// place. It writes nothing. Without `force`, it fails if one of those files was written by hand.
pub fn generate(
    language: Language,
    crds: &[Crd],
    output: Option<&Path>,
    force: bool,
) -> Result<BTreeMap<PathBuf, Generated>> {
    let mut files = BTreeMap::new();
    for crd in crds {
        let has_twin = crds.iter().any(|other| other.kind == crd.kind && other.group != crd.group);
        // A file that an earlier run wrote for this kind keeps its name.
        let is_there =
            || disk::read_text(&file(language, crd)).is_ok_and(|old| mentions(&old, &crd.api_version()));
        let crd = &Crd { is_qualified: has_twin && output.is_none() && !is_there(), ..crd.clone() };
        let path = output.map_or_else(|| file(language, crd), Path::to_owned);
        if let Some(Generated { kind: other, .. }) = files.get(&path) {
            bail!("{other} and {} would both go to {}: choose one with --kind", crd.kind, path.display());
        }
        let is_ours = !path.is_file() || is_generated(&disk::read_text(&path)?);
        ensure!(
            is_ours || force,
            "{} was not written by `tholepin codegen`: choose another --output, or replace it with --force",
            path.display()
        );
        files.insert(path, Generated { kind: crd.kind.clone(), source: source(language, crd)? });
    }
    Ok(files)
}

/// Where the types of a kind go, relative to a plugin's folder.
pub fn file(language: Language, crd: &Crd) -> PathBuf {
    match language {
        Language::Rust => rust::file(crd),
        Language::Go => go::file(crd),
        Language::Python => python::file(crd),
        Language::TypeScript => typescript::file(crd),
    }
}

pub(crate) fn source(language: Language, crd: &Crd) -> Result<String> {
    match language {
        Language::Rust => Ok(rust::source(crd)),
        Language::Go => Ok(go::source(crd)),
        Language::Python => python::source(&crd.api_version(), &crd.kind, &crd.schema),
        Language::TypeScript => typescript::source(crd),
    }
}

fn mentions(source: &str, api_version: &str) -> bool {
    source.contains(&format!("{api_version:?}"))
}

fn is_generated(source: &str) -> bool {
    source.lines().take(5).any(|line| line.contains("tholepin codegen"))
}
