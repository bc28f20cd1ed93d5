//! The chart's values, two releases side by side, and its uninstall.

use std::process::Stdio;

use super::chart::{self, SYSTEM, helm, rendered};
use super::*;

const STATEFUL_SET: Kind = Kind::known("apps/v1", "StatefulSet");
const NETWORK_POLICY: Kind = Kind::known("networking.k8s.io/v1", "NetworkPolicy");

fn may_list(world: &World, account: &str, resource: &str) -> bool {
    let spec = json!({"user": format!("system:serviceaccount:{account}"), "resourceAttributes": {"verb": "list", "resource": resource}});
    let body = Some(("application/json", &json!({"spec": spec})));
    world.send("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", body).unwrap()["status"]["allowed"]
        == true
}

fn release(world: &World, arguments: &[&str]) -> Command {
    let mut command = helm(arguments);
    command.env("KUBECONFIG", kubeconfig_file(world));
    command
}

fn values_reach_objects_that_the_server_takes(world: &World) {
    let system = world.within(SYSTEM);
    let hosts = system.get(STATEFUL_SET, "tholepin");
    let (template, pod) = (&hosts["spec"]["template"], &hosts["spec"]["template"]["spec"]);
    for (object, pointer, value) in [
        (template, "/metadata/labels/team", json!("platform")),
        (template, "/metadata/annotations/owner", json!("platform")),
        (
            pod,
            "/affinity/podAntiAffinity/requiredDuringSchedulingIgnoredDuringExecution/0/topologyKey",
            json!("zone"),
        ),
        (pod, "/securityContext/fsGroup", json!(65532)),
        (pod, "/containers/0/securityContext/runAsUser", json!(1000)),
        (pod, "/containers/0/securityContext/readOnlyRootFilesystem", json!(true)),
        (pod, "/containers/0/resources/limits/memory", json!("2Gi")),
        (&hosts, "/spec/volumeClaimTemplates/0/spec/resources/requests/storage", json!("5Gi")),
        (&system.get(SERVICE_ACCOUNT, "tholepin"), "/metadata/annotations/role", json!("reader")),
        (
            &system.get(NETWORK_POLICY, "tholepin"),
            "/spec/ingress/1/from/0/ipBlock/cidr",
            json!("10.0.0.0/24"),
        ),
        (&system.get(CONFIG_MAP, "tholepin-dashboard"), "/metadata/labels/release", json!("prometheus")),
    ] {
        assert_eq!(object.pointer(pointer), Some(&value), "{pointer}");
    }
    assert_has(&pod.to_string(), &["--max-guest-memory=1Gi"]);
    let mut admitted = POD.object("tholepin-0", template.clone());
    admitted["spec"]["volumes"]
        .as_array_mut()
        .unwrap()
        .push(json!({"name": "state", "persistentVolumeClaim": {"claimName": "state"}}));
    system.create(&admitted);
}

fn second_release_gets_none_of_the_firsts_permissions(world: &World) {
    output_of(&mut release(
        world,
        &["install", "other", "deploy/chart", "-n=other", "--create-namespace", "--set=shards={other}"],
    ));
    let (first, second) = ("tholepin-system:tholepin", "other:other");
    for (kind, host) in [(SERVICE, first), (SECRET, second)] {
        let name = kind.plural();
        let spec = merged(
            script_spec(json!({"for": kind}), json!([])),
            json!({"serviceAccount": {"namespace": "default", "name": name}}),
        );
        let roles = roles_for(world, "script", &plugin(&name, "", spec), &host.replace(':', "/"));
        roles.iter().for_each(|object| drop(world.within("default").apply(object)));
    }
    // As an earlier `tholepin rbac` printed it.
    let shared = json!({"labels": {"tholepin.dev/aggregate-to-host": "true"}});
    world.create(&CLUSTER_ROLE.object(
        "old",
        json!({"metadata": shared, "rules": [{"apiGroups": [""], "resources": ["pods"], "verbs": ["list"]}]}),
    ));
    let permitted = || {
        [first, second]
            .map(|host| ["services", "secrets", "pods"].map(|resource| may_list(world, host, resource)))
    };

    eventually_eq(permitted, [[true, false, true], [false, true, false]]);

    // A release that has had the shared label keeps it.
    let upgrade = |more: &str| {
        output_of(&mut release(
            world,
            &["upgrade", "other", "deploy/chart", "-n=other", "--set=shards={other}", more],
        ))
    };
    upgrade("--set=aggregateSharedLabel=true");
    upgrade("--reset-values");
    assert_has(
        &world.field(CLUSTER_ROLE, "other-caches", "/aggregationRule").to_string(),
        &["aggregate-to-host"],
    );
}

