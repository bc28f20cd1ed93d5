//! Certificates, indexes, pull secrets and token services, as the kubelet handles them.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::registry_server::{PASSWORD, Registry};
use super::*;
use crate::daemon::tunnels::TlsFront;

fn add_mirror(world: &World, module: Value) -> String {
    let (name, mut spec) = (world.unique("mirror"), mirror("t"));
    spec["module"] = module;
    world.create(&plugin(&name, world.namespace(), spec));
    name
}

fn without_system_roots(host: Host) -> Host {
    let nothing = host.file("no-certificates/bundle.pem", "");
    host.env("SSL_CERT_DIR", nothing.parent().unwrap()).env("SSL_CERT_FILE", &nothing)
}

#[test]
fn registrys_self_signed_certificate_works_as_its_ca_on_a_system_without_ca_certificates() {
    let world = world();
    let registry = Registry::start(&world, false);
    registry.push(&Module::script(), "1");
    let front = TlsFront::before(&registry.address);
    let _host = leading(without_system_roots(trusting_host(&world)));
    let oci = format!("127.0.0.1:{}/team/plugin:1", front.port);
    let set_ca = |name: &str, pem: &str| {
        world.patch(PLUGIN, name, json!({"spec": {"module": {"ca": {"value": pem}}}}))
    };

    let for_another_name = front.serve_self_signed("registry.example");
    let name = add_mirror(&world, json!({"oci": oci, "ca": {"value": for_another_name}}));
    wait_for_reason(&world, &name, "NotLoaded", "not valid for name");

    let of_another_server = front.serve_self_signed("127.0.0.1");
    let own = front.serve_self_signed("127.0.0.1");
    set_ca(&name, &of_another_server);
    wait_for_reason(&world, &name, "NotLoaded", "set spec.module.ca");

    set_ca(&name, &own);
    wait_until_running(&world, &name);
}

#[test]
fn endpoints_self_signed_certificate_works_as_its_ca_on_a_system_without_ca_certificates() {
    let (world, endpoint) = (World::new(), Endpoint::ok());
    let front = TlsFront::before(endpoint.url());
    let mut spec = calling(&format!("https://127.0.0.1:{}", front.port), json!([]));
    spec["endpoints"]["gate"]["ca"] = json!({"value": front.serve_self_signed("127.0.0.1")});
    let mut host = without_system_roots(world.host());
    host.add("caller", &Module::script(), spec);
    host.start();

    world.create(&thing("a", json!({})));

    endpoint.wait_for_requests(1);
}

#[test]
fn index_is_followed_to_its_wasm_manifest_and_pinned_by_its_own_digest() {
    let world = world();
    let (registry, _host) = (Registry::start(&world, false), leading(trusting_host(&world)));
    registry.push(&Module::script(), "module");
    registry.oras(&["push", &registry.reference("other"), "ca.crt"]);
    let entry = |tag: &str, os: &str, architecture: &str| {
        let descriptor = registry.oras(&["manifest", "fetch", "--descriptor", &registry.reference(tag)]);
        let mut entry: Value = serde_json::from_str(&descriptor).unwrap();
        entry["platform"] = json!({"os": os, "architecture": architecture});
        entry
    };
    let manifests = [entry("other", "linux", "amd64"), entry("module", "wasip2", "wasm")];
    let index = json!({"schemaVersion": 2, "mediaType": "application/vnd.oci.image.index.v1+json", "manifests": manifests});
    registry.write("index.json", index.to_string());
    registry.oras(&["manifest", "push", &registry.reference("index"), "index.json"]);

    let name = add_mirror(&world, json!({"oci": registry.reference("index"), "plainHttp": true}));

    let status = &wait_until_running(&world, &name)["status"];
    assert_eq!(status["digest"], Module::script().digest());
    let pin = status["lastGood"]["pin"]["reference"].as_str().unwrap();
    assert_has(pin, &[Module::from_bytes(index.to_string()).digest()]);
}

#[test]
fn pull_secrets_keys_may_have_a_path_or_a_glob_and_each_that_matches_is_tried() {
    let world = world();
    let (registry, _host) = (Registry::start(&world, true), leading(trusting_host(&world)));
    registry.push(&Module::script(), "1");
    let login = |password: &str| json!({"username": "team", "password": password});
    let (address, glob) = (&registry.address, registry.address.replace("127.0.0", "127.*.*"));
    let auths = json!({format!("{address}/team/plugin"): login("wrong-horse"), format!("{glob}/team"): login(PASSWORD)});
    world.create(
        &SECRET.object(
            "login",
            json!({"stringData": {".dockerconfigjson": json!({"auths": auths}).to_string()}}),
        ),
    );
    let (secret, ca) = (
        json!({"namespace": world.namespace(), "name": "login"}),
        json!({"value": world.plane().ca_certificate()}),
    );

    let name = add_mirror(&world, json!({"oci": registry.reference("1"), "pullSecret": secret, "ca": ca}));

    wait_until_running(&world, &name);
}

#[test]
fn login_is_exchanged_for_a_token_where_the_registry_names_a_token_service() {
    let (world, module) = (world(), Module::script());
    let basic = format!("Basic {}", BASE64_STANDARD.encode(format!("team:{PASSWORD}")));
    let tokens = Endpoint::new(move |request| {
        let known = request.headers().get("authorization").is_some_and(|value| *value == basic);
        let body = json!({"access_token": "granted"}).to_string();
        http::Response::builder().status(if known { 200 } else { 401 }).body(body).unwrap()
    });
    let storage = Registry::start(&world, false);
    storage.push(&module, "1");
    // Hosted registries redirect downloads in the same way.
    let (challenge, blobs) =
        (format!("Bearer realm=\"{}/token\",service=\"test\"", tokens.url()), storage.address.clone());
    let front = Endpoint::new(move |request| {
        let reply =
            match request.headers().get("authorization").is_some_and(|value| value == "Bearer granted") {
                true => http::Response::builder()
                    .status(307)
                    .header("location", format!("http://{blobs}{}", request.uri())),
                false => http::Response::builder().status(401).header("www-authenticate", &challenge),
            };
        reply.body(String::new()).unwrap()
    });
    let address = front.url().trim_start_matches("http://");
    let config = json!({"auths": {address: {"username": "team", "password": PASSWORD}}}).to_string();
    world.create(&SECRET.object("login", json!({"stringData": {".dockerconfigjson": config}})));
    let _host = leading(trusting_host(&world));

    let secret = json!({"namespace": world.namespace(), "name": "login"});
    let name = add_mirror(
        &world,
        json!({"oci": format!("{address}/team/plugin:1"), "plainHttp": true, "pullSecret": secret}),
    );

    wait_until_running(&world, &name);
    assert_has(
        &tokens.requests()[0].uri().to_string(),
        &["scope=repository%3Ateam%2Fplugin%3Apull", "service=test"],
    );
}
