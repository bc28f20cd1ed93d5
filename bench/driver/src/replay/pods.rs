//! Running pods as a busy cluster holds them: made by a ReplicaSet, admitted, scheduled and reported on
//! by a kubelet. The same number always gives the same pod.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::apply::uid;
use super::fields::{self, Operation, TIME};

/// Pods of one workload, which differ only in what the cluster gives each.
const REPLICAS: usize = 10;
const SERVICES: [&str; 12] = [
    "cart",
    "checkout",
    "ledger",
    "search",
    "catalogue",
    "gateway",
    "mailer",
    "inventory",
    "pricing",
    "sessions",
    "thumbnails",
    "recommendations",
];
const SETTINGS: [(&str, &str); 6] = [
    ("LOG_LEVEL", "info"),
    ("QUEUE_URL", "amqp://broker.messaging.svc.cluster.local:5672"),
    ("OTEL_EXPORTER_OTLP_ENDPOINT", "http://collector.telemetry.svc:4317"),
    ("CACHE_TTL", "300s"),
    ("FEATURE_FLAGS", "batching,new-pricing"),
    ("REGION", "eu-west-1"),
];

fn hash(of: &str, number: usize) -> String {
    hex::encode(Sha256::digest(format!("{of}{number}")))
}

fn container(name: &str, image: String, port: u16) -> Value {
    json!({
        "name": name, "image": image, "imagePullPolicy": "IfNotPresent",
        "ports": [{"name": name, "containerPort": port, "protocol": "TCP"}],
        "resources": {"limits": {"memory": "512Mi"}, "requests": {"cpu": "100m", "memory": "128Mi"}},
        "terminationMessagePath": "/dev/termination-log", "terminationMessagePolicy": "File",
    })
}

/// What the ReplicaSet controller sends for each pod of a workload.
fn requested(workload: usize) -> Value {
    let service = SERVICES[workload % SERVICES.len()];
    let (app, revision) = (format!("{service}-{workload}"), &hash("revision", workload)[..10]);
    let version = format!("1.{}.{}", workload % 37, workload % 5);
    let mut env = vec![
        json!({"name": "POD_NAME", "valueFrom": {"fieldRef": {"apiVersion": "v1", "fieldPath": "metadata.name"}}}),
        json!({"name": "DATABASE_PASSWORD", "valueFrom": {"secretKeyRef": {"name": format!("{app}-db"), "key": "password"}}}),
    ];
    env.extend(
        SETTINGS[..1 + workload % SETTINGS.len()]
            .iter()
            .map(|(name, value)| json!({"name": name, "value": value})),
    );
    let mut main = container("app", format!("registry.example/shop/{service}:{version}"), 8080);
    main["env"] = env.into();
    main["volumeMounts"] = json!([{"name": "config", "readOnly": true, "mountPath": "/etc/app"}]);
    main["readinessProbe"] = json!({
        "httpGet": {"path": "/ready", "port": 8080, "scheme": "HTTP"},
        "timeoutSeconds": 1, "periodSeconds": 10, "successThreshold": 1, "failureThreshold": 3,
    });
    let mut containers = vec![main];
    containers.extend(
        (!workload.is_multiple_of(4))
            .then(|| container("proxy", "registry.example/mesh/proxy:2.14.1".into(), 4143)),
    );
    let owner = json!({
        "apiVersion": "apps/v1", "kind": "ReplicaSet", "name": format!("{app}-{revision}"),
        "uid": uid((1 << 40) + workload as u64), "controller": true, "blockOwnerDeletion": true,
    });
    json!({
        "metadata": {
            "generateName": format!("{app}-{revision}-"), "namespace": format!("team-{}", workload % 200),
            "labels": {"app.kubernetes.io/name": app, "app.kubernetes.io/version": version, "pod-template-hash": revision},
            "annotations": {"checksum/config": hash("config", workload), "prometheus.io/scrape": "true"},
            "ownerReferences": [owner],
        },
        "spec": {
            "containers": containers,
            "volumes": [{"name": "config", "configMap": {"name": format!("{app}-config"), "defaultMode": 420}}],
            "restartPolicy": "Always", "terminationGracePeriodSeconds": 30, "dnsPolicy": "ClusterFirst",
            "serviceAccountName": service, "serviceAccount": service, "securityContext": {},
            "schedulerName": "default-scheduler", "enableServiceLinks": true,
        },
    })
}

