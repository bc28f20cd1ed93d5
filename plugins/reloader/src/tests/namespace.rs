//! A namespace in memory, on which the plugin's plans are carried out.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use tholepin_sdk::prelude::*;
use tholepin_sdk::testing::FakeSnapshot;

pub const AUTO: &str = "reloader.stakater.com/auto";

pub struct Namespace {
    pub config: Value,
    /// By `KIND/NAME`.
    pub objects: BTreeMap<String, Value>,
    /// The names of the workloads that were restarted, in order.
    pub restarts: Vec<String>,
    /// The name of an object whose writes are refused.
    pub refused: Option<String>,
    has_failed: bool,
    version: u64,
}

pub fn deployment(name: &str, annotations: Value, config_maps: &[&str]) -> Value {
    let from: Vec<Value> = config_maps.iter().map(|name| json!({"configMapRef": {"name": name}})).collect();
    json!({
        "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name, "annotations": annotations},
        "spec": {"template": {"spec": {"containers": [{"name": "main", "envFrom": from}]}}},
    })
}

fn merge(target: &mut Value, patch: &Value) {
    match patch {
        Value::Object(fields) => fields.iter().for_each(|(name, value)| merge(&mut target[name], value)),
        Value::Array(entries) => {
            let mut list = target.as_array().cloned().unwrap_or_default();
            for entry in entries {
                match list.iter().position(|own| own["name"] == entry["name"]) {
                    Some(index) if entry["$patch"] == "delete" => drop(list.remove(index)),
                    Some(index) => merge(&mut list[index], entry),
                    None => list.push(entry.clone()),
                }
            }
            *target = list.into();
        }
        _ => *target = patch.clone(),
    }
}

impl Namespace {
    pub fn new(config: Value) -> Self {
        let (objects, restarts) = Default::default();
        Self { config, objects, restarts, refused: None, has_failed: false, version: 0 }
    }

    /// Creates or replaces an object. A replaced one keeps its uid.
    pub fn put(&mut self, mut object: Value) {
        let key =
            format!("{}/{}", object["kind"].as_str().unwrap(), object["metadata"]["name"].as_str().unwrap());
        self.version += 1;
        let uid = self.objects.get(&key).map(|old| old["metadata"]["uid"].clone());
        object["metadata"]["uid"] = uid.unwrap_or_else(|| format!("uid-{}", self.version).into());
        object["metadata"]["namespace"] = "team".into();
        self.objects.insert(key, object);
    }

    pub fn set(&mut self, name: &str, value: &str) {
        self.set_with(name, value, json!({}));
    }

    pub fn set_with(&mut self, name: &str, value: &str, mut metadata: Value) {
        metadata["name"] = name.into();
        self.put(
            json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"key": value}}),
        );
    }

    pub fn plan(&self) -> Result<Plan> {
        let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "team"}});
        let now = SystemTime::UNIX_EPOCH + Duration::from_secs(self.version);
        let mut snapshot = FakeSnapshot::new(namespace).config(&self.config).now(now);
        if self.has_failed {
            snapshot = snapshot.last_failure(json!({"reason": "WriteFailed"}));
        }
        self.objects.values().fold(snapshot, FakeSnapshot::object).run(crate::describe)
    }

    /// One reconcile by a host that is killed after `most` writes. Gives the number of writes it made.
    pub fn reconcile(&mut self, most: usize) -> usize {
        let actions = self.plan().unwrap().actions();
        let mut made = 0;
        self.has_failed = false;
        for action in actions.iter().filter(|it| it.get("patch").or(it.get("apply")).is_some()).take(most) {
            let name = action["patch"]["name"].as_str().or(action["apply"]["metadata"]["name"].as_str());
            if name == self.refused.as_deref() {
                self.has_failed = true;
                if action["options"]["onError"] == "continue" {
                    continue;
                }
                break;
            }
            made += 1;
            if let Some(object) = action.get("apply") {
                self.put(object.clone());
            } else {
                let mut workload = self.objects[&format!("Deployment/{}", name.unwrap())].clone();
                merge(&mut workload, &action["with"]);
                self.put(workload);
                self.restarts.extend(name.map(str::to_owned));
            }
        }
        made
    }

    /// Reconciles until nothing more is written, and gives the restarts since the last call.
    pub fn settle(&mut self) -> Vec<String> {
        let writes: Vec<usize> = (0..4).map(|_| self.reconcile(usize::MAX)).collect();
        assert_eq!(writes[3], 0, "it keeps writing: {writes:?}");
        std::mem::take(&mut self.restarts)
    }
}
