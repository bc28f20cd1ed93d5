//! `tholepin new --from-kubebuilder`: a plugin that imports a project's controllers and webhooks unchanged.

mod setups;

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::Value;
use tholepin_devkit::language::go::{go, vendor_sdk};
use tholepin_devkit::{disk, process, progress, tree};
use tholepin_model::document;

use super::draft::render;
use crate::plugin_file::read_document;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ProjectFile {
    project_name: Option<String>,
    repo: String,
    resources: Option<Vec<Resource>>,
}

#[derive(Deserialize)]
struct Resource {
    /// The import path of its types.
    path: Option<String>,
    webhooks: Option<Value>,
}

/// A kubebuilder project.
pub struct Kubebuilder {
    dir: PathBuf,
    file: ProjectFile,
    files: Vec<PathBuf>,
}

/// Whether controller-gen writes this file, of those that a plugin needs.
fn is_manifest(file: &Path) -> bool {
    let is_crd = file.parent().is_some_and(|folder| folder.ends_with("crd/bases"));
    file.starts_with("config")
        && file.extension().is_some_and(|end| end == "yaml")
        && (is_crd || file.ends_with("rbac/role.yaml") || file.ends_with("webhook/manifests.yaml"))
}

/// The way from one absolute folder to another, as `go.mod` spells it.
fn way(from: &Path, to: &Path) -> String {
    let shared = from.components().zip(to.components()).take_while(|(a, b)| a == b).count();
    let up = from.components().skip(shared).map(|_| Component::ParentDir);
    format!("{:?}", up.chain(to.components().skip(shared)).collect::<PathBuf>().join(""))
}

/// A name for the package at `path` that none of `known` has.
fn alias(known: &mut BTreeMap<String, String>, path: &str) -> String {
    let parts: Vec<&str> = path.rsplit('/').collect();
    let is_version =
        parts[0].strip_prefix('v').is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()));
    let name = |count: usize| -> String {
        parts[..count]
            .iter()
            .rev()
            .flat_map(|part| part.chars())
            .filter(char::is_ascii_alphanumeric)
            .collect()
    };
    let is_free = |name: &String| {
        !["config", "errors", "manifests", "runtime", "scheme"].contains(&name.as_str())
            && known.iter().all(|(other, taken)| other == path || taken != name)
    };
    let chosen = (1 + usize::from(is_version)..=parts.len()).map(name).find(is_free);
    known.entry(path.to_owned()).or_insert(chosen.unwrap_or_else(|| name(parts.len()))).clone()
}

impl Kubebuilder {
    /// Reads the project in `dir`.
    pub fn open(dir: &Path) -> Result<Kubebuilder> {
        let path = dir.join("PROJECT");
        let read = || document::from_yaml(&read_document(&path)?)?.pop().context("it is empty");
        let file: ProjectFile = read().with_context(|| {
            format!(
                "{} is no kubebuilder project's file: give the folder that has PROJECT and go.mod",
                path.display()
            )
        })?;
        ensure!(
            !file.repo.is_empty()
                && file.repo.chars().all(|c| c.is_ascii_alphanumeric() || "-._~/".contains(c)),
            "{}: repo is not the path of a Go module: give the one in go.mod",
            path.display()
        );
        let files = tree::files(dir).with_context(|| format!("cannot list {}", dir.display()))?;
        ensure!(
            files.iter().any(|file| is_manifest(file) && file.ends_with("role.yaml")),
            "{} has no config/rbac/role.yaml, which says what the controllers may use: run `make manifests` there",
            dir.display()
        );
        Ok(Kubebuilder { dir: dir.canonicalize()?, file, files })
    }

    /// The name in its `PROJECT`.
    pub fn name(&self) -> &str {
        self.file.project_name.as_deref().or(self.file.repo.rsplit('/').next()).unwrap_or_default()
    }

