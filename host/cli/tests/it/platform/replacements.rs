//! The chart's `replacements`: the plugins that it runs from the image, each with roles of its own.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use tholepin_devkit::originals;

use super::chart::{self, HOST_ACCOUNT, SYSTEM};
use super::*;

const NAMES: [&str; 3] = ["reloader", "reflector", "trust-manager"];
const BUNDLE: Kind = Kind::known("trust.cert-manager.io/v1alpha1", "Bundle");
const ALL_ON: &str = "replacements.reloader.enabled=true,replacements.reflector.enabled=true,replacements.trust-manager.enabled=true";

/// A cluster with the CRD of Bundles, and the chart with all three turned on.
static INSTALLED: LazyLock<World> = LazyLock::new(|| {
    let world = chart::installed(&["leaseDuration=10m", ALL_ON]);
    originals::apply_bundle_definition(world.plane()).unwrap();
    world
});

fn plugin_file(objects: &[Value], name: &str) -> Value {
    let files = objects.iter().find(|object| object["kind"] == "ConfigMap").unwrap();
    documents(files["data"][format!("{name}.yaml")].as_str().unwrap()).remove(0)
}

/// What objects say, whatever the order of their rules and however those are grouped.
fn meaning<'a>(objects: impl IntoIterator<Item = &'a Value>) -> BTreeSet<String> {
    let mut facts = BTreeSet::new();
    for mut object in objects.into_iter().cloned() {
        let labels = object["metadata"]["labels"].as_object_mut().unwrap();
        labels.retain(|label, _| !label.starts_with("app.kubernetes.io/"));
        let rules = object.as_object_mut().unwrap().remove("rules").unwrap_or(json!([]));
        object.sort_all_objects();
        facts.insert(object.to_string());
        let role = format!("{} {}", object["kind"], name_of(&object));
        for rule in rules.as_array().unwrap() {
            let each = |field: &str| rule[field].as_array().unwrap();
            for group in each("apiGroups") {
                for resource in each("resources") {
                    let fact = |verb| format!("{role}: {verb} {group} {resource} {}", rule["resourceNames"]);
                    facts.extend(each("verbs").iter().map(fact));
                }
            }
        }
    }
    facts
}

#[test]
fn each_has_the_spec_of_its_plugin_file_and_a_module_in_the_image() {
    let objects = chart::rendered(&[ALL_ON]);
    for name in NAMES {
        let text =
            std::fs::read_to_string(repository().join("plugins").join(name).join("plugin.yaml")).unwrap();
        let (mut own, charted) = (documents(&text).remove(0), plugin_file(&objects, name));
        let config = own["spec"].get("config").cloned().unwrap_or(json!({}));
        own["spec"]["config"] = config;
        own["spec"]["module"] = charted["spec"]["module"].clone();

        assert_eq!(charted, own);
        assert_eq!(
            chart::in_image(charted["spec"]["module"]["file"].as_str().unwrap()),
            Module::path_of(name)
        );
    }
}

#[test]
fn roles_are_those_that_rbac_prints_for_each_config() {
    let configs = [
        ("reloader", ""),
        ("reloader", "resourcesToIgnore={secrets}"),
        ("reloader", "resourcesToIgnore=configMaps"),
        ("reflector", ""),
        ("trust-manager", ""),
        ("trust-manager", "secretTargetsEnabled=true"),
    ];
    for (name, config) in configs {
        let values =
            [format!("replacements.{name}.enabled=true"), format!("replacements.{name}.config.{config}")];
        let values: Vec<&str> =
            values.iter().map(String::as_str).filter(|value| value.contains('=')).collect();
        let objects = chart::rendered(&values);

        let printed = meaning(&roles_for(&INSTALLED, name, &plugin_file(&objects, name), HOST_ACCOUNT));

        let charted = meaning(
            objects.iter().filter(|object| object["metadata"]["labels"]["tholepin.dev/plugin"].is_string()),
        );
        let (lacking, needless): (Vec<_>, Vec<_>) =
            (printed.difference(&charted).collect(), charted.difference(&printed).collect());
        assert!(
            printed == charted,
            "with {values:?}, _replacements.tpl lacks {lacking:#?} and needlessly has {needless:#?}"
        );
    }
}

