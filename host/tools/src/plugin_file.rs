//! Reads the `Plugin` file or the config that a command is given.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::Value;
use tholepin_model::document;
use tholepin_model::failure::Failure;
use tholepin_model::spec::{API_VERSION, Plugin, Spec};

/// The bytes of a file or a pipe, and of one that is too large only enough to refuse it.
pub fn read_document(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read =
        File::open(path).and_then(|file| file.take(document::MAX_BYTES as u64 + 1).read_to_end(&mut bytes));
    read.map(|_| bytes).context("cannot read it")
}

/// The spec in a Plugin file, with its name if it has one, or the spec for a file of config.
pub fn plugin_from(path: &Path) -> Result<(Option<String>, Spec)> {
    let bytes = read_document(path)?;
    let mut documents: Vec<Value> = document::from_yaml(&bytes)?;
    ensure!(documents.len() <= 1, "it has {} documents: give a file with one config", documents.len());
    match documents.pop() {
        Some(document) if document["apiVersion"] == API_VERSION && document["kind"] == "Plugin" => {
            let mut plugins = Plugin::parse_file(&bytes, "inspected").map_err(|cause| anyhow!(cause))?;
            let name = document["metadata"]["name"].as_str().map(str::to_owned);
            Ok((name, plugins.pop().map(|plugin| plugin.spec).unwrap_or_default()))
        }
        config => Ok((None, Spec { config, ..Spec::default() })),
    }
}

/// Why `module` could not be described with the file `config`.
pub fn explain(error: anyhow::Error, module: &Path, config: Option<&Path>) -> anyhow::Error {
    let module = module.display();
    match (error.downcast_ref::<Failure>().filter(|failure| failure.reason == "InvalidConfig"), config) {
        (Some(failure), Some(config)) => {
            anyhow!("{module} refuses the config in {}: {failure}", config.display())
        }
        (Some(failure), None) => anyhow!("{module} needs a config; give one with --config: {failure}"),
        (None, _) => error.context(module.to_string()),
    }
}
