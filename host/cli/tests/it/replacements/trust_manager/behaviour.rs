//! What the plugin does, without the original.

use base64::prelude::{BASE64_STANDARD, Engine};
use parking_lot::{Mutex, MutexGuard};

use super::bundles::*;
use crate::harness::*;

/// Every host sees every Bundle of a control plane, so these tests take turns, and each starts with none.
fn take_turn() -> (MutexGuard<'static, ()>, World) {
    static TURN: Mutex<()> = Mutex::new(());
    Module::path_of(PLUGIN);
    let (turn, world) = (TURN.lock(), World::for_webhooks());
    world.install_crd(&minimal_crd());
    world.names(BUNDLE).iter().for_each(|name| world.delete(BUNDLE, name));
    if world.exists(VALIDATING, "tholepin-trust-manager") {
        world.delete(VALIDATING, "tholepin-trust-manager");
    }
    world.wait_for_dry_run(&circular_bundle(), |reply| reply.code == 201);
    (turn, world)
}

/// A namespace that [`selector`] selects.
fn team(world: &World, suffix: &str) -> Api {
    let name = world.unique(suffix);
    world.create(&NAMESPACE.object(&name, json!({"metadata": {"labels": {"trust": world.namespace()}}})));
    world.within(&name)
}

fn selector(world: &World) -> Value {
    json!({"matchLabels": {"trust": world.namespace()}})
}

fn leave(world: &World, team: &Api) {
    world.patch(NAMESPACE, team.namespace(), json!({"metadata": {"labels": {"trust": null}}}));
}

#[test]
fn targets_follow_their_sources_and_namespaces_and_outlast_a_bad_source() {
    let (_turn, world) = take_turn();
    let (a, b, name) = (team(&world, "a"), team(&world, "b"), &world.unique("roots"));
    let [one, two, three, four] = &["one", "two", "three", "four"].map(ca);
    world.create(&config_map("first", json!({"ca.crt": format!("# One\n{one}\n{one}")})));
    let labelled = json!({"metadata": {"labels": {"ca": "yes"}}, "stringData": {"x": two, "y": one}});
    world.create(&SECRET.object("second", labelled));
    b.create(&config_map(name, json!({"theirs": "stays"})));
    let sources = json!([
        {"configMap": {"name": "first", "key": "ca.crt"}},
        {"secret": {"selector": {"matchLabels": {"ca": "yes"}}, "includeAllKeys": true}},
        {"inLine": three},
    ]);
    let template = json!({"key": "ca.crt", "metadata": {"labels": {"team": "all"}}});
    let target =
        json!({"configMap": template, "secret": {"key": "ca.crt"}, "namespaceSelector": selector(&world)});
    let uid = world.create(&bundle(name, sources, target))["metadata"]["uid"].take();
    let mut host = start(&world, world.host(), json!({"secretTargetsEnabled": true}));

    wait_for_reason(&world, name, "Synced");
    let (made, pem) = (a.get(CONFIG_MAP, name), joined(&[one, two, three]));
    assert_eq!(made["data"], json!({"ca.crt": pem}));
    assert_eq!(made["metadata"]["labels"], json!({LABEL: name, "team": "all"}));
    assert_eq!(made["metadata"]["ownerReferences"][0]["uid"], uid);
    assert_eq!(a.field(SECRET, name, "/data"), json!({"ca.crt": BASE64_STANDARD.encode(&pem)}));
    assert_eq!(b.field(CONFIG_MAP, name, "/data"), json!({"ca.crt": pem, "theirs": "stays"}));

    a.patch(CONFIG_MAP, name, json!({"data": {"ca.crt": "edited"}}));
    a.wait_for_field(CONFIG_MAP, name, "/data/ca.crt", pem.as_str());
    host.settle();

    let audit = world.audit_from_now();
    world.delete(CONFIG_MAP, "first");
    assert!(wait_for_reason(&world, name, "SourceNotFound").contains("/first does not exist"));
    let key = rcgen::KeyPair::generate().unwrap().serialize_pem();
    world.create(&config_map("first", json!({"ca.crt": format!("{four}{key}")})));
    assert!(wait_for_reason(&world, name, "SourceBuildError").contains("block 2 is not a CERTIFICATE"));
    assert_eq!(audit.writes_to("configmaps").len() + audit.writes_to("secrets").len(), 0);

    world.patch(CONFIG_MAP, "first", json!({"data": {"ca.crt": four}}));
    wait_for_reason(&world, name, "Synced");
    assert_eq!(a.field(CONFIG_MAP, name, "/data/ca.crt"), joined(&[one, two, three, four]));
    world.patch(BUNDLE, name, json!({"spec": {"target": {"configMap": {"key": "renamed"}}}}));
    a.wait_for_field(CONFIG_MAP, name, "/data", json!({"renamed": joined(&[one, two, three, four])}));

    host.settle();
    let audit = world.audit_from_now();
    host.restart();
    host.settle();
    assert_eq!(audit.writes_to("configmaps").len() + audit.writes_to("secrets").len(), 0);

    [&a, &b].into_iter().for_each(|team| leave(&world, team));
    a.wait_until_gone(CONFIG_MAP, name);
    b.wait_until_gone(SECRET, name);
    b.wait_for_field(CONFIG_MAP, name, "/data", json!({"theirs": "stays"}));
    host.assert_at_rest(BUNDLE, name);
    assert!(!host.log().contains(key.lines().nth(1).unwrap()));
}

