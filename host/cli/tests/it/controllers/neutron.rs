//! What the tests of `network` and `pod-ports` share.

use std::sync::LazyLock;

pub use xtask::neutron::Neutron;

use crate::harness::*;

pub const NETWORK: Kind = Kind::known("examples.tholepin.dev/v1alpha1", "Network");

/// For every test that leaves it running. Names there start with the test's namespace.
pub static NEUTRON: LazyLock<Neutron> = LazyLock::new(|| Neutron::start().unwrap());

/// The spec of either plugin. On a loaded machine, Neutron can take longer than the default limits.
pub fn spec(neutron: &Neutron) -> Value {
    json!({"endpoints": {"neutron": {"url": neutron.url(), "timeout": "5m"}}, "limits": {"timeout": "5m"}})
}

pub fn start(mut host: Host, neutron: &Neutron, plugins: &[&str]) -> Host {
    plugins.iter().for_each(|name| host.add(name, &Module::named(name), spec(neutron)));
    host.start();
    host
}

pub fn network(name: &str, cidr: &str) -> Value {
    NETWORK.object(name, json!({"spec": {"cidr": cidr}}))
}

/// Waits until the Network is ready at its current generation, and gives its status.
#[track_caller]
pub fn ready(world: &World, name: &str) -> Value {
    eventually(&format!("Network {name} to be ready"), || {
        let object = world.get(NETWORK, name);
        let ready = condition(&object, "Ready");
        let is_ready =
            ready["status"] == "True" && ready["observedGeneration"] == object["metadata"]["generation"];
        if is_ready { Ok(object["status"].clone()) } else { Err(object) }
    })
}

/// The `networks`, `subnets` or `ports` that bear the name of this object.
#[track_caller]
pub fn named(neutron: &Neutron, collection: &str, world: &World, name: &str) -> Vec<Value> {
    let reply = neutron.get(&format!("{collection}?name={}/{name}", world.namespace())).unwrap();
    reply[collection].as_array().unwrap().clone()
}

/// The only one that [`named`] gives in the shared Neutron.
#[track_caller]
pub fn only(collection: &str, world: &World, name: &str) -> Value {
    let mut found = named(&NEUTRON, collection, world, name);
    assert_eq!(found.len(), 1, "{collection}: {found:#?}");
    found.remove(0)
}

/// Makes a `network`, `subnet` or `port` behind the plugins' backs.
#[track_caller]
pub fn make(what: &str, fields: Value) -> Value {
    NEUTRON.send("POST", &format!("{what}s"), &json!({what: fields})).unwrap()[what].take()
}

#[track_caller]
pub fn change(what: &str, id: &Value, fields: Value) {
    NEUTRON.send("PUT", &format!("{what}s/{}", id.as_str().unwrap()), &json!({what: fields})).unwrap();
}

#[track_caller]
pub fn remove(what: &str, id: &Value) {
    NEUTRON.send("DELETE", &format!("{what}s/{}", id.as_str().unwrap()), &Value::Null).unwrap();
}
