//! Reads CustomResourceDefinitions, as far as generating types needs them.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;
use tholepin_model::document;

use crate::plugin_file::read_document;

/// One version of a custom kind, with its schema.
#[derive(Clone, Debug)]
pub struct Crd {
    pub group: String,
    pub version: String,
    pub kind: String,
    pub plural: String,
    pub namespaced: bool,
    /// The version's `openAPIV3Schema`.
    pub schema: Value,
    /// The whole definition with this version alone, for a generator that wants one.
    pub document: Value,
    /// Whether its file is named after its group too, because another group has a kind of this name.
    pub is_qualified: bool,
}

impl Crd {
    /// The words that name its file.
    pub fn stem(&self) -> String {
        if self.is_qualified { format!("{}.{}", self.kind, self.group) } else { self.kind.clone() }
    }

    pub fn api_version(&self) -> String {
        format!("{}/{}", self.group, self.version)
    }
}

/// The definitions in a YAML or JSON file, or that of `kind` alone, at `version` or else the stored
/// one. Other objects in the file are passed over. There is at least one.
pub fn read(path: &Path, kind: Option<&str>, version: Option<&str>) -> Result<Vec<Crd>> {
    read_document(path)
        .and_then(|bytes| parse(&bytes, kind, version))
        .with_context(|| path.display().to_string())
}

/// As [`read`], for several files. Those that have no such definition are passed over, unless none has one.
pub fn read_all(paths: &[PathBuf], kind: Option<&str>, version: Option<&str>) -> Result<Vec<Crd>> {
    if let [path] = paths {
        return read(path, kind, version);
    }
    let mut crds = Vec::new();
    for path in paths.iter().filter(|path| !path.is_dir()) {
        let bytes = read_document(path).with_context(|| path.display().to_string())?;
        // The other files of a chart or a kustomization need not even be YAML.
        if !document::decode(&bytes).is_ok_and(|text| text.contains("CustomResourceDefinition")) {
            continue;
        }
        let is_wanted = |object: &Value| {
            object["kind"] == "CustomResourceDefinition"
                && kind.is_none_or(|kind| object["spec"]["names"]["kind"] == kind)
        };
        let objects = tholepin_model::crd::documents(&bytes).map_err(anyhow::Error::msg);
        let objects = objects.with_context(|| path.display().to_string())?;
        if objects.iter().any(is_wanted) {
            crds.extend(among(objects, kind, version).with_context(|| path.display().to_string())?);
        }
    }
    let wanted = kind.unwrap_or("a kind");
    ensure!(
        !crds.is_empty(),
        "none of the {} files has the CustomResourceDefinition of {wanted}",
        paths.len()
    );
    Ok(crds)
}

fn parse(bytes: &[u8], kind: Option<&str>, version: Option<&str>) -> Result<Vec<Crd>> {
    among(tholepin_model::crd::documents(bytes).map_err(anyhow::Error::msg)?, kind, version)
}

/// As [`read`], from a file's objects. Given a `kind`, the other definitions are not even checked.
pub fn among(mut definitions: Vec<Value>, kind: Option<&str>, version: Option<&str>) -> Result<Vec<Crd>> {
    definitions.retain(|document| document["kind"] == "CustomResourceDefinition");
    ensure!(
        !definitions.is_empty(),
        "it holds no CustomResourceDefinition: `kubectl get crd NAME -o yaml` prints one from a cluster"
    );
    if let Some(kind) = kind {
        let kind_of =
            |document: &Value| document["spec"]["names"]["kind"].as_str().unwrap_or_default().to_owned();
        let kinds: Vec<String> = definitions.iter().map(kind_of).collect();
        definitions.retain(|document| kind_of(document) == kind);
        ensure!(!definitions.is_empty(), "it does not define {kind}: choose one of {}", kinds.join(", "));
    }
    definitions.into_iter().map(|document| select(document, version)).collect()
}

