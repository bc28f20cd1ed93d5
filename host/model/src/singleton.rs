//! The placeholder that a controller without `for` reconciles. It is not in the cluster.

use std::sync::Arc;

use serde_json::json;

use crate::object::{Kind, Object, Resource};

/// Its children carry this in their tracking label, so it can never change. The field manager tells
/// one plugin's children from another's.
const UID: &str = "singleton";

/// Its kind.
pub fn kind() -> Kind {
    Kind::new("tholepin.dev/v1alpha1", "Singleton")
}

/// What discovery would say about it.
pub fn resource() -> Arc<Resource> {
    Arc::new(Resource { kind: kind(), plural: "singletons".into(), namespaced: false, has_status: false })
}

/// The placeholder of `plugin`.
pub fn object(plugin: &str) -> Arc<Object> {
    let json = json!({"metadata": {"name": plugin, "uid": UID}}).to_string();
    Arc::new(Object::parse(&kind(), &json).expect("it has a name"))
}

/// Whether `object` is such a placeholder.
pub fn is(object: &Object) -> bool {
    object.uid() == UID && object.kind() == kind()
}
