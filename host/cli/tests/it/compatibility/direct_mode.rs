//! The files in `tests/frozen/0.4`, which use direct mode.

use super::frozen::DIRECT_MODE;
use crate::harness::*;

const DIGESTS: [(&str, &str); 5] = [
    ("controller.wit", "19ca07b795cef74826c09064dd80812fb6d244dd10ea44a5db271ffde509b553"),
    ("notes.wasm", "28d48cb88be406c957aab4e135de6962d802964ebbec4226a50ca959694e4d9f"),
    ("notes.yaml", "c50af54e42009961bea03815094459a718c1e4be25aae56d8fbf8dc2c8dcc59b"),
    ("plugin.crd.yaml", "f9386ed40f40bb9c94da32ad712a81ff9532ce008cb813287e4acdf606156ed7"),
    ("recording.json", "27929b785910db779e0dee0d3f98d5b5804dfc7ac693f3deb66bf9d7777936e6"),
];

#[test]
fn frozen_files_are_as_they_were_made() {
    DIRECT_MODE.assert_digests(&DIGESTS);
}

#[test]
fn frozen_recording_replays_its_requests() {
    let text = DIRECT_MODE.run("replay", "recording.json", "--module", "notes.wasm");
    assert!(text.contains("subresource: status") && text.contains("The replay is exact."), "{text}");
}

#[test]
fn frozen_plugin_writes_and_routes() {
    let world = World::new();
    let mut host = world.host();
    for name in ["notes.wasm", "notes.yaml"] {
        host.plugins.put(name, DIRECT_MODE.read(name));
    }
    host.start();
    world.create(&thing("a", json!({})));
    let noted = || {
        let uid = world.wait_for(CONFIG_MAP, "note")["metadata"]["uid"].clone();
        world.wait_for_field(THING, "a", "/status/note", uid);
        host.settle();
    };
    noted();

    world.delete(CONFIG_MAP, "note");

    noted();
    assert_eq!(world.field(CONFIG_MAP, "note", "/data/in"), "configmaps");
    eventually("its event", || {
        world.events(CONFIG_MAP, "note").iter().any(|event| event["reason"] == "Noted")
    });
}
