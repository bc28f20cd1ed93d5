//! Finds the host that a command is to ask: at a given address, or else the pod that holds the Lease, and its replicas.

use std::sync::LazyLock;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;
use tholepin_cluster::Cluster;
use tholepin_daemon::leader;
use tholepin_daemon::sources::cluster;
use tholepin_model::object::{Key, Kind, Query};
use tholepin_model::spec::{self, Named};
use tholepin_model::{built_in, names, text};

use crate::peer::{PATIENCE, Peer, Route};
use crate::shell::ClusterOptions;

/// Where the chart is usually installed.
pub const HOST_NAMESPACE: &str = "tholepin-system";
const DEFAULT_PORT: u16 = 8080;

static DEV_ADDRESS: LazyLock<Option<String>> = LazyLock::new(|| {
    #[cfg(feature = "tools")]
    if let Some(running) = tholepin_tools::dev::Running::find() {
        eprintln!("{}", text::printable(&format!("Asking `tholepin dev` in {}", running.dir.display())));
        return Some(running.address);
    }
    None
});

/// Which host to ask.
#[derive(Clone, Debug, clap::Args)]
pub struct LeaderOptions {
    /// The host's --metrics-addr [default: a running `tholepin dev`, or else the pod that holds the Lease]
    #[arg(long, value_name = "HOST:PORT")]
    pub addr: Option<String>,
    /// The namespace of the hosts' Lease and pods [default: that of the named plugin's host, or tholepin-system]
    #[arg(long, value_name = "NAME", conflicts_with = "addr")]
    pub host_namespace: Option<String>,
    /// Ask the leader of this shard [default: that of the named plugin, or of the unlabelled plugins]
    #[arg(long, value_name = "NAME", conflicts_with = "addr")]
    pub shard: Option<String>,
    #[command(flatten)]
    pub cluster: ClusterOptions,
}

/// The name that a plugin runs under. With a namespace, it is a `NamespacedPlugin`.
pub fn plugin_name(name: &str, namespace: Option<&str>) -> Result<String> {
    let name = match (namespace, names::tenant_of(name)) {
        (Some(namespace), None) => names::tenant_plugin(namespace, name),
        _ => name.to_owned(),
    };
    spec::check_running_name(&name).map_err(anyhow::Error::msg)?;
    Ok(name)
}

/// The Lease at `key`, if there is one.
pub async fn lease(cluster: &Cluster, key: &Key) -> Result<Option<Value>> {
    Ok(cluster.get_whole(&built_in::guess(&Kind::new("coordination.k8s.io/v1", "Lease")), key).await?)
}

/// The pod of a leader.
struct Leader {
    cluster: Cluster,
    key: Key,
    /// Null if the user may not read it.
    pod: Value,
    /// The metrics port, as the Lease has it.
    port: Option<u16>,
}

impl LeaderOptions {
    /// The address that was given. With no flag at all, that of a `tholepin dev` which runs.
    pub fn address(&self) -> Option<String> {
        let LeaderOptions { addr, host_namespace, shard, cluster } = self;
        let has_flags = cluster.kubeconfig.is_some()
            || [addr, host_namespace, shard, &cluster.context].iter().any(|flag| flag.is_some());
        if has_flags { addr.clone() } else { DEV_ADDRESS.clone() }
    }

    /// The leader, to be asked about `plugin` or about all.
    pub async fn leader(&self, plugin: Option<&str>) -> Result<Peer> {
        Ok(self.find(plugin, false).await?.remove(0))
    }

    /// The leader and then, if it serves webhooks, its replicas, since any of them may have answered a request.
    pub async fn peers(&self, plugin: Option<&str>) -> Result<Vec<Peer>> {
        self.find(plugin, true).await
    }

