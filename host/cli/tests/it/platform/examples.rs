//! Every example plugin, from a registry, on the chart's host and with the roles of `tholepin rbac`.

use xtask::neutron::Neutron;
use xtask::repository::{Role, projects};

use super::chart::{self, HOST_ACCOUNT, SYSTEM};
use super::registry_server::Registry;
use super::*;

const NETWORK: Kind = Kind::known("examples.tholepin.dev/v1alpha1", "Network");
const POD_SET: Kind = Kind::known("examples.tholepin.dev/v1alpha1", "PodSet");
const APP_SERVICES: [&str; 4] =
    ["app-service", "app-service-go", "app-service-python", "app-service-typescript"];
const OTHERS: [&str; 7] =
    ["network", "pod-ports", "pod-simulator", "pod-watcher", "reflector", "replica-set", "secret-mirror"];
/// These would touch the others' objects. The areas `patterns`, `capabilities`, `languages` and
/// `replacements` test them.
const TESTED_APART: [&str; 5] = ["janitor", "node-drain", "ordered-set", "reloader", "resource-set"];
/// It needs another project's CRD. The tests of the chart's replacements prove its roles.
const WITH_FOREIGN_CRD: &[&str] = &["trust-manager"];
const WITH_WEBHOOKS: &[&str] = &["cron-job", "pod-policy"];
/// The chart's own is too short for a machine that also compiles and runs other tests.
const LEASE_DURATION: &str = "leaseDuration=10m";

struct Platform {
    world: World,
    registry: Registry,
    host: Host,
}

impl Platform {
    fn new(values: &[&str]) -> Self {
        let world = chart::installed(values);
        Platform { registry: Registry::start(&world, false), host: chart::start_pod(&world), world }
    }

    #[track_caller]
    fn install(&self, name: &str, mut spec: Value) {
        spec["module"] = json!({"oci": self.registry.push(&Module::named(name), name), "plainHttp": true});
        spec["serviceAccount"] = json!({"namespace": SYSTEM, "name": name});
        spec["limits"] = json!({"timeout": "5m"});
        let plugin = PLUGIN.object(name, json!({"spec": spec}));
        roles_for(&self.world, name, &plugin, HOST_ACCOUNT)
            .iter()
            .for_each(|role| drop(self.world.apply(role)));
        self.world.create(&plugin);
        wait_until_running(&self.world, name);
    }

    /// A plugin that ran into a missing RBAC permission and carried on would pass unnoticed otherwise.
    fn assert_nothing_is_forbidden_during(&self, work: impl FnOnce()) {
        let audit = self.world.plane().audit_from_now(&format!("system:serviceaccount:{SYSTEM}:tholepin"));
        work();
        let mut refused = audit.requests();
        refused.retain(|request| request.code == 403);
        assert!(refused.is_empty(), "{refused:#?}");
    }
}

fn apply_example(api: &Api, path: &str) {
    let text = std::fs::read_to_string(repository().join("plugins").join(path)).unwrap();
    documents(&text).iter().for_each(|object| drop(api.apply(object)));
}

#[test]
fn no_example_is_left_out() {
    let examples: Vec<_> = projects(Role::Example).unwrap().into_iter().map(|project| project.name).collect();
    let mut tested =
        [APP_SERVICES.as_slice(), &OTHERS, &TESTED_APART, WITH_FOREIGN_CRD, WITH_WEBHOOKS].concat();
    tested.sort();
    assert_eq!(examples, tested);
}

#[test]
#[ignore = "long"]
fn app_service_converges_in_each_language_on_a_host_with_permissions_in_a_few_namespaces() {
    // Helm binds roles there as it installs, so they are namespaces that every cluster has.
    let namespaces = ["default", "kube-node-lease", "kube-public", SYSTEM];
    let platform = Platform::new(&[LEASE_DURATION, &format!("namespaces={{{}}}", namespaces.join(","))]);
    // A plugin that is confined to namespaces may not install its CRD.
    let crd = std::fs::read_to_string(repository().join("plugins/app-service/crd.yaml")).unwrap();
    platform.world.install_crd(&documents(&crd)[0]);
    for (name, namespace) in APP_SERVICES.into_iter().zip(namespaces) {
        platform.install(name, json!({"namespaces": [namespace]}));
    }

    // It names no namespaces, so its read role reaches the host's by aggregation.
    platform.install("pod-watcher", json!({}));

    platform.assert_nothing_is_forbidden_during(|| {
        for api in namespaces.map(|namespace| platform.world.within(namespace)) {
            api.create(&app_service("shop", "shop", 2));
            api.wait_for_field(DEPLOYMENT, "shop", "/spec/replicas", 2);
            api.patch_status(
                DEPLOYMENT,
                "shop",
                json!({"replicas": 2, "readyReplicas": 2, "availableReplicas": 2}),
            );
            api.wait_for_field(APP_SERVICE, "shop", "/status/availableReplicas", 2);
            api.patch(APP_SERVICE, "shop", json!({"spec": {"deploymentName": "store"}}));
            api.wait_until_gone(DEPLOYMENT, "shop");
        }
    });
}

