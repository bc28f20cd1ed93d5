//! The files in `tests/frozen/0.2`, which use what contract 1.1.0 added.

use tholepin_model::spec::{Plugin, Spec};

use super::frozen::CAPABILITIES;
use crate::harness::*;

const DIGESTS: [(&str, &str); 8] = [
    ("case.yaml", "c25526c81aecae8fba1629d6d99ae4cfe41b9c76246850abaa5c2b1a1f0f1f3e"),
    ("controller.wit", "57ab5c449737b4ce4bd233b1093f4adc7db94b25d2b5a607a71157b79f4e83bf"),
    ("janitor.wasm", "19e686eff19e1847aa1dc33b27a48eb3e435049dbc55b1210c4f1b75fdb10f50"),
    ("janitor.yaml", "c17efd71ecfa15518f6fa9ce6d10178cf34c6e6ebf0f9cbc184bb899bf00cd8e"),
    ("last-good.json", "ef92757d0d7443cf4d9851e59975997c86c26ec3162cff2edf7ab363e88eeaab"),
    ("recording.json", "aa1364103b8065f50315073fe07936d99a82c2c1cd8c32261973f9af33b30c7e"),
    ("script.wasm", "ddd391d0d9fab957a974b0366f6a75ee201cc90cef09b1e40a4857c5aaa7f26f"),
    ("script.yaml", "8d21d425d86048d2005639e5b24eca91375f0e4c3cafa4ef7e3aa665049050e6"),
];

#[test]
fn frozen_files_are_as_they_were_made() {
    CAPABILITIES.assert_digests(&DIGESTS);
}

#[test]
fn frozen_case_passes_and_the_frozen_recording_replays() {
    assert!(CAPABILITIES.run("test", "case.yaml", "--module", "script.wasm").contains("1 passed"));
    assert!(
        CAPABILITIES
            .run("replay", "recording.json", "--module", "script.wasm")
            .contains("identical to the recorded one")
    );
}

#[test]
fn frozen_plugin_file_and_its_last_good_version_are_read_whole() {
    let roles = CAPABILITIES.run("rbac", "script.wasm", "--config", "script.yaml");
    assert!(
        ["serviceaccounts/token", "pods/eviction", "pods/log", "bind"]
            .iter()
            .all(|rule| roles.contains(rule)),
        "{roles}"
    );

    let plugin = Plugin::parse_file(&CAPABILITIES.read("script.yaml"), "script").unwrap().remove(0);
    let mut record: Value = serde_json::from_slice(&CAPABILITIES.read("last-good.json")).unwrap();
    assert_eq!(serde_json::from_value::<Spec>(record["spec"].take()).unwrap(), plugin.spec);
    assert_eq!(plugin.spec.endpoints["hooks"].allow.len(), 2);
}

#[test]
fn frozen_janitor_runs_under_its_frozen_plugin_file() {
    let world = World::new();
    let due = json!({"metadata": {"annotations": {"janitor/expires": "2020-01-01"}}});
    world.create_all([CONFIG_MAP, SECRET].map(|kind| kind.object("due", due.clone())));
    let mut host = world.host();
    for name in ["janitor.wasm", "janitor.yaml"] {
        host.plugins.put(name, CAPABILITIES.read(name));
    }

    host.start();

    world.wait_until_gone(CONFIG_MAP, "due");
    host.settle();
    assert!(world.exists(SECRET, "due"));
}
