//! Any valid object that a plugin wants is reached from any other, and from any valid edit by hand.

use rand::rngs::ChaCha20Rng;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng};

use super::repair::typed_kind;
use super::*;

struct Specs(ChaCha20Rng);

impl Specs {
    /// One of the entries of `choices`. Null leaves a field out.
    fn one(&mut self, choices: Value) -> Value {
        choices.as_array().unwrap().choose(&mut self.0).unwrap().clone()
    }

    /// At least `least` of `choices`, in any order.
    fn some<T: Copy>(&mut self, choices: &[T], least: usize) -> Vec<T> {
        let mut chosen = choices.to_vec();
        chosen.shuffle(&mut self.0);
        chosen.truncate(self.0.random_range(least..=choices.len()));
        chosen
    }

    /// Entries whose names and numbers are each unique, and paired by chance.
    fn ports(&mut self) -> Vec<(&'static str, u16)> {
        self.some(&["web", "api", "dns"], 1).into_iter().zip(self.some(&[53, 80, 81], 3)).collect()
    }

    fn template(&mut self) -> Value {
        let from = |path| json!({"valueFrom": {"fieldRef": {"fieldPath": path}}});
        let values = json!([{"value": "1"}, {"value": "2"}, from("metadata.name"), {"valueFrom": {"secretKeyRef": {"name": "s", "key": "k"}}}]);
        let env: Vec<Value> = self
            .some(&["A", "B"], 0)
            .iter()
            .map(|name| merged(self.one(values.clone()), json!({"name": name})))
            .collect();
        let sources =
            json!([{"emptyDir": {}}, {"configMap": {"name": "c"}}, {"secret": {"secretName": "s"}}]);
        let names = self.some(&["data", "cache"], 0);
        let volumes: Vec<Value> =
            names.iter().map(|name| merged(self.one(sources.clone()), json!({"name": name}))).collect();
        let mounts = names
            .iter()
            .zip(self.some(&["/a", "/b"], 2))
            .map(|(name, path)| json!({"name": name, "mountPath": path}));
        let mounts: Vec<Value> = mounts.collect();
        let ports: Vec<Value> =
            self.ports().iter().map(|(name, port)| json!({"name": name, "containerPort": port})).collect();
        let container = json!({
            "name": "main", "image": self.one(json!(["a", "b"])), "env": env, "ports": ports, "volumeMounts": mounts,
            "readinessProbe": self.one(json!([null, {"httpGet": {"port": 80}}, {"tcpSocket": {"port": 80}}, {"exec": {"command": ["true"]}}])),
            "resources": self.one(json!([null, {"requests": {"cpu": "2"}}, {"limits": {"cpu": "1"}}])),
        });
        json!({"metadata": {"labels": {"app": "x"}}, "spec": {"containers": [container], "volumes": volumes}})
    }

    fn spec(&mut self, kind: Kind) -> Value {
        let selector = json!({"matchLabels": {"app": "x"}});
        let rolling = |settings| json!({"type": "RollingUpdate", "rollingUpdate": settings});
        let mut spec = match kind.kind {
            "Deployment" => {
                let strategies = json!([null, {"type": "Recreate"}, rolling(json!({"maxSurge": 0})), rolling(json!({"maxUnavailable": 0}))]);
                json!({"selector": selector, "template": self.template(), "strategy": self.one(strategies)})
            }
            "StatefulSet" => {
                let strategies = json!([null, {"type": "OnDelete"}, rolling(json!({"partition": 1}))]);
                json!({"selector": selector, "serviceName": "x", "template": self.template(), "updateStrategy": self.one(strategies)})
            }
            "Service" => {
                let ports = self.ports();
                let is_named = ports.len() > 1 || self.0.random();
                let port = |(name, port)| json!({"name": is_named.then_some(name), "port": port, "protocol": self.one(json!([null, "TCP", "UDP"]))});
                let ports: Vec<Value> = ports.into_iter().map(port).collect();
                let kinds = json!([
                    {"type": "ClusterIP"}, {"type": "NodePort"}, {"type": "LoadBalancer", "externalTrafficPolicy": "Local"},
                    {"type": "ExternalName", "externalName": "db.example"},
                    {"type": "ClusterIP", "sessionAffinity": "ClientIP"}, {"type": "NodePort", "sessionAffinity": "None"},
                ]);
                merged(self.one(kinds), json!({"ports": ports}))
            }
            _ => {
                let routes: Vec<Value> =
                    self.ports().iter().map(|(name, port)| json!({"name": name, "port": port})).collect();
                json!({
                    "map": self.one(json!([null, {}, {"a": "1"}, {"a": "2", "b": "2"}])),
                    "routes": self.one(json!([routes, routes, [], null])),
                    "source": self.one(json!([null, {"git": {}}, {"git": {"path": "p"}}, {"url": "u"}])),
                })
            }
        };
        drop_nulls(&mut spec);
        spec
    }
}

fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(members) => members.retain(|_, member| {
            drop_nulls(member);
            !member.is_null()
        }),
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

/// Whether `live` has all that `wanted` has, with the entries of each list in the wanted order.
fn has(live: &Value, wanted: &Value) -> bool {
    match wanted {
        Value::Object(members) => members.iter().all(|(name, member)| has(&live[name], member)),
        Value::Array(items) => {
            let mut rest = live.as_array().into_iter().flatten();
            items.iter().all(|item| rest.any(|live| has(live, item)))
        }
        _ => live == wanted,
    }
}

fn reaches_anything(kind_in: impl Fn(&World) -> Kind, seeds: std::ops::Range<u64>) {
    let world = World::new();
    let kind = kind_in(&world);
    let host = start(&world, json!({"owns": [kind]}));
    // A field of someone else's that clashes with nothing.
    let (name, value) = match kind.kind {
        "Service" => ("selector", json!({"app": "theirs"})),
        "Widget" => ("note", json!("theirs")),
        _ => ("minReadySeconds", json!(7)),
    };
    let mut first_uid = None;
    for seed in seeds {
        let mut specs = Specs(ChaCha20Rng::seed_from_u64(seed));
        let (wanted, mut edited) = (specs.spec(kind), specs.spec(kind));
        let is_reached = |after: &str| {
            eventually(&format!("seed {seed}, {after}: {wanted}"), || {
                let live = world.field(kind, "x", "/spec");
                if has(&live, &wanted) {
                    Ok(())
                } else {
                    Err((live, world.warnings().pop().map(|it| it["message"].clone())))
                }
            })
        };

        carry_out(&world, json!([{"child": kind.object("x", json!({"spec": wanted}))}]));
        is_reached("from the last object");
        if first_uid.is_some() {
            assert_eq!(world.field(kind, "x", "/spec")[name], value, "seed {seed}");
        }

        edited[name] = value.clone();
        world.patch(kind, "x", json!([{"op": "replace", "path": "/spec", "value": edited}]));
        is_reached(&format!("after the edit {edited}"));
        host.assert_at_rest(THING, "parent");
        let live = world.get(kind, "x");
        assert_eq!(live["spec"][name], value, "seed {seed}");
        assert_eq!(
            *first_uid.get_or_insert_with(|| live["metadata"]["uid"].clone()),
            live["metadata"]["uid"]
        );
        assert_eq!(
            host.metrics().sum("tholepin_failing_objects", &[]),
            0.0,
            "seed {seed}: {:?}",
            world.warnings()
        );
    }
}

const STATEFUL_SET: Kind = Kind::known("apps/v1", "StatefulSet");

#[test]
fn any_deployment_is_reached() {
    reaches_anything(|_| DEPLOYMENT, 0..6);
}

#[test]
fn any_stateful_set_is_reached() {
    reaches_anything(|_| STATEFUL_SET, 6..12);
}

#[test]
fn any_service_is_reached() {
    reaches_anything(|_| SERVICE, 0..10);
}

#[test]
fn any_typed_custom_resource_is_reached() {
    reaches_anything(typed_kind, 0..10);
}

#[test]
#[ignore = "long"]
fn any_object_of_each_kind_is_reached_over_many_seeds() {
    std::thread::scope(|threads| {
        for kind in [DEPLOYMENT, STATEFUL_SET, SERVICE] {
            threads.spawn(move || reaches_anything(|_| kind, 100..220));
        }
        reaches_anything(typed_kind, 100..220);
    });
}