#[test]
#[ignore = "long"]
fn other_examples_converge_and_clean_up_with_only_their_printed_roles() {
    let neutron = std::thread::spawn(|| Neutron::start().unwrap());
    let platform = Platform::new(&[LEASE_DURATION]);
    let (world, neutron) = (&platform.world, neutron.join().unwrap());
    let calling = json!({"endpoints": {"neutron": {"url": neutron.url(), "timeout": "5m"}}});
    for name in OTHERS {
        platform.install(
            name,
            if ["network", "pod-ports"].contains(&name) { calling.clone() } else { json!({}) },
        );
    }

    platform.assert_nothing_is_forbidden_during(|| {
        apply_example(world, "replica-set/examples/web.yaml");
        world.wait_for_field(POD_SET, "web", "/status/readyReplicas", 3);
        world.patch(POD_SET, "web", json!({"spec": {"replicas": 1}}));
        eventually_eq(|| world.names(POD).len(), 1);
        platform.host.wait_for_log(json!({"plugin": "pod-watcher", "message": "pod deleted"}));

        apply_example(world, "secret-mirror/examples/greeting.yaml");
        world.within("team-b").wait_for(SECRET, "greeting");
        world.delete(SECRET, "greeting");
        world.wait_until_gone(SECRET, "greeting");
        world.within("team-b").wait_until_gone(SECRET, "greeting");

        apply_example(world, "reflector/examples/settings.yaml");
        world.within("shop-dev").wait_for(CONFIG_MAP, "settings");
        world.within("shop-prod").wait_for_field(CONFIG_MAP, "shared-settings", "/data/currency", "EUR");
        world.within("default").delete(CONFIG_MAP, "settings");
        world.within("shop-dev").wait_until_gone(CONFIG_MAP, "settings");

        apply_example(world, "network/examples/blue.yaml");
        apply_example(world, "pod-ports/examples/client.yaml");
        world.wait_for_condition(NETWORK, "blue", "Ready", "True");
        let port = "/metadata/annotations/examples.tholepin.dev~1port-id";
        eventually("the pod's port", || world.field(POD, "client", port).is_string());
        for (kind, name) in [(POD, "client"), (NETWORK, "blue")] {
            world.delete(kind, name);
            world.wait_until_gone(kind, name);
        }
        assert_eq!(neutron.get("networks").unwrap()["networks"], json!([]));
    });
}

#[test]
#[ignore = "long"]
fn examples_with_webhooks_serve_with_only_their_printed_roles_and_can_be_uninstalled() {
    let platform = Platform::new(&[LEASE_DURATION]);
    let (world, cron_job) = (&platform.world, Kind::known("examples.tholepin.dev/v2", "CronJob"));
    for name in WITH_WEBHOOKS {
        platform.install(name, json!({"webhooks": {"timeoutSeconds": 30}}));
    }
    let pool = "examples.tholepin.dev/pool";
    world.patch(NAMESPACE, world.namespace(), json!({"metadata": {"labels": {pool: "gpu"}}}));
    let pod = POD.object("a", json!({"spec": {"containers": [{"name": "a", "image": "a"}]}}));
    let yearly =
        json!({"schedule": {"minute": "0", "hour": "0", "dayOfMonth": "1", "month": "1"}, "jobTemplate": {}});
    let job = cron_job.object("yearly", json!({"spec": yearly}));

    platform.assert_nothing_is_forbidden_during(|| {
        world.wait_for_dry_run(&pod, |reply| reply.body["spec"]["nodeSelector"][pool] == "gpu");
        world.wait_for_dry_run(&job, |reply| reply.body["spec"]["concurrencyPolicy"] == "Allow");
        world.create(&job);
        // The gate tries a new version on the objects that exist.
        for name in WITH_WEBHOOKS {
            world.patch(PLUGIN, name, json!({"spec": {"takeOver": {"finalizers": ["example.com/old"]}}}));
            wait_until_running(world, name);
        }
        world.delete(PLUGIN, "pod-policy");
        world.wait_until_gone(MUTATING, "tholepin-pod-policy");
        world.delete(PLUGIN, "cron-job");
        wait_for_reason(world, "cron-job", "ConversionNeeded", "tholepin uninstall cron-job");
    });

    assert_has(
        &output_of(command(world, "uninstall").args(["cron-job", "--yes"])),
        &["still needs its conversion"],
    );
    assert!(!world.exists(PLUGIN, "cron-job") && !world.exists(VALIDATING, "tholepin-cron-job"));
}
