//! The `NamespacedPlugin`: a `Plugin` that a team may write, and that cannot reach beyond its namespace.

use serde_json::{Value, json};

use crate::spec::{self, CrdPolicy, Named, Source, Spec};
use crate::{document, names};

/// Its kind.
pub const KIND: &str = "NamespacedPlugin";
/// The fields of a `Plugin`'s spec that it does not have, because their values follow from its namespace.
pub const FIXED_FIELDS: [&str; 3] = ["namespaces", "crds", "webhooks"];

/// Gives each reference in `value` this namespace, unless it names one.
fn fill_namespaces(value: &mut Value, namespace: &str) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| fill_namespaces(item, namespace)),
        Value::Object(members) => {
            for (name, member) in members {
                let is_reference = ["serviceAccount", "pullSecret", "secretKeyRef"].contains(&name.as_str());
                match member
                    .as_object_mut()
                    .filter(|it| is_reference && it.get("name").is_some_and(Value::is_string))
                {
                    Some(reference) => drop(reference.entry("namespace").or_insert(namespace.into())),
                    None => fill_namespaces(member, namespace),
                }
            }
        }
        _ => {}
    }
}

/// The spec that the `NamespacedPlugin` of this namespace and name runs with, from the one that it `states`.
pub fn spec_of(namespace: &str, name: &str, mut states: Value) -> Result<Spec, String> {
    spec::check_name(name)?;
    spec::check_running_name(&names::tenant_plugin(namespace, name))?;
    let members = states.as_object_mut().ok_or("it has no spec")?;
    if let Some(field) = FIXED_FIELDS.iter().find(|field| members.contains_key(**field)) {
        return Err(format!("a {KIND} has no spec.{field}: remove it"));
    }
    let config = members.remove("config").filter(|config| !config.is_null());
    members.retain(|_, member| !member.is_null());
    members.entry("serviceAccount").or_insert(json!({"name": name}));
    fill_namespaces(&mut states, namespace);
    let mut spec: Spec =
        document::from_json(&states.to_string()).map_err(|error| format!("spec: {error}"))?;
    (spec.config, spec.namespaces) = (config, Some(vec![namespace.to_owned()]));
    (spec.crds, spec.webhooks.admission) = (CrdPolicy::Skip, false);
    spec.check()?;
    check(namespace, &spec).map(|()| spec)
}

/// Refuses a spec that reaches beyond `namespace`.
pub fn check(namespace: &str, spec: &Spec) -> Result<(), String> {
    let is_local = |named: &Named| named.namespace == namespace;
    let is_permitted = |source: &Source| match source {
        Source::Value(_) | Source::ServiceAccountToken { .. } => true,
        Source::SecretKeyRef { namespace: of_secret, .. } => of_secret == namespace,
        Source::File(_) | Source::Env(_) => false,
    };
    let is_confined = spec.namespaces.as_deref().is_some_and(|granted| granted == [namespace])
        && spec.crds == CrdPolicy::Skip
        && !spec.webhooks.admission;
    let rules = [
        (spec.module.oci.is_some(), "takes its module from a registry: set spec.module.oci".to_owned()),
        (
            spec.service_account.as_ref().is_some_and(is_local),
            format!("runs as a ServiceAccount of {namespace}: remove spec.serviceAccount.namespace"),
        ),
        (
            spec.module.pull_secret.iter().all(is_local),
            format!("reads Secrets only in {namespace}: remove spec.module.pullSecret.namespace"),
        ),
        (
            spec.sources().all(is_permitted),
            format!(
                "has no files or environment, and reads Secrets only in {namespace}: use a secretKeyRef with no namespace"
            ),
        ),
        (is_confined, format!("runs only in {namespace}, with no CRDs or webhooks")),
    ];
    rules.into_iter().find(|(holds, _)| !holds).map_or(Ok(()), |(_, rule)| Err(format!("a {KIND} {rule}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spec(more: Value) -> Result<Spec, String> {
        let mut states = json!({"module": {"oci": "registry.example/a:1"}});
        json_patch::merge(&mut states, &more);
        spec_of("team-a", "tool", states)
    }

    #[test]
    fn references_are_to_its_own_namespace_and_its_config_is_left_alone() {
        let config = json!({"secretKeyRef": {"name": "x"}});
        let key = json!({"secretKeyRef": {"name": "keys", "key": "cosign.pub"}});
        let spec = spec(json!({"module": {"verify": {"keys": [key]}}, "config": config})).unwrap();

        assert_eq!(json!(spec.service_account), json!({"namespace": "team-a", "name": "tool"}));
        assert_eq!(json!(spec.module.keys()[0])["secretKeyRef"]["namespace"], "team-a");
        assert_eq!((spec.config, spec.namespaces), (Some(config), Some(vec!["team-a".to_owned()])));
    }

    #[test]
    fn nothing_outside_its_namespace_can_be_named() {
        let foreign = json!({"namespace": "team-b", "name": "x"});
        let secret = json!({"secretKeyRef": {"namespace": "team-b", "name": "x", "key": "k"}});
        let header =
            |source: &Value| json!({"endpoints": {"a": {"url": "http://a", "headers": {"X": source}}}});
        for more in [
            json!({"serviceAccount": foreign}),
            json!({"module": {"pullSecret": foreign}}),
            json!({"module": {"ca": secret}}),
            json!({"module": {"verify": {"keys": [{"file": "/key"}]}}}),
            json!({"module": {"oci": null, "file": "/a.wasm"}}),
            json!({"namespaces": ["team-b"]}),
            json!({"crds": "update"}),
            header(&secret),
            header(&json!({"env": "TOKEN"})),
        ] {
            assert!(spec(more.clone()).unwrap_err().starts_with("a NamespacedPlugin "), "{more}");
        }
    }

    #[test]
    fn its_running_name_must_fit_a_finalizer() {
        let states = json!({"module": {"oci": "a"}});
        assert!(spec_of(&"n".repeat(31), &"a".repeat(31), states.clone()).is_ok());
        assert!(spec_of(&"n".repeat(32), &"a".repeat(31), states).unwrap_err().contains("at most 63"));
    }
}
