//! Python types for a kind, from the SDK's own `_codegen` package.

use std::{fs, path::PathBuf};

use anyhow::Result;
use heck::ToSnakeCase;
use serde_json::Value;
use tholepin_devkit::{language::python::sdk_tool, process};

use crate::crd::Crd;

pub fn file(crd: &Crd) -> PathBuf {
    format!("{}.py", module(&crd.stem())).into()
}

pub fn source(api_version: &str, kind: &str, schema: &Value) -> Result<String> {
    let file = tempfile::NamedTempFile::new()?;
    fs::write(file.path(), schema.to_string())?;
    process::run(sdk_tool("codegen", "datamodel-code-generator")?.args([api_version, kind]).arg(file.path()))
}

/// The suffix keeps a kind such as Queue or Token from hiding behind the standard library's module.
pub fn module(kind: &str) -> String {
    format!("{}_types", kind.to_snake_case())
}