/// The test plays the Job's controller and its pod.
fn uninstall_warns_of_stranded_finalizers(world: &World) {
    let held =
        json!({"metadata": {"finalizers": ["tholepin.dev/services"]}, "spec": {"ports": [{"port": 80}]}});
    world.create(&SERVICE.object("held", held));
    let (system, job) = (world.within(SYSTEM), "tholepin-finalizers");
    let uninstall = release(world, &["uninstall", "tholepin", "-n", SYSTEM])
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();

    let template = system.wait_for(JOB, job)["spec"]["template"].take();
    assert_eq!(system.dry_run(&POD.object("hook", template.clone())).code, 201);
    let request = Some(("application/json", &json!({"spec": {}})));
    let token = system.send("POST", &system.path(SERVICE_ACCOUNT, "tholepin/token"), request).unwrap()["status"]["token"].take();
    let mut hook = tholepin();
    hook.env("KUBECONFIG", file(world, "hook", world.kubeconfig_for(json!({"token": token})).to_string()));
    hook.args(
        template["spec"]["containers"][0]["args"].as_array().unwrap().iter().map(|it| it.as_str().unwrap()),
    );

    assert_has(&output_of(&mut hook), &["Warning", "1 Service of the plugin services", "tholepin uninstall"]);
    finished(hook.arg("--check"), false);
    let now = format!("{:.0}", jiff::Timestamp::now());
    let conditions = ["SuccessCriteriaMet", "Complete"].map(|name| json!({"type": name, "status": "True"}));
    system.patch_status(
        JOB,
        job,
        json!({"startTime": now, "completionTime": now, "succeeded": 1, "conditions": conditions}),
    );
    let output = uninstall.wait_with_output().unwrap();
    assert!(output.status.success(), "{output:?}");
    assert!(!system.exists(SERVICE_ACCOUNT, "tholepin"));
}

#[test]
fn release_takes_the_usual_values_shares_no_permissions_and_warns_as_it_is_uninstalled() {
    let world = chart::installed(&[
        "podLabels.team=platform,podAnnotations.owner=platform,serviceAccount.annotations.role=reader",
        "affinity.podAntiAffinity.requiredDuringSchedulingIgnoredDuringExecution[0].topologyKey=zone",
        "securityContext.runAsUser=1000,resources.limits.memory=2Gi,maxGuestMemory=1Gi",
        "persistence.enabled=true,persistence.size=5Gi,grafanaDashboard=true,monitorLabels.release=prometheus",
        "networkPolicy.enabled=true,networkPolicy.webhooksFrom[0].ipBlock.cidr=10.0.0.0/24",
    ]);

    values_reach_objects_that_the_server_takes(&world);
    second_release_gets_none_of_the_firsts_permissions(&world);
    uninstall_warns_of_stranded_finalizers(&world);
}

#[test]
fn monitors_get_their_labels_and_one_host_can_have_an_existing_claim() {
    let monitors = "podMonitor=true,prometheusRule=true,monitorLabels.release=prometheus";
    let objects = rendered(&[monitors, "replicas=1,persistence.enabled=true,persistence.existingClaim=mine"]);
    let only = |kind: &str| objects.iter().find(|object| object["kind"] == kind).unwrap();

    for kind in ["PodMonitor", "PrometheusRule"] {
        assert_eq!(only(kind)["metadata"]["labels"]["release"], "prometheus");
    }
    assert_has(&only("Deployment").to_string(), &[r#""claimName":"mine""#, "Recreate"]);
}

#[test]
fn values_of_an_older_chart_render_the_same_and_wrong_ones_are_refused() {
    let unset = [
        "tenants",
        "persistence",
        "networkPolicy",
        "serviceAccount",
        "requireSigned",
        "uninstallCheck",
        "securityContext",
        "podLabels",
        "monitorLabels",
    ];
    assert_eq!(rendered(&[&unset.map(|name| format!("{name}=null")).join(",")]), rendered(&[]));

    for (values, words) in [
        ("resources.limits.memory=lots", "/resources/limits/memory"),
        ("persistence.enable=true", "enable"),
        ("affinity.podAntiAfinity.a=b", "podAntiAfinity"),
        ("podLabels.version=1", "/podLabels/version"),
        ("networkPolicy.ingress=x", "ingress"),
        ("requireSigned={cosign.pub}", "BEGIN PUBLIC KEY"),
        ("tenants.enabled=true", "needs tenants.registries"),
        ("persistence.enabled=true,persistence.existingClaim=mine", "set replicas=1"),
    ] {
        assert_has(&error_of(&mut helm(&["template", "deploy/chart", "--set", values])), &[words]);
    }
}
