//! Mirrors that a person makes.

use super::cluster::*;
use super::original;
use crate::harness::*;

#[test]
fn mirror_follows_while_it_is_allowed_and_always_stays() {
    let (mut cluster, [a, b]) = Cluster::with(["a", "b"]);
    let (world, address) = (cluster.world.clone(), cluster.address("token"));
    // It has the source's name, where an automatic mirror would be.
    a.apply_as("helm", &mirror_of(&address, SECRET, "token", json!({"data": {"placeholder": "MA=="}})));
    let outsider = b.create(&mirror_of(&address, SECRET, "token", json!({})));
    let frozen = a.create(&mirror_of(&address, SECRET, "frozen", json!({"immutable": true})));
    world.create(&mirror_of(&address, SECRET, "beside", json!({})));
    cluster.host.start();
    let missing = b.wait_for_warning(SECRET, "token", "SourceUnavailable");

    let allowed = json!({"reflection-allowed-namespaces": format!("{}(-a)?", world.namespace())});
    let token = world.create(&source(SECRET, "token", allowed, json!({"data": {"key": "MQ=="}})));
    original::assert_recognises(&wait_for_mirror(&a, "token", &token), &token, "False");
    wait_for_mirror(&world, "beside", &token);
    a.wait_for_warning(SECRET, "frozen", "MirrorImmutable");
    annotate(&a, SECRET, "token", json!({"reflected-version": ""}));
    wait_for_mirror(&a, "token", &token);

    let token = annotate(&world, SECRET, "token", json!({"reflection-auto-namespaces": "elsewhere"}));
    let last = wait_for_mirror(&a, "token", &token);
    let withdrawn = annotated(json!({"reflection-allowed": "false"}), json!({"data": {"key": "Mg=="}}));
    world.patch(SECRET, "token", withdrawn);
    cluster.host.settle();
    world.delete(SECRET, "token");
    cluster.host.settle();

    assert_eq!(
        [a.get(SECRET, "token"), a.get(SECRET, "frozen"), b.get(SECRET, "token")],
        [last, frozen, outsider]
    );
    assert!(b.warnings().iter().all(|event| event["message"] == missing), "{:#?}", b.warnings());
}

#[test]
fn mirror_of_a_mirror_needs_its_permission_and_a_ring_is_never_written() {
    let (mut cluster, [a, b]) = Cluster::with(["a", "b"]);
    let world = cluster.world.clone();
    let in_a = |name: &str| format!("{}/{name}", a.namespace());
    let only_a = json!({"reflection-allowed-namespaces": a.namespace()});
    world.create(&source(CONFIG_MAP, "root", only_a, json!({"data": {"key": "1"}})));
    b.create(&mirror_of(&in_a("root"), CONFIG_MAP, "leaf", json!({})));
    let ring = [("x", "y"), ("y", "x"), ("z", "z")].map(|(name, next)| {
        let annotations = json!({"reflects": in_a(next), "reflection-auto-enabled": null});
        a.create(&source(CONFIG_MAP, name, annotations, json!({"data": {"key": name}})))
    });
    cluster.host.start();
    a.wait_for(CONFIG_MAP, "root");
    b.wait_for_warning(CONFIG_MAP, "leaf", "SourceUnavailable");

    annotate(
        &a,
        CONFIG_MAP,
        "root",
        json!({"reflection-allowed": "true", "reflection-auto-enabled": "true"}),
    );
    world.patch(CONFIG_MAP, "root", json!({"data": {"key": "2"}}));

    b.wait_for_field(CONFIG_MAP, "leaf", "/data/key", "2");
    a.wait_for_warning(CONFIG_MAP, "root", "CannotMirror");
    for link in &ring {
        a.wait_for_warning(CONFIG_MAP, name_of(link), "ReflectionLoop");
        assert_eq!(a.get(CONFIG_MAP, name_of(link)), *link);
    }
    cluster.host.settle();
    assert_eq!(b.names(CONFIG_MAP), ["leaf"]);
}