#[test]
fn default_cas_and_keystores_go_out_in_batches_with_one_request_for_each_target() {
    let (_turn, world) = take_turn();
    let teams: Vec<Api> = (0..10).map(|number| team(&world, &number.to_string())).collect();
    let name = &world.unique("public");
    let pkcs12 = json!({"key": "ca.p12", "password": "sesame", "profile": "Modern2023"});
    let target = json!({
        "configMap": {"key": "ca.crt"}, "namespaceSelector": selector(&world),
        "additionalFormats": {"jks": {"key": "ca.jks"}, "pkcs12": pkcs12},
    });
    world.create(&bundle(name, json!([{"useDefaultCAs": true}]), target));
    let host = start(&world, world.host(), json!({}));

    wait_for_reason(&world, name, "Synced");
    let (first, last) = (teams[0].get(CONFIG_MAP, name), teams[9].get(CONFIG_MAP, name));
    assert!(first["data"]["ca.crt"].as_str().unwrap().matches("-----BEGIN").count() > 80);
    assert!(first["binaryData"]["ca.jks"].is_string() && first["binaryData"]["ca.p12"].is_string());
    assert!(first["binaryData"] == last["binaryData"], "two calls have made different keystores");
    let version = world.field(BUNDLE, name, "/status/defaultCAVersion");
    assert!(version.as_str().unwrap().starts_with("tholepin-mozilla-"));

    world.patch(BUNDLE, name, json!({"spec": {"sources": [{"inLine": ca("private")}]}}));
    wait_for_reason(&world, name, "Synced");
    assert_eq!(world.field(BUNDLE, name, "/status/defaultCAVersion"), Value::Null);
    host.assert_at_rest(BUNDLE, name);
    assert_eq!(world.audit().writes_to("configmaps").len(), 2 * teams.len());
    assert_eq!(world.audit().with_verb("get", "configmaps").len(), 0);
}

#[test]
fn webhook_refuses_a_bad_bundle_and_a_refused_target_holds_up_no_other() {
    let (_turn, world) = take_turn();
    let (frozen, open, name) = (team(&world, "a"), team(&world, "b"), &world.unique("roots"));
    frozen.create(&CONFIG_MAP.object(name, json!({"immutable": true, "data": {"theirs": "stays"}})));
    let _host = start(&world, world.host().serving_webhooks(), json!({}));

    let reply = world.wait_for_dry_run(&circular_bundle(), |reply| reply.code == 422);
    assert!(reply.message().contains("spec.sources[0].configMap"), "{}", reply.text);

    let target = json!({"configMap": {"key": "ca.crt"}, "namespaceSelector": selector(&world)});
    world.create(&bundle(name, json!([{"inLine": ca("one")}]), target));
    assert!(wait_for_reason(&world, name, "WriteFailed").contains(frozen.namespace()));
    open.wait_for(CONFIG_MAP, name);
    frozen.delete(CONFIG_MAP, name);
    wait_for_reason(&world, name, "Synced");
}
