//! What trust-manager's chart installs in a cluster: the CRD of Bundles, and their webhook.

use std::time::Duration;

use anyhow::{Result, ensure};
use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::json;

use super::program::Original;
use crate::{control_plane::ControlPlane, disk, process::wait_until};

const DEFINITION: &str =
    "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/bundles.trust.cert-manager.io";
const BUNDLES: &str = "/apis/trust.cert-manager.io/v1alpha1/bundles";
const WEBHOOK: &str = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/trust-manager";
const PATIENCE: Duration = Duration::from_secs(120);

/// Applies trust-manager's own CRD, and waits until Bundles are served. This compiles nothing.
pub fn apply_bundle_definition(plane: &ControlPlane) -> Result<()> {
    let file = Original::TrustManager.source()?.join("deploy/crds/trust.cert-manager.io_bundles.yaml");
    let path = format!("{DEFINITION}?fieldManager=kubectl&force=true");
    let (status, body) =
        plane.api().send("PATCH", &path, "application/apply-patch+yaml", disk::read_text(&file)?)?;
    ensure!((200..300).contains(&status), "the API server answered {status} for {}: {body}", file.display());
    wait_until("Bundles to be served", PATIENCE, || {
        let discovered = plane.api().get("/apis/trust.cert-manager.io/v1alpha1")?.is_some();
        Ok((discovered && matches!(plane.api().get(BUNDLES), Ok(Some(_)))).then_some(()))
    })
}

pub(super) fn register_webhook(plane: &ControlPlane, port: u16) -> Result<()> {
    let configuration = json!({
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "ValidatingWebhookConfiguration",
        "metadata": {"name": "trust-manager"},
        "webhooks": [{
            "name": "trust.cert-manager.io",
            "clientConfig": {
                "url": format!("https://127.0.0.1:{port}/validate-trust-cert-manager-io-v1alpha1-bundle"),
                "caBundle": STANDARD.encode(plane.ca_certificate()),
            },
            "rules": [{
                "apiGroups": ["trust.cert-manager.io"], "apiVersions": ["v1alpha1"], "resources": ["bundles"],
                "operations": ["CREATE", "UPDATE"],
            }],
            "admissionReviewVersions": ["v1"],
            "failurePolicy": "Fail",
            "sideEffects": "None",
        }],
    });
    plane.api().apply(WEBHOOK, &configuration)?;
    wait_until("the API server to call trust-manager's webhook", PATIENCE, || {
        Ok(try_invalid_bundle(plane)?.contains(r#"webhook \"trust.cert-manager.io\" denied"#).then_some(()))
    })
}

/// Removes the original's webhook, if it is registered, and waits until the API server no longer calls it.
pub fn unregister_webhook(plane: &ControlPlane) -> Result<()> {
    if plane.api().get(WEBHOOK)?.is_some() {
        plane.api().delete(WEBHOOK)?;
    }
    wait_until("the API server to forget trust-manager's webhook", PATIENCE, || {
        Ok((!try_invalid_bundle(plane)?.contains(r#"webhook \"trust.cert-manager.io\""#)).then_some(()))
    })
}

/// The answer to a dry run of a Bundle that only a webhook refuses, since its source is also its target.
fn try_invalid_bundle(plane: &ControlPlane) -> Result<String> {
    let bundle = json!({
        "apiVersion": "trust.cert-manager.io/v1alpha1",
        "kind": "Bundle",
        "metadata": {"name": "webhook-probe"},
        "spec": {
            "sources": [{"configMap": {"name": "webhook-probe", "key": "ca.crt"}}],
            "target": {"configMap": {"key": "ca.crt"}},
        },
    });
    let path = format!("{BUNDLES}?dryRun=All");
    Ok(plane.api().send("POST", &path, "application/json", bundle.to_string())?.1)
}
