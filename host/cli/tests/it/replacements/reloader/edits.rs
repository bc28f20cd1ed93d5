//! Seeded random edits of workloads, ConfigMaps and Secrets.

use base64::prelude::{BASE64_STANDARD, Engine};
use rand::rngs::ChaCha20Rng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::objects::*;
use crate::harness::*;

const SOURCES: [&str; 3] = ["app", "app--v2.conf", "db-1"];
const WORKLOAD_COUNT: usize = 9;

#[derive(Debug)]
pub enum Edit {
    /// A merge patch, which creates the object if there is none.
    Put(Value),
    Delete(Kind, String),
}

impl Edit {
    pub fn make(&self, api: &Api) {
        match self {
            Edit::Put(object) if api.exists(Kind::of(object), name_of(object)) => {
                api.patch(Kind::of(object), name_of(object), object.clone());
            }
            // Merging into nothing drops the nulls.
            Edit::Put(object) => drop(api.create(&merged(json!({}), object.clone()))),
            Edit::Delete(kind, name) if api.exists(*kind, name) => api.delete(*kind, name),
            Edit::Delete(..) => {}
        }
    }
}

pub struct Edits(ChaCha20Rng);

impl Edits {
    pub fn new(seed: u64) -> Self {
        Self(ChaCha20Rng::seed_from_u64(seed))
    }

    /// Every source, and then every workload.
    pub fn first(&mut self) -> Vec<Edit> {
        let sources = [CONFIG_MAP, SECRET].into_iter().flat_map(|kind| SOURCES.map(|name| (kind, name)));
        let mut objects = Vec::from_iter(sources.map(|(kind, name)| self.source(kind, name, true, true)));
        objects.extend((0..WORKLOAD_COUNT).map(|index| self.workload(index)));
        objects.into_iter().map(Edit::Put).collect()
    }

    pub fn another(&mut self) -> Edit {
        let (kind, name) = (self.pick(&[CONFIG_MAP, SECRET]), self.pick(&SOURCES));
        let index = self.0.random_range(0..WORKLOAD_COUNT);
        match self.0.random_range(0..20) {
            0..8 => Edit::Put(self.source(kind, name, true, false)),
            8..11 => Edit::Put(self.source(kind, name, true, true)),
            11..13 => Edit::Put(self.source(kind, name, false, true)),
            13..15 => Edit::Delete(kind, name.into()),
            15..19 => Edit::Put(self.workload(index)),
            _ => Edit::Delete(WORKLOADS[index % 3], format!("w{index}")),
        }
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        *choices.choose(&mut self.0).unwrap()
    }

    /// One of `values` once in `count` times, and otherwise null.
    fn sometimes(&mut self, count: u32, values: &[&str]) -> Value {
        json!(self.0.random_ratio(1, count).then(|| self.pick(values)))
    }

    fn source(&mut self, kind: Kind, name: &str, has_data: bool, has_metadata: bool) -> Value {
        let mut object = kind.object(name, json!({}));
        if has_data {
            // Whole pairs are sorted, and `a-b=` comes before `a=`.
            for key in ["a", "a-b", "Z"] {
                let value = self.pick(&[None, Some(""), Some("1"), Some("x;y=\"é\"\n")]);
                let encode = |text| {
                    if kind.kind == "Secret" { BASE64_STANDARD.encode(text) } else { String::from(text) }
                };
                object["data"][key] = json!(value.map(encode));
            }
            let field = if kind.kind == "Secret" { "data" } else { "binaryData" };
            object[field]["bytes"] = self.sometimes(3, &["/wA=", "gA=="]);
        }
        if has_metadata {
            object["metadata"]["labels"] = json!({"reload": self.pick(&["yes", "yes", "yes", "no"])});
            object["metadata"]["annotations"] = json!({
                "reloader.stakater.com/match": self.pick(&["true", "true", "True"]),
                "reloader.stakater.com/ignore": self.sometimes(4, &["true", "true", "1"]),
            });
        }
        object
    }

    fn annotations(&mut self) -> Value {
        let switches = ["true", "true", "true", "T", "false", "yes", ""];
        let lists = ["app", "db-1, app", "app.*", "db-[0-9]+,(", "app|db", "app--v2.conf", "missing", ""];
        let mut annotations = json!({
            AUTO: self.sometimes(3, &switches),
            "reloader.stakater.com/search": self.sometimes(4, &switches),
        });
        for kind in ["configmap", "secret"] {
            annotations[format!("{kind}.reloader.stakater.com/auto")] = self.sometimes(6, &switches);
            annotations[format!("{kind}.reloader.stakater.com/reload")] = self.sometimes(5, &lists);
            annotations[format!("{kind}s.exclude.reloader.stakater.com/reload")] = self.sometimes(5, &lists);
        }
        annotations
    }

    fn container(&mut self, name: &str, volumes: &[Value]) -> Value {
        let (mut env, mut from, mut mounts) = (Vec::new(), Vec::new(), Vec::new());
        for kind in ["configMap", "secret"] {
            if let Value::String(name) = self.sometimes(3, &SOURCES) {
                env.push(
                    json!({"name": kind, "valueFrom": {format!("{kind}KeyRef"): {"name": name, "key": "a"}}}),
                );
            }
            if let Value::String(name) = self.sometimes(3, &SOURCES) {
                from.push(json!({format!("{kind}Ref"): {"name": name}}));
            }
        }
        for name in volumes.iter().map(|volume| volume["name"].as_str().unwrap()) {
            if self.0.random_ratio(1, 3) {
                mounts.push(json!({"name": name, "mountPath": format!("/{name}")}));
            }
        }
        container(name, json!({"env": env, "envFrom": from, "volumeMounts": mounts}))
    }

    fn workload(&mut self, index: usize) -> Value {
        // No source is in two volumes. Reloader looks only at the first of them, and the plugin at all.
        let [one, other] = [0, 1].map(|offset| SOURCES[(index + offset) % 3]);
        let volumes = [
            json!({"name": "settings", "configMap": {"name": one}}),
            json!({"name": "login", "secret": {"secretName": other}}),
            json!({"name": "both", "projected": {"sources": [{"configMap": {"name": other}}, {"secret": {"name": one}}]}}),
        ];
        let [init, first, second] = ["init", "first", "second"].map(|name| self.container(name, &volumes));
        let pod = json!({"initContainers": [init], "containers": [first, second], "volumes": volumes});
        let mut object = workload(WORKLOADS[index % 3], &format!("w{index}"), self.annotations(), pod);
        object["spec"]["template"]["metadata"]["annotations"] = self.annotations();
        // A Deployment keeps its period. Without one, the plugin ends a pause at once, and Reloader on time.
        if index < 2 {
            object["metadata"]["annotations"][PAUSE_PERIOD] = self.pick(&["10h", "9h30m"]).into();
        }
        object
    }
}
