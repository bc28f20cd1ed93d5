//! Keeps one Deployment in step with each AppService.

use serde::Deserialize;
use tholepin_sdk::prelude::*;

const DEPLOYMENT: Kind = Kind::from_static("apps/v1", "Deployment");

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Config {
    group: Option<String>,
    name_prefix: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Spec {
    deployment_name: Option<String>,
    replicas: Option<i64>,
    image: Option<String>,
}

resource!(AppService, "examples.tholepin.dev/v1alpha1", spec: Spec);
plugin!(describe);

fn describe(config: &Config) -> Result<Plugin<Config>> {
    let group = config.group.as_deref();
    let read = ["spec.replicas", "status.availableReplicas", "status.observedGeneration"];
    let controller = Controller::new(AppService::kind().in_group(group), reconcile)
        .projection(["spec"])
        .owns(Access::new(DEPLOYMENT).projection(read))
        .failure_condition("Ready");
    Ok(Plugin::new().crd_in_group(include_str!("../crd.yaml"), group).controller(controller))
}

fn reconcile(app: AppService, snapshot: &Snapshot<Config>, plan: &mut Plan) -> Result<()> {
    let name = match app.spec.deployment_name.as_deref() {
        None | Some("") => {
            return Err(Failure::permanent("spec.deploymentName is empty").reason("InvalidSpec"));
        }
        Some(name) => format!("{}{name}", snapshot.config().name_prefix),
    };
    // A name can be too long for a label; a uid never is.
    let labels = json!({"examples.tholepin.dev/app-service": app.metadata.uid});
    let container = json!({"name": "app", "image": app.spec.image.as_deref().unwrap_or("nginx")});
    let mut wanted = json!({
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": name, "labels": labels},
        "spec": {
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": {"containers": [container]}},
        },
    });
    if let Some(replicas) = app.spec.replicas {
        wanted["spec"]["replicas"] = replicas.into();
    }
    plan.child(&wanted);
    plan.prune(DEPLOYMENT);

    let current = snapshot.child(DEPLOYMENT, &name)?.unwrap_or_default();
    let number = |path| current.pointer(path).and_then(Value::as_i64);
    let available = number("/status/availableReplicas").unwrap_or(0);
    let desired = app.spec.replicas.or(number("/spec/replicas")).unwrap_or(1);
    let observed = number("/status/observedGeneration") >= number("/metadata/generation").or(Some(1));
    let ready = observed && available >= desired && !snapshot.outdated(&wanted);
    plan.status(json!({"availableReplicas": available}));
    plan.condition("Ready", ready)
        .reason(if ready { "Available" } else { "Progressing" })
        .message(format!("{available} of {desired} replicas are available"));
    Ok(())
}

#[cfg(test)]
mod tests;