fn select(mut document: Value, wanted: Option<&str>) -> Result<Crd> {
    let name = document["metadata"]["name"].as_str().unwrap_or("the CustomResourceDefinition").to_owned();
    ensure!(
        document["apiVersion"] == "apiextensions.k8s.io/v1",
        "{name} is not apiextensions.k8s.io/v1, the only version that Kubernetes serves: convert it"
    );
    // These end up in source code and file names, so they must be what Kubernetes would accept.
    let word = |value: &Value, field: &str| -> Result<String> {
        let text = value.as_str().with_context(|| format!("{name} has no {field}: add it"))?;
        let valid = text.starts_with(|c: char| c.is_ascii_alphanumeric())
            && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '.' || c == '-');
        ensure!(valid, "{name}: {field} is {text:?}: use only letters, digits, dots and hyphens");
        Ok(text.to_owned())
    };
    let spec = &document["spec"];
    let group = word(&spec["group"], "spec.group")?;
    let kind = word(&spec["names"]["kind"], "spec.names.kind")?;
    let plural = word(&spec["names"]["plural"], "spec.names.plural")?;
    let namespaced = spec["scope"] != "Cluster";

    let versions = spec["versions"].as_array().map(Vec::as_slice).unwrap_or_default();
    let names: Vec<&str> = versions.iter().filter_map(|version| version["name"].as_str()).collect();
    let entry = match wanted {
        Some(wanted) => versions
            .iter()
            .find(|version| version["name"] == wanted)
            .with_context(|| format!("{name} has no version {wanted}: choose one of {}", names.join(", ")))?,
        None => versions
            .iter()
            .find(|version| version["storage"] == true)
            .or(versions.first())
            .with_context(|| format!("{name} has no spec.versions: add one"))?,
    }
    .clone();
    let version = word(&entry["name"], "spec.versions[].name")?;
    let schema = entry["schema"]["openAPIV3Schema"].clone();
    if schema["properties"].as_object().is_none_or(|properties| properties.is_empty()) {
        bail!(
            "{name} has no schema for {version}, so there are no types to make: describe its fields under \
             spec.versions[].schema.openAPIV3Schema.properties, or use its objects as plain JSON"
        );
    }
    document["spec"]["versions"] = Value::Array(vec![entry]);
    Ok(Crd { group, version, kind, plural, namespaced, schema, document, is_qualified: false })
}

#[cfg(test)]
mod tests {
    use super::*;

    const POINT: &str = "\
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: points.example.com}
spec:
  group: example.com
  scope: Cluster
  names: {kind: Point, plural: points}
  versions:
    - name: v1beta1
    - name: v1 # the stored one
      storage: true
      schema: {openAPIV3Schema: {type: object, required: [y], properties: {y: {type: integer}}}}
";

    fn error(text: &str, version: Option<&str>) -> String {
        format!("{:#}", parse(text.as_bytes(), None, version).unwrap_err())
    }

    #[test]
    fn the_stored_version_is_the_default() {
        let crd = parse(POINT.as_bytes(), None, None).unwrap().remove(0);

        assert_eq!(
            (crd.api_version().as_str(), crd.kind.as_str(), crd.namespaced),
            ("example.com/v1", "Point", false)
        );
        assert_eq!(crd.schema["required"][0], "y");
        assert_eq!(crd.document["spec"]["versions"].as_array().unwrap().len(), 1);
    }

    #[test]
    fn marks_line_ends_and_other_documents_change_nothing() {
        let untidy =
            format!("\u{feff}# header\n---\nkind: Namespace\n---\n{POINT}---\n").replace('\n', "\r\n");
        let clean = parse(POINT.as_bytes(), None, None).unwrap().remove(0).document;

        assert_eq!(parse(untidy.as_bytes(), None, None).unwrap()[0].document, clean);
    }

    #[test]
    fn each_unusable_file_says_what_to_do() {
        assert!(error(POINT, Some("v1beta1")).contains("no schema for v1beta1"));
        assert!(error(POINT, Some("v2")).ends_with("choose one of v1beta1, v1"));
        assert!(error("kind: Pod", None).contains("kubectl get crd"));
        assert!(error("a: [", None).contains("line 1: unclosed bracket"));
        assert!(error(&POINT.replace("kind: Point", "kind: ../Point"), None).contains("spec.names.kind"));
    }
}
