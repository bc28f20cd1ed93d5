//! The scenes of the demo. Each uses its plugin's own example objects.

use anyhow::Result;
use serde_json::json;

use super::stage::Stage;

const EXAMPLES: &str = "/apis/examples.tholepin.dev/v1alpha1/namespaces/default";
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
    stage.load("app-service", json!({"config": {"namePrefix": "blue-"}}))?;
    stage.expect("the Deployment blue-shop is available", &format!("{DEPLOYMENTS}/blue-shop"), |it| {
        it["status"]["availableReplicas"] == 2
    })?;
    stage.expect("the old Deployment is pruned", &deployment, |it| it.is_null())?;
    stage.kubectl("get deployments")
}
