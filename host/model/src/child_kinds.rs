//! The annotation in which a parent lists the kinds of its children, for those that only a pattern
//! declares. The host watches no such kind until it is used, so this is how it finds them after a restart.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};

use crate::inputs::ControllerConfig;
use crate::names;
use crate::object::{Kind, Object};

/// The annotation's key, under the plugin's present name and then its former ones.
fn keys(config: &ControllerConfig) -> impl Iterator<Item = String> {
    [&config.plugin].into_iter().chain(&config.former_plugins).map(|plugin| names::kinds_annotation(plugin))
}

fn parse(text: &str) -> impl Iterator<Item = Kind> {
    let kinds = text.split(',').filter_map(|entry| entry.trim().rsplit_once('/'));
    kinds.map(|(api_version, kind)| Kind::new(api_version, kind)).filter(|kind| kind.check().is_ok())
}

fn spell(kinds: &BTreeSet<Kind>) -> String {
    kinds.iter().map(|kind| format!("{}/{}", kind.api_version, kind.kind)).collect::<Vec<_>>().join(",")
}

/// The kinds that `parent` lists.
pub fn listed(config: &ControllerConfig, parent: &Object) -> BTreeSet<Kind> {
    let texts = keys(config).filter_map(|key| parent.annotation(&key));
    texts.flat_map(|text| parse(&text).collect::<Vec<_>>()).collect()
}

/// The merge patch after which a parent lists exactly `kinds`.
pub fn patch(config: &ControllerConfig, kinds: &BTreeSet<Kind>) -> Value {
    let mut annotations: Map<String, Value> = keys(config).map(|key| (key, Value::Null)).collect();
    if !kinds.is_empty() {
        annotations.insert(names::kinds_annotation(&config.plugin), spell(kinds).into());
    }
    json!({"metadata": {"annotations": annotations}})
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Parents carry this text, so it must never change.
    #[test]
    fn the_annotation_is_frozen() {
        let kinds = BTreeSet::from([Kind::new("v1", "ConfigMap"), Kind::new("apps/v1", "Deployment")]);
        assert_eq!(names::kinds_annotation("shop"), "kinds.tholepin.dev/shop");
        assert_eq!(spell(&kinds), "apps/v1/Deployment,v1/ConfigMap");
        assert_eq!(parse("apps/v1/Deployment, v1/ConfigMap,,junk,../v1/Pod").collect::<BTreeSet<_>>(), kinds);
    }
}
