//! The files of a new Rust plugin.

use anyhow::Result;
use tholepin_devkit::language::{VENDORED_SDK, rust::vendor_sdk};

use super::draft::Draft;
use crate::codegen::rust as types;

/// Built-in kinds that a new plugin reads typed: API version, module of `k8s-openapi`, kinds.
const BUILT_IN: [(&str, &str, &str); 5] = [
    (
        "v1",
        "core",
        "ConfigMap Namespace Node PersistentVolume PersistentVolumeClaim Pod Secret Service ServiceAccount",
    ),
    ("apps/v1", "apps", "DaemonSet Deployment ReplicaSet StatefulSet"),
    ("batch/v1", "batch", "CronJob Job"),
    ("networking.k8s.io/v1", "networking", "Ingress NetworkPolicy"),
    ("rbac.authorization.k8s.io/v1", "rbac", "ClusterRole ClusterRoleBinding Role RoleBinding"),
];

pub fn write(draft: &Draft) -> Result<()> {
    let Draft { api_version, kind, .. } = draft;
    let is_it = |(version, _, kinds): &&(&str, &str, &str)| {
        version == api_version && kinds.split(' ').any(|known| known == kind)
    };
    let (declarations, r#type) = match (&draft.crd, BUILT_IN.iter().find(is_it)) {
        (Some(crd), _) => {
            let (module, name) = (types::module(crd), types::type_name(kind));
            (format!("mod {module};\n\nuse crate::{module}::{name};\n"), Some(name))
        }
        (None, Some((_, group, _))) => {
            (format!("use tholepin_sdk::k8s::api::{group}::v1::{kind};\n"), Some(kind.clone()))
        }
        (None, None) => (String::new(), None),
    };
    let (kind_value, example) = match &r#type {
        Some(name) => (format!("{name}::kind()"), format!("{name}::default()")),
        None => (
            format!("Kind::new({api_version:?}, {kind:?}).read_as()"),
            format!("json!({{\"apiVersion\": {api_version:?}, \"kind\": {kind:?}}})"),
        ),
    };
    let values = [
        ("declarations", declarations.as_str()),
        ("type", r#type.as_deref().unwrap_or("Object")),
        ("kind_value", &kind_value),
        ("example", &example),
    ];

    draft.render("rust/any-kind", &[("sdk", VENDORED_SDK), ("dot", ".")])?;
    draft.render(if draft.is_new_kind { "rust/new-kind" } else { "rust/existing-kind" }, &values)?;
    draft.write_types()?;
    vendor_sdk(&draft.dir)
}
