//! The few fields of a workload that matter here, and which of its containers uses which source.

use std::collections::BTreeMap;
use std::fmt;

use serde::Deserialize;
use tholepin_sdk::prelude::*;

use crate::source::{Annotations, SourceKind, SourceName};

pub const KINDS: [Kind; 3] = [
    Kind::from_static("apps/v1", "Deployment"),
    Kind::from_static("apps/v1", "StatefulSet"),
    Kind::from_static("apps/v1", "DaemonSet"),
];

/// Declares structs in which every field may be left out.
macro_rules! lenient {
    ($($item:item)*) => {$(
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        $item
    )*};
}

lenient! {
    /// It displays as `Deployment/NAME`.
    pub struct Workload {
        pub kind: String,
        pub metadata: WorkloadMetadata,
        pub spec: Spec,
    }

    pub struct WorkloadMetadata {
        pub name: String,
        pub namespace: String,
        pub uid: String,
        pub annotations: Annotations,
        pub deletion_timestamp: Option<String>,
    }

    pub struct Spec {
        pub paused: bool,
        pub template: Template,
    }

    pub struct Template {
        pub metadata: TemplateMetadata,
        spec: PodSpec,
    }

    pub struct TemplateMetadata {
        pub annotations: Annotations,
    }

    struct PodSpec {
        containers: Vec<Container>,
        init_containers: Vec<Container>,
        volumes: Vec<Volume>,
    }

    pub struct Container {
        pub name: String,
        env: Vec<Variable>,
        env_from: Vec<Use>,
        volume_mounts: Vec<Target>,
    }

    struct Variable {
        name: String,
        value: String,
        value_from: Use,
    }

    struct Volume {
        name: String,
        config_map: Target,
        secret: Target,
        projected: Projected,
    }

    struct Projected {
        sources: Vec<Use>,
    }

    /// An entry of `envFrom`, a variable's `valueFrom`, or a source of a projected volume.
    struct Use {
        #[serde(alias = "configMapRef", alias = "configMapKeyRef")]
        config_map: Target,
        #[serde(alias = "secretRef", alias = "secretKeyRef")]
        secret: Target,
    }

    struct Target {
        #[serde(alias = "secretName")]
        name: String,
    }
}

fn sources<'a>(config_map: &'a Target, secret: &'a Target) -> impl Iterator<Item = SourceName> {
    [(SourceKind::ConfigMap, config_map), (SourceKind::Secret, secret)]
        .into_iter()
        .filter(|(_, target)| !target.name.is_empty())
        .map(|(kind, target)| SourceName { kind, name: target.name.clone() })
}

impl Container {
    pub fn variable(&self, name: &str) -> Option<&str> {
        self.env.iter().find(|variable| variable.name == name).map(|variable| variable.value.as_str())
    }

    pub fn variables(&self) -> impl Iterator<Item = (&str, &str)> {
        self.env.iter().map(|variable| (variable.name.as_str(), variable.value.as_str()))
    }
}

impl Workload {
    pub fn reference(&self) -> Reference {
        let WorkloadMetadata { name, namespace, .. } = &self.metadata;
        Kind::new("apps/v1", self.kind.clone()).named(name).in_namespace(namespace.as_str())
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.metadata.annotations.get(key).map(String::as_str)
    }

    pub fn containers(&self) -> &[Container] {
        &self.spec.template.spec.containers
    }

    /// Each source that a container uses, with the container that gets its mark: the first that mounts
    /// it, or else the first that has it in its environment. The first container stands in for an init
    /// container. A volume that no container mounts is not in use.
    pub fn uses(&self) -> BTreeMap<SourceName, &Container> {
        let (pod, mut uses) = (&self.spec.template.spec, BTreeMap::new());
        let Some(first) = pod.containers.first() else { return uses };
        let own = pod.containers.iter().map(|container| (container, container));
        let users = own.chain(pod.init_containers.iter().map(|container| (container, first)));

        for volume in &pod.volumes {
            let mounts = |user: &Container| user.volume_mounts.iter().any(|mount| mount.name == volume.name);
            let Some((_, marked)) = users.clone().find(|(user, _)| mounts(user)) else { continue };
            let projected =
                volume.projected.sources.iter().flat_map(|it| sources(&it.config_map, &it.secret));
            for source in sources(&volume.config_map, &volume.secret).chain(projected) {
                uses.entry(source).or_insert(marked);
            }
        }
        for (user, marked) in users {
            let entries = user.env.iter().map(|variable| &variable.value_from).chain(&user.env_from);
            for source in entries.flat_map(|it| sources(&it.config_map, &it.secret)) {
                uses.entry(source).or_insert(marked);
            }
        }
        uses
    }
}

impl fmt::Display for Workload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.kind, self.metadata.name)
    }
}
