//! The files in `tests/frozen/0.5`: a plugin with projections, its state after a rollback, and a tenant's plugin.
//! Their module is the script plugin of 0.2.

use tholepin_devkit::disk;

use super::frozen::{CAPABILITIES, PLATFORM};
use crate::harness::*;

const DIGESTS: [(&str, &str); 4] = [
    ("history.json", "5ef0dacf3a524184fa68d35b45a3348c25922418533863ed804be12228caa944"),
    ("last-good.json", "bab69bf64572a9425aaa17ade08a0d3b6d059e2d588268c769dd759f0d58bb01"),
    ("mirror.yaml", "51dec7d196b86a8f906ffc87763a728f349da954d4ed86eb02df15c7e2258bec"),
    ("tenant.yaml", "fa0602f04235258eefb4213746c4161b1ba7429193e7e9e8ab6a33a98e31867e"),
];

#[test]
fn frozen_files_are_as_they_were_made() {
    PLATFORM.assert_digests(&DIGESTS);
}

#[test]
fn frozen_rollback_holds_and_its_projection_applies() {
    let (world, module) = (World::new(), Module::from_bytes(CAPABILITIES.read("script.wasm")));
    let mut host = world.host();
    host.plugins.put("script.module", CAPABILITIES.read("script.wasm"));
    host.plugins.put("mirror.yaml", PLATFORM.read("mirror.yaml"));
    let kept = format!("modules/{}.wasm", module.digest().trim_start_matches("sha256:"));
    for (place, contents) in [
        ("history/mirror.json", PLATFORM.read("history.json")),
        ("plugins/mirror.json", PLATFORM.read("last-good.json")),
        (&kept, CAPABILITIES.read("script.wasm")),
    ] {
        disk::write(&host.state_dir().join(place), contents).unwrap();
    }

    host.spawn();
    world.create(&thing("a", json!({"size": 1, "colour": "red"})));

    world.wait_for_field(CONFIG_MAP, "copy", "/data", json!({"tag": "first", "spec": r#"is {"size":1}"#}));
    eventually("the state", || host.probe("/status").1.contains("RolledBack"));
}

#[test]
fn frozen_tenant_plugin_is_read() {
    let (tenant, module) = (PLATFORM.path_of("tenant.yaml"), CAPABILITIES.path_of("script.wasm"));
    let output = tholepin().arg("rbac").arg(module).arg("--config").arg(tenant).output().unwrap();
    let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(output.status.success() && printed.contains("namespace: team"), "{printed}");
    assert!(printed.contains("kind: RoleBinding") && !printed.contains("ClusterRole"), "{printed}");
}
