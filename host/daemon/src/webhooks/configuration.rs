//! A plugin's webhook configurations: their kinds, their caches and what they should hold.

use std::sync::Arc;

use serde_json::{Value, json};
use tholepin_cluster::Informers;
use tholepin_model::manifest::Subresource;
use tholepin_model::names;
use tholepin_model::object::{Kind, Resource};
use tholepin_model::webhook::{AdmissionType, Target};
use tholepin_runtime::plugin::LoadedPlugin;
use tholepin_runtime::webhook::admitter::Admitter;

use super::followed::Followed;

/// The field manager of what the host writes for itself.
pub(super) const MANAGER: &str = "tholepin";

/// The configurations of one type that any host has made.
pub(super) struct Configurations {
    pub sort: AdmissionType,
    pub resource: Arc<Resource>,
    pub cache: Followed,
}

impl Configurations {
    pub fn both(informers: &Informers) -> Arc<[Configurations; 2]> {
        let kinds = [
            (AdmissionType::Mutating, "MutatingWebhookConfiguration"),
            (AdmissionType::Validating, "ValidatingWebhookConfiguration"),
        ];
        Arc::new(kinds.map(|(sort, name)| {
            let (kind, plural) =
                (Kind::new("admissionregistration.k8s.io/v1", name), name.to_lowercase() + "s");
            let cache =
                Followed::new(informers, &kind, None, &names::PLUGIN_LABEL.parse().unwrap_or_default());
            Configurations {
                sort,
                resource: Arc::new(Resource { kind, plural, namespaced: false, has_status: false }),
                cache,
            }
        }))
    }
}

/// Ends at the first change to a configuration after this call.
pub(super) fn changed([mutating, validating]: &[Configurations; 2]) -> impl Future<Output = ()> + use<> {
    let (mutating, validating) = (mutating.cache.changed(), validating.cache.changed());
    async move {
        tokio::select! {
            () = mutating => {}
            () = validating => {}
        }
    }
}

/// The entry of `admitter`, which judges `resource`. It has every field that the API server would default, so it
/// equals the stored one.
pub(super) fn webhook(
    plugin: &LoadedPlugin,
    admitter: &Admitter,
    resource: &Resource,
    target: &Target,
) -> Value {
    const NAME_LABEL: &str = "kubernetes.io/metadata.name";
    let (declared, kind) = (&admitter.declared, &resource.kind);
    let mut namespaces = declared.namespace_selector.expressions();
    namespaces.push(json!({"key": NAME_LABEL, "operator": "NotIn", "values": target.exempt}));
    namespaces.extend(
        plugin.namespaces.iter().map(|it| json!({"key": NAME_LABEL, "operator": "In", "values": it})),
    );
    let parts = declared
        .subresources
        .iter()
        .map(|part| format!("{}/{}", resource.plural, Subresource::name(Some(*part))));
    let labels = &declared.judged.labels;
    let mut webhook = json!({
        "name": format!("{}.{}.tholepin.dev", kind.with_group().to_lowercase(), plugin.name),
        "clientConfig": target.client_config(&admitter.path),
        "rules": [{
            "apiGroups": [kind.group()],
            "apiVersions": [kind.version()],
            "resources": std::iter::once(resource.plural.clone()).chain(parts).collect::<Value>(),
            "operations": declared.operations,
            "scope": "*",
        }],
        "namespaceSelector": {"matchExpressions": namespaces},
        "objectSelector": if labels.is_empty() { json!({}) } else { json!({"matchExpressions": labels.expressions()}) },
        "matchPolicy": "Equivalent",
        "failurePolicy": admitter.failure_policy,
        "timeoutSeconds": plugin.spec.webhooks.timeout_seconds,
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    });
    if declared.r#type == AdmissionType::Mutating {
        webhook["reinvocationPolicy"] = "IfNeeded".into();
    }
    webhook
}
