//! Connects a command to a running host: at a given address, or else by port-forward to the pod that holds
//! the Lease, or to its replicas. A forwarded port arrives on the pod's loopback interface, so the host serves the
//! details that it hides from the network, and RBAC decides who may ask.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;
use http::{Request, header};
use http_body_util::{BodyExt, Empty};
use hyper_util::rt::TokioIo;
use serde_json::Value;
use tholepin_cluster::Cluster;
use tholepin_daemon::leader;
use tholepin_model::object::{Key, Kind, Query};
use tholepin_model::{built_in, names, text};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio_util::task::AbortOnDropHandle;

use crate::shell::ClusterOptions;

/// Where the chart is usually installed.
pub const HOST_NAMESPACE: &str = "tholepin-system";
const DEFAULT_PORT: u16 = 8080;
const PATIENCE: Duration = Duration::from_secs(60);

/// Which host to ask.
#[derive(Clone, Debug, clap::Args)]
pub struct LeaderOptions {
    /// The host's --metrics-addr [default: the pod that holds the Lease, by port-forward]
    #[arg(long, value_name = "HOST:PORT")]
    pub addr: Option<String>,
    /// The namespace of the hosts' Lease and pods
    #[arg(long, value_name = "NAME", default_value = HOST_NAMESPACE, conflicts_with = "addr")]
    pub host_namespace: String,
    /// Ask the leader of this shard [default: that of the unlabelled plugins]
    #[arg(long, value_name = "NAME", conflicts_with = "addr")]
    pub shard: Option<String>,
    #[command(flatten)]
    pub cluster: ClusterOptions,
}

/// One host, and the way to it.
pub enum Peer {
    Address(String),
    Pod { cluster: Cluster, key: Key, port: u16 },
}

impl Peer {
    fn of(cluster: &Cluster, key: Key, pod: &Value) -> Peer {
        Peer::Pod { cluster: cluster.clone(), key, port: named_port(pod, "metrics").unwrap_or(DEFAULT_PORT) }
    }

    /// Its address, or its pod's name.
    pub fn name(&self) -> &str {
        match self {
            Peer::Address(address) => address,
            Peer::Pod { key, .. } => &key.name,
        }
    }

    /// The body of the host's answer to a GET of `path`, which may have a query. Any status but
    /// 200 is an error that quotes the body.
    pub async fn get(&self, path: &str) -> Result<Bytes> {
        let ask = async {
            let (cluster, pod, port) = match self {
                Peer::Address(address) => return at_address(address, path).await,
                Peer::Pod { cluster, key, port } => (cluster, key, *port),
            };
            let stream = cluster.forward(pod, port).await;
            let forbidden =
                || format!("cannot forward to the pod {pod}, which takes get and create on pods/portforward");
            exchange(stream.with_context(forbidden)?, path).await.with_context(|| format!("the pod {pod}"))
        };
        tokio::time::timeout(PATIENCE, ask).await.context("the host does not answer")?
    }
}

impl LeaderOptions {
    /// As [`Peer::get`], of the leader.
    pub async fn get(&self, path: &str) -> Result<Bytes> {
        if let Some(address) = &self.addr {
            return Peer::Address(address.clone()).get(path).await;
        }
        let (cluster, key, pod) = self.leading_pod().await?;
        Peer::of(&cluster, key, &pod).get(path).await
    }

    /// The leader and then, if it serves webhooks, its replicas, since any of them may have answered a request.
    pub async fn peers(&self) -> Result<Vec<Peer>> {
        if let Some(address) = &self.addr {
            return Ok(vec![Peer::Address(address.clone())]);
        }
        let (cluster, key, pod) = self.leading_pod().await?;
        let mut peers = vec![Peer::of(&cluster, key.clone(), &pod)];
        if named_port(&pod, "webhooks").is_some() {
            match replicas(&cluster, &key, &pod).await {
                Ok(others) => peers.extend(others),
                Err(error) => warn_unasked("the other replicas", &error),
            }
        }
        Ok(peers)
    }

    async fn leading_pod(&self) -> Result<(Cluster, Key, Value)> {
        let find = async {
            let cluster = self.cluster.connect().await?;
            let get = async |api_version, kind, name: &str| {
                let resource = built_in::guess(&Kind::new(api_version, kind));
                let key = Key::new(Some(&self.host_namespace), name);
                let found = cluster.get_whole(&resource, &key).await?;
                anyhow::Ok((found.with_context(|| format!("there is no {kind} {key}"))?, key))
            };
            let (lease, key) =
                get("coordination.k8s.io/v1", "Lease", &leader::lease_name(self.shard.as_deref())).await?;
            let holder = lease["spec"]["holderIdentity"].as_str().unwrap_or_default();
            let Some((name, _)) = holder.rsplit_once('_') else { bail!("no host holds the Lease {key}") };
            let (pod, key) = get("v1", "Pod", name).await?;
            Ok((cluster, key, pod))
        };
        let local = "cannot find the leader (for a host on this machine, pass --addr 127.0.0.1:8080)";
        tokio::time::timeout(PATIENCE, find).await.context("the API server does not answer")?.context(local)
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
async fn replicas(cluster: &Cluster, key: &Key, leader: &Value) -> Result<Vec<Peer>> {
    let labels = ["app.kubernetes.io/name", "app.kubernetes.io/instance", names::SHARD_LABEL];
    let term = |name: &&str| Some(format!("{name}={}", leader["metadata"]["labels"][name].as_str()?));
    let terms: Vec<_> = labels.iter().filter_map(term).collect();
    ensure!(!terms.is_empty(), "the pod {key} has none of the labels {}", labels.join(", "));
    let labels = terms.join(",").parse().map_err(anyhow::Error::msg)?;
    let query = Query { namespace: key.namespace().map(str::to_owned), labels, ..Query::default() };
    let pods = cluster.list(&built_in::guess(&Kind::new("v1", "Pod")), &query).await?;
    let others = pods.iter().filter(|pod| pod.key() != key && pod.field("status.phase") == "Running");
    others.map(|pod| Ok(Peer::of(cluster, pod.key().clone(), &pod.value()?))).collect()
}

async fn at_address(address: &str, path: &str) -> Result<Bytes> {
    let bare = address.trim_start_matches("http://").trim_end_matches('/');
    let whole = if bare.starts_with(':') { format!("127.0.0.1{bare}") } else { bare.to_owned() };
    let ask = async { exchange(TcpStream::connect(whole).await?, path).await };
    ask.await.with_context(|| format!("cannot ask the host at {address}"))
}

async fn exchange(stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static, path: &str) -> Result<Bytes> {
    let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
    let _connection = AbortOnDropHandle::new(tokio::spawn(connection));
    let request = Request::get(path).header(header::HOST, "localhost").body(Empty::<Bytes>::new())?;
    let response = sender.send_request(request).await?;
    let (status, body) = (response.status(), response.into_body().collect().await?.to_bytes());
    ensure!(
        status.is_success(),
        "it answered {status}: {}",
        text::shorten(String::from_utf8_lossy(&body).trim(), 500)
    );
    Ok(body)
}