/// What admission and the scheduler add, which no manager owns.
fn admit(spec: &mut Value, number: usize) {
    let volume = format!("kube-api-access-{}", &hash("token", number)[..5]);
    let namespace =
        json!({"path": "namespace", "fieldRef": {"apiVersion": "v1", "fieldPath": "metadata.namespace"}});
    let sources = json!([
        {"serviceAccountToken": {"expirationSeconds": 3607, "path": "token"}},
        {"configMap": {"name": "kube-root-ca.crt", "items": [{"key": "ca.crt", "path": "ca.crt"}]}},
        {"downwardAPI": {"items": [namespace]}},
    ]);
    let push = |list: &mut Value, item: Value| match list {
        Value::Array(items) => items.push(item),
        absent => *absent = vec![item].into(),
    };
    push(
        &mut spec["volumes"],
        json!({"name": volume, "projected": {"sources": sources, "defaultMode": 420}}),
    );
    for container in spec["containers"].as_array_mut().into_iter().flatten() {
        let path = "/var/run/secrets/kubernetes.io/serviceaccount";
        push(&mut container["volumeMounts"], json!({"name": volume, "readOnly": true, "mountPath": path}));
    }
    let toleration = |state| json!({"key": format!("node.kubernetes.io/{state}"), "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300});
    spec["tolerations"] = json!([toleration("not-ready"), toleration("unreachable")]);
    spec["nodeName"] = format!("worker-{}", number % 1000).into();
    spec["priority"] = 0.into();
    spec["preemptionPolicy"] = "PreemptLowerPriority".into();
}

/// What the kubelet reports.
fn status(spec: &Value, number: usize) -> Value {
    let condition =
        |kind| json!({"type": kind, "status": "True", "lastProbeTime": null, "lastTransitionTime": TIME});
    let running = |container: &Value| {
        let image = container["image"].as_str().unwrap_or_default();
        let repository = image.split(':').next().unwrap_or_default();
        json!({
            "name": container["name"], "state": {"running": {"startedAt": TIME}}, "lastState": {}, "ready": true,
            "restartCount": 0, "started": true, "image": image, "imageID": format!("{repository}@sha256:{}", hash(image, 0)),
            "containerID": format!("containerd://{}", hash(image, number + 1)),
        })
    };
    let containers: Vec<Value> = spec["containers"].as_array().into_iter().flatten().map(running).collect();
    let (node, slot) = (number % 1000, number / 1000 % 250 + 2);
    let (host, own) = (
        format!("10.0.{}.{}", node / 250, node % 250 + 2),
        format!("10.{}.{}.{slot}", 64 + node / 250, node % 250),
    );
    let conditions = ["PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled"]
        .map(condition);
    json!({
        "phase": "Running", "conditions": conditions, "hostIP": host, "hostIPs": [{"ip": host}], "podIP": own,
        "podIPs": [{"ip": own}], "startTime": TIME, "containerStatuses": containers, "qosClass": "Burstable",
    })
}

/// The pod of this number.
pub fn pod(number: usize) -> Value {
    let mut pod = requested(number / REPLICAS);
    let controller = fields::entry("kube-controller-manager", Operation::Update, "v1", &pod);
    admit(&mut pod["spec"], number);
    let mut report = json!({"status": status(&pod["spec"], number)});
    let kubelet = fields::entry("kubelet", Operation::Update, "v1", &report);
    pod["status"] = report["status"].take();
    let metadata = &mut pod["metadata"];
    let prefix = metadata["generateName"].as_str().unwrap_or_default();
    metadata["name"] = format!("{prefix}{}{}", &hash("name", number)[..4], number % REPLICAS).into();
    metadata["uid"] = uid((1 << 41) + number as u64).into();
    metadata["generation"] = 1.into();
    metadata["creationTimestamp"] = TIME.into();
    metadata["managedFields"] = vec![controller, kubelet].into();
    pod
}
