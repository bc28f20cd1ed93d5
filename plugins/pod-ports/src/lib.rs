//! Gives each pod that names a Network in a label a Neutron port on it, and notes the port on the pod.

use std::time::Duration;

use neutron::{Neutron, Port};
use serde::Deserialize;
use tholepin_sdk::prelude::*;

const LABEL: &str = "examples.tholepin.dev/network";
const PORT_ID: &str = "examples.tholepin.dev/port-id";
/// With the pod's uid as `device_id`, this finds a port again whatever became of the call that made it.
const DEVICE_OWNER: &str = "tholepin:pod";

const POD: Kind<Pod> = Kind::from_static("v1", "Pod");
const NETWORK: Kind = Kind::from_static("examples.tholepin.dev/v1alpha1", "Network");

#[derive(Deserialize)]
struct Pod {
    metadata: Metadata,
}

plugin!(describe);

fn describe(_: &NoConfig) -> Result<Plugin> {
    let controller = Controller::new(POD, reconcile)
        .labels(LABEL)
        // Pods must be let go even when the CRD of Networks has been removed.
        .reads(Access::new(NETWORK).optional())
        .cleanup(cleanup)
        .resync(Duration::from_mins(10));
    Ok(Plugin::new().endpoint(neutron::ENDPOINT).controller(controller))
}

fn reconcile(Pod { metadata: pod }: Pod, snapshot: &Snapshot, plan: &mut Plan) -> Result<()> {
    let (api, name) = (Neutron(snapshot), &pod.labels[LABEL]);
    // Reading the Network, or its absence, is what brings this pod back when it changes.
    let network = if name.is_empty() { None } else { snapshot.get(NETWORK.named(name))? }.unwrap_or_default();
    let fits = |port: &Port| match network["status"]["networkId"].as_str() {
        _ if port.fixed_ips.is_empty() => false,
        Some(id) => port.network_id == id,
        // A Network that has lost its status is no reason to take a pod's address away.
        None => port.description == *name,
    };

    let mut ports = ports_of(&api, &pod)?;
    ports.sort_by_key(|port| pod.annotations.get(PORT_ID) != Some(&port.id));
    let kept = ports.iter().position(fits).map(|index| ports.remove(index));
    for surplus in &ports {
        api.delete(surplus)?;
    }
    let port = match kept {
        Some(port) => port,
        None if is_ready(&network) => api.create(json!({
            "name": neutron::name_for(&pod),
            "description": name,
            "device_id": pod.uid,
            "device_owner": DEVICE_OWNER,
            "network_id": network["status"]["networkId"],
            "fixed_ips": [{"subnet_id": network["status"]["subnetId"]}],
        }))?,
        None => {
            let state = if network.is_null() { "does not exist" } else { "is not ready" };
            plan.event("WaitingForNetwork", format!("The Network {name:?} {state}"));
            plan.unapply(POD.named(&pod.name));
            return Ok(());
        }
    };
    let annotations = json!({
        PORT_ID: port.id,
        "examples.tholepin.dev/ip-address": port.fixed_ips.first().map(|fixed| fixed.ip_address),
        "examples.tholepin.dev/mac-address": port.mac_address,
    });
    plan.apply(json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": pod.name, "annotations": annotations}}));
    Ok(())
}

fn cleanup(Pod { metadata: pod }: Pod, snapshot: &Snapshot, plan: &mut Plan) -> Result<()> {
    // The containers use the address until they have stopped. The kubelet then cuts the grace period to 0.
    if snapshot.state() == State::Deleting && pod.deletion_grace_period_seconds > Some(0) {
        return Ok(());
    }
    let api = Neutron(snapshot);
    for port in ports_of(&api, &pod)? {
        api.delete(&port)?;
    }
    plan.unapply(POD.named(&pod.name));
    plan.release();
    Ok(())
}

fn ports_of(api: &Neutron<NoConfig>, pod: &Metadata) -> Result<Vec<Port>> {
    api.find(&[("device_id", &pod.uid), ("device_owner", DEVICE_OWNER)])
}

/// Whether it takes new ports. One on a subnet that is about to go would keep it from going.
fn is_ready(network: &Value) -> bool {
    let metadata = &network["metadata"];
    let mut conditions = network["status"]["conditions"].as_array().into_iter().flatten();
    metadata["deletionTimestamp"].is_null()
        && conditions.any(|it| {
            it["type"] == "Ready"
                && it["status"] == "True"
                && it["observedGeneration"] == metadata["generation"]
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn network_is_ready_only_at_its_current_generation_and_until_it_is_deleted() {
        let network = |metadata: Value, status: &str| {
            let condition = json!({"type": "Ready", "status": status, "observedGeneration": 1});
            json!({"metadata": metadata, "status": {"conditions": [condition]}})
        };
        assert!(is_ready(&network(json!({"generation": 1}), "True")));
        assert!(!is_ready(&network(json!({"generation": 1}), "False")));
        assert!(!is_ready(&network(json!({"generation": 2}), "True")));
        assert!(!is_ready(&network(json!({"generation": 1, "deletionTimestamp": "now"}), "True")));
        assert!(!is_ready(&Value::Null));
    }
}
