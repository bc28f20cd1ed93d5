//! What users keep must go on working. The files in `tests/frozen/0.1` were made for that version and are
//! never made again: if a test here fails, mend the host. A new version's files go beside them.

mod capabilities;
mod direct_mode;
pub mod frozen;
mod platform;
mod webhooks;
mod wit;

use self::frozen::FIRST;
use crate::harness::*;

const DIGESTS: [(&str, &str); 6] = [
    ("app-service.wasm", "73f54afefad593fc0c52768a906549ea36ae0cda0b3c97bcaf285f3ecd102fc6"),
    ("app-service.yaml", "65b64e417ea5ec2ad6533a3d33256136fe7e6c455db0912336ac186100a5b515"),
    ("case.yaml", "918043ab7ab926653576c7f2ff7017a507c3332c0f9ba8c98b1a0f694a1d1a2e"),
    ("controller.wit", "2b40326f7abb9dd96ea41e8c8feafc889c574f47ae5c549a068068532494cc00"),
    ("last-good.json", "5717f7d5f9156539cb8b3ab14c881509205296821b2771e3eb297f3545fdce6c"),
    ("recording.json", "0ca610484c7421e5b9dee624766309614258253e88fe86e99b772e1a43e5c591"),
];

/// Shows that the frozen module runs with the frozen spec, which has a group and a prefix of its own.
#[track_caller]
fn assert_runs(world: &World) {
    let kind = world.wait_for_crd("appservices.frozen.tholepin.dev");
    world.create(&kind.with(app_service("shop", "web", 2)));
    world.wait_for_field(DEPLOYMENT, "old-web", "/spec/replicas", 2);
    world.wait_for_condition(kind, "shop", "Ready", "False");
}

#[test]
fn frozen_files_are_as_they_were_made() {
    FIRST.assert_digests(&DIGESTS);
}

#[test]
fn frozen_case_passes() {
    assert!(FIRST.run("test", "case.yaml", "--module", "app-service.wasm").contains("2 passed"));
}

#[test]
fn frozen_recording_replays_exactly() {
    let text = FIRST.run("replay", "recording.json", "--module", "app-service.wasm");
    assert!(
        text.contains("identical to the recorded one") && text.contains("The replay is exact."),
        "{text}"
    );
}

#[test]
fn frozen_module_runs_under_its_frozen_plugin_file() {
    let world = World::new();
    let mut host = world.host();
    for name in ["app-service.wasm", "app-service.yaml"] {
        host.plugins.put(name, FIRST.read(name));
    }

    host.start();

    assert_runs(&world);
}

#[test]
fn frozen_last_good_version_runs_while_its_plugin_file_is_broken() {
    let world = World::new();
    let mut host = world.host();
    let module = format!("modules/{}.wasm", DIGESTS[0].1);
    for (name, place) in [("last-good.json", "plugins/app-service.json"), ("app-service.wasm", &module)] {
        tholepin_devkit::disk::write(&host.state_dir().join(place), FIRST.read(name)).unwrap();
    }
    host.plugins.put("app-service.yaml", "spec: [");

    host.spawn();

    assert_runs(&world);
}
