//! `secret-mirror`.

use super::{annotate, label};
use crate::harness::*;

const MIRROR_TO: &str = "examples.tholepin.dev/mirror-to";
const NAME: &str = "token";

/// A host that is granted the test's namespace and its `a`, `b` and `c`, whenever those come.
fn start(world: &World) -> Host {
    let grant = |host: Host, suffix| host.flag("--namespace", world.unique(suffix));
    let mut host = ["a", "b", "c"].into_iter().fold(world.host(), grant);
    host.add("secret-mirror", &Module::named("secret-mirror"), json!({}));
    host.start();
    host
}

fn source(r#type: &str) -> Value {
    let metadata = json!({"annotations": {MIRROR_TO: "tier=team"}});
    SECRET.object(NAME, json!({"metadata": metadata, "type": r#type, "data": {"first": "MQ=="}}))
}

fn set_tier(namespace: &Api, tier: &str) {
    label(namespace, NAMESPACE, namespace.namespace(), "tier", tier);
}

fn team(world: &World, suffix: &str) -> Api {
    let namespace = world.another_namespace(suffix);
    set_tier(&namespace, "team");
    namespace
}

#[test]
fn copies_follow_the_secret_and_the_namespaces() {
    let world = World::new();
    set_tier(&world, "team");
    let (a, other) = (team(&world, "a"), world.another_namespace("b"));
    let host = start(&world);
    world.create(&source("example.com/token"));
    let copy = a.wait_for(SECRET, NAME);
    assert_eq!((&copy["type"], &copy["data"]), (&json!("example.com/token"), &json!({"first": "MQ=="})));

    let late = team(&world, "c");
    late.wait_for(SECRET, NAME);
    world.patch(SECRET, NAME, json!({"data": {"first": null, "second": "Mg=="}}));
    a.wait_for_field(SECRET, NAME, "/data", json!({"second": "Mg=="}));
    a.patch(SECRET, NAME, json!({"data": {"second": "Mw=="}, "immutable": true}));
    a.wait_for_field(SECRET, NAME, "/data", json!({"second": "Mg=="}));

    set_tier(&late, "none");
    late.wait_until_gone(SECRET, NAME);
    host.assert_at_rest(SECRET, NAME);
    assert!(!other.exists(SECRET, NAME));

    annotate(&world, SECRET, NAME, MIRROR_TO, Value::Null);
    a.wait_until_gone(SECRET, NAME);
    world.wait_for_field(SECRET, NAME, "/metadata/finalizers", Value::Null);
    assert_eq!(world.warnings(), [] as [Value; 0]);
}

#[test]
fn copies_go_with_their_source_and_come_back_with_its_new_type() {
    let world = World::new();
    let a = team(&world, "a");
    let mut host = start(&world);
    world.create(&source("Opaque"));
    a.wait_for(SECRET, NAME);
    host.stop();

    world.delete(SECRET, NAME);
    host.start();
    world.wait_until_gone(SECRET, NAME);
    assert!(!a.exists(SECRET, NAME));

    world.create(&source("example.com/token"));
    a.wait_for_field(SECRET, NAME, "/type", "example.com/token");
}

#[test]
fn foreign_secret_stays_and_holds_up_no_other_namespace() {
    let world = World::new();
    let (taken, free) = (team(&world, "a"), team(&world, "b"));
    let foreign = taken.create(&SECRET.object(NAME, json!({"data": {"own": "MA=="}})));
    let _host = start(&world);

    world.create(&source("Opaque"));
    free.wait_for(SECRET, NAME);
    assert!(world.wait_for_warning(SECRET, NAME, "ErrResourceExists").contains(taken.namespace()));
    set_tier(&free, "none");
    free.wait_until_gone(SECRET, NAME);
    assert_eq!(taken.get(SECRET, NAME), foreign);

    taken.delete(SECRET, NAME);
    taken.wait_for_field(SECRET, NAME, "/data", json!({"first": "MQ=="}));
}

#[test]
fn terminating_namespace_gets_no_copy() {
    let world = World::new();
    let (dying, b) = (team(&world, "a"), team(&world, "b"));
    dying.create(&CONFIG_MAP.object("slow", json!({"metadata": {"finalizers": ["example.com/slow"]}})));
    world.delete(NAMESPACE, dying.namespace());
    let host = start(&world);

    world.create(&source("Opaque"));

    b.wait_for(SECRET, NAME);
    host.assert_at_rest(SECRET, NAME);
    assert!(world.audit().writes().iter().all(|write| write.namespace != dying.namespace()));
}

#[test]
fn copy_is_not_mirrored_again_and_a_bad_selector_removes_nothing() {
    let world = World::new();
    let (a, other) = (team(&world, "a"), world.another_namespace("b"));
    let host = start(&world);
    world.create(&source("Opaque"));
    let copy = a.wait_for(SECRET, NAME);

    annotate(&a, SECRET, NAME, MIRROR_TO, "!tier");
    assert!(a.wait_for_warning(SECRET, NAME, "CannotMirror").contains("is a copy"));
    annotate(&world, SECRET, NAME, MIRROR_TO, "tier in team");
    assert!(world.wait_for_warning(SECRET, NAME, "InvalidRead").contains("is not a selector"));

    host.settle();
    assert!(!other.exists(SECRET, NAME));
    assert_eq!(a.field(SECRET, NAME, "/metadata/uid"), copy["metadata"]["uid"]);
}
