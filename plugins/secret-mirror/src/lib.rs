//! Copies each annotated Secret into the other namespaces that its selector matches.

use std::collections::BTreeMap;

use serde::Deserialize;
use tholepin_sdk::prelude::*;

const MIRROR_TO: &str = "examples.tholepin.dev/mirror-to";
const MIRRORED_FROM: &str = "examples.tholepin.dev/mirrored-from";

const SECRET: Kind<Secret> = Kind::from_static("v1", "Secret");
const NAMESPACE: Kind<Object> = Kind::from_static("v1", "Namespace");

#[derive(Default, Deserialize)]
#[serde(default)]
struct Secret {
    metadata: Metadata,
    r#type: Option<String>,
    data: Option<Value>,
    immutable: bool,
}

plugin!(describe);

fn describe(_: &NoConfig) -> Result<Plugin> {
    let controller = Controller::new(SECRET, reconcile)
        .annotations(MIRROR_TO)
        .owns(SECRET)
        .reads(Access::new(NAMESPACE).cache(Cache::Metadata))
        .cleanup(cleanup);
    Ok(Plugin::new().controller(controller))
}

fn reconcile(source: Secret, snapshot: &Snapshot, plan: &mut Plan) -> Result<()> {
    let selector = selector_of(&source).map_err(|cause| Failure::permanent(cause).reason("CannotMirror"))?;
    let (name, home) = (&source.metadata.name, source.metadata.namespace.as_deref().unwrap_or_default());
    let copies: BTreeMap<String, Secret> = snapshot
        .children(SECRET)?
        .into_iter()
        .filter_map(|it| Some((it.metadata.namespace.clone()?, it)))
        .collect();

    for Object { metadata: namespace, .. } in snapshot.list(Query::new(NAMESPACE).labels(selector))? {
        if namespace.name == home || namespace.deletion_timestamp.is_some() {
            continue;
        }
        // The source's labels and annotations stay behind: they would have other tools claim the copy.
        let annotations = json!({MIRRORED_FROM: format!("{home}/{name}")});
        let metadata = json!({"name": name, "namespace": namespace.name, "annotations": annotations});
        let wanted = json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "type": source.r#type, "data": source.data});
        let place = SECRET.named(name).in_namespace(namespace.name.as_str());
        match copies.get(&namespace.name) {
            // The host would spare it too, but would then prune nothing, and withdrawn copies would stay.
            None if snapshot.get(place.clone())?.is_some() => {
                plan.warning(
                    "ErrResourceExists",
                    format!("{place} is not a copy of this one, and is left alone"),
                );
            }
            // It cannot be updated. Left out, it is pruned, and the next reconcile makes it again.
            Some(copy) if copy.immutable && snapshot.outdated(&wanted) => {}
            _ => _ = plan.child(wanted),
        }
    }
    plan.prune(SECRET);
    Ok(())
}

fn cleanup(_: Secret, _: &Snapshot, plan: &mut Plan) -> Result<()> {
    plan.prune(SECRET);
    plan.release();
    Ok(())
}

/// Where this Secret goes, or why it goes nowhere.
fn selector_of(source: &Secret) -> Result<&str, String> {
    let annotations = &source.metadata.annotations;
    if let Some(original) = annotations.get(MIRRORED_FROM) {
        return Err(format!("this is a copy of {original}: change {MIRROR_TO} there"));
    }
    if source.r#type.as_deref() == Some("kubernetes.io/service-account-token") {
        return Err("a ServiceAccount's token cannot live outside that ServiceAccount's namespace".into());
    }
    // An empty selector matches everything, and is more likely a template's missing value than a wish.
    match annotations[MIRROR_TO].trim() {
        "" => Err(format!("{MIRROR_TO} is empty: for every namespace, write kubernetes.io/metadata.name")),
        selector => Ok(selector),
    }
}

#[cfg(test)]
mod tests {
    use tholepin_sdk::serde_json::from_value;

    use super::*;

    fn selector(r#type: &str, annotations: Value) -> Result<String, String> {
        let secret = from_value(json!({"type": r#type, "metadata": {"annotations": annotations}})).unwrap();
        selector_of(&secret).map(String::from)
    }

    #[test]
    fn copies_tokens_and_empty_selectors_are_refused() {
        assert_eq!(selector("Opaque", json!({MIRROR_TO: "team=a\n"})).unwrap(), "team=a");
        assert!(selector("Opaque", json!({MIRROR_TO: " "})).unwrap_err().contains("is empty"));
        let copy = json!({MIRROR_TO: "team", MIRRORED_FROM: "home/token"});
        assert!(selector("Opaque", copy).unwrap_err().contains("copy of home/token"));
        assert!(selector("kubernetes.io/service-account-token", json!({MIRROR_TO: "team"})).is_err());
    }
}
