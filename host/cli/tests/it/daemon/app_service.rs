//! An AppService and its Deployment, through the `app-service` plugin.

use crate::harness::*;

fn start(world: &World, config: Value) -> Host {
    world.run("app-service", &Module::named("app-service"), json!({"config": config}))
}

/// A host, and the AppService `shop` at rest with its Deployment `web`.
fn converged(world: &World) -> Host {
    let host = start(world, json!({}));
    world.create(&app_service("shop", "web", 2));
    world.wait_for(DEPLOYMENT, "web");
    world.wait_for_field(APP_SERVICE, "shop", "/status/availableReplicas", 0);
    host.settle();
    host
}

const IMAGE: &str = "/spec/template/spec/containers/0/image";

#[test]
fn app_service_gets_its_deployment() {
    let world = World::new();
    let host = converged(&world);

    let (app, deployment) = (world.get(APP_SERVICE, "shop"), world.get(DEPLOYMENT, "web"));
    assert_eq!(deployment["spec"]["replicas"], 2);
    assert_eq!(deployment.pointer(IMAGE).unwrap(), "nginx");
    let owner = &deployment["metadata"]["ownerReferences"][0];
    assert_eq!((&owner["uid"], &owner["controller"]), (&app["metadata"]["uid"], &json!(true)));
    assert_eq!(app["status"]["observedGeneration"], 1);
    assert_eq!(condition(&app, "Ready")["status"], "False");
    host.assert_at_rest(APP_SERVICE, "shop");
    assert_eq!(world.audit().writes_to("deployments").len(), 1);
}

#[test]
fn changed_spec_updates_the_deployment_in_place() {
    let world = World::new();
    let _host = converged(&world);
    let uid = world.field(DEPLOYMENT, "web", "/metadata/uid");

    world.patch(APP_SERVICE, "shop", json!({"spec": {"replicas": 5, "image": "httpd"}}));

    world.wait_for_field(DEPLOYMENT, "web", "/spec/replicas", 5);
    assert_eq!(world.field(DEPLOYMENT, "web", IMAGE), "httpd");
    assert_eq!(world.field(DEPLOYMENT, "web", "/metadata/uid"), uid);
    world.wait_for_field(APP_SERVICE, "shop", "/status/observedGeneration", 2);
}

#[test]
fn scaled_or_deleted_deployment_is_put_right() {
    let world = World::new();
    let _host = converged(&world);

    world.patch(DEPLOYMENT, "web/scale", json!({"spec": {"replicas": 9}}));
    world.wait_for_field(DEPLOYMENT, "web", "/spec/replicas", 2);

    world.delete(DEPLOYMENT, "web");
    world.wait_for_field(DEPLOYMENT, "web", "/spec/replicas", 2);
    assert_eq!(world.audit().creates("deployments").len(), 2);
    assert_eq!(world.warnings(), [] as [Value; 0]);
}

#[test]
fn field_that_someone_else_added_stays() {
    let world = World::new();
    let host = converged(&world);
    let sidecar = json!({"name": "sidecar", "image": "envoy"});
    world.patch(
        DEPLOYMENT,
        "web",
        json!([
            {"op": "add", "path": "/metadata/labels/team", "value": "blue"},
            {"op": "add", "path": "/spec/template/spec/containers/-", "value": sidecar},
        ]),
    );
    host.assert_at_rest(APP_SERVICE, "shop");

    world.patch(APP_SERVICE, "shop", json!({"spec": {"image": "httpd"}}));

    world.wait_for_field(DEPLOYMENT, "web", IMAGE, "httpd");
    assert_eq!(world.field(DEPLOYMENT, "web", "/metadata/labels/team"), "blue");
    assert_eq!(world.field(DEPLOYMENT, "web", "/spec/template/spec/containers/1/name"), "sidecar");
}

#[test]
fn status_follows_the_deployments() {
    let world = World::new();
    let _host = converged(&world);
    let report = |available: u32| {
        let status = json!({"observedGeneration": 1, "replicas": 2, "readyReplicas": available, "availableReplicas": available});
        world.patch_status(DEPLOYMENT, "web", status);
    };

    report(2);
    world.wait_for_condition(APP_SERVICE, "shop", "Ready", "True");
    assert_eq!(world.field(APP_SERVICE, "shop", "/status/availableReplicas"), 2);

    report(1);
    world.wait_for_condition(APP_SERVICE, "shop", "Ready", "False");
    assert_eq!(world.field(APP_SERVICE, "shop", "/status/availableReplicas"), 1);
}

#[test]
fn new_name_prunes_the_old_deployment_and_deleting_the_parent_takes_the_new_one() {
    let world = World::new();
    let _host = converged(&world);

    world.patch(APP_SERVICE, "shop", json!({"spec": {"deploymentName": "front"}}));
    eventually_eq(|| world.names(DEPLOYMENT), ["front"]);

    world.delete(APP_SERVICE, "shop");
    world.wait_until_gone(DEPLOYMENT, "front");
}

