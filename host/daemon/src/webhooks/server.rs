//! The HTTPS server that the API server calls. It speaks HTTP/1.1, so each request in flight has a connection of
//! its own, and a Service spreads them over the replicas.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use http::{HeaderValue, Method, Request, Response, StatusCode, header};
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use hyper::body::{Body, Incoming};
use hyper_util::rt::{TokioIo, TokioTimer};
use parking_lot::Mutex;
use rustls::ServerConfig;
use tholepin_model::text;
use tholepin_model::units::Size;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Semaphore, watch};
use tokio::task::JoinSet;
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tracing::Instrument;

use super::review::{self, Refusal};
use super::routes::{Route, Routes};
use crate::loopback::is_local;

/// An update has two objects, each within the API server's limit of 3 MiB.
const ADMISSION_BYTES: usize = 7 << 20;
/// A list comes in one request.
const CONVERSION_BYTES: usize = 128 << 20;
/// Larger bodies wait their turn for a part of [`LARGE_BODIES_BYTES`].
const SMALL_BODY_BYTES: usize = 1 << 20;
const LARGE_BODIES_BYTES: usize = 2 * CONVERSION_BYTES;
/// The API server waits no longer for any webhook.
const PATIENCE: Duration = Duration::from_secs(30);
/// Longer than the API server keeps an idle connection, since a request that meets a close is not sent again.
const IDLE: Duration = Duration::from_secs(120);
/// How long the rest of a refused body is discarded, so that its sender gets the refusal and not a reset.
const DISCARDING: Duration = Duration::from_secs(2);
/// At the end, connections that are still open are closed once none has been used for this long.
const QUIET: Duration = Duration::from_secs(5);

pub(super) struct Server {
    routes: Routes,
    tls: watch::Receiver<Option<Arc<ServerConfig>>>,
    stopping: CancellationToken,
    large_bodies: Semaphore,
    in_flight: TaskTracker,
    last_used: Mutex<Instant>,
}

fn discard(mut body: Incoming) {
    tokio::spawn(timeout(DISCARDING, async move { while let Some(Ok(_)) = body.frame().await {} }));
}

impl Server {
    pub fn new(
        routes: Routes,
        tls: watch::Receiver<Option<Arc<ServerConfig>>>,
        stopping: CancellationToken,
    ) -> Self {
        let (in_flight, last_used) = (TaskTracker::new(), Mutex::new(Instant::now()));
        Server {
            routes,
            tls,
            stopping,
            large_bodies: Semaphore::new(LARGE_BODIES_BYTES),
            in_flight,
            last_used,
        }
    }

    /// Answers on `listener` until `closing`, and then on the connections that are open, while they are in use.
    pub async fn serve(self, listener: TcpListener, refuses_loopback: bool, closing: CancellationToken) {
        let (server, mut connections) = (Arc::new(self), JoinSet::new());
        while let Some(accepted) = closing.run_until_cancelled(listener.accept()).await {
            *server.last_used.lock() = Instant::now();
            match accepted {
                Ok((_, peer)) if refuses_loopback && is_local(peer.ip()) => {}
                Ok((stream, _)) => drop(connections.spawn(server.clone().connection(stream))),
                // Out of file handles, most likely, which trying again at once would not mend.
                Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
            }
            while connections.try_join_next().is_some() {}
        }
        drop(listener);
        // The API server keeps several connections, and learns of each one's end only from an answer on it.
        let is_in_use = || !server.in_flight.is_empty() || server.last_used.lock().elapsed() < QUIET;
        while !connections.is_empty() && is_in_use() {
            let _ = timeout(QUIET / 50, connections.join_next()).await;
        }
    }

    async fn connection(self: Arc<Self>, stream: TcpStream) -> Option<()> {
        stream.set_nodelay(true).ok()?;
        let handshake = async {
            let config = self.tls.clone().wait_for(Option::is_some).await.ok()?.clone()?;
            TlsAcceptor::from(config).accept(stream).await.ok()
        };
        let stream = timeout(PATIENCE, handshake).await.ok()??;
        let service =
            hyper::service::service_fn(|request| async { Ok::<_, Infallible>(self.respond(request).await) });
        let mut builder = hyper::server::conn::http1::Builder::new();
        builder.timer(TokioTimer::new()).header_read_timeout(IDLE);
        builder.serve_connection(TokioIo::new(stream), service).await.ok()
    }

