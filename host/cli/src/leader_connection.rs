//! Connects a command to a running host: at a given address, or else by port-forward to the pod that holds
//! the Lease. A forwarded port arrives on the pod's loopback interface, so the host serves the details that
//! it hides from the network, and RBAC decides who may ask.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;
use http::{Request, header};
use http_body_util::{BodyExt, Empty};
use hyper_util::rt::TokioIo;
use tholepin_cluster::Cluster;
use tholepin_daemon::leader;
use tholepin_model::object::{Key, Kind};
use tholepin_model::{built_in, text};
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

impl LeaderOptions {
    /// The body of the host's answer to a GET of `path`, which may have a query. Any status but
    /// 200 is an error that quotes the body.
    pub async fn get(&self, path: &str) -> Result<Bytes> {
        let ask = async {
            match &self.addr {
                Some(address) => at_address(address, path).await,
                None => self.at_leader(path).await,
            }
        };
        tokio::time::timeout(PATIENCE, ask).await.context("the host does not answer")?
    }

    async fn at_leader(&self, path: &str) -> Result<Bytes> {
        let find = async {
            let cluster = self.cluster.connect().await?;
            let (pod, port) = self.leading_pod(&cluster).await?;
            anyhow::Ok((cluster, pod, port))
        };
        let local = "cannot find the leader (for a host on this machine, pass --addr 127.0.0.1:8080)";
        let (cluster, pod, port) = find.await.context(local)?;
        let stream = cluster.forward(&pod, port).await;
        let forbidden =
            || format!("cannot forward to the pod {pod}, which takes get and create on pods/portforward");
        exchange(stream.with_context(forbidden)?, path).await.with_context(|| format!("the pod {pod}"))
    }

    async fn leading_pod(&self, cluster: &Cluster) -> Result<(Key, u16)> {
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
        let containers = pod["spec"]["containers"].as_array().into_iter().flatten();
        let mut ports = containers.flat_map(|container| container["ports"].as_array().into_iter().flatten());
        let port =
            ports.find(|port| port["name"] == "metrics").and_then(|port| port["containerPort"].as_u64());
        Ok((key, port.and_then(|port| port.try_into().ok()).unwrap_or(DEFAULT_PORT)))
    }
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
