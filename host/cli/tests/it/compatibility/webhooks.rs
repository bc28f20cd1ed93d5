//! The files in `tests/frozen/0.3`, which use webhooks. The keys in `webhooks.json` were made for this test
//! alone, and protect nothing.

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::tls::TlsInfo;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

use super::frozen::WEBHOOKS;
use crate::harness::*;

const DIGESTS: [(&str, &str); 6] = [
    ("case.yaml", "aaae6cb58f54c1e25c81c594222eefda4831ea8b13a145be6cf4926a1e72cd6b"),
    ("controller.wit", "f618c6e0d020005117159a141746bc074ba6fa5d7e2b7bb89ea8c7da93f5f13a"),
    ("gadgets.wasm", "c8a308b831e2561831e3e17993032a60d983a10712a4b78cbd5b58bc2e085138"),
    ("gadgets.yaml", "d1e1106c182b0f34b9a0f685c851f32c89e8d04e68277afa978c6e4e3039baa2"),
    ("recording.json", "cab9a0d0a021b4292eefb186566b5b6d46bb5fde8d59fdf3d662216dc22d2732"),
    ("webhooks.json", "97bd321461601bf036c73f92bec3d04fa5b910a8026dcaef8f8f953f4887095c"),
];

const V1: Kind = Kind::known("frozen.tholepin.dev/v1", "Gadget");
const V2: Kind = Kind::known("frozen.tholepin.dev/v2", "Gadget");

#[test]
fn frozen_files_are_as_they_were_made() {
    WEBHOOKS.assert_digests(&DIGESTS);
}

#[test]
fn frozen_cases_pass_and_the_frozen_denial_replays() {
    assert!(WEBHOOKS.run("test", "case.yaml", "--module", "gadgets.wasm").contains("3 passed"));
    let text = WEBHOOKS.run("replay", "recording.json", "--module", "gadgets.wasm");
    assert!(text.contains("cannot go from grey to red") && text.contains("The replay is exact."), "{text}");
}

#[test]
fn frozen_certificates_are_used_and_the_frozen_plugin_judges_and_converts() {
    let world = World::for_webhooks();
    let mut host = world.host().serving_webhooks().flag("--webhook-cert-validity", "876000h");
    for name in ["gadgets.wasm", "gadgets.yaml"] {
        host.plugins.put(name, WEBHOOKS.read(name));
    }
    let state = host.state_dir().join("webhooks.json");
    tholepin_devkit::disk::write(&state, WEBHOOKS.read("webhooks.json")).unwrap();
    let chain: Value = serde_json::from_slice(&WEBHOOKS.read("webhooks.json")).unwrap();
    let pem = |part: &str| chain[part]["certificate"].as_str().unwrap().as_bytes();

    host.start();

    let registered = &world.wait_for(VALIDATING, "tholepin-gadgets")["webhooks"][0];
    assert_eq!(registered["timeoutSeconds"], 29);
    assert_eq!(registered["clientConfig"]["caBundle"], BASE64_STANDARD.encode(pem("ca")));
    // The certificate is compared and not verified, which would depend on the machine's clock.
    let client = reqwest::blocking::Client::builder().tls_danger_accept_invalid_certs(true).tls_info(true);
    let client = client.no_proxy().timeout(patience()).build().unwrap();
    let reply = client.get(format!("https://{}", host.webhook_address())).send().unwrap();
    let served = reply.extensions().get::<TlsInfo>().and_then(TlsInfo::peer_certificate);
    assert_eq!(served.unwrap(), &*CertificateDer::from_pem_slice(pem("serving")).unwrap());
    assert!(
        std::fs::read(&state).unwrap() == WEBHOOKS.read("webhooks.json"),
        "the host has replaced the file"
    );

    host.kill();
    std::fs::remove_file(state).unwrap();
    world.create(&config_map("rules", json!({"banned": "red"})));
    host.start();

    let lamp = |spec: Value| V2.object("lamp", json!({"spec": spec}));
    world.wait_for_dry_run(&lamp(json!({"length": 3, "colour": "red"})), |reply| reply.code == 422);
    world.wait_for_dry_run(&lamp(json!({"length": 3})), |reply| reply.body["spec"]["colour"] == "grey");
    world.create(&lamp(json!({"length": 3})));
    assert_eq!(world.field(V1, "lamp", "/spec"), json!({"size": 3, "colour": "grey"}));
}
