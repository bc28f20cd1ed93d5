//! The objects of a cluster that many teams share.

use anyhow::Result;
use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tholepin_devkit::originals;

use crate::{cluster::Cluster, workload::on_workers};

/// The workloads of each team. Each uses a ConfigMap and a Secret of its own name.
pub const WORKLOADS: usize = 10;
/// How many of those ask to be reloaded. They come first.
pub const ANNOTATED: usize = 3;
/// The large ConfigMaps of each team, which no workload uses.
pub const DASHBOARDS: usize = 5;
/// The default of trust-manager and of its plugin. The reflected sources are there too.
const SOURCES: &str = "cert-manager";
const BUNDLES: &str = "/apis/trust.cert-manager.io/v1alpha1/bundles";
const REFLECTOR: &str = "reflector.v1.k8s.emberstack.com";

/// An object in a namespace.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    pub resource: &'static str,
    pub namespace: String,
    pub name: String,
}

impl Place {
    fn collection(&self) -> String {
        let is_core = ["configmaps", "secrets"].contains(&self.resource);
        let root = if is_core { "/api/v1" } else { "/apis/apps/v1" };
        format!("{root}/namespaces/{}/{}", self.namespace, self.resource)
    }

    pub fn path(&self) -> String {
        format!("{}/{}", self.collection(), self.name)
    }

    /// The `data` of a ConfigMap or a Secret, with this text under `key`.
    pub fn data(&self, key: &str, text: &str) -> Value {
        json!({key: if self.resource == "secrets" { STANDARD.encode(text) } else { text.to_owned() }})
    }
}

/// A source whose key [`Spread::KEY`] is copied into the first few teams' namespaces.
#[derive(Clone, Copy)]
pub struct Spread {
    name: &'static str,
    source: &'static str,
    target: &'static str,
    most_teams: usize,
}

impl Spread {
    pub const KEY: &str = "ca.crt";

    pub const WIDE_BUNDLE: Self = Self::new("company-ca", "configmaps", "configmaps", usize::MAX);
    /// Its targets are few enough for one burst of client-go's rate limit.
    pub const JAVA_BUNDLE: Self = Self::new("java-ca", "configmaps", "configmaps", 8);
    const MESH_BUNDLE: Self = Self::new("mesh-ca", "secrets", "configmaps", 10);
    pub const BUNDLES: [Self; 3] = [Self::WIDE_BUNDLE, Self::JAVA_BUNDLE, Self::MESH_BUNDLE];

    pub const REFLECTED_SECRET: Self = Self::new("registry-ca", "secrets", "secrets", usize::MAX);
    const REFLECTED_CONFIG_MAP: Self = Self::new("proxy-ca", "configmaps", "configmaps", 20);
    pub const REFLECTED: [Self; 2] = [Self::REFLECTED_SECRET, Self::REFLECTED_CONFIG_MAP];

    const fn new(name: &'static str, source: &'static str, target: &'static str, most_teams: usize) -> Self {
        Self { name, source, target, most_teams }
    }

    /// A Bundle's source may not have the Bundle's name, whereas a mirror has that of its source.
    pub fn source(self) -> Place {
        let is_bundle = Self::BUNDLES.iter().any(|bundle| bundle.name == self.name);
        let name = if is_bundle { format!("{}-source", self.name) } else { self.name.to_owned() };
        Place { resource: self.source, namespace: SOURCES.into(), name }
    }

    pub fn targets(self, teams: usize) -> Vec<Place> {
        (0..teams.min(self.most_teams)).map(|team| in_team(self.target, team, self.name.into())).collect()
    }
}

fn in_team(resource: &'static str, team: usize, name: String) -> Place {
    Place { resource, namespace: format!("team-{team:03}"), name }
}

/// The ConfigMap or Secret that a workload uses.
pub fn settings(resource: &'static str, team: usize, index: usize) -> Place {
    in_team(resource, team, format!("app-{index}"))
}

/// Of every 20, two are StatefulSets and one is a DaemonSet.
pub fn workload(team: usize, index: usize) -> Place {
    let resource = match (team + 7 * index) % 20 {
        0 | 10 => "statefulsets",
        5 => "daemonsets",
        _ => "deployments",
    };
    settings(resource, team, index)
}