#[test]
fn missing_name_is_a_permanent_failure_that_ready_shows() {
    let world = World::new();
    let host = start(&world, json!({}));

    world.create(&app_service("shop", "", 1));

    let ready = world.wait_for_condition(APP_SERVICE, "shop", "Ready", "False");
    assert_eq!(
        (&ready["reason"], &ready["message"]),
        (&json!("InvalidSpec"), &json!("spec.deploymentName is empty"))
    );
    assert_eq!(world.wait_for_warning(APP_SERVICE, "shop", "InvalidSpec"), "spec.deploymentName is empty");
    host.settle();
    // Once for the object, and once for the condition's echo.
    assert!(host.reconciles("app-service/AppService") <= 2);

    world.patch(APP_SERVICE, "shop", json!({"spec": {"deploymentName": "web"}}));
    eventually_eq(|| condition(&world.get(APP_SERVICE, "shop"), "Ready")["reason"].clone(), "Progressing");
}

#[test]
fn deployment_that_is_not_ours_is_untouched() {
    let world = World::new();
    let foreign = world.create(&deployment("web", 7));
    let _host = start(&world, json!({}));

    world.create(&app_service("shop", "web", 2));

    let message = world.wait_for_warning(APP_SERVICE, "shop", "ErrResourceExists");
    assert!(message.contains("Deployment") && message.contains("web"), "{message}");
    assert_eq!(world.get(DEPLOYMENT, "web"), foreign);
    assert!(world.audit().writes_to("deployments").is_empty());
}

#[test]
fn second_app_service_to_name_a_deployment_leaves_it_to_the_first() {
    let world = World::new();
    let _host = converged(&world);
    let before = world.get(DEPLOYMENT, "web");

    world.create(&app_service("rival", "web", 9));

    world.wait_for_warning(APP_SERVICE, "rival", "ErrResourceExists");
    assert_eq!(world.get(DEPLOYMENT, "web"), before);
    assert_eq!(world.events(APP_SERVICE, "shop"), [] as [Value; 0]);
}

#[test]
fn two_hundred_converged_objects_cause_no_write_while_idle_or_after_a_restart() {
    let world = World::new();
    let mut host = start(&world, json!({}));
    world.create_all((0..200).map(|n| app_service(&format!("app-{n}"), &format!("web-{n}"), 1)));
    let has_status = |app: &&Value| app["status"]["observedGeneration"] == 1;
    eventually_eq(|| world.list(APP_SERVICE).iter().filter(has_status).count(), 200);
    host.settle();
    assert_eq!(world.audit().writes_to("deployments").len(), 200);
    let audit = world.audit_from_now();

    host.reconcile(APP_SERVICE, "app-0");
    host.restart();
    eventually("a reconcile of every object", || host.reconciles("app-service/AppService") >= 200);
    host.reconcile(APP_SERVICE, "app-0");

    audit.assert_no_writes();
}

#[test]
fn late_watch_events_cause_one_create_and_no_warning() {
    let world = World::new();
    let proxy = world.proxy();
    proxy.watches("*").delay(std::time::Duration::from_secs(2));
    let mut host = world.host().through(&proxy);
    host.add("app-service", &Module::named("app-service"), json!({}));
    host.start();

    world.create(&app_service("shop", "web", 2));
    world.wait_for(DEPLOYMENT, "web");
    // The change and the Deployment's own event are now both on their way.
    world.patch(APP_SERVICE, "shop", json!({"metadata": {"labels": {"seen": "late"}}}));
    world.wait_for_field(APP_SERVICE, "shop", "/status/observedGeneration", 1);
    world.patch_status(DEPLOYMENT, "web", json!({"replicas": 1, "readyReplicas": 1, "availableReplicas": 1}));
    world.wait_for_field(APP_SERVICE, "shop", "/status/availableReplicas", 1);

    let writes = world.audit().writes_to("deployments");
    assert_eq!(writes.iter().map(|write| write.code).collect::<Vec<_>>(), [201]);
    assert_eq!(world.warnings(), [] as [Value; 0]);
}

#[test]
fn config_moves_the_kind_to_another_group_and_prefixes_the_name() {
    let world = World::new();
    let group = format!("{}.k8s.io", world.namespace());
    let _host = start(&world, json!({"group": group, "namePrefix": "blue-"}));
    let crd = format!("appservices.{group}");
    let kind = world.wait_for_crd(&crd);

    world.create(&kind.with(app_service("shop", "web", 1)));

    world.wait_for(DEPLOYMENT, "blue-web");
    assert!(world.get(CRD, &crd)["metadata"]["annotations"]["api-approved.kubernetes.io"].is_string());
}
