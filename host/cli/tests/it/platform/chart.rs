//! What is in `deploy/`. No kubelet runs here, so the binary stands in for the chart's pod.

use tholepin_devkit::control_plane::Options;
use tholepin_devkit::tools;

use super::*;

pub const HOST_ACCOUNT: &str = "tholepin-system/tholepin";
pub const SYSTEM: &str = "tholepin-system";

pub fn deployed(path: &str) -> String {
    std::fs::read_to_string(repository().join("deploy").join(path)).unwrap()
}

pub fn helm(arguments: &[&str]) -> Command {
    let mut command = tools::program("helm", "kubernetes-helm").unwrap().command();
    command.current_dir(repository()).env("KUBECONFIG", "/dev/null").args(arguments);
    command
}

pub fn rendered(values: &[&str]) -> Vec<Value> {
    let mut template = helm(&[
        "template",
        "tholepin",
        "deploy/chart",
        "--namespace",
        SYSTEM,
        "--include-crds",
        "--no-hooks",
    ]);
    documents(&output_of(template.args(values.iter().map(|value| format!("--set={value}")))))
}

/// A control plane of its own, with the chart installed by Helm under the strictest pod security.
pub fn installed(values: &[&str]) -> World {
    let controllers = vec!["clusterrole-aggregation".to_owned()];
    let world = World::private_with(Options { controllers, ..Options::default() });
    let labels = json!({"pod-security.kubernetes.io/enforce": "restricted"});
    world.create(&NAMESPACE.object(SYSTEM, json!({"metadata": {"labels": labels}})));
    let mut install = helm(&["install", "tholepin", "deploy/chart", "--namespace", SYSTEM]);
    let values = values.iter().map(|value| format!("--set={value}"));
    output_of(install.args(values).env("KUBECONFIG", kubeconfig_file(&world)));
    world.wait_for_crd("plugins.tholepin.dev");
    world
}

/// The built module that the Containerfile copies to this path.
pub fn in_image(path: &str) -> PathBuf {
    let (folder, file) = path.rsplit_once('/').unwrap();
    let copies = |line: &str| {
        line.starts_with("COPY ")
            && line.contains(&format!(" plugins/{file} "))
            && line.ends_with(&format!(" {folder}/"))
    };
    assert!(deployed("Containerfile").lines().any(copies), "the image has no {path}");
    Module::path_of(file.trim_end_matches(".wasm"))
}

/// Gives `host` the Plugin files of the ConfigMap that the pod mounts at `folder`.
fn with_plugin_files(host: Host, system: &Api, pod: &Value, folder: &str) -> Host {
    let find = |list: &Value, field: &str, value: &Value| {
        list.as_array().unwrap().iter().find(|entry| entry[field] == *value).unwrap().clone()
    };
    let mount = find(&pod["containers"][0]["volumeMounts"], "mountPath", &json!(folder));
    let volume = find(&pod["volumes"], "name", &mount["name"]);
    let files = system.field(CONFIG_MAP, volume["configMap"]["name"].as_str().unwrap(), "/data");
    for (name, text) in files.as_object().unwrap() {
        let mut plugin = documents(text.as_str().unwrap()).remove(0);
        let module = &mut plugin["spec"]["module"]["file"];
        *module = json!(in_image(module.as_str().unwrap()));
        // The machine also compiles and runs other tests.
        plugin["spec"]["limits"]["timeout"] = "5m".into();
        host.plugins.put(name, plugin.to_string());
    }
    let path = host.plugins.path().to_owned();
    host.flag("--plugins", path)
}