/// Creates the namespaces of `teams` with all that is in them, the Bundles and the reflected sources.
pub fn seed(cluster: &Cluster, teams: usize) -> Result<()> {
    originals::apply_bundle_definition(cluster.plane())?;
    let create = |place: &Place, mut object: Value| {
        object["metadata"]["name"] = place.name.as_str().into();
        object["metadata"]["labels"] = labels(&place.name);
        cluster.admin.create(&place.collection(), &object)
    };
    on_workers(&Vec::from_iter(0..teams), |&team| {
        let namespace = workload(team, 0).namespace;
        let bundles = Spread::BUNDLES.iter().filter(|bundle| team < bundle.most_teams);
        let wanted: Value = bundles.map(|bundle| (bundle.name, "true")).collect();
        cluster
            .admin
            .create("/api/v1/namespaces", &json!({"metadata": {"name": namespace, "labels": wanted}}))?;
        for index in 0..WORKLOADS {
            let (config_map, secret) =
                (settings("configmaps", team, index), settings("secrets", team, index));
            let variables =
                (0..12).map(|n| (format!("SETTING_{n}"), noise(&format!("{team}/{index}/{n}"), 64)));
            create(&config_map, json!({"data": variables.collect::<Value>()}))?;
            create(&secret, json!({"data": secret.data("tls.pem", &noise(&secret.path(), 2048))}))?;
            create(&workload(team, index), workload_object(&workload(team, index), index))?;
        }
        for index in 0..DASHBOARDS {
            let place = in_team("configmaps", team, format!("dashboard-{index}"));
            create(&place, json!({"data": place.data("dashboard.json", &noise(&place.path(), 4096))}))?;
        }
        Ok(())
    })?;

    cluster.admin.create("/api/v1/namespaces", &json!({"metadata": {"name": SOURCES}}))?;
    for bundle in Spread::BUNDLES {
        let source = bundle.source();
        create(&source, json!({"data": source.data(Spread::KEY, &certificates(cluster)?)}))?;
        cluster.admin.create(BUNDLES, &bundle_object(bundle))?;
    }
    for reflected in Spread::REFLECTED {
        let names: Vec<String> = reflected.targets(teams).into_iter().map(|place| place.namespace).collect();
        let namespaces = if names.len() == teams { "team-.*".to_owned() } else { names.join(",") };
        let annotations = json!({
            format!("{REFLECTOR}/reflection-allowed"): "true",
            format!("{REFLECTOR}/reflection-auto-enabled"): "true",
            format!("{REFLECTOR}/reflection-auto-namespaces"): namespaces,
        });
        let source = reflected.source();
        let data = source.data(Spread::KEY, &certificates(cluster)?);
        create(&source, json!({"metadata": {"annotations": annotations}, "data": data}))?;
    }
    Ok(())
}

/// Five new certificates, as PEM.
pub fn certificates(cluster: &Cluster) -> Result<String> {
    (0..5).map(|_| Ok(cluster.serving_certificate()?.certificate)).collect()
}

/// Text that no two objects share.
fn noise(seed: &str, length: usize) -> String {
    (0..length / 64).map(|n| hex::encode(Sha256::digest(format!("{seed}/{n}")))).collect()
}

fn labels(name: &str) -> Value {
    json!({"app.kubernetes.io/name": name, "app.kubernetes.io/managed-by": "Helm"})
}

fn workload_object(place: &Place, index: usize) -> Value {
    let name = &place.name;
    let annotations = match index {
        0 => {
            json!({"configmap.reloader.stakater.com/reload": name, "secret.reloader.stakater.com/reload": name})
        }
        1..ANNOTATED => json!({"reloader.stakater.com/auto": "true"}),
        _ => json!({}),
    };
    let probe = json!({"httpGet": {"path": "/healthz", "port": "http"}});
    let container = json!({
        "name": "app",
        "image": format!("registry.example/{}/{name}:1.0", place.namespace),
        "ports": [{"name": "http", "containerPort": 8080}],
        "env": [{"name": "POD_NAME", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}],
        "envFrom": [{"configMapRef": {"name": name}}],
        "volumeMounts": [{"name": "tls", "mountPath": "/etc/tls"}],
        "resources": {"requests": {"cpu": "100m", "memory": "128Mi"}, "limits": {"memory": "256Mi"}},
        "livenessProbe": probe,
        "readinessProbe": probe,
    });
    let pod =
        json!({"containers": [container], "volumes": [{"name": "tls", "secret": {"secretName": name}}]});
    let template = json!({"metadata": {"labels": labels(name)}, "spec": pod});
    json!({
        "metadata": {"annotations": annotations},
        "spec": {"selector": {"matchLabels": labels(name)}, "template": template},
    })
}

fn bundle_object(bundle: Spread) -> Value {
    let field = if bundle.source == "secrets" { "secret" } else { "configMap" };
    let mut target = json!({"configMap": {"key": Spread::KEY}, "namespaceSelector": {"matchLabels": {bundle.name: "true"}}});
    if bundle.name == Spread::JAVA_BUNDLE.name {
        target["additionalFormats"] = json!({"jks": {"key": "ca.jks"}, "pkcs12": {"key": "ca.p12"}});
    }
    json!({
        "apiVersion": "trust.cert-manager.io/v1alpha1",
        "kind": "Bundle",
        "metadata": {"name": bundle.name},
        "spec": {"sources": [{field: {"name": bundle.source().name, "key": Spread::KEY}}], "target": target},
    })
}
