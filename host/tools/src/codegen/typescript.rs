//! TypeScript types for a kind, from the SDK's toolchain.

use std::{fs, path::PathBuf};

use anyhow::Result;
use heck::ToKebabCase;
use serde_json::json;
use tholepin_devkit::language::typescript::{run, toolchain};

use crate::crd::Crd;

pub fn source(crd: &Crd) -> Result<String> {
    let file = tempfile::NamedTempFile::new()?;
    let definition = json!({"apiVersion": crd.api_version(), "kind": crd.kind, "schema": crd.schema});
    fs::write(file.path(), definition.to_string())?;
    run(toolchain("codegen")?.arg(file.path()))
}

pub fn file(crd: &Crd) -> PathBuf {
    format!("src/kinds/{}.ts", crd.stem().to_kebab_case()).into()
}
