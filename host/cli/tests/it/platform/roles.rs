//! What `tholepin rbac` prints. That it is enough shows in `examples.rs`; here, that it is no more.

use tholepin_model::built_in;

use super::*;
use crate::cases::webhooks::widgets;

/// A line for each rule: the role, its namespace, the resource, any name and the verbs.
pub fn rules(objects: &[Value]) -> Vec<String> {
    let words = |list: &Value| {
        list.as_array().into_iter().flatten().map(|word| word.as_str().unwrap()).collect::<Vec<_>>().join(",")
    };
    let of_role = |role: &Value| {
        let subject = name_of(role).split(':').nth(1).unwrap_or_default().to_owned();
        let scope = role["metadata"]["namespace"].as_str().unwrap_or("*").to_owned();
        let line = |rule: &Value| {
            let (resource, name) = (words(&rule["resources"]), words(&rule["resourceNames"]));
            format!("{subject} {scope} {resource} {name} {}", words(&rule["verbs"])).replace("  ", " ")
        };
        role["rules"].as_array().into_iter().flatten().map(line).collect::<Vec<_>>()
    };
    objects.iter().flat_map(of_role).collect()
}

#[test]
fn bare_module_gets_cluster_roles_and_a_read_role_that_aggregates_with_no_cluster_at_hand() {
    let printed = documents(&output_of(tholepin().arg("rbac").arg(Module::path_of("app-service"))));

    assert_eq!(
        rules(&printed),
        [
            "plugin * events create,patch",
            "plugin * customresourcedefinitions appservices.examples.tholepin.dev create,get,patch",
            "plugin * deployments create,delete,get,list,patch,watch",
            "plugin * appservices get,list,patch,watch",
            "plugin * appservices/finalizers update",
            "plugin * appservices/status patch",
            "host * deployments get,list,watch",
            "host * appservices get,list,watch",
            "host tholepin-system serviceaccounts app-service impersonate",
        ]
    );
    let aggregated = |object: &&Value| {
        object["metadata"]["labels"]["tholepin-system.hosts.tholepin.dev/tholepin"] == "true"
    };
    assert_eq!(
        printed.iter().filter(aggregated).map(name_of).collect::<Vec<_>>(),
        ["tholepin:host:app-service"]
    );
}

#[test]
fn confined_plugin_gets_roles_for_just_the_verbs_and_secrets_that_it_declares() {
    let world = World::new();
    let controller = json!({
        "for": CLUSTER_THING,
        "reads": [POD.with(json!({"cache": "none"}))],
        "writes": [DEPLOYMENT.with(json!({"verbs": ["patch"], "subresources": ["scale"]}))],
    });
    let mut spec = script_spec(controller, json!([]));
    spec["module"] =
        json!({"oci": "registry.example/a:1", "pullSecret": {"namespace": "b", "name": "login"}});
    (spec["namespaces"], spec["serviceAccount"]) =
        (json!(["a"]), json!({"namespace": "a", "name": "scaler"}));

    let printed = roles_for(&world, "script", &plugin("scaler", "", spec), "hosts/host");

    assert_eq!(
        rules(&printed),
        [
            "plugin * clusterthings get,list,patch,watch",
            "plugin * clusterthings/status patch",
            "plugin a pods get,list",
            "plugin a deployments get,list,patch,watch",
            "plugin a deployments/scale patch",
            "plugin b secrets login get",
            "plugin default events create,patch",
            "host * clusterthings get,list,watch",
            "host a serviceaccounts scaler impersonate",
            "host a deployments get,list,watch",
        ]
    );
}

#[test]
fn webhooks_get_reads_of_their_kinds_and_a_patch_of_the_crd_that_they_convert() {
    let (world, mut config) = (World::new(), widgets("a.example"));
    config["manifest"]["admission"] =
        json!([{"type": "mutating", "for": POD, "namespaceSelector": "team", "reads": [CONFIG_MAP]}]);
    let account = json!({"namespace": "a", "name": "judge"});
    let spec = json!({"config": config, "crds": "skip", "namespaces": ["a"], "serviceAccount": account});
    let rules_under = |spec: Value| {
        rules(&roles_for(&world, "script", &plugin("judge", "", from_file("script", spec)), "hosts/host"))
    };

    assert_eq!(
        rules_under(spec.clone()),
        [
            "plugin * customresourcedefinitions widgets.a.example get,patch",
            "plugin a configmaps get,list,watch",
            "plugin a pods get,list,watch",
            "plugin a widgets list",
            "host a configmaps get,list,watch",
            "host a serviceaccounts judge impersonate",
            "namespaces * namespaces list",
        ]
    );
    assert_eq!(rules_under(merged(spec, json!({"webhooks": {"admission": false}}))).len(), 3);
}

#[test]
fn custom_kind_that_no_cluster_explains_is_guessed_with_a_warning() {
    let (printed, warning) = finished(tholepin().arg("rbac").arg(Module::path_of("script")), true);
    assert_has(&printed, &["things/status"]);
    assert_has(&warning, &["kind: Thing", "called things", "--kubeconfig"]);
}

#[test]
fn built_in_kinds_are_known_as_the_api_server_serves_them() {
    let world = World::new();
    let connection =
        tholepin_cluster::Connection { kubeconfig: Some(kubeconfig_file(&world)), context: None };
    let ask =
        async { anyhow::Ok(tholepin_cluster::Cluster::connect(&connection).await?.all_resources().await?.0) };
    let mut served = tokio::runtime::Runtime::new().unwrap().block_on(ask).unwrap();
    let custom = world.list(CRD);
    served.retain(|resource| {
        let group = resource.kind.group();
        !group.ends_with("tholepin.dev") && !custom.iter().any(|crd| crd["spec"]["group"] == group)
    });

    assert!(served.len() > 40);
    served.retain(|resource| built_in::find(&resource.kind).as_ref() != Some(resource));
    assert_eq!(served, []);
}

#[test]
fn config_file_that_is_empty_or_nearly_a_plugin_is_refused_with_the_cause() {
    let folder = tempfile::tempdir().unwrap();
    let run = |subcommand: &str, text: &str, succeeds: bool| {
        let file = folder.path().join("plugin.yaml");
        std::fs::write(&file, text).unwrap();
        finished(
            tholepin().arg(subcommand).arg(Module::path_of("script")).arg("--config").arg(file),
            succeeds,
        )
        .1
    };
    for (text, cause) in [
        ("", "it is empty"),
        ("# nothing yet\n---\n", "it is empty"),
        (
            "{apiVersion: tholepin.dev/v1alpha1, kind: plugin, spec: {}}",
            "its kind is \"plugin\": write `kind: Plugin`",
        ),
        ("{apiVersion: tholepin.io/v1, kind: Plugin, spec: {}}", "its apiVersion is \"tholepin.io/v1\""),
        ("{apiVersion: tholepin.dev/v1alpha1, Kind: Plugin}", "it has no `kind`"),
        ("{kind: Plugin, spec: {namespaces: [a]}}", "it has no `apiVersion`"),
        ("{module: {oci: a/b}, namespaces: [a]}", "it is only a spec"),
        ("{kind: List, items: [{apiVersion: tholepin.dev/v1alpha1, kind: Plugin}]}", "it is a list"),
    ] {
        for subcommand in ["rbac", "inspect"] {
            assert_has(&run(subcommand, text, false), &["plugin.yaml", cause]);
        }
    }
    run("inspect", "{}", true);
}
