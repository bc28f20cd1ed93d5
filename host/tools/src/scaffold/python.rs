//! The files of a new Python plugin.

use anyhow::{Context, Result};
use serde_json::json;
use tholepin_devkit::{
    assets, disk,
    language::python::{SDK, vendor_sdk},
    text,
};

use super::draft::Draft;
use crate::codegen::python as types;

pub fn write(draft: &Draft) -> Result<()> {
    let Draft { api_version, kind, .. } = draft;
    let (import, class) = match built_in_module(api_version, kind)? {
        Some(module) => (format!("from {module} import {kind}"), kind.clone()),
        None => {
            // Without a definition, the kind gets a class that has only its metadata.
            let schema = draft.crd.as_ref().map_or_else(|| json!({}), |crd| crd.schema.clone());
            let source = types::source(api_version, kind, &schema)?;
            let module = types::module(kind);
            disk::write(&draft.dir.join(format!("{module}.py")), &source)?;
            let class = resource_class(&source).context("the generated types have no kind")?;
            (format!("from {module} import {class}"), class.to_owned())
        }
    };
    let values = [("import", import.as_str()), ("class", &class)];
    draft.render("python/any-kind", &values)?;
    draft.render(if draft.is_new_kind { "python/new-kind" } else { "python/existing-kind" }, &values)?;
    for file in ["plugin.py", "test_plugin.py"].map(|name| draft.dir.join(name)) {
        disk::write(&file, with_sorted_imports(&disk::read_text(&file)?))?;
    }
    // Now and not at the first build, so that pytest and an editor find it at once.
    vendor_sdk(&draft.dir)
}

/// Where the kind's import belongs depends on its name, and a new plugin should pass a linter.
fn with_sorted_imports(source: &str) -> String {
    let is_import = |line: &&str| line.starts_with("from ");
    let mut imports: Vec<&str> = source.split_inclusive('\n').filter(is_import).collect();
    let written = imports.concat();
    imports.sort_unstable();
    let (sdk, own): (Vec<&str>, Vec<&str>) =
        imports.iter().partition(|line| line.starts_with("from tholepin"));
    let gap = if own.is_empty() { "" } else { "\n" };
    source.replacen(&written, &[&sdk.concat(), gap, &own.concat()].concat(), 1)
}

/// Each kind's class in generated source, with the text after its name, however that was wrapped.
fn resource_classes(source: &str) -> impl Iterator<Item = (&str, &str)> {
    source.split("\nclass ").skip(1).filter_map(|class| {
        let (name, bases) = class.split_once('(')?;
        Some((name, bases.trim_start().strip_prefix("Resource,")?.trim_start()))
    })
}

/// Not always the kind's name: one such as Snapshot would clash with the SDK's.
fn resource_class(source: &str) -> Option<&str> {
    resource_classes(source).last().map(|(name, _)| name)
}

/// The SDK's module that has this kind, such as `tholepin.k8s.apps.v1`.
fn built_in_module(api_version: &str, kind: &str) -> Result<Option<String>> {
    let keyword = format!("api_version=\"{api_version}\"");
    let modules = assets::files(&format!("{SDK}/src/tholepin/k8s"))?;
    let found = modules.iter().find(|module| {
        let source = text::decode(&module.contents);
        resource_classes(&source).any(|(name, rest)| name == kind && rest.starts_with(&keyword))
    });
    Ok(found.map(|module| {
        format!("tholepin.k8s.{}", module.path.with_extension("").to_string_lossy().replace('/', "."))
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_built_in_kind_is_found_by_group_and_version() {
        let module = |api_version, kind| built_in_module(api_version, kind).unwrap();

        assert_eq!(module("v1", "Event").unwrap(), "tholepin.k8s.core.v1");
        assert_eq!(module("events.k8s.io/v1", "Event").unwrap(), "tholepin.k8s.events.v1");
        assert_eq!(
            module("autoscaling/v2", "HorizontalPodAutoscaler").unwrap(),
            "tholepin.k8s.autoscaling.v2"
        );
        assert_eq!(module("example.com/v1", "Deployment"), None);
        assert_eq!(module("v1", "PodSpec"), None);
    }
}
