//! A folder of plugins for the daemon, each with a module of its own.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use serde_json::{Value, json};
use tholepin_devkit::{disk, process::Scratch};
use xtask::repository;

use super::side::{WORKERS, controller_name};

/// More than any API server takes, which turns the limit off.
const WRITES_PER_SECOND: u32 = 1_000_000;

pub struct PluginFolder(Scratch);

impl PluginFolder {
    pub fn new() -> Result<Self> {
        let folder = Self(Scratch::new("tholepin-bench-")?);
        disk::create_dir(&folder.path())?;
        Ok(folder)
    }

    /// A folder with an app-service for each of `groups`.
    pub fn app_services(groups: &[String]) -> Result<Self> {
        let (module, folder) = (repository::plugin("app-service")?, Self::new()?);
        for group in groups {
            folder.add(controller_name(group), &module, json!({"config": {"group": group}}))?;
        }
        Ok(folder)
    }

    pub fn path(&self) -> PathBuf {
        self.0.path().join("plugins")
    }

    /// Adds a plugin with this `spec`, on a copy of `module` whose digest depends on `name`, so that
    /// the daemon shares nothing between two.
    pub fn add(&self, name: &str, module: &Path, spec: Value) -> Result<()> {
        let mut bytes = fs::read(module).with_context(|| format!("cannot read {}", module.display()))?;
        bytes.extend(custom_section(name));
        disk::write(&self.path().join(format!("{name}.wasm")), bytes)?;
        self.add_for_file(name, &format!("{name}.wasm"), spec)
    }

    /// Adds a plugin whose module is a file of this folder. Unless `spec` says otherwise, it has the peers' limits
    /// and installs no CRD.
    pub fn add_for_file(&self, name: &str, file: &str, mut spec: Value) -> Result<()> {
        let default = |place: &mut Value, value: Value| {
            if place.is_null() {
                *place = value;
            }
        };
        spec["module"] = json!({"file": file});
        default(&mut spec["crds"], "skip".into());
        default(&mut spec["limits"]["workers"], WORKERS.into());
        default(&mut spec["limits"]["writesPerSecond"], WRITES_PER_SECOND.into());
        let plugin = json!({"apiVersion": "tholepin.dev/v1alpha1", "kind": "Plugin", "metadata": {"name": name}, "spec": spec});
        disk::write(&self.path().join(format!("{name}.yaml")), plugin.to_string()).map(drop)
    }

    pub(super) fn scratch(&self) -> &Path {
        self.0.path()
    }

    pub(super) fn into_scratch(self) -> Scratch {
        self.0
    }
}

/// An empty custom section. A plugin's name is a DNS label, so each length fits one byte.
fn custom_section(name: &str) -> Vec<u8> {
    let name = format!("copy-{name}");
    [&[0, name.len() as u8 + 1, name.len() as u8], name.as_bytes()].concat()
}
