//! The annotation by which a label-tracked child is recognised after a restore. It has a hash of the plugin's and
//! the parent's names, and one of the child's own place, so it does not fit a copy with another name or namespace.

use serde_json::json;

use crate::inputs::ControllerConfig;
use crate::object::{Key, Kind, Object};
use crate::{fields, names};

fn name_hash(plugin: &str, kind: &Kind, key: &Key) -> String {
    hex::encode(&fields::digest(&json!([plugin, kind.group(), kind.kind, key.to_string()]))[..10])
}

/// The hashes of the parent's name, under the plugin's present name and then its former ones.
pub(crate) fn parent_hashes(config: &ControllerConfig, parent: &Object) -> impl Iterator<Item = String> {
    let plugins = [&config.plugin].into_iter().chain(&config.former_plugins);
    plugins.map(|plugin| name_hash(plugin, config.kind(), parent.key()))
}

/// The value of [`names::PARENT_ANNOTATION`] for the child at `key`.
pub(crate) fn value(config: &ControllerConfig, parent: &Object, kind: &Kind, key: &Key) -> String {
    format!("{}.{}", name_hash(&config.plugin, config.kind(), parent.key()), name_hash("", kind, key))
}

/// Whether `object` was a label-tracked child of an object of the parent's name, at this very place.
pub(crate) fn fits(config: &ControllerConfig, parent: &Object, object: &Object) -> bool {
    let annotation = object.annotation(names::PARENT_ANNOTATION).unwrap_or_default();
    annotation.split_once('.').is_some_and(|(of_parent, own)| {
        object.label(names::OWNER_LABEL).is_some()
            && object.controller_uid().is_none()
            && own == name_hash("", &object.kind(), object.key())
            && parent_hashes(config, parent).any(|hash| hash == of_parent)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Children and their backups carry these values, so they must never change.
    #[test]
    fn the_hashes_of_the_parent_annotation_are_frozen() {
        let parent =
            name_hash("shop", &Kind::new("example.com/v1", "Widget"), &Key::new(Some("team"), "web"));
        let child = name_hash("", &Kind::new("v1", "ConfigMap"), &Key::new(Some("far"), "web"));
        assert_eq!([parent, child], ["5fccc8096763ae823958", "d701d6282936ee02169b"]);
    }
}
