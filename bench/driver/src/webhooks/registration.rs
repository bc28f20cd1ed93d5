//! Where the API server finds a side's webhooks. Tholepin registers its own. For the peer, the driver
//! writes what kubebuilder's manifests and cert-manager would.

use anyhow::Result;
use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::{Value, json};

use super::cron_jobs;
use crate::{
    cluster::Cluster,
    sides::{GROUP, Side},
};

fn name(side: Side) -> String {
    format!("{}-cron-job", side.name())
}

/// `webhook_type` is `Mutating` or `Validating`.
fn configuration(side: Side, webhook_type: &str) -> String {
    let resource = format!("{}webhookconfigurations", webhook_type.to_lowercase());
    format!("/apis/admissionregistration.k8s.io/v1/{resource}/{}", name(side))
}

/// `origin` is the peer's URL without a path.
pub fn register_peer(cluster: &Cluster, side: Side, origin: &str) -> Result<()> {
    let authority = STANDARD.encode(cluster.ca_certificate());
    let client_config = |path: &str| json!({"url": format!("{origin}/{path}"), "caBundle": authority});
    for (webhook_type, verb) in [("Mutating", "mutate"), ("Validating", "validate")] {
        let webhook = json!({
            "name": format!("{verb}.cronjobs.{GROUP}"),
            "clientConfig": client_config(&format!("{verb}-{}-v1-cronjob", GROUP.replace('.', "-"))),
            "rules": [{
                "apiGroups": [GROUP], "apiVersions": ["v1"], "resources": ["cronjobs"],
                "operations": ["CREATE", "UPDATE"],
            }],
            "admissionReviewVersions": ["v1"],
            "failurePolicy": "Fail",
            "sideEffects": "None",
        });
        let object = json!({
            "apiVersion": "admissionregistration.k8s.io/v1",
            "kind": format!("{webhook_type}WebhookConfiguration"),
            "metadata": {"name": name(side)},
            "webhooks": [webhook],
        });
        cluster.admin.apply(&configuration(side, webhook_type), "bench", &object)?;
    }
    let webhook = json!({"clientConfig": client_config("convert"), "conversionReviewVersions": ["v1"]});
    let patch = json!({"spec": {"conversion": {"strategy": "Webhook", "webhook": webhook}}});
    cluster.admin.patch(cron_jobs::DEFINITION, &patch).map(drop)
}

/// The `clientConfig` of the mutating, the validating and the conversion webhook, once all three lead to
/// `origin` and not to an earlier process.
pub fn client_configs(cluster: &Cluster, side: Side, origin: &str) -> Option<[Value; 3]> {
    let read = |path: &str, pointer: &str| {
        let mut object: Value = serde_json::from_str(&cluster.admin.get(path).ok()?).ok()?;
        let config = object.pointer_mut(pointer)?.take();
        config["url"].as_str()?.starts_with(&format!("{origin}/")).then_some(config)
    };
    Some([
        read(&configuration(side, "Mutating"), "/webhooks/0/clientConfig")?,
        read(&configuration(side, "Validating"), "/webhooks/0/clientConfig")?,
        read(cron_jobs::DEFINITION, "/spec/conversion/webhook/clientConfig")?,
    ])
}
