//! The plugins of `docs/guide.md` and `docs/migrating.md`, run with the settings that those pages show.

use std::sync::atomic::{AtomicBool, Ordering};

use crate::harness::*;

/// The blocks of code in this language on a page.
pub fn blocks_of(page: &str, language: &str) -> Vec<String> {
    let text = std::fs::read_to_string(repository().join(format!("docs/{page}.md"))).unwrap();
    text.split("```")
        .filter_map(|block| Some(block.strip_prefix(language)?.strip_prefix('\n')?.into()))
        .collect()
}

/// The spec of the Plugin on this page.
pub fn spec_in(page: &str) -> Value {
    let plugin = blocks_of(page, "yaml").into_iter().find(|block| block.contains("kind: Plugin")).unwrap();
    serde_saphyr::from_str::<Value>(&plugin).unwrap()["spec"].take()
}

/// A DNS service with room for one record.
fn dns() -> Endpoint {
    let exists = AtomicBool::new(false);
    Endpoint::new(move |request| {
        let is_put = request.method() == "PUT";
        let existed = match request.method().as_str() {
            "GET" => exists.load(Ordering::SeqCst),
            _ => exists.swap(is_put, Ordering::SeqCst),
        };
        http::Response::builder()
            .status(if existed || is_put { 200 } else { 404 })
            .body(String::new())
            .unwrap()
    })
}

#[test]
fn guides_controller_does_what_the_guide_says() {
    follows_the_guide(&World::new(), &Module::named("guide"));
}

pub fn follows_the_guide(world: &World, module: &Module) {
    let (dns, website) = (dns(), Kind::known("example.com/v1", "Website"));
    let mut spec = spec_in("guide");
    spec["endpoints"]["dns"]["url"] = dns.url().into();
    let mut host = world.host().env("DNS_AUTHORIZATION", "Bearer open");
    host.add("website", module, spec);
    host.start();

    world.create(&website.object("shop", json!({"spec": {"content": "pages"}})));
    assert_eq!(world.wait_for_condition(website, "shop", "Ready", "False")["reason"], "NoContent");
    world.create(&config_map("pages", json!({"index.html": "Hello"})));
    world.wait_for_field(
        website,
        "shop",
        "/status/url",
        format!("http://shop.{}.example.org", world.namespace()),
    );
    let password = world.get(SECRET, "shop");

    world.patch(DEPLOYMENT, "shop", json!({"spec": {"replicas": 3}}));
    world.patch_status(
        DEPLOYMENT,
        "shop",
        json!({"replicas": 1, "readyReplicas": 1, "availableReplicas": 1}),
    );
    world.wait_for_condition(website, "shop", "Ready", "True");
    host.assert_at_rest(website, "shop");
    assert_eq!(world.field(DEPLOYMENT, "shop", "/spec/replicas"), 3);
    assert_eq!(world.get(SECRET, "shop"), password);

    world.delete(website, "shop");
    world.wait_until_gone(website, "shop");
    let writes: Vec<_> = dns.requests().into_iter().filter(|request| request.method() != "GET").collect();
    assert_eq!(writes.iter().map(|request| request.method().as_str()).collect::<Vec<_>>(), ["PUT", "DELETE"]);
    assert_eq!(writes[0].headers()["authorization"], "Bearer open");
}

#[test]
fn migration_recreates_nothing_and_finishes_the_old_operators_deletions() {
    let world = World::new();
    let cache = world.install_crd(&Kind::known("example.com/v1", "Cache").crd());
    let as_predecessor = |method, path: String, object: &Value| {
        world
            .send(method, &format!("{path}?fieldManager=manager"), Some(("application/json", object)))
            .unwrap()
    };
    let [mut parent, _] = ["live", "dying"].map(|name| {
        let metadata = json!({"finalizers": ["example.com/cache"]});
        world.create(&cache.object(name, json!({"metadata": metadata, "spec": {"size": 2}})))
    });
    parent["status"] = json!({"nodes": 2, "legacy": true});
    as_predecessor("PUT", world.path(cache, "live/status"), &parent);
    let mut child = deployment("live", 2);
    let owner = cache.with(json!({"name": "live", "uid": parent["metadata"]["uid"], "controller": true}));
    child["metadata"] = json!({"name": "live", "labels": {"legacy": "true"}, "ownerReferences": [owner]});
    child["spec"]["template"]["spec"]["containers"][0]["image"] = "memcached".into();
    let child = as_predecessor("POST", world.path(DEPLOYMENT, ""), &child);
    super::label(&world, DEPLOYMENT, "live", "team", "a");
    world.delete(cache, "dying");

    let host = world.run("cache", &Module::named("migrating"), spec_in("migrating"));

    world.wait_until_gone(cache, "dying");
    host.wait_for_log(json!({"message": "retiring 2 nodes"}));
    world.wait_for_field(cache, "live", "/status", json!({"nodes": 0, "observedGeneration": 1}));
    world.wait_for_field(DEPLOYMENT, "live", "/metadata/labels", json!({"team": "a"}));
    assert_eq!(world.field(cache, "live", "/metadata/finalizers"), json!(["tholepin.dev/cache"]));

    host.load("cache", &Module::named("migrating"), json!({}));
    host.assert_at_rest(cache, "live");
    let now = world.get(DEPLOYMENT, "live");
    assert_eq!((&now["metadata"]["uid"], &now["spec"]), (&child["metadata"]["uid"], &child["spec"]));
    assert_eq!(world.warnings(), [] as [Value; 0]);
}
