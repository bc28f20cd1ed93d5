//! Stands in for the Service through which the API server calls webhooks. It passes each new connection
//! to the next replica that is ready, and leaves open connections where they are.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::json;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;

use super::host::Host;
use super::loopback::{self, RUNTIME};
use super::wait::patience;

/// Dropping it closes the port and every connection.
pub struct Balancer {
    address: String,
    replicas: Arc<Mutex<Vec<Replica>>>,
    _accepting: AbortOnDropHandle<()>,
}

#[derive(Clone)]
struct Replica {
    /// Tells a host from the others across its restarts.
    home: PathBuf,
    probes: String,
    webhooks: String,
}

impl Balancer {
    pub fn new() -> Self {
        loopback::install_tls();
        let listener = RUNTIME.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let replicas = Arc::<Mutex<Vec<Replica>>>::default();
        let prober = reqwest::Client::builder().tls_certs_only([]).no_proxy().timeout(patience());
        let (known, prober) = (replicas.clone(), prober.build().unwrap());
        let accepting = RUNTIME.spawn(async move {
            let mut connections = JoinSet::new();
            for turn in 0.. {
                let Ok((client, _)) = listener.accept().await else { return };
                let mut candidates = known.lock().clone();
                let first = turn % candidates.len().max(1);
                candidates.rotate_left(first);
                connections.spawn(pass_on(client, candidates, prober.clone()));
                while connections.try_join_next().is_some() {}
            }
        });
        Self { address, replicas, _accepting: AbortOnDropHandle::new(accepting) }
    }

    pub fn address(&self) -> &str {
        &self.address
    }

    pub fn url(&self) -> String {
        format!("https://{}", self.address)
    }

    /// Starts a host that is [behind](Host::behind) this, and waits until it is ready.
    #[track_caller]
    pub fn start(&self, host: &mut Host) {
        self.spawn(host);
        host.wait_until_ready();
    }

    /// The same, but waits only until the host listens.
    #[track_caller]
    pub fn spawn(&self, host: &mut Host) {
        self.replicas.lock().retain(|replica| replica.home != host.home());
        host.spawn();
        let (probes, webhooks) = (host.probe_address(), host.webhook_address());
        self.replicas.lock().push(Replica { home: host.home().to_owned(), probes, webhooks });
    }
}

/// With no replica ready, the client's connection is closed.
async fn pass_on(mut client: TcpStream, candidates: Vec<Replica>, prober: reqwest::Client) -> io::Result<()> {
    for Replica { probes, webhooks, .. } in candidates {
        let probe = prober.get(format!("http://{probes}/readyz")).send().await;
        if probe.is_ok_and(|reply| reply.status().is_success()) {
            let mut server = TcpStream::connect(webhooks).await?;
            client.set_nodelay(true)?;
            server.set_nodelay(true)?;
            return tokio::io::copy_bidirectional(&mut client, &mut server).await.map(drop);
        }
    }
    Ok(())
}

impl Host {
    /// Serves webhooks on a free port, at which the API server calls it directly.
    pub fn serving_webhooks(self) -> Self {
        self.flag("--webhook-addr", "127.0.0.1:0")
    }

    /// Serves webhooks, and registers them at the balancer's URL.
    pub fn behind(self, balancer: &Balancer) -> Self {
        self.serving_webhooks().flag("--webhook-url", balancer.url())
    }

    #[track_caller]
    pub fn probe_address(&self) -> String {
        self.address_in("serving probes and metrics")
    }

    #[track_caller]
    pub fn webhook_address(&self) -> String {
        self.address_in("serving webhooks")
    }

    #[track_caller]
    fn address_in(&self, message: &str) -> String {
        self.wait_for_log(json!({"message": message}))["address"].as_str().unwrap().to_owned()
    }
}
