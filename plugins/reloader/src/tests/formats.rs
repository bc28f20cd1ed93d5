use tholepin_sdk::prelude::*;
use tholepin_sdk::testing::manifest;

use super::namespace::{AUTO, Namespace, deployment};
use crate::marks::variable_name;
use crate::source::{SourceKind, SourceName, sha1};

#[test]
fn variable_has_one_underscore_for_each_run_of_punctuation() {
    let name = |kind, name: &str| variable_name(&SourceName { kind, name: name.into() });
    assert_eq!(name(SourceKind::ConfigMap, "app--v2.conf"), "STAKATER_APP_V2_CONF_CONFIGMAP");
    assert_eq!(name(SourceKind::Secret, "db"), "STAKATER_DB_SECRET");
}

#[test]
fn hash_sorts_whole_pairs_and_decodes_only_a_secrets_values() {
    let config_map = json!({"data": {"a": "1", "a-b": "2"}, "binaryData": {"0": "/w=="}});
    let secret = json!({"data": {"a": "/w==", "a-b": ""}});
    for (kind, mut body, hashed) in
        [("ConfigMap", config_map, &b"0=/w==;a-b=2;a=1"[..]), ("Secret", secret, &b"a-b=;a=\xff"[..])]
    {
        let mut namespace = Namespace::new(json!({"reloadOnCreate": true}));
        let key = format!("{}.reloader.stakater.com/reload", kind.to_lowercase());
        namespace.put(deployment("web", json!({key: "s"}), &[]));
        namespace.settle();

        (body["apiVersion"], body["kind"], body["metadata"]) =
            ("v1".into(), kind.into(), json!({"name": "s"}));
        namespace.put(body);
        namespace.settle();

        let container = &namespace.objects["Deployment/web"]["spec"]["template"]["spec"]["containers"][0];
        assert_eq!(container["env"][0]["value"], sha1(hashed));
    }
}

#[test]
fn selectors_take_the_older_spellings() {
    let config = json!({"namespaceSelector": ["a:b", "c=*,d:*", "e in (f,g)"]});
    let manifest = manifest(crate::describe, config).unwrap();
    assert_eq!(manifest["controllers"][0]["for"]["labels"], "a=b,c,d,e in (f,g)");
}

#[test]
fn bad_config_is_refused_with_its_field() {
    for (config, words) in [
        (json!({"resourcesToIgnore": "pods"}), "resourcesToIgnore has \"pods\""),
        (json!({"resourcesToIgnore": "configMaps,secrets"}), "both"),
        (json!({"ignoredWorkloadTypes": ["deployments"]}), "only jobs and cronjobs"),
        (json!({"namespacesToIgnore": [1]}), "namespacesToIgnore"),
        (json!({"reloadStrategy": "restart"}), "env-vars"),
        (json!({"stateName": "State"}), "stateName"),
        (json!({"webhookUrl": "x"}), "webhookUrl"),
    ] {
        let message = manifest(crate::describe, config).unwrap_err().message;
        assert!(message.contains(words), "{message}");
    }
}

#[test]
fn state_of_three_thousand_workloads_fits_in_one_object() {
    let mut namespace = Namespace::new(json!({"resourcesToIgnore": "secrets"}));
    let names = ["checkout-settings", "checkout-features", "shared-ca-bundle"];
    names.iter().for_each(|name| namespace.set(name, "1"));
    namespace.put(deployment("checkout-service-api", json!({AUTO: "true"}), &names));
    namespace.settle();

    let state = namespace.objects["ConfigMap/tholepin-reloader"]["data"]["workloads.v1"].as_str().unwrap();
    assert!(state.len() * 3000 < 1 << 20, "{state}");
}
