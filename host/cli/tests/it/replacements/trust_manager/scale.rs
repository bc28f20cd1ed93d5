//! Large Bundles and many namespaces, within the default limits of a call's memory, reads and plan.

use std::time::Duration;

use super::bundles::*;
use crate::harness::*;

/// Sends a Bundle to this many new namespaces, and checks that each target costs one request.
fn distribute(namespaces: usize, sources: Value, formats: Value) {
    let world = World::private();
    world.install_crd(&minimal_crd());
    let labels = json!({"metadata": {"labels": {"team": "yes"}}});
    world.create_all(
        (0..namespaces).map(|number| NAMESPACE.object(&format!("team-{number}"), labels.clone())),
    );
    let selector = json!({"matchLabels": {"team": "yes"}});
    let target =
        json!({"configMap": {"key": "ca.crt"}, "additionalFormats": formats, "namespaceSelector": selector});
    world.create(&bundle("roots", sources, target));
    let host = start(&world, world.host(), json!({}));

    eventually_within(Duration::from_secs(3600), "the Bundle's condition", || {
        condition(&world.get(BUNDLE, "roots"), "Synced").is_object()
    });

    wait_for_reason(&world, "roots", "Synced");
    host.assert_at_rest(BUNDLE, "roots");
    assert_eq!(world.audit().creates("configmaps").len(), namespaces);
    assert_eq!(world.audit().writes_to("configmaps").len(), namespaces);
    assert_eq!(world.audit().with_verb("get", "configmaps").len(), 0);
    assert_eq!(world.warnings(), Vec::<Value>::new());
}

/// The built-in roots, and enough others to make over 150.
fn many_cas() -> Value {
    let private: String = (0..50).map(|number| ca(&format!("private {number}"))).collect();
    json!([{"useDefaultCAs": true}, {"inLine": private}])
}

#[test]
#[ignore = "long"]
fn bundle_of_150_cas_with_keystores_reaches_200_namespaces() {
    distribute(200, many_cas(), json!({"jks": {"key": "ca.jks"}, "pkcs12": {"key": "ca.p12"}}));
}

#[test]
#[ignore = "long"]
fn bundle_of_150_cas_reaches_2000_namespaces() {
    distribute(2000, many_cas(), json!({}));
}
