//! A connection to a port of a pod, through the API server, as `kubectl port-forward` makes one.

use k8s_openapi::api::core::v1::Pod;
use tholepin_model::object::Key;
use tokio::io::DuplexStream;

use crate::client::Cluster;
use crate::error::{Error, chain};

impl Cluster {
    /// A stream to `port` on the loopback interface of `pod`. It ends when it is dropped.
    pub async fn forward(&self, pod: &Key, port: u16) -> Result<DuplexStream, Error> {
        let pods =
            kube::Api::<Pod>::namespaced(self.whole_client().await?, pod.namespace().unwrap_or("default"));
        let mut forwarder =
            pods.portforward(&pod.name, &[port]).await.map_err(|e| self.unanswered(chain(&e)))?;
        forwarder.take_stream(port).ok_or_else(|| self.unanswered("it opened no stream"))
    }
}
