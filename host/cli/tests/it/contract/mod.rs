//! The controller contract, from a plugin's actions to what the API server receives.

mod any_to_any;
mod children;
mod edits;
mod endpoints;
mod fields;
mod kinds;
mod lifecycle;
mod ownership;
mod projections;
mod reads;
mod repair;
mod restore;
mod status;
mod suppression;
mod take_over;
mod tls;
mod unchanged;

use crate::harness::*;

/// A host whose plugin reconciles Things, each by its own `spec.script`, and declares `more`.
fn start(world: &World, more: Value) -> Host {
    world.run_script(for_things(more), json!([]))
}

fn for_things(mut more: Value) -> Value {
    more["for"] = json!(THING);
    more
}

/// A started host that reaches the API server through `proxy`.
fn start_through(world: &World, proxy: &Proxy, spec: Value) -> Host {
    let mut host = world.host().through(proxy);
    host.add("script", &Module::script(), spec);
    host.start();
    host
}

/// Gives the Thing `name` these steps, and its resulting generation.
fn set_plan(world: &World, name: &str, steps: Value) -> Value {
    world.apply(&thing(name, json!({"script": steps})))["metadata"]["generation"].clone()
}

/// Gives the Thing `parent` these steps, and waits until they have been carried out.
#[track_caller]
fn carry_out(world: &World, mut steps: Value) {
    steps.as_array_mut().unwrap().push(json!({"status": {}}));
    let generation = set_plan(world, "parent", steps);
    world.wait_for_field(THING, "parent", "/status/observedGeneration", generation);
}

fn pod(name: &str, image: &str) -> Value {
    POD.object(name, json!({"spec": {"containers": [{"name": "main", "image": image}]}}))
}

fn uid(world: &Api, kind: Kind, name: &str) -> Value {
    world.wait_for(kind, name)["metadata"]["uid"].clone()
}

fn labelled(object: Value, labels: Value) -> Value {
    merged(object, json!({"metadata": {"labels": labels}}))
}
