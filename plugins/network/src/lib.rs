//! Keeps a network and a subnet in OpenStack Neutron for each Network.
//!
//! Both carry the Network's uid from the moment that they are made, and each reconcile looks before
//! it creates. So one that is cut short anywhere leaves nothing that the next cannot find.

mod layout;

use std::num::NonZeroU64;
use std::time::Duration;

use neutron::{Neutron, Port, Subnet};
use serde::Deserialize;
use tholepin_sdk::prelude::*;

use crate::layout::Layout;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Config {
    resync_seconds: Option<NonZeroU64>,
}

#[derive(Deserialize)]
struct Spec {
    cidr: String,
    gateway: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Status {
    network_id: Option<String>,
    subnet_id: Option<String>,
}

resource!(Network, "examples.tholepin.dev/v1alpha1", spec: Spec, status: Status);
plugin!(describe);

type Api<'a> = Neutron<'a, Config>;

fn describe(config: &Config) -> Result<Plugin<Config>> {
    let controller = Controller::new(Network::kind(), reconcile)
        .cleanup(cleanup)
        .triggers([Trigger::Generation])
        .resync(Duration::from_secs(config.resync_seconds.map_or(60, NonZeroU64::get)))
        .failure_condition("Ready");
    Ok(Plugin::new().crd(include_str!("../crd.yaml")).endpoint(neutron::ENDPOINT).controller(controller))
}

fn reconcile(object: Network, snapshot: &Snapshot<Config>, plan: &mut Plan) -> Result<()> {
    let layout = Layout::new(&object.spec.cidr, object.spec.gateway.as_deref())
        .map_err(|cause| Failure::permanent(cause).reason("InvalidSpec"))?;
    let api = Neutron(snapshot);
    let network_id = converge_network(&api, &object, plan)?;
    let subnet_id = converge_subnet(&api, &object, &network_id, &layout, plan)?;
    plan.status(json!({"networkId": network_id, "subnetId": subnet_id}));
    plan.condition("Ready", true).reason("Provisioned");
    Ok(())
}

fn cleanup(object: Network, snapshot: &Snapshot<Config>, plan: &mut Plan) -> Result<()> {
    let api = Neutron(snapshot);
    // Neutron deletes a network's subnets with it, and refuses while it has ports.
    for network in networks_of(&api, &object)? {
        api.delete(&network)?;
    }
    plan.release();
    Ok(())
}

/// The description of what belongs to this Network.
fn mark(object: &Network) -> String {
    format!("tholepin:{}", object.metadata.uid)
}

/// The one in the status comes first, even if someone has changed its description.
fn networks_of(api: &Api, object: &Network) -> Result<Vec<neutron::Network>> {
    let mut networks: Vec<neutron::Network> = api.find(&[("description", &mark(object))])?;
    if let Some(id) = object.status.as_ref().and_then(|status| status.network_id.as_ref()) {
        if !networks.iter().any(|network| network.id == *id) {
            networks.extend(api.find(&[("id", id)])?);
        }
        networks.sort_by_key(|network| network.id != *id);
    }
    Ok(networks)
}

fn converge_network(api: &Api, object: &Network, plan: &mut Plan) -> Result<String> {
    let (name, mark) = (neutron::name_for(&object.metadata), mark(object));
    let wanted = json!({"name": name, "description": mark, "admin_state_up": true});
    let mut networks = networks_of(api, object)?.into_iter();
    let Some(network) = networks.next() else {
        let network: neutron::Network = api.create(wanted)?;
        plan.event("Created", format!("Created the network {}", network.id));
        return Ok(network.id);
    };
    if network.name != name || network.description != mark || !network.admin_state_up {
        api.update(&network, wanted)?;
        plan.event("Updated", format!("Updated the network {}", network.id));
    }
    // A request that timed out can still succeed, after its retry has.
    for duplicate in networks {
        match api.delete(&duplicate) {
            Ok(()) => plan.event("Deleted", format!("Deleted the duplicate network {}", duplicate.id)),
            Err(failure) => plan.warning("DuplicateNetwork", failure.message),
        }
    }
    Ok(network.id)
}

fn converge_subnet(
    api: &Api,
    object: &Network,
    network_id: &str,
    layout: &Layout,
    plan: &mut Plan,
) -> Result<String> {
    let (name, mark) = (neutron::name_for(&object.metadata), mark(object));
    let recorded = object.status.as_ref().and_then(|status| status.subnet_id.as_ref());
    let mut current = None;
    for subnet in api.find::<Subnet>(&[("network_id", network_id)])? {
        if subnet.cidr.parse() == Ok(layout.cidr) {
            current = Some(subnet);
        } else if subnet.description == mark || recorded == Some(&subnet.id) {
            // A cidr cannot be changed, and the new subnet may overlap the old one, so that goes first.
            api.delete(&subnet).map_err(|mut failure| {
                failure.message = format!("cannot replace {} by {}: {failure}", subnet.cidr, layout.cidr);
                failure
            })?;
            plan.event("Deleted", format!("Deleted the subnet {}", subnet.cidr));
        }
    }

    // The gateway must lie outside the pools, so the two only change together.
    let mut wanted = json!({"name": name, "description": mark, "gateway_ip": layout.gateway, "allocation_pools": layout.pools});
    let Some(mut subnet) = current else {
        wanted["network_id"] = network_id.into();
        wanted["cidr"] = layout.cidr.to_string().into();
        wanted["ip_version"] = if layout.gateway.is_ipv4() { 4 } else { 6 }.into();
        let subnet: Subnet = api.create(wanted)?;
        plan.event("Created", format!("Created the subnet {}", subnet.cidr));
        return Ok(subnet.id);
    };
    let gateway_moves = subnet.gateway_ip != Some(layout.gateway);
    if gateway_moves {
        check_gateway_is_free(api, network_id, layout)?;
    }
    subnet.allocation_pools.sort_by_key(|pool| pool.start);
    if gateway_moves
        || subnet.allocation_pools != layout.pools
        || subnet.name != name
        || subnet.description != mark
    {
        api.update(&subnet, wanted)?;
        plan.event("Updated", format!("Updated the subnet {}", subnet.cidr));
    }
    Ok(subnet.id)
}

/// Neutron itself would let the gateway take the address of any port.
fn check_gateway_is_free(api: &Api, network_id: &str, layout: &Layout) -> Result<()> {
    let gateway = layout.gateway;
    for port in api.find::<Port>(&[("network_id", network_id)])? {
        let has_it = port.fixed_ips.iter().any(|fixed| fixed.ip_address == gateway);
        if has_it && !port.device_owner.starts_with("network:router") {
            let message = format!("the port {} has the address {gateway}: choose another gateway", port.id);
            return Err(Failure::transient(message).reason("GatewayInUse"));
        }
    }
    Ok(())
}
