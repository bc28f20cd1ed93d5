//! Seeded properties, with the real API server as the judge: a write that the host skips would
//! have changed nothing, and a selector matches what the server's does.

use rand::rngs::ChaCha8Rng;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng};
use tholepin_model::fields;
use tholepin_model::object::{Object, Selector};

use super::*;

/// Some of `items`, in any order.
fn some(random: &mut ChaCha8Rng, items: Value) -> Vec<Value> {
    let mut items = items.as_array().unwrap().clone();
    items.shuffle(random);
    items.truncate(random.random_range(0..=items.len()));
    items
}

/// One change to a Deployment, among the shapes that `managedFields` records differently.
fn change(random: &mut ChaCha8Rng, deployment: &mut Value) {
    let container = "/spec/template/spec/containers/0";
    let (place, name, value) = match random.random_range(0..8) {
        0 => (
            "/metadata",
            "labels",
            [json!({}), json!({"a": "1"}), json!({"a": "2", "b": ""})].choose(random).unwrap().clone(),
        ),
        1 => ("/metadata", "finalizers", some(random, json!(["a.example/x", "a.example/y"])).into()),
        2 => ("/spec", "paused", random.random_bool(0.5).into()),
        3 => (
            "/spec/template/spec",
            "nodeSelector",
            [json!({}), json!({"a": "1"}), json!({"b": "1"})].choose(random).unwrap().clone(),
        ),
        4 => (container, "args", some(random, json!(["x", "y"])).into()),
        5 => (
            container,
            "env",
            some(random, json!([{"name": "A", "value": "1"}, {"name": "B", "value": ""}, {"name": "C"}]))
                .into(),
        ),
        6 => (
            container,
            "ports",
            some(random, json!([{"containerPort": 53}, {"containerPort": 53, "protocol": "UDP"}])).into(),
        ),
        _ => (
            container,
            "resources",
            [json!({}), json!({"limits": {"cpu": "1"}}), json!({"limits": {}})]
                .choose(random)
                .unwrap()
                .clone(),
        ),
    };
    let members = deployment.pointer_mut(place).unwrap().as_object_mut().unwrap();
    if random.random_bool(0.25) {
        members.remove(name)
    } else {
        members.insert(name.into(), value)
    };
}

#[test]
fn write_that_is_skipped_would_have_changed_nothing() {
    let world = World::new();
    let (mut random, mut skipped) = (ChaCha8Rng::seed_from_u64(7), 0);
    let (mut ours, mut theirs) = (deployment("d", 1), deployment("d", 1));
    let mut live = world.apply_as("tholepin/test", &ours);
    for _ in 0..300 {
        match random.random_range(0..4) {
            0 => {
                change(&mut random, &mut theirs);
                live = world.apply_as("other", &theirs);
            }
            1 => {}
            _ => change(&mut random, &mut ours),
        }
        let cached = Object::from_value(&live).unwrap();
        let skips = fields::is_applied(&ours, &cached, "tholepin/test", "");

        live = world.apply_as("tholepin/test", &ours);

        if skips {
            let stored = |object: &Object| {
                merged(object.value().unwrap(), json!({"metadata": {"resourceVersion": null}}))
            };
            assert_eq!(stored(&Object::from_value(&live).unwrap()), stored(&cached), "skipped {ours}");
            skipped += 1;
        }
    }
    assert!(skipped > 30, "only {skipped} were skipped");
}

#[test]
fn selector_matches_what_the_server_lists() {
    let world = World::new();
    let values = [None, Some(""), Some("x"), Some("y")];
    let pairs = values.iter().flat_map(|a| values.iter().map(move |b| json!({"a": a, "p.example/b": b})));
    world.create_all(
        pairs.enumerate().map(|(n, labels)| labelled(config_map(&format!("c{n}"), json!({})), labels)),
    );
    let all: Vec<Object> = world
        .list(CONFIG_MAP)
        .iter()
        .map(|item| {
            Object::parse(&tholepin_model::object::Kind::new("v1", "ConfigMap"), &item.to_string()).unwrap()
        })
        .collect();
    let mut random = ChaCha8Rng::seed_from_u64(7);
    let forms =
        ["K", "!K", "K=x", "K == y", "K!=x", "K=", "K!=", "K in (x, y)", "K notin (x,y)", "K in (x,)"];
    for _ in 0..60 {
        let mut term = || {
            forms.choose(&mut random).unwrap().replace('K', ["a", "p.example/b"].choose(&mut random).unwrap())
        };
        let text = format!("{},{}", term(), term());
        let selector: Selector = text.parse().unwrap();
        let ours: Vec<&str> =
            all.iter().filter(|object| selector.matches(object)).map(|object| &*object.key().name).collect();

        for spelling in [text, selector.to_string()] {
            let encoded: String = spelling.bytes().map(|byte| format!("%{byte:02X}")).collect();
            let listed = world
                .send("GET", &format!("{}?labelSelector={encoded}", world.path(CONFIG_MAP, "")), None)
                .unwrap();
            assert_eq!(
                listed["items"].as_array().unwrap().iter().map(name_of).collect::<Vec<_>>(),
                ours,
                "{spelling}"
            );
        }
    }
}
