//! Objects that look like a plugin's own and are not: they have the names and labels that its
//! children have or want.

use super::objects::*;
use crate::controllers::neutron::{NEUTRON, make};
use crate::harness::*;

fn stranger(kind: Kind, name: &str, mut body: Value) -> Value {
    body["metadata"]["annotations"][STRANGER] = "yes".into();
    kind.object(name, body)
}

/// A Deployment with the label that `app` gives its own.
pub fn deployment_like(app: &Value, name: &str) -> Value {
    let mut body = deployment(name, 1);
    body["metadata"]["labels"] = json!({"examples.tholepin.dev/app-service": uid(app)});
    stranger(DEPLOYMENT, name, body)
}

/// A pod with the labels of a PodSet's. Its gate keeps `pod-simulator` from taking it for its job.
pub fn pod_like(set: &str, name: &str) -> Value {
    let mut spec = pod_spec();
    spec["schedulingGates"] = json!([{"name": STRANGER}]);
    stranger(POD, name, json!({"metadata": {"labels": {"app": set}}, "spec": spec}))
}

/// A Secret with the label that tracks the copies of `source`.
pub fn secret_like(source: &Value, name: &str) -> Value {
    stranger(SECRET, name, json!({"metadata": {"labels": {OWNER: uid(source)}}, "data": {"own": "MA=="}}))
}

/// Something in Neutron that no plugin has made, as it was planted.
pub struct Planted {
    pub what: &'static str,
    pub item: Value,
}

impl Planted {
    pub fn path(&self) -> String {
        format!("{}s/{}", self.what, text(&self.item["id"]))
    }

    /// A network and a port under the names that those of this Network and this pod get.
    pub fn namesakes(namespace: &str, network: &str, pod: &str) -> Vec<Self> {
        let id = make("network", json!({"name": format!("{namespace}/{network}")}))["id"].take();
        let port = json!({"name": format!("{namespace}/{pod}"), "description": network, "network_id": id});
        let ids = [("port", make("port", port)["id"].take()), ("network", id)];
        let read = |(what, id): (&'static str, Value)| Self {
            what,
            item: NEUTRON.get(&format!("{what}s/{}", text(&id))).unwrap()[what].take(),
        };
        ids.map(read).into()
    }
}