    async fn respond(&self, request: Request<Incoming>) -> Response<Full<Bytes>> {
        let _in_flight = self.in_flight.token();
        let answer = self.answer(request).await;
        *self.last_used.lock() = Instant::now();
        let (status, media_type, body) = match answer {
            Ok(review) => (StatusCode::OK, "application/json", review),
            Err((status, why)) => {
                (status, "text/plain; charset=utf-8", format!("{}\n", text::printable(&why)).into())
            }
        };
        let mut response = Response::new(Full::new(body.into()));
        *response.status_mut() = status;
        response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(media_type));
        // The next request then goes through the Service again, and may reach a replica that can answer it.
        if self.stopping.is_cancelled()
            || ![StatusCode::OK, StatusCode::INTERNAL_SERVER_ERROR].contains(&status)
        {
            response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
        }
        response
    }

    /// The route at `path`. It waits for one that a plugin which is loading may bring.
    async fn route(&self, plugin: &str, path: &str) -> Result<Arc<Route>, Refusal> {
        let mut table = self.routes.subscribe();
        let known = table.wait_for(|table| !matches!(table.find(plugin, path), Err(true)));
        match timeout(PATIENCE, known).await.map(|table| table.ok()?.find(plugin, path).ok()) {
            Ok(Some(route)) => Ok(route),
            Ok(None) => {
                Err((StatusCode::NOT_FOUND, "no plugin that runs on this host has this webhook".into()))
            }
            Err(_) => Err((StatusCode::SERVICE_UNAVAILABLE, "the plugin is still loading".into())),
        }
    }

    async fn answer(&self, request: Request<Incoming>) -> Result<Vec<u8>, Refusal> {
        let (began, (head, body)) = (Instant::now(), request.into_parts());
        // A proxy may pass on the path of `--webhook-url`.
        let path = head.uri.path();
        let mut starts = path.match_indices("/plugins/").map(|(start, _)| &path[start..]);
        let own = starts.find_map(|path| match path.split('/').collect::<Vec<_>>()[2..] {
            [plugin, "convert"] => Some((plugin, path, CONVERSION_BYTES)),
            [plugin, "mutate" | "validate", _] => Some((plugin, path, ADMISSION_BYTES)),
            _ => None,
        });
        let found = match own {
            _ if head.method != Method::POST => Err((StatusCode::METHOD_NOT_ALLOWED, "use POST".into())),
            Some((plugin, path, limit)) => {
                self.route(plugin, path).await.map(|route| (route, plugin, path, limit))
            }
            None => Err((StatusCode::NOT_FOUND, "webhooks are below /plugins/".into())),
        };
        let (route, plugin, path, limit) = match found {
            Ok(found) => found,
            Err(refusal) => {
                discard(body);
                return Err(refusal);
            }
        };
        let mut in_flight = route.metrics.begin(began);
        let span = tracing::error_span!(parent: None, "plugin", plugin);
        let answer = self.review(&route, path, body, limit).instrument(span).await;
        in_flight.code = answer.as_ref().map_or_else(|(status, _)| status.as_u16(), |_| 200);
        answer
    }

    async fn review(
        &self,
        route: &Route,
        path: &str,
        mut body: Incoming,
        limit: usize,
    ) -> Result<Vec<u8>, Refusal> {
        let too_large = || {
            (
                StatusCode::PAYLOAD_TOO_LARGE,
                format!("the body is larger than the limit of {}", Size(limit as u64)),
            )
        };
        let expected = body.size_hint().exact().unwrap_or(limit as u64);
        if expected > limit as u64 {
            discard(body);
            return Err(too_large());
        }
        let share = if expected > SMALL_BODY_BYTES as u64 { expected as u32 } else { 0 };
        let receive = async {
            (self.large_bodies.acquire_many(share).await, Limited::new(&mut body, limit).collect().await)
        };
        match timeout(PATIENCE, receive).await {
            Ok((_turn, Ok(whole))) => review::answer(route, path, &whole.to_bytes()).await,
            Ok((_, Err(error))) if error.is::<LengthLimitError>() => {
                discard(body);
                Err(too_large())
            }
            Ok(_) => Err((StatusCode::BAD_REQUEST, "the body is cut short".into())),
            Err(_) => Err((StatusCode::REQUEST_TIMEOUT, "the body did not come in time".into())),
        }
    }
}
