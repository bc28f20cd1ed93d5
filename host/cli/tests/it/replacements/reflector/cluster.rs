//! A few namespaces with the plugin running in them, and the original's annotations.

use crate::harness::*;

pub const PREFIX: &str = "reflector.v1.k8s.emberstack.com/";

pub struct Cluster {
    /// Its namespace holds the sources.
    pub world: World,
    pub host: Host,
}

impl Cluster {
    /// Not started yet. The host is granted a namespace for each suffix, whether or not that exists.
    pub fn granting(suffixes: &[&str]) -> Self {
        let world = World::new();
        let host = suffixes.iter().fold(world.host(), |host, it| host.flag("--namespace", world.unique(it)));
        host.add("reflector", &Module::named("reflector"), json!({}));
        Self { world, host }
    }

    /// Not started yet, and with its namespaces.
    pub fn with<const N: usize>(suffixes: [&str; N]) -> (Self, [Api; N]) {
        let cluster = Self::granting(&suffixes);
        let namespaces = suffixes.map(|suffix| cluster.world.another_namespace(suffix));
        (cluster, namespaces)
    }

    /// What `reflects` says of a source in the test's own namespace.
    pub fn address(&self, name: &str) -> String {
        format!("{}/{name}", self.world.namespace())
    }
}

/// `fields` with these annotations, which are named without their prefix. It is also a merge patch.
pub fn annotated(annotations: Value, fields: Value) -> Value {
    let named = annotations.as_object().unwrap().iter();
    let annotations: Value = named.map(|(key, value)| (format!("{PREFIX}{key}"), value.clone())).collect();
    let mut object = fields;
    object["metadata"]["annotations"] = annotations;
    object
}

/// A source that is mirrored to every namespace, unless `annotations` narrow that.
pub fn source(kind: Kind, name: &str, annotations: Value, fields: Value) -> Value {
    let everywhere = json!({"reflection-allowed": "true", "reflection-auto-enabled": "true"});
    kind.object(name, annotated(merged(everywhere, annotations), fields))
}

/// A mirror as a person makes it.
pub fn mirror_of(address: &str, kind: Kind, name: &str, fields: Value) -> Value {
    kind.object(name, annotated(json!({"reflects": address}), fields))
}

pub fn annotate(api: &Api, kind: Kind, name: &str, annotations: Value) -> Value {
    api.patch(kind, name, annotated(annotations, json!({})))
}

pub fn annotation<'a>(object: &'a Value, key: &str) -> &'a str {
    object["metadata"]["annotations"][format!("{PREFIX}{key}")].as_str().unwrap_or_default()
}

pub fn label(world: &World, namespace: &Api, labels: Value) {
    world.patch(NAMESPACE, namespace.namespace(), json!({"metadata": {"labels": labels}}));
}

/// Waits until the mirror has the data and the version of `source`, and gives it.
#[track_caller]
pub fn wait_for_mirror(api: &Api, name: &str, source: &Value) -> Value {
    eventually(&format!("{}/{name} to mirror {source}", api.namespace()), || {
        let mirror = api.get(Kind::of(source), name);
        let is_current = annotation(&mirror, "reflected-version") == source["metadata"]["resourceVersion"]
            && ["data", "binaryData"].iter().all(|field| mirror[field] == source[field]);
        if is_current { Ok(mirror) } else { Err(mirror) }
    })
}

/// Each write to a Secret or a ConfigMap, as `VERB NAMESPACE/NAME`, sorted.
pub fn writes(audit: &Audit) -> Vec<String> {
    let to_data = audit.writes().into_iter().filter(|write| write.resource != "events");
    let mut writes: Vec<_> = to_data.map(|it| format!("{} {}/{}", it.verb, it.namespace, it.name)).collect();
    writes.sort();
    writes
}
