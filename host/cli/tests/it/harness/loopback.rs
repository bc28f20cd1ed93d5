//! An HTTP server on a free loopback port, which the proxy and mock endpoints stand on.

use std::io;
use std::sync::LazyLock;

use bytes::Bytes;
use http::{Request, Response};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::net::TcpListener;
use tokio::runtime::Runtime;
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;

use super::wait::patience;

pub type Body = UnsyncBoxBody<Bytes, io::Error>;

/// An error closes the connection without a reply.
pub type Reply = io::Result<Response<Body>>;

pub static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build().unwrap()
});

/// Dropping it closes the port and every connection.
pub struct Server {
    pub url: String,
    _accepting: AbortOnDropHandle<()>,
}

pub fn serve<F>(handle: impl Fn(Request<Bytes>) -> F + Clone + Send + Sync + 'static) -> Server
where
    F: Future<Output = Reply> + Send + 'static,
{
    let listener = RUNTIME.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let service = service_fn(move |request: Request<Incoming>| {
        let handle = handle.clone();
        async move {
            let (head, body) = request.into_parts();
            let body = body.collect().await.map_err(io::Error::other)?.to_bytes();
            // In a task of its own, so that a request that has arrived outlives its sender.
            tokio::spawn(handle(Request::from_parts(head, body))).await?
        }
    });
    let accepting = RUNTIME.spawn(async move {
        let mut connections = JoinSet::new();
        while let Ok((socket, _)) = listener.accept().await {
            socket.set_nodelay(true).ok();
            connections.spawn(http1::Builder::new().serve_connection(TokioIo::new(socket), service.clone()));
            while connections.try_join_next().is_some() {}
        }
    });
    Server { url, _accepting: AbortOnDropHandle::new(accepting) }
}

/// For plain HTTP. It trusts no CA, since reading the system's for each client is slow.
pub fn plain_client() -> reqwest::blocking::ClientBuilder {
    reqwest::blocking::Client::builder().tls_certs_only([]).no_proxy().timeout(patience())
}

pub fn whole(content: impl Into<Bytes>) -> Body {
    Full::new(content.into()).map_err(io::Error::other).boxed_unsync()
}

/// reqwest comes without a TLS provider, and needs one even for plain HTTP.
#[allow(deprecated, reason = "it lacks post-quantum key exchange, which loopback does not need")]
pub fn install_tls() {
    rustls::crypto::ring::default_provider().install_default().ok();
}

pub fn trust(ca: &str) -> reqwest::Certificate {
    install_tls();
    reqwest::Certificate::from_pem(ca.as_bytes()).unwrap()
}
