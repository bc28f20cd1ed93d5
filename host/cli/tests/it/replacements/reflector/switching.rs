//! From the original to the plugin and back, and what happens while nothing runs.

use super::cluster::*;
use super::original;
use crate::harness::*;

#[test]
fn mirrors_of_the_original_are_taken_over_in_place_and_can_be_handed_back() {
    let (mut cluster, [a, b]) = Cluster::with(["a", "b"]);
    let world = cluster.world.clone();
    let token =
        world.create(&source(SECRET, "token", json!({}), json!({"data": {"old": "MQ==", "key": "MQ=="}})));
    let files = json!({"data": {"text": "1"}, "binaryData": {"logo": "AP8=", "icon": "AP8="}});
    let files = world.create(&source(CONFIG_MAP, "files", json!({}), files));
    let before = [&a, &b].map(|api| [&token, &files].map(|source| original::create(api, source)));
    let by_hand = json!({"data": {"placeholder": "MA=="}});
    a.apply_as("helm", &mirror_of(&cluster.address("token"), SECRET, "mine", by_hand));
    original::update(&a, "mine", &token, "False");

    cluster.host.start();
    eventually("a call for each object", || {
        cluster.host.reconciles("reflector/Secret") >= 4
            && cluster.host.reconciles("reflector/ConfigMap") >= 3
    });
    cluster.host.settle();
    world.audit().assert_no_writes();

    let token = world.patch(SECRET, "token", json!({"data": {"old": null, "key": "Mg=="}}));
    let moved = json!({"data": {"text": null, "icon": "now text"}, "binaryData": {"icon": null}});
    let files = world.patch(CONFIG_MAP, "files", moved);
    for (api, old) in [&a, &b].into_iter().zip(&before) {
        for (source, old) in [&token, &files].into_iter().zip(old) {
            let mirror = wait_for_mirror(api, name_of(source), source);
            assert_eq!(mirror["metadata"]["uid"], old["metadata"]["uid"]);
            original::assert_recognises(&mirror, source, "True");
        }
    }
    original::assert_recognises(&wait_for_mirror(&a, "mine", &token), &token, "False");
    cluster.host.settle();
    let requests = world.audit().requests();
    let count = |verb: &str| requests.iter().filter(|it| it.verb == verb && !it.name.is_empty()).count();
    assert_eq!((count("patch"), count("get"), world.audit().writes().len()), (5, 0, 5), "{requests:#?}");

    // The sources were never written, so nothing of the plugin is left on them.
    cluster.host.stop();
    assert_eq!(world.get(SECRET, "token"), token);
    let token = world.patch(SECRET, "token", json!({"data": {"key": null, "new": "Mw=="}}));
    assert_eq!(original::update(&a, "token", &token, "True")["data"], json!({"new": "Mw=="}));
    for api in [&*world, &a] {
        api.delete(SECRET, "token");
        assert!(!api.exists(SECRET, "token"));
    }
}

#[test]
fn what_changed_while_the_host_was_down_is_caught_up() {
    let (mut cluster, [a, b]) = Cluster::with(["a", "b"]);
    let (world, data) = (cluster.world.clone(), json!({"data": {"key": "MQ=="}}));
    let names = ["deleted", "stripped", "not-allowed", "not-automatic", "narrowed", "retyped", "edited"];
    let sources = names.map(|name| world.create(&source(SECRET, name, json!({}), data.clone())));
    sources.iter().for_each(|source| drop(original::create(&b, source)));
    a.create(&mirror_of(&cluster.address("deleted"), SECRET, "mine", json!({})));
    cluster.host.start();
    sources.iter().for_each(|source| drop(wait_for_mirror(&a, name_of(source), source)));
    let mine = wait_for_mirror(&a, "mine", &sources[0]);
    cluster.host.stop();

    world.delete(SECRET, "deleted");
    world.patch(SECRET, "stripped", json!({"metadata": {"annotations": null}}));
    annotate(&world, SECRET, "not-allowed", json!({"reflection-allowed": "false"}));
    annotate(&world, SECRET, "not-automatic", json!({"reflection-auto-enabled": null}));
    annotate(&world, SECRET, "narrowed", json!({"reflection-allowed-namespaces": a.namespace()}));
    world.delete(SECRET, "retyped");
    let login = json!({"type": "kubernetes.io/basic-auth", "data": {"username": "MQ=="}});
    let retyped = world.create(&source(SECRET, "retyped", json!({}), login));
    let edited = world.patch(SECRET, "edited", json!({"data": {"key": "Mg=="}}));
    cluster.host.start();

    eventually_eq(|| a.names(SECRET), ["edited", "mine", "narrowed", "retyped"]);
    eventually_eq(|| b.names(SECRET), ["edited", "retyped"]);
    for api in [&a, &b] {
        wait_for_mirror(api, "edited", &edited);
        assert_eq!(wait_for_mirror(api, "retyped", &retyped)["type"], retyped["type"]);
    }
    a.wait_for_warning(SECRET, "mine", "SourceUnavailable");
    assert_eq!(a.get(SECRET, "mine"), mine);
}