#[test]
fn one_shard_runs_them_and_plugin_objects_get_no_more_of_the_host() {
    let pods = |values: &[&str]| -> Vec<String> {
        let deployments = chart::rendered(values).into_iter().filter(|object| object["kind"] == "Deployment");
        deployments.map(|deployment| deployment["spec"]["template"].to_string()).collect()
    };
    let has_folder = |pods: &[String]| pods.iter().map(|pod| pod.contains("--plugins=")).collect::<Vec<_>>();

    assert_eq!(has_folder(&pods(&[])), [false]);
    assert_eq!(has_folder(&pods(&[ALL_ON, "shards={blue,,green}"])), [false, true, false]);
    assert_eq!(has_folder(&pods(&[ALL_ON, "shards={blue,green}"])), [true, false]);
    let labelled = plugin_file(&chart::rendered(&[ALL_ON, "shards={blue,green}"]), "reflector");
    assert_eq!(labelled["metadata"]["labels"][SHARD_LABEL], "blue");
    let usual = pods(&[ALL_ON]);
    assert!(!usual[0].contains("--allow-host"), "{usual:?}");
    assert_ne!(pods(&[ALL_ON, "replacements.reloader.config.autoReloadAll=true"]), usual);
    // `helm upgrade --reuse-values` from a chart without them has no such value.
    assert_eq!(pods(&["replacements=null"]), pods(&[]));
}

#[test]
fn values_that_cannot_work_are_refused_with_the_fix() {
    let refusal = |release: &str, values: &str| {
        error_of(&mut chart::helm(&["template", release, "deploy/chart", "--set", ALL_ON, "--set", values]))
    };

    assert_has(&refusal("tholepin", "replacements.reloder.enabled=true"), &["reloder"]);
    assert_has(&refusal("tholepin", "namespaces={a}"), &["serves the whole cluster", "unset one of them"]);
    assert_has(&refusal("reloader", "replicas=1"), &["give the release another name"]);
    let nothing = "replacements.reloader.config.resourcesToIgnore={secrets,configmaps}";
    assert_has(&refusal("tholepin", nothing), &["resourcesToIgnore", "remove one"]);
}

#[test]
fn first_install_runs_all_three_with_only_the_charts_permissions() {
    let world = &*INSTALLED;
    let host = chart::start_pod(world);
    eventually_eq(|| host.metrics().values("tholepin_plugin_ready", &[]), vec![1.0; NAMES.len()]);
    let audit = world.plane().audit_from_now(&format!("system:serviceaccount:{SYSTEM}:tholepin"));
    let certificate = || world.plane().serving_certificate().unwrap().certificate;
    let has = |name: &str, certificate: &str| {
        let text =
            || world.get(CONFIG_MAP, name)["data"]["ca.crt"].as_str().map(|text| text.trim().to_owned());
        world.wait_for(CONFIG_MAP, name);
        eventually_eq(text, Some(certificate.trim().to_owned()));
    };

    // One source reaches this namespace both as a mirror and as a Bundle's target.
    world.create(&NAMESPACE.object("cert-manager", json!({})));
    let (sources, first) = (world.within("cert-manager"), certificate());
    let annotations = json!({
        "reflector.v1.k8s.emberstack.com/reflection-allowed": "true",
        "reflector.v1.k8s.emberstack.com/reflection-auto-enabled": "true",
        "reflector.v1.k8s.emberstack.com/reflection-auto-namespaces": world.namespace(),
    });
    let source = json!({"metadata": {"annotations": annotations}, "data": {"ca.crt": first}});
    sources.create(&CONFIG_MAP.object("root", source));
    let bundle = |name| {
        let sources = json!([{"configMap": {"name": "root", "key": "ca.crt"}}]);
        BUNDLE.object(name, json!({"spec": {"sources": sources, "target": {"configMap": {"key": "ca.crt"}}}}))
    };
    world.wait_for_dry_run(&bundle("root"), |reply| reply.body.to_string().contains("denied the request"));
    world.create(&bundle("trusted"));
    has("root", &first);
    has("trusted", &first);
    world.wait_for_condition(BUNDLE, "trusted", "Synced", "True");

    let labels = json!({"app": "web"});
    let container =
        json!({"name": "web", "image": "web", "envFrom": [{"configMapRef": {"name": "trusted"}}]});
    let template = json!({"metadata": {"labels": labels}, "spec": {"containers": [container]}});
    let deployment = json!({
        "metadata": {"annotations": {"reloader.stakater.com/auto": "true"}},
        "spec": {"selector": {"matchLabels": labels}, "template": template},
    });
    world.create(&DEPLOYMENT.object("web", deployment));
    world.wait_for(SECRET, "tholepin-reloader");
    let second = certificate();
    sources.patch(CONFIG_MAP, "root", json!({"data": {"ca.crt": second}}));
    has("root", &second);
    has("trusted", &second);
    let variable = "/spec/template/spec/containers/0/env/0/name";
    world.wait_for_field(DEPLOYMENT, "web", variable, "STAKATER_TRUSTED_CONFIGMAP");

    let elsewhere = json!({"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "default"}}});
    world.patch(BUNDLE, "trusted", json!({"spec": {"target": elsewhere}}));
    world.wait_until_gone(CONFIG_MAP, "trusted");
    sources.delete(CONFIG_MAP, "root");
    world.wait_until_gone(CONFIG_MAP, "root");
    let mut refused = audit.requests();
    refused.retain(|request| request.code == 403);
    assert!(refused.is_empty(), "{refused:#?}");
}