/// Runs the binary as the chart's pod would, but for its ports and the place of its volume. No Service leads to
/// it, so the API server calls its webhooks by URL.
pub fn start_pod(world: &World) -> Host {
    let system = world.within(SYSTEM);
    let template = system.field(DEPLOYMENT, "tholepin", "/spec/template");
    let request = Some(("application/json", &json!({"spec": {"expirationSeconds": 24 * 3600}})));
    let account = format!("{}/token", template["spec"]["serviceAccountName"].as_str().unwrap());
    let token = system.send("POST", &system.path(SERVICE_ACCOUNT, &account), request).unwrap();
    let mut host = world
        .host()
        .in_cluster()
        .env("HOSTNAME", "tholepin-0")
        .without("--plugins")
        .without("--namespace")
        .without("--log-format");
    host.file("serviceaccount/token", token["status"]["token"].as_str().unwrap());
    host.file("serviceaccount/namespace", SYSTEM);
    let container = &template["spec"]["containers"][0];
    let mut arguments =
        container["args"].as_array().unwrap().iter().map(|argument| argument.as_str().unwrap());
    assert_eq!(arguments.next(), Some("run"));
    let replaced = [
        "--metrics-addr=:8080",
        "--state-dir=/var/lib/tholepin",
        "--webhook-addr=:9443",
        "--webhook-service=tholepin-webhooks",
    ];
    for argument in arguments {
        if let Some(folder) = argument.strip_prefix("--plugins=") {
            host = with_plugin_files(host, &system, &template["spec"], folder);
        } else if !replaced.contains(&argument) {
            host = host.switch(argument);
        } else if argument.starts_with("--webhook-addr") {
            host = host.serving_webhooks();
        }
    }
    let host = leading(host);
    for probe in ["livenessProbe", "readinessProbe"] {
        assert_eq!(host.probe(container[probe]["httpGet"]["path"].as_str().unwrap()).0, 200);
    }
    // The pod is admitted too, which a Deployment's template alone does not show.
    system.create(&POD.object("tholepin", template));
    host
}

#[test]
fn plain_manifests_are_the_rendered_chart_and_its_crd_is_the_hosts() {
    let (mut plain, mut chart) = (documents(&deployed("tholepin.yaml")), rendered(&[]));
    [&mut plain, &mut chart].into_iter().for_each(|objects| objects.sort_by_key(Value::to_string));
    let renew = "helm template tholepin deploy/chart -n tholepin-system --include-crds --no-hooks > deploy/tholepin.yaml";
    assert_eq!(deployed("chart/crds/plugin.crd.yaml"), tholepin_daemon::sources::cluster::DEFINITION);
    let tenants = tholepin_model::yaml::document(&tholepin_daemon::sources::cluster::definition(true));
    if deployed("chart/crds/namespacedplugin.crd.yaml") != tenants {
        std::fs::write(repository().join("deploy/chart/crds/namespacedplugin.crd.yaml"), tenants).unwrap();
        panic!("the CRD of NamespacedPlugin was out of date, and has been written again: now run: {renew}");
    }
    assert_eq!(documents(&deployed("chart/Chart.yaml"))[0]["appVersion"], env!("CARGO_PKG_VERSION"));
    assert!(plain == chart, "run: {renew}");
    output_of(&mut helm(&["lint", "--strict", "deploy/chart"]));
}

#[test]
fn chart_is_redundant_and_confined_by_default() {
    let objects = rendered(&[]);
    let only = |kind: &str| objects.iter().find(|object| object["kind"] == kind).unwrap();
    let (deployment, budget) = (&only("Deployment")["spec"], &only("PodDisruptionBudget")["spec"]);
    let pod = &deployment["template"]["spec"];

    assert_eq!(deployment["replicas"], 2);
    assert_eq!(budget["selector"], deployment["selector"]);
    assert_eq!(pod["securityContext"]["runAsNonRoot"], true);
    assert_eq!(pod["containers"][0]["securityContext"]["readOnlyRootFilesystem"], true);
    let rules: String = objects.iter().map(|object| object["rules"].to_string()).collect();
    assert!(!["*", "impersonate"].iter().any(|word| rules.contains(word)), "{rules}");
    let on_secrets = |rule: &&Value| rule["resources"].to_string().contains("secrets");
    let secrets = |kind: &str| -> Vec<_> {
        let roles = objects.iter().filter(|object| object["kind"] == kind);
        let rules = roles.flat_map(|role| role["rules"].as_array().into_iter().flatten()).filter(on_secrets);
        rules.map(|rule| json!([rule["verbs"], rule["resourceNames"]])).collect()
    };
    assert_eq!(secrets("ClusterRole"), [] as [Value; 0]);
    assert_eq!(secrets("Role"), [json!([["get", "create", "patch"], ["tholepin-webhooks"]])]);
    assert_has(&error_of(&mut helm(&["template", "deploy/chart", "--set=replica=3"])), &["replica"]);
}

