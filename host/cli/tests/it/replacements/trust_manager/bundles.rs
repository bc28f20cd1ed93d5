//! Bundles, certificates and hosts for the tests of `trust-manager`.

use base64::prelude::{BASE64_STANDARD, Engine};
use rcgen::{BasicConstraints, CertificateParams, DistinguishedName, DnType, IsCa, KeyPair};
use sha2::{Digest, Sha256};

use crate::harness::*;

pub const PLUGIN: &str = "trust-manager";
pub const BUNDLE: Kind = Kind::known("trust.cert-manager.io/v1alpha1", "Bundle");
pub const LABEL: &str = "trust.cert-manager.io/bundle";

/// As strict about the status as the original's CRD is.
pub fn minimal_crd() -> Value {
    let open = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let status = json!({"type": "object", "properties": {
        "conditions": {"type": "array", "items": open}, "defaultCAVersion": {"type": "string"},
    }});
    let mut crd = BUNDLE.crd();
    crd["spec"]["scope"] = "Cluster".into();
    crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"] =
        json!({"type": "object", "properties": {"spec": open, "status": status}});
    crd
}

/// The spec in the plugin's own `Plugin` file, with this config. The default trust namespace is the world's.
fn spec(world: &World, mut config: Value) -> Value {
    let file = std::fs::read_to_string(repository().join("plugins/trust-manager/plugin.yaml")).unwrap();
    let mut spec = serde_saphyr::from_str::<Value>(&file).unwrap()["spec"].take();
    config.as_object_mut().unwrap().entry("trustNamespace").or_insert(world.namespace().into());
    let patch = json!({
        "module": null, "serviceAccount": null, "config": config,
        "limits": {"timeout": "5m"}, "webhooks": {"timeoutSeconds": 30},
    });
    json_patch::merge(&mut spec, &patch);
    spec
}

/// Starts `host` with the plugin, for the whole cluster.
pub fn start(world: &World, host: Host, config: Value) -> Host {
    let mut host = host.without("--namespace");
    host.add(PLUGIN, &Module::named(PLUGIN), spec(world, config));
    host.start();
    host
}

pub fn bundle(name: &str, sources: Value, target: Value) -> Value {
    BUNDLE.object(name, json!({"spec": {"sources": sources, "target": target}}))
}

/// A Bundle that only a webhook refuses, since its source is also its target.
pub fn circular_bundle() -> Value {
    let source = json!([{"configMap": {"name": "circle", "key": "ca.crt"}}]);
    bundle("circle", source, json!({"configMap": {"key": "ca.crt"}}))
}

/// Waits until the condition is about the Bundle's current spec and has this reason. Gives its message.
#[track_caller]
pub fn wait_for_reason(api: &Api, name: &str, reason: &str) -> String {
    eventually(&format!("Bundle {name} to be {reason}"), || {
        let bundle = api.get(BUNDLE, name);
        let synced = condition(&bundle, "Synced");
        let fits = synced["reason"] == reason
            && (synced["status"] == "True") == (reason == "Synced")
            && synced["observedGeneration"] == bundle["metadata"]["generation"];
        if fits { Ok(synced["message"].as_str().unwrap().to_owned()) } else { Err(synced) }
    })
}

/// The ConfigMaps or Secrets that match a label selector, in every namespace.
pub fn targets(api: &Api, kind: Kind, selector: &str) -> Vec<Value> {
    let query =
        form_urlencoded::Serializer::new(String::new()).append_pair("labelSelector", selector).finish();
    let mut list = api.send("GET", &format!("/api/v1/{}?{query}", kind.plural()), None).unwrap();
    serde_json::from_value(list["items"].take()).unwrap()
}

pub fn ca(name: &str) -> String {
    certificate(&[(DnType::CommonName, name)], |_| ())
}

/// A self-signed CA, unless `change` makes it something else.
pub fn certificate(subject: &[(DnType, &str)], change: impl FnOnce(&mut CertificateParams)) -> String {
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.distinguished_name = DistinguishedName::new();
    subject.iter().for_each(|(attribute, value)| params.distinguished_name.push(attribute.clone(), *value));
    change(&mut params);
    params.self_signed(&KeyPair::generate().unwrap()).unwrap().pem()
}

/// What a target holds for these certificates: their text, in the order of their fingerprints.
pub fn joined(certificates: &[&str]) -> String {
    let mut certificates = certificates.to_vec();
    certificates.sort_by_key(|pem| {
        let body: String = pem.lines().filter(|line| !line.starts_with('-')).collect();
        Sha256::digest(BASE64_STANDARD.decode(body).unwrap())
    });
    certificates.concat().trim_end().to_owned()
}
