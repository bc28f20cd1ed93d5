//! Reads the `Plugin` file or the config that a command is given.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::Value;
use tholepin_model::failure::Failure;
use tholepin_model::spec::{API_VERSION, Plugin, Spec};
use tholepin_model::{document, names, tenant};

/// The bytes of a file or a pipe, and of one that is too large only enough to refuse it.
pub fn read_document(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read =
        File::open(path).and_then(|file| file.take(document::MAX_BYTES as u64 + 1).read_to_end(&mut bytes));
    read.map(|_| bytes).context("cannot read it")
}

/// The running name and the spec of the `NamespacedPlugin` in a file, if it holds one. That is in `namespace` unless
/// it names its own.
pub fn tenant_from(bytes: &[u8], namespace: Option<&str>) -> Result<Option<(String, Spec)>> {
    let documents: Vec<Value> = document::from_yaml(bytes)?;
    let [document] = &documents[..] else { return Ok(None) };
    if document["apiVersion"] != API_VERSION || document["kind"] != tenant::KIND {
        return Ok(None);
    }
    let name = document["metadata"]["name"].as_str().context("it has no metadata.name")?;
    let namespace = document["metadata"]["namespace"].as_str().or(namespace);
    let namespace = namespace.context("a NamespacedPlugin needs a namespace: set metadata.namespace")?;
    let spec = tenant::spec_of(namespace, name, document["spec"].clone()).map_err(anyhow::Error::msg)?;
    Ok(Some((names::tenant_plugin(namespace, name), spec)))
}

/// The spec in a Plugin file, with its name if it has one, or the spec for a file of config. `namespace` is as for
/// [`tenant_from`].
pub fn plugin_from(path: &Path, namespace: Option<&str>) -> Result<(Option<String>, Spec)> {
    let bytes = read_document(path)?;
    if let Some((name, spec)) = tenant_from(&bytes, namespace)? {
        return Ok((Some(name), spec));
    }
    let mut documents: Vec<Value> = document::from_yaml(&bytes)?;
    ensure!(documents.len() <= 1, "it has {} documents: give a file with one config", documents.len());
    match documents.pop() {
        Some(document) if document["apiVersion"] == API_VERSION && document["kind"] == "Plugin" => {
            let mut plugins = Plugin::parse_file(&bytes, "inspected").map_err(|cause| anyhow!(cause))?;
            let name = document["metadata"]["name"].as_str().map(str::to_owned);
            Ok((name, plugins.pop().map(|plugin| plugin.spec).unwrap_or_default()))
        }
        None | Some(Value::Null) => bail!("it is empty: give a Plugin or a config, or leave --config out"),
        Some(config) => match near_miss(&config) {
            Some(cause) => bail!("it looks like a Plugin, but {cause}"),
            None => Ok((None, Spec { config: Some(config), ..Spec::default() })),
        },
    }
}

/// Why a document that was meant as a Plugin is not one. Read as a config, it would lose its namespaces
/// and its ServiceAccount. A config may have an `apiVersion` and a `kind` of its own.
fn near_miss(document: &Value) -> Option<String> {
    let field = |name: &str| {
        let mut fields = document.as_object().into_iter().flatten();
        fields.find(|(key, _)| key.eq_ignore_ascii_case(name)).map_or(&Value::Null, |(_, value)| value)
    };
    let [api_version, kind] = ["apiVersion", "kind"].map(|name| field(name).as_str().unwrap_or_default());
    let items = document.as_array().or(document["items"].as_array());
    if items.is_some_and(|items| items.iter().any(|item| item["apiVersion"] == API_VERSION)) {
        return Some("it is a list: give a file with one Plugin".into());
    }
    let is_spec = |spec: &Value| {
        ["oci", "file"].iter().any(|source| spec["module"][source].is_string())
            || (spec["namespaces"].is_array()
                && (spec["config"].is_object() || spec["serviceAccount"].is_object()))
    };
    let header = format!("`apiVersion: {API_VERSION}` and `kind: Plugin`");
    if is_spec(document) {
        return Some(format!("it is only a spec: put it under `spec`, below {header}"));
    }
    let is_object = field("spec").is_object() || field("metadata").is_object();
    let is_meant = api_version.to_lowercase().starts_with("tholepin.dev")
        || (is_object && document::nearest(kind, ["Plugin", tenant::KIND]).is_some())
        || is_spec(field("spec"))
        || (field("metadata").is_object() && field("spec")["namespaces"].is_array());
    let meant = if kind.to_lowercase().starts_with("names") { tenant::KIND } else { "Plugin" };
    let (name, right) = if document["kind"] == meant { ("apiVersion", API_VERSION) } else { ("kind", meant) };
    is_meant.then(|| match &document[name] {
        Value::Null => format!("it has no `{name}`: write {header}"),
        wrong => format!("its {name} is {wrong}: write `{name}: {right}`"),
    })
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
