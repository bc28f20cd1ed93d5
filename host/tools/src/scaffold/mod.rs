//! `tholepin new` starts a plugin: the files that every language shares, then the language's own.
//!
//! Nothing is ever overwritten, and a failure leaves nothing behind.
//!
//! In every language the new plugin does the same:
//! - For a new kind, it keeps a ConfigMap of the object's name whose `data.message` is
//!   `spec.message`, sets `status.configMap` to that name, and sets the condition Ready. An empty
//!   message is a permanent failure. It brings `crd.yaml`.
//! - For an existing kind, it selects objects labelled `example.com/NAME=enabled`, and applies the
//!   annotation `example.com/NAME: reconciled` to each.

mod draft;
mod example;
mod go;
mod kubebuilder;
mod python;
mod rust;
mod typescript;

use std::{
    fs,
    path::{self, Path},
};

use anyhow::{Result, bail, ensure};
use heck::ToUpperCamelCase;
use tholepin_devkit::{disk, language::Language};

use self::draft::Draft;
pub use self::kubebuilder::Kubebuilder;
use crate::crd::{self, Crd};

/// The kind that a new plugin reconciles.
pub enum Subject {
    /// One that the plugin brings. Its name defaults to the plugin's.
    New { api_version: Option<String>, kind: Option<String> },
    /// One that the cluster already has.
    Existing { api_version: String, kind: String },
    /// Someone else's custom kind, whose definition gives the types.
    Defined(Box<Crd>),
}

impl Subject {
    /// The one custom kind that `file` defines, or else the one named.
    pub fn defined_in(file: &Path, api_version: Option<&str>, kind: Option<&str>) -> Result<Self> {
        let version = api_version.and_then(|api_version| api_version.rsplit('/').next());
        let mut crds = crd::read(file, kind, version)?;
        if crds.len() > 1 {
            let kinds: Vec<&str> = crds.iter().map(|crd| crd.kind.as_str()).collect();
            bail!("{} defines {}: choose one with --kind", file.display(), kinds.join(", "));
        }
        Ok(Self::Defined(crds.remove(0).into()))
    }
}

/// Writes a working plugin into `dir`, which must be missing or empty.
pub fn create(name: &str, dir: &Path, language: Language, subject: Subject) -> Result<()> {
    check_name(name)?;
    let is_new_kind = matches!(subject, Subject::New { .. });
    let (api_version, kind, crd) = match subject {
        Subject::New { api_version, kind } => (
            api_version.unwrap_or_else(|| "example.com/v1alpha1".into()),
            kind.unwrap_or_else(|| name.to_upper_camel_case()),
            None,
        ),
        Subject::Existing { api_version, kind } => (api_version, kind, None),
        Subject::Defined(crd) => (crd.api_version(), crd.kind.clone(), Some(*crd)),
    };
    let dir = path::absolute(dir)?;
    let mut draft = Draft { name: name.into(), dir, api_version, kind, is_new_kind, crd, language };
    check_kind(&draft)?;
    fill(&draft.dir.clone(), || write(&mut draft))
}

/// Writes a plugin that runs the controllers of `project`, and gives what its author must still look at.
pub fn wrap(name: &str, dir: &Path, project: &Kubebuilder) -> Result<Vec<String>> {
    check_name(name)?;
    fill(dir, || project.write(name, dir))
}

fn check_name(name: &str) -> Result<()> {
    ensure!(
        is_label(name) && name.starts_with(|c: char| c.is_ascii_lowercase()),
        "{name:?} cannot name a plugin: use up to 63 lower-case letters, digits and hyphens, starting with a letter"
    );
    Ok(())
}

/// Has `write` fill `dir`, which must be missing or empty, and is left so if that fails.
fn fill<T>(dir: &Path, write: impl FnOnce() -> Result<T>) -> Result<T> {
    let existed = dir.symlink_metadata().is_ok();
    ensure!(
        !existed || fs::read_dir(dir).is_ok_and(|mut entries| entries.next().is_none()),
        "{} already exists, and nothing is overwritten: choose another name, or remove it",
        dir.display()
    );
    disk::create_dir(dir)?;
    write().inspect_err(|_| {
        let _ = disk::remove_dir(dir);
        if existed {
            let _ = disk::create_dir(dir);
        }
    })
}

fn write(draft: &mut Draft) -> Result<()> {
    if draft.is_new_kind {
        draft.render("shared/new-kind", &[])?;
        draft.crd = crd::read(&draft.dir.join("crd.yaml"), None, None)?.pop();
    } else {
        let body = example::body(draft);
        draft.render(
            "shared/existing-kind",
            &[("body", &body), ("nested_body", &body.replace('\n', "\n  "))],
        )?;
    }
    draft.render("shared/any-kind", &[])?;
    match draft.language {
        Language::Rust => rust::write(draft),
        Language::Go => go::write(draft),
        Language::Python => python::write(draft),
        Language::TypeScript => typescript::write(draft),
    }
}

fn check_kind(draft: &Draft) -> Result<()> {
    let Draft { kind, api_version, .. } = draft;
    ensure!(
        kind.starts_with(|c: char| c.is_ascii_uppercase()) && kind.chars().all(|c| c.is_ascii_alphanumeric()),
        "{kind:?} cannot name a kind: use letters and digits, starting with a capital, such as WebSite"
    );
    let (group, version) = draft.group_and_version();
    ensure!(
        is_label(version) && (group.is_empty() || group.split('.').all(is_label)),
        "{api_version:?} is not an API version: write it like v1, apps/v1 or example.com/v1alpha1"
    );
    ensure!(
        !draft.is_new_kind || group.contains('.'),
        "a new kind needs an API group with a dot, such as example.com/v1alpha1: \
         add --existing if the cluster already has {api_version} {kind}"
    );
    Ok(())
}

fn is_label(text: &str) -> bool {
    (1..=63).contains(&text.len())
        && text.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-')
        && text.trim_matches('-') == text
}
