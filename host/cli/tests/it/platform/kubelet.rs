//! The part of a kubelet that forwards a port, behind the real API server. Its pods are on loopback.

use std::sync::Arc;

use futures::{SinkExt, StreamExt};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Runtime;
use tokio_rustls::TlsAcceptor;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::handshake::server::{Request, Response};

use super::*;

const NODE: Kind = Kind::known("v1", "Node");

/// It serves until it is dropped.
pub struct Kubelet {
    _runtime: Runtime,
    pub node: String,
}

impl Kubelet {
    /// Registers a node whose pods have just this port.
    pub fn start(world: &World, pod_port: u16) -> Self {
        let serving = world.plane().serving_certificate().unwrap();
        let chain = vec![CertificateDer::from_pem_slice(serving.certificate.as_bytes()).unwrap()];
        let key = PrivateKeyDer::from_pem_slice(serving.key.as_bytes()).unwrap();
        #[allow(deprecated, reason = "it lacks post-quantum key exchange, which loopback does not need")]
        let config =
            rustls::ServerConfig::builder().with_no_client_auth().with_single_cert(chain, key).unwrap();
        let runtime =
            tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let status = json!({
            "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": listener.local_addr().unwrap().port()}},
        });
        let (node, tls) = (world.unique(&format!("node-{pod_port}")), TlsAcceptor::from(Arc::new(config)));
        world.create(&NODE.object(&node, json!({"status": status})));
        runtime.spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                tokio::spawn(forward(tls.clone(), socket, pod_port));
            }
        });
        Kubelet { _runtime: runtime, node }
    }
}

#[allow(clippy::result_large_err, reason = "the library's callback has this error")]
async fn forward(tls: TlsAcceptor, socket: TcpStream, port: u16) -> anyhow::Result<()> {
    let agree = |request: &Request, mut response: Response| {
        assert_eq!(request.uri().query(), Some(format!("port={port}").as_str()));
        response.headers_mut().insert("sec-websocket-protocol", "v4.channel.k8s.io".parse().unwrap());
        Ok(response)
    };
    let mut client = tokio_tungstenite::accept_hdr_async(tls.accept(socket).await?, agree).await?;
    let mut pod = TcpStream::connect(("127.0.0.1", port)).await?;
    // Each message starts with its channel: 0 for data and 1 for errors. A channel opens with its port.
    let on = |channel: u8, bytes: &[u8]| Message::binary([&[channel], bytes].concat());
    for channel in [0, 1] {
        client.send(on(channel, &port.to_le_bytes())).await?;
    }
    let mut buffer = [0; 4096];
    loop {
        tokio::select! {
            message = client.next() => match message {
                Some(Ok(Message::Binary(bytes))) => pod.write_all(&bytes[1..]).await?,
                _ => return Ok(()),
            },
            count = pod.read(&mut buffer) => match count? {
                0 => return Ok(()),
                count => client.send(on(0, &buffer[..count])).await?,
            },
        }
    }
}
