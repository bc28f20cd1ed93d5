//! The files of a new Go plugin.

use anyhow::Result;
use tholepin_devkit::{assets, disk, language::go::vendor_sdk, text};

use super::draft::Draft;
use crate::{codegen::go as types, crd::Crd};

pub fn write(draft: &Draft) -> Result<()> {
    let built_in = if draft.crd.is_some() { None } else { built_in_package(draft)? };
    let (package, path) = match built_in {
        Some(package) => (package.clone(), format!("tholepin.dev/sdk/k8s/{package}")),
        None => {
            let crd = draft.crd.clone().unwrap_or_else(|| without_schema(draft));
            disk::write(&draft.dir.join(types::file(&crd)), types::source(&crd))?;
            let package = types::package(&crd);
            (package.clone(), format!("example.com/{}/api/{package}", draft.name))
        }
    };
    let type_name = format!("{package}.{}", draft.kind);
    let words = [("types_path", path.as_str()), ("type", &type_name)];
    draft.render("go/any-kind", &words)?;
    draft.render(if draft.is_new_kind { "go/new-kind" } else { "go/existing-kind" }, &words)?;
    vendor_sdk(&draft.dir)
}

/// The SDK's package that has the draft's kind.
fn built_in_package(draft: &Draft) -> Result<Option<String>> {
    let declaration = format!("{{APIVersion: {:?}, Kind: {:?}}}", draft.api_version, draft.kind);
    let mut files = assets::files("sdk/go/k8s")?.into_iter();
    let file = files.find(|file| text::decode(&file.contents).contains(&declaration));
    Ok(file.and_then(|file| Some(file.path.parent()?.to_str()?.to_owned())))
}

/// A kind of which only the name is known. Its type has the metadata, and keeps the rest as JSON.
fn without_schema(draft: &Draft) -> Crd {
    let (group, version) = draft.group_and_version();
    Crd {
        group: group.into(),
        version: version.into(),
        kind: draft.kind.clone(),
        plural: String::new(),
        namespaced: true,
        schema: serde_json::Value::Null,
        is_qualified: false,
        document: serde_json::Value::Null,
    }
}
