//! Serves a case's `replies` on loopback, each endpoint below `/NAME`, so that requests go through the
//! daemon's own HTTP client. The replies use the object's uid from the case, while the plugin sees the uid
//! that the API server assigned.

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

/// A shorter uid would be found in any reply.
const SHORTEST_UID: usize = 5;

/// What is answered in one run of a case.
#[derive(Default)]
pub(super) struct Script {
    pub endpoints: Endpoints,
    /// The object's uid in the case, and on the API server.
    pub uids: (String, String),
}

pub(super) struct Server {
    pub url: String,
    pub replies: Arc<Mutex<Script>>,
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

/// Returning an error closes the connection, which simulates an endpoint that does not reply.
async fn answer(
    replies: Arc<Mutex<Script>>,
    request: http::Request<Incoming>,
) -> io::Result<http::Response<Full<Bytes>>> {
    let (head, body) = request.into_parts();
    let body = http_body_util::BodyExt::collect(body).await.map_err(io::Error::other)?;
    let url = reqwest::Url::parse(&format!("http://localhost{}", head.uri)).map_err(io::Error::other)?;
    let (endpoint, path) = url.path()[1..].split_once('/').unwrap_or_default();
    let (given, stored) = replies.lock().uids.clone();
    let reply = replies.lock().endpoints.answer(Request {
        endpoint: endpoint.to_owned(),
        method: head.method.to_string(),
        path: format!("/{path}").replace(&stored, &given),
        query: url.query_pairs().map(|(name, value)| (name.into(), value.replace(&stored, &given))).collect(),
        headers: Vec::new(),
        body: body.to_bytes().into(),
    });
    let reply = reply.ok_or(io::ErrorKind::NotFound)?.map_err(io::Error::other)?;
    let head = http::Response::builder().status(reply.status);
    let head = reply.headers.iter().fold(head, |head, (name, value)| head.header(name, value));
    let text = String::from_utf8_lossy(&reply.body);
    let body = if given.len() < SHORTEST_UID { text.into_owned() } else { text.replace(&given, &stored) };
    head.body(Full::new(body.into())).map_err(io::Error::other)
}