    /// The text of each of its packages, by import path.
    fn packages(&self) -> Result<BTreeMap<String, String>> {
        let mut packages = BTreeMap::<String, String>::new();
        for file in &self.files {
            let name = file.to_string_lossy();
            let is_foreign =
                file.iter().any(|part| ["vendor", "test", "testdata"].iter().any(|it| part == *it));
            if name.ends_with(".go") && !name.ends_with("_test.go") && !is_foreign {
                let path = Path::new(&self.file.repo).join(file);
                let package = path.parent().unwrap_or(&path).to_string_lossy().into_owned();
                *packages.entry(package).or_default() += &(disk::read_text(&self.dir.join(file))? + "\n");
            }
        }
        Ok(packages)
    }

    /// Writes the plugin into `dir`, and gives what its author must still look at.
    pub(super) fn write(&self, name: &str, dir: &Path) -> Result<Vec<String>> {
        let (mut imports, mut doubts, resources) =
            (BTreeMap::new(), Vec::new(), self.file.resources.iter().flatten());
        let (mut schemes, mut calls, mut has_webhook) = (String::new(), String::new(), false);
        for path in resources.clone().filter_map(|resource| resource.path.as_ref()) {
            if !path.starts_with("k8s.io/api/") && !imports.contains_key(path) {
                schemes +=
                    &format!("\tutilruntime.Must({}.AddToScheme(scheme))\n", alias(&mut imports, path));
            }
        }
        for (path, text) in self.packages()? {
            for setup in setups::find(&text) {
                calls.extend(setup.doubt.iter().map(|doubt| format!("\t\t// {doubt}.\n")));
                calls += &format!("\t\t{},\n", setup.call.replace("PACKAGE", &alias(&mut imports, &path)));
                has_webhook |= setup.is_webhook;
                doubts.extend(setup.doubt);
            }
        }
        if calls.is_empty() {
            doubts.push(
                "No SetupWithManager was found: register the controllers as the project's main does".into(),
            );
        }
        if !has_webhook && resources.clone().any(|resource| resource.webhooks.is_some()) {
            doubts.push(
                "No set-up of a webhook was found: register the webhooks as the project's main does".into(),
            );
        }
        if self
            .files
            .iter()
            .any(|file| file.parent().is_some_and(|folder| folder.ends_with("webhook/patches")))
        {
            doubts.push("Kustomize patches are not applied: put the webhooks' selectors into config/".into());
        }
        if disk::read_text(&self.dir.join("go.mod"))?.lines().any(|line| line.starts_with("replace")) {
            doubts.push("The project's go.mod has replace directives: copy them into this go.mod".into());
        }

        let repo = &self.file.repo;
        let major = repo.rsplit_once("/v").and_then(|(_, major)| major.parse::<u32>().ok()).unwrap_or(0);
        let imports: Vec<_> = imports.iter().map(|(path, alias)| format!("\t{alias} {path:?}\n")).collect();
        let words = [
            ("name", name),
            ("repo", repo),
            ("repo_version", &format!("v{major}.0.0")),
            ("project", &way(&dir.canonicalize()?, &self.dir)),
            ("imports", &imports.concat()),
            ("schemes", &schemes),
            ("setups", &calls),
        ];
        render("go/kubebuilder", dir, &words)?;
        for file in self.files.iter().filter(|file| is_manifest(file)) {
            disk::write(&dir.join(file), disk::read(&self.dir.join(file))?)?;
        }
        vendor_sdk(dir)?;
        let _step = progress::step("Resolving the Go modules");
        process::run(go(dir, "mod")?.env("GOWORK", "off").arg("tidy"))?;
        Ok(doubts)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn packages_of_one_name_get_aliases_that_differ() {
        let mut known = BTreeMap::new();
        let paths = [
            "a.io/p/api/batch/v1",
            "a.io/p/internal/webhook/batch/v1",
            "a.io/p/controller",
            "a.io/p/api/batch/v1",
        ];
        assert_eq!(
            paths.map(|path| alias(&mut known, path)),
            ["batchv1", "webhookbatchv1", "controller", "batchv1"]
        );
    }

    #[test]
    fn the_project_is_named_by_a_relative_path() {
        let way = |from: &str, to: &str| way(Path::new(from), Path::new(to));
        assert_eq!([way("/a/p/plugin", "/a/p"), way("/a/plugin", "/a/my p")], ["\"../\"", "\"../my p/\""]);
    }
}
