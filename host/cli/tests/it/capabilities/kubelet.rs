//! The part of a kubelet that serves containers' logs, behind the real API server.

use std::convert::Infallible;
use std::sync::Arc;

use http::{Request, Response};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio::net::TcpListener;
use tokio::runtime::Runtime;
use tokio_rustls::TlsAcceptor;

use super::*;

/// Registers a node, and serves until the result is dropped. Each log quotes the request for it.
/// A container named `waiting` has not started.
pub fn serve_logs(world: &World, node: &str) -> Runtime {
    let serving = world.plane().serving_certificate().unwrap();
    let chain = vec![CertificateDer::from_pem_slice(serving.certificate.as_bytes()).unwrap()];
    let key = PrivateKeyDer::from_pem_slice(serving.key.as_bytes()).unwrap();
    #[allow(deprecated, reason = "it lacks post-quantum key exchange, which loopback does not need")]
    let config = rustls::ServerConfig::builder().with_no_client_auth().with_single_cert(chain, key).unwrap();
    let tls = TlsAcceptor::from(Arc::new(config));
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
    let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
    let status = json!({
        "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
        "daemonEndpoints": {"kubeletEndpoint": {"Port": listener.local_addr().unwrap().port()}},
    });
    world.create(&NODE.object(node, json!({"status": status})));
    runtime.spawn(async move {
        while let Ok((socket, _)) = listener.accept().await {
            if let Ok(stream) = tls.accept(socket).await {
                tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service_fn(log)));
            }
        }
    });
    runtime
}

async fn log(request: Request<Incoming>) -> Result<Response<String>, Infallible> {
    let (code, text) = match request.uri().path().ends_with("/waiting") {
        true => (400, r#"container "waiting" in pod "web" is waiting to start: ContainerCreating"#.into()),
        false => (200, format!("the log of {}\n", request.uri())),
    };
    Ok(Response::builder().status(code).body(text).unwrap())
}
