//! The CNCF layout of a Wasm artifact: an image manifest, a Wasm config and one layer. It is written
//! exactly, and read generously enough for what other tools push.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;
use serde::Deserialize;
use serde_json::{Value, json};
use tholepin_model::units::Size;
use tholepin_sandbox::limits::MODULE_BYTES;
use wasmparser::{Parser, Payload};

use crate::record::digest_of;

pub const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";
/// The accepted media types. They include those of container images, so that an image is refused as an
/// image and not reported as missing.
pub const ACCEPTED: &[&str] = &[
    MANIFEST,
    "application/vnd.oci.image.index.v1+json",
    "application/vnd.docker.distribution.manifest.v2+json",
    "application/vnd.docker.distribution.manifest.list.v2+json",
];
const CONFIG: &str = "application/vnd.wasm.config.v0+json";
const LAYER: &str = "application/wasm";
const TITLE: &str = "org.opencontainers.image.title";

/// An entry of a manifest's `layers`.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Layer {
    pub digest: String,
    pub size: usize,
    pub media_type: String,
    #[serde(default)]
    pub annotations: BTreeMap<String, String>,
}

impl Layer {
    fn is_module(&self) -> bool {
        let titled = self.annotations.get(TITLE).is_some_and(|title| title.ends_with(".wasm"));
        self.media_type == LAYER || self.media_type.ends_with("+wasm") || titled
    }
}

pub fn is_sha256(digest: &str) -> bool {
    digest
        .strip_prefix("sha256:")
        .and_then(|hash| hex::decode(hash).ok())
        .is_some_and(|hash| hash.len() == 32)
}

/// If `manifest` is an index, the digests of its entries that may hold a module, with the best last.
/// The platform `wasm` is best, then no platform, then this machine's, then any other.
pub fn index_entries(manifest: &[u8]) -> Option<Vec<String>> {
    let index: Value = serde_json::from_slice(manifest).ok()?;
    let this_machine = if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" };
    let ranked = |entry: &Value| {
        let rank = match entry["platform"]["architecture"].as_str() {
            Some("wasm" | "wasm32") => 3,
            None => 2,
            // Build tools list attestations under this name.
            Some("unknown") => return None,
            Some(other) => u8::from(other == this_machine),
        };
        Some((rank, entry["digest"].as_str().filter(|digest| is_sha256(digest))?.to_owned()))
    };
    let mut entries: Vec<_> = index["manifests"].as_array()?.iter().rev().filter_map(ranked).collect();
    entries.sort_by_key(|(rank, _)| *rank);
    Some(entries.into_iter().map(|(_, digest)| digest).collect())
}

/// The one layer of `manifest` that holds a module.
pub fn module_layer(manifest: &[u8]) -> Result<Layer> {
    #[derive(Deserialize)]
    struct Manifest {
        layers: Option<Vec<Layer>>,
    }
    let manifest: Manifest =
        serde_json::from_slice(manifest).ok().context("the registry sent no OCI manifest")?;
    let mut modules: Vec<_> = manifest.layers.into_iter().flatten().filter(Layer::is_module).collect();
    let layer = match modules.len() {
        0 => bail!("it has no layer of type {LAYER}: publish the module with `tholepin push`"),
        1 => modules.remove(0),
        count => bail!("it has {count} Wasm layers: publish one module with `tholepin push`"),
    };
    ensure!(is_sha256(&layer.digest), "its layer has no SHA-256 digest");
    ensure!(
        layer.size <= MODULE_BYTES,
        "its module is larger than the limit of {}",
        Size(MODULE_BYTES as u64)
    );
    Ok(layer)
}

/// What is pushed beside a module.
pub struct Artifact {
    pub config: Bytes,
    pub manifest: Bytes,
}

/// The names that a component itself imports and exports, without those of what is nested in it.
fn interface(component: &[u8]) -> Result<Value> {
    let (mut depth, mut imports, mut exports) = (0, Vec::new(), Vec::new());
    for payload in Parser::new(0).parse_all(component) {
        match payload? {
            Payload::Version { .. } => depth += 1,
            Payload::End(_) => depth -= 1,
            Payload::ComponentImportSection(section) if depth == 1 => {
                for import in section {
                    imports.push(import?.name.name);
                }
            }
            Payload::ComponentExportSection(section) if depth == 1 => {
                for export in section {
                    exports.push(export?.name.name);
                }
            }
            _ => {}
        }
    }
    Ok(json!({"imports": imports, "exports": exports}))
}

/// The config and the manifest of `module`.
pub fn artifact(module: &[u8], file_name: &str) -> Result<Artifact> {
    let digest = digest_of(module);
    // Readers need a time, and a real one would give the same module another digest at each push.
    let mut config = json!({"created": "1970-01-01T00:00:00Z", "architecture": "wasm", "os": "wasip1", "layerDigests": [digest]});
    if Parser::is_component(module) {
        (config["os"], config["component"]) = ("wasip2".into(), interface(module)?);
    }
    let config = Bytes::from(config.to_string());
    let manifest = json!({
        "schemaVersion": 2,
        "mediaType": MANIFEST,
        "config": {"mediaType": CONFIG, "digest": digest_of(&config), "size": config.len()},
        "layers": [{"mediaType": LAYER, "digest": digest, "size": module.len(), "annotations": {TITLE: file_name}}],
    });
    Ok(Artifact { config, manifest: manifest.to_string().into() })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn failed(layers: Value) -> String {
        module_layer(json!({"layers": layers}).to_string().as_bytes()).unwrap_err().to_string()
    }

    #[test]
    fn only_one_wasm_layer_within_the_limit_is_a_module() {
        let layer = |media_type: &str, size: usize| json!({"mediaType": media_type, "digest": digest_of(b""), "size": size});
        assert!(
            failed(json!([layer("application/vnd.oci.image.layer.v1.tar+gzip", 1)])).contains("no layer")
        );
        assert!(failed(Value::Null).contains("no layer"));
        assert!(failed(json!([layer(LAYER, 1), layer(LAYER, 2)])).contains("2 Wasm layers"));
        assert!(failed(json!([layer(LAYER, MODULE_BYTES + 1)])).contains("larger than the limit"));
        assert!(
            failed(json!([{"mediaType": LAYER, "digest": "sha256:../x", "size": 1}])).contains("SHA-256")
        );
    }

    #[test]
    fn a_component_is_described_by_its_own_imports_and_exports() {
        let text = r#"(component (import "a" (func $a)) (component (import "inner" (func))) (export "b" (func $a)))"#;
        let component = wat::parse_str(text).unwrap();

        let Artifact { config, manifest } = artifact(&component, "a.wasm").unwrap();

        let config: Value = serde_json::from_slice(&config).unwrap();
        assert_eq!(config["os"], "wasip2");
        assert_eq!(config["component"], json!({"imports": ["a"], "exports": ["b"]}));
        assert_eq!(module_layer(&manifest).unwrap().digest, digest_of(&component));
    }
}
