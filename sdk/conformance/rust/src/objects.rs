//! The objects that scenarios want, and the forms in which they report what they found.

use tholepin_sdk::k8s::api::core::v1::{ConfigMap, Container, Pod, PodSpec};
use tholepin_sdk::k8s::apimachinery::pkg::apis::meta::v1::{LabelSelector, ObjectMeta};

pub fn config_map(name: &str) -> ConfigMap {
    ConfigMap {
        metadata: metadata(name),
        data: Some([("key".into(), "new".into())].into()),
        ..Default::default()
    }
}

pub fn pod(name: &str) -> Pod {
    let containers = vec![Container { name: "app".into(), image: Some("new".into()), ..Default::default() }];
    Pod { metadata: metadata(name), spec: Some(PodSpec { containers, ..Default::default() }), status: None }
}

fn metadata(name: &str) -> ObjectMeta {
    ObjectMeta { name: Some(name.into()), ..Default::default() }
}

pub fn matching(key: &str, value: &str) -> LabelSelector {
    LabelSelector { match_labels: Some([(key.into(), value.into())].into()), match_expressions: None }
}

pub fn names(found: Vec<ConfigMap>) -> Vec<String> {
    found.into_iter().filter_map(|found| found.metadata.name).collect()
}

pub fn key(found: Option<ConfigMap>) -> String {
    or_absent(found.and_then(|found| found.data?.remove("key")))
}

pub fn or_absent(text: Option<String>) -> String {
    text.unwrap_or_else(|| "absent".into())
}
