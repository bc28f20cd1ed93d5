//! The scenes of the demo. Each uses its plugin's own example objects.

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use xtask::neutron::Neutron;

use super::stage::Stage;

const EXAMPLES: &str = "/apis/examples.tholepin.dev/v1alpha1/namespaces/default";
const CORE: &str = "/api/v1/namespaces/default";
const DEPLOYMENTS: &str = "/apis/apps/v1/namespaces/default/deployments";

pub fn app_service(stage: &mut Stage) -> Result<()> {
    let (app, deployment) = (format!("{EXAMPLES}/appservices/shop"), format!("{DEPLOYMENTS}/shop"));

    stage.scene("A plugin is a file in a folder: app-service keeps a Deployment for each AppService");
    stage.load("app-service", json!({}))?;
    stage.kubectl("apply -f plugins/app-service/examples/shop.yaml")?;
    let made = stage.expect("the Deployment is made", &deployment, |it| it["spec"]["replicas"] == 2)?;
    stage.kubectl("get deployments")?;

    stage.scene("A second plugin joins the running daemon: pod-simulator stands in for a kubelet");
    stage.load("pod-simulator", json!({}))?;
    stage.expect("the AppService is available", &app, |it| it["status"]["availableReplicas"] == 2)?;
    stage.kubectl("get appservices,deployments,pods")?;

    stage.scene("Drift is repaired");
    stage.kubectl("scale deployment shop --replicas=0")?;
    stage.expect("it has 2 replicas again", &deployment, |it| it["spec"]["replicas"] == 2)?;
    stage.kubectl("delete deployment shop")?;
    stage.expect("it is made again", &deployment, |it| {
        it.is_object() && it["metadata"]["uid"] != made["metadata"]["uid"]
    })?;

    stage.scene("A hot reload: app-service gets the config {namePrefix: blue-}");
    let config = json!({"namePrefix": "blue-"});
    stage.offer("app-service", json!({"config": config}))?;
    let held = stage
        .expect_log("it is held, because it would delete a Deployment", &["plugin held", "app-service"])?;
    let approve = held.split_whitespace().find_map(|field| field.strip_prefix("approve="));
    stage.scene("The same version, with the approval that the log line gives");
    stage.load("app-service", json!({"config": config, "rollout": {"approve": approve}}))?;
    stage.expect("the Deployment blue-shop is available", &format!("{DEPLOYMENTS}/blue-shop"), |it| {
        it["status"]["availableReplicas"] == 2
    })?;
    stage.expect("the old Deployment is pruned", &deployment, |it| it.is_null())?;
    stage.kubectl("get deployments")
}

pub fn replica_set(stage: &mut Stage) -> Result<()> {
    let pods = format!("{CORE}/pods?labelSelector=app%3Dweb");
    let names = |list: &Value| -> Vec<String> {
        let items = list["items"].as_array().into_iter().flatten();
        items.filter_map(|pod| Some(pod["metadata"]["name"].as_str()?.to_owned())).collect()
    };

    stage.scene("replica-set keeps the pods of a PodSet, and pod-watcher logs what happens to them");
    stage.load("pod-watcher", json!({"config": {"labels": "app=web"}}))?;
    stage.load("replica-set", json!({}))?;
    stage.kubectl("apply -f plugins/replica-set/examples/web.yaml")?;
    stage.expect("3 pods are ready", &format!("{EXAMPLES}/podsets/web"), |it| {
        it["status"]["readyReplicas"] == 3
    })?;
    let victim = names(&stage.get(&pods)?).pop().context("the PodSet has no pod")?;
    let added = stage.expect_log("pod-watcher saw one come", &["pod added", &victim])?;
    print!("  {added}");
    stage.kubectl(&format!("delete pod {victim}"))?;
    let deleted = stage.expect_log("pod-watcher saw it go", &["pod deleted", &victim])?;
    print!("  {deleted}");
    stage.expect("it is replaced", &pods, |it| names(it).len() == 3 && !names(it).contains(&victim))?;
    stage.kubectl("get pods -l app=web")
}

pub fn secret_mirror(stage: &mut Stage) -> Result<()> {
    let copy = |namespace| format!("/api/v1/namespaces/{namespace}/secrets/greeting");

    stage.scene("secret-mirror copies a Secret to the namespaces that match a selector");
    stage.load("secret-mirror", json!({}))?;
    stage.kubectl("apply -f plugins/secret-mirror/examples/greeting.yaml")?;
    for namespace in ["team-a", "team-b"] {
        stage.expect(&format!("{namespace} has a copy"), &copy(namespace), Value::is_object)?;
    }
    stage.kubectl("label namespace team-b tier-")?;
    stage.expect("team-b's copy is removed", &copy("team-b"), Value::is_null)?;
    stage.kubectl("get secrets --all-namespaces")
}

pub fn networks(stage: &mut Stage, neutron: &Neutron) -> Result<()> {
    let spec = json!({"endpoints": {"neutron": {"url": neutron.url(), "timeout": "60s"}}, "limits": {"timeout": "120s"}});
    let note = |pod: &Value, key: &str| {
        pod["metadata"]["annotations"][format!("examples.tholepin.dev/{key}")].as_str().map(str::to_owned)
    };

    stage.scene("network and pod-ports manage things outside the cluster, in a real OpenStack Neutron");
    stage.load("network", spec.clone())?;
    stage.load("pod-ports", spec)?;
    stage.kubectl("apply -f plugins/pod-ports/examples/client.yaml")?;
    stage.kubectl("apply -f plugins/network/examples/blue.yaml")?;
    let pod = stage.expect(
        "the pod, which came before its Network, has a port",
        &format!("{CORE}/pods/client"),
        |it| note(it, "port-id").is_some(),
    )?;
    stage.kubectl("get networks")?;
    let id = note(&pod, "port-id").unwrap_or_default();
    let port = &neutron.get(&format!("ports/{id}"))?["port"];
    let address = port["fixed_ips"][0]["ip_address"].as_str().unwrap_or_default();
    ensure!(
        note(&pod, "ip-address").as_deref() == Some(address),
        "the pod does not have Neutron's address, {address}"
    );
    println!("ok: Neutron and the pod agree on the address {address}");

    stage.kubectl("delete pod client --wait=false")?;
    stage.expect("the pod goes, once it is cleaned up", &format!("{CORE}/pods/client"), Value::is_null)?;
    ensure!(
        neutron.get(&format!("ports?id={id}"))?["ports"] == json!([]),
        "Neutron still has the pod's port"
    );
    println!("ok: its port has gone from Neutron");
    Ok(())
}
