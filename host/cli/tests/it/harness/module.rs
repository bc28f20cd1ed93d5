//! Compiled plugins, built from this repository on first use.

use std::path::{Path, PathBuf};

use bytes::Bytes;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::compiled::precompile;

#[derive(Clone)]
pub struct Module {
    bytes: Bytes,
    digest: String,
}

impl Module {
    pub fn from_bytes(bytes: impl Into<Bytes>) -> Self {
        let bytes = bytes.into();
        Self { digest: format!("sha256:{}", hex::encode(Sha256::digest(&bytes))), bytes }
    }

    /// A folder's name in `plugins` or `plugins/fixtures`, or `conformance-LANGUAGE`.
    pub fn named(name: &str) -> Self {
        Self::from_bytes(std::fs::read(Self::path_of(name)).unwrap())
    }

    pub fn path_of(name: &str) -> PathBuf {
        let path = xtask::repository::plugin(name).unwrap_or_else(|error| panic!("{error:#}"));
        precompile(name, || std::fs::read(&path).unwrap());
        path
    }

    /// The plugin that does what its config or the object's `spec.script` says.
    pub fn script() -> Self {
        Self::named("script")
    }

    /// Another build of the script plugin, whose `${version}` is this, not `original`.
    /// Each version is compiled once in a run, so prefer the names `v2` and `v3`.
    pub fn script_version(version: &str) -> Self {
        const MARK: &[u8] = b"script-version:original";
        assert!(version.len() <= 8, "a version has eight bytes at most");
        let mut bytes = Self::script().bytes.to_vec();
        let end = bytes.windows(MARK.len()).position(|window| window == MARK).unwrap() + MARK.len();
        bytes[end - 8..end].copy_from_slice(format!("{version:8}").as_bytes());
        precompile(&format!("script {version}"), || bytes.clone());
        Self::from_bytes(bytes)
    }

    /// For a module that takes longer to compile than a test waits for a host.
    pub fn precompiled(self) -> Self {
        precompile(&self.digest, || self.bytes.to_vec());
        self
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// `sha256:` and the hash in hex.
    pub fn digest(&self) -> &str {
        &self.digest
    }
}

/// The Plugin spec of a script plugin with one controller. Set `limits` and the like on the result.
pub fn script_spec(controller: Value, steps: Value) -> Value {
    json!({"config": {"manifest": {"controllers": [controller]}, "script": steps}})
}

/// The root of the checkout.
pub fn repository() -> &'static Path {
    xtask::repository::root()
}
