//! Serves a case's `replies` on loopback, each endpoint below `/NAME`, so that requests take the
//! daemon's own way.

use std::io;
use std::sync::Arc;

use bytes::Bytes;
use http_body_util::Full;
use hyper::body::Incoming;
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use tholepin_model::inputs::Request;
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

use crate::cases::replies::Endpoints;

pub(super) struct Server {
    pub url: String,
    pub replies: Arc<Mutex<Endpoints>>,
    _task: AbortOnDropHandle<()>,
}

impl Server {
    pub async fn start() -> io::Result<Server> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let (url, replies) = (format!("http://{}", listener.local_addr()?), Arc::<Mutex<_>>::default());
        let shared = replies.clone();
        let task = tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                let replies = shared.clone();
                let service = hyper::service::service_fn(move |request| answer(replies.clone(), request));
                // A client tries again when a kept connection breaks, and would take the next reply.
                let mut builder = hyper::server::conn::http1::Builder::new();
                tokio::spawn(builder.keep_alive(false).serve_connection(TokioIo::new(stream), service));
            }
        });
        Ok(Server { url, replies, _task: AbortOnDropHandle::new(task) })
    }
}

/// An error breaks the connection, which is how no reply comes.
async fn answer(
    replies: Arc<Mutex<Endpoints>>,
    request: http::Request<Incoming>,
) -> io::Result<http::Response<Full<Bytes>>> {
    let (head, body) = request.into_parts();
    let body = http_body_util::BodyExt::collect(body).await.map_err(io::Error::other)?;
    let url = reqwest::Url::parse(&format!("http://localhost{}", head.uri)).map_err(io::Error::other)?;
    let (endpoint, path) = url.path()[1..].split_once('/').unwrap_or_default();
    let reply = replies.lock().answer(Request {
        endpoint: endpoint.to_owned(),
        method: head.method.to_string(),
        path: format!("/{path}"),
        query: url.query_pairs().into_owned().collect(),
        headers: Vec::new(),
        body: body.to_bytes().into(),
    });
    let reply = reply.ok_or(io::ErrorKind::NotFound)?.map_err(io::Error::other)?;
    let head = http::Response::builder().status(reply.status);
    let head = reply.headers.iter().fold(head, |head, (name, value)| head.header(name, value));
    head.body(Full::new(reply.body.into())).map_err(io::Error::other)
}