#[test]
fn each_shard_gets_its_own_deployment() {
    let objects = rendered(&["shards={,blue}", "prometheusRule=true", "podMonitor=true"]);
    let deployments: Vec<_> = objects.iter().filter(|object| object["kind"] == "Deployment").collect();

    assert_eq!(deployments.iter().copied().map(name_of).collect::<Vec<_>>(), ["tholepin", "tholepin-blue"]);
    assert_ne!(deployments[0]["spec"]["selector"], deployments[1]["spec"]["selector"]);
    assert_has(&deployments[1].to_string(), &["--shard=blue"]);
    let services: Vec<_> = objects.iter().filter(|object| object["kind"] == "Service").collect();
    assert_eq!(
        services.iter().copied().map(name_of).collect::<Vec<_>>(),
        ["tholepin-webhooks", "tholepin-blue-webhooks"]
    );
    for (service, deployment) in services.iter().zip(&deployments) {
        let pod = &deployment["spec"]["template"];
        assert_eq!(service["spec"]["selector"], pod["metadata"]["labels"]);
        assert_eq!(
            service["spec"]["ports"][0]["targetPort"],
            pod["spec"]["containers"][0]["ports"][1]["name"]
        );
        assert_has(&pod.to_string(), &[&format!("--webhook-service={}", name_of(service))]);
    }
    let rule = objects.iter().find(|object| object["kind"] == "PrometheusRule").unwrap();
    assert_eq!(rule["spec"], documents(&deployed("chart/alerts.yaml"))[0]);
}

#[test]
fn webhooks_and_their_permissions_follow_the_values() {
    let text = |values: &[&str]| {
        let objects =
            rendered(values).into_iter().filter(|object| object["kind"] != "CustomResourceDefinition");
        objects.collect::<Value>().to_string()
    };
    for off in ["webhooks.enabled=false", "namespaces={a}"] {
        assert!(!["webhook", "secrets"].iter().any(|word| text(&[off]).contains(word)), "{off}");
    }
    assert_has(&text(&["namespaces={a}", "webhooks.despiteNamespaces=true"]), &["--webhook-addr=:9443"]);
    // `helm upgrade --reuse-values` from a chart without webhooks has no such value.
    assert_eq!(text(&["webhooks=null"]), text(&[]));
    let given = text(&["webhooks.certSecret=issued"]);
    assert_has(&given, &["--webhook-cert-dir=/etc/tholepin/webhook-certs", r#""secretName":"issued""#]);
    assert!(!given.contains("secrets"), "{given}");
}

#[test]
fn alert_rules_pass_promtool_and_name_only_metrics_that_a_host_has() {
    let promtool = tools::debian("promtool", &["prometheus", "promtool"]).unwrap();
    for arguments in
        [["check", "rules", "deploy/chart/alerts.yaml"], ["test", "rules", "deploy/alerts.test.yaml"]]
    {
        output_of(promtool.command().current_dir(repository()).args(arguments));
    }

    let world = World::new();
    let host = world.run("mirror", &Module::script(), mirror("t"));
    let (rules, metrics) = (deployed("chart/alerts.yaml"), host.metrics());
    let words = rules.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    // The tests of a shard with no host see that one.
    for name in words.filter(|word| {
        *word != "tholepin_plugin_unhosted"
            && ["tholepin_", "workqueue_", "leader_"].iter().any(|p| word.starts_with(p))
    }) {
        assert!(!metrics.values(name, &[]).is_empty(), "no host has {name}");
    }
}

#[test]
fn chart_leaves_the_uid_to_the_platform_and_requests_memory_for_two_python_compiles() {
    let pod = |values: &[&str]| {
        let deployment = rendered(values).into_iter().find(|object| object["kind"] == "Deployment");
        deployment.unwrap()["spec"]["template"]["spec"].take()
    };
    let (default, fixed) = (pod(&[]), pod(&["podSecurityContext.runAsUser=1000"]));

    assert_eq!(
        default["securityContext"],
        json!({"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}})
    );
    assert_eq!(
        (&fixed["securityContext"]["runAsUser"], &fixed["securityContext"]["runAsNonRoot"]),
        (&json!(1000), &json!(true))
    );
    // The kubelet can check runAsNonRoot only against a numeric user.
    assert_has(&deployed("Containerfile"), &["USER 65532:65532"]);
    let request = default["containers"][0]["resources"]["requests"]["memory"].as_str().unwrap();
    assert!(request.strip_suffix("Mi").unwrap().parse::<u32>().unwrap() >= 2 * 324 + 128, "{request}");
}
