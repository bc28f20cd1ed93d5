//! The example plugins, on the real control plane and, for two of them, a real Neutron.

pub mod manual;
mod network;
pub mod neutron;
mod pod_ports;
mod pod_simulator;
mod pod_watcher;
mod replica_set;
mod secret_mirror;

use crate::harness::*;

fn pod(name: &str, metadata: Value) -> Value {
    POD.object(
        name,
        json!({"metadata": metadata, "spec": {"containers": [{"name": "app", "image": "nginx"}]}}),
    )
}

fn label(api: &Api, kind: Kind, name: &str, key: &str, value: impl Into<Value>) {
    api.patch(kind, name, json!({"metadata": {"labels": {key: value.into()}}}));
}

fn annotate(api: &Api, kind: Kind, name: &str, key: &str, value: impl Into<Value>) {
    api.patch(kind, name, json!({"metadata": {"annotations": {key: value.into()}}}));
}