    async fn find(&self, plugin: Option<&str>, with_replicas: bool) -> Result<Vec<Peer>> {
        if let Some(address) = self.address() {
            return Ok(vec![Peer::new(Route::Address(address), &self.cluster, plugin, None)]);
        }
        let local = "cannot find the leader (for a host on this machine, pass --addr 127.0.0.1:8080)";
        let found = tokio::time::timeout(PATIENCE, self.leading_pod(plugin)).await;
        let Leader { cluster, key, pod, port } =
            found.context("the API server does not answer")?.context(local)?;
        let mut pods = vec![(key.clone(), pod.clone())];
        if with_replicas && named_port(&pod, "webhooks").is_some() {
            match replicas(&cluster, &key, &pod).await {
                Ok(others) => pods.extend(others),
                Err(error) => warn_unasked("the other replicas", &error),
            }
        }
        let peer = |(key, pod): (Key, Value)| {
            let account = key.namespace().zip(pod["spec"]["serviceAccountName"].as_str());
            let account =
                account.map(|(namespace, name)| Named { namespace: namespace.into(), name: name.into() });
            let port = named_port(&pod, "metrics").or(port).unwrap_or(DEFAULT_PORT);
            Peer::new(Route::Pod { cluster: cluster.clone(), key, port }, &self.cluster, plugin, account)
        };
        Ok(pods.into_iter().map(peer).collect())
    }

    /// The Lease that the flags name, or else the one that has claimed `plugin`.
    async fn lease_key(&self, cluster: &Cluster, plugin: Option<&str>) -> Key {
        let has_flags = self.host_namespace.is_some() || self.shard.is_some();
        if let Some((resource, key)) = plugin.filter(|_| !has_flags).map(cluster::object_of)
            && let Ok(Some(object)) = cluster.get(&resource, &key).await
            && let Some(lease) = cluster::claim(&object).and_then(|claim| claim.lease)
        {
            return Key::new(Some(&lease.namespace), &lease.name);
        }
        let namespace = self.host_namespace.as_deref().unwrap_or(HOST_NAMESPACE);
        Key::new(Some(namespace), &leader::lease_name(self.shard.as_deref()))
    }

    async fn leading_pod(&self, plugin: Option<&str>) -> Result<Leader> {
        let cluster = self.cluster.connect().await?;
        let key = self.lease_key(&cluster, plugin).await;
        let lease = lease(&cluster, &key).await?.with_context(|| format!("there is no Lease {key}"))?;
        let holder = lease["spec"]["holderIdentity"].as_str().unwrap_or_default();
        let Some((name, _)) = holder.rsplit_once('_') else { bail!("no host holds the Lease {key}") };
        let key = Key::new(key.namespace(), name);
        let pod = match cluster.get_whole(&built_in::guess(&Kind::new("v1", "Pod")), &key).await {
            Err(error) if error.code() == Some(403) => Value::Null,
            found => found?.with_context(|| format!("there is no Pod {key}"))?,
        };
        let port = lease["metadata"]["annotations"][names::PORT_ANNOTATION]
            .as_str()
            .and_then(|port| port.parse().ok());
        Ok(Leader { cluster, key, pod, port })
    }
}

/// Says that an answer lacks what `who` has.
pub fn warn_unasked(who: &str, error: &anyhow::Error) {
    let warning = format!("warning: requests that {who} judged are not shown: {error:#}");
    eprintln!("{}", text::printable(&warning));
}

fn named_port(pod: &Value, name: &str) -> Option<u16> {
    let containers = pod["spec"]["containers"].as_array().into_iter().flatten();
    let mut ports = containers.flat_map(|container| container["ports"].as_array().into_iter().flatten());
    ports.find(|port| port["name"] == name)?["containerPort"].as_u64()?.try_into().ok()
}

/// The other running pods that have the labels by which the chart selects `leader`.
async fn replicas(cluster: &Cluster, key: &Key, leader: &Value) -> Result<Vec<(Key, Value)>> {
    let labels = ["app.kubernetes.io/name", "app.kubernetes.io/instance", names::SHARD_LABEL];
    let term = |name: &&str| Some(format!("{name}={}", leader["metadata"]["labels"][name].as_str()?));
    let terms: Vec<_> = labels.iter().filter_map(term).collect();
    ensure!(!terms.is_empty(), "the pod {key} has none of the labels {}", labels.join(", "));
    let labels = terms.join(",").parse().map_err(anyhow::Error::msg)?;
    let query = Query { namespace: key.namespace().map(str::to_owned), labels, ..Query::default() };
    let pods = cluster.list(&built_in::guess(&Kind::new("v1", "Pod")), &query).await?;
    let others = pods.iter().filter(|pod| pod.key() != key && pod.field("status.phase") == "Running");
    others.map(|pod| Ok((pod.key().clone(), pod.value()?))).collect()
}
