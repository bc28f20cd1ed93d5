//! Serves the probes, the metrics and the status. Anything that may quote a tenant's data is served only on
//! loopback.

use std::convert::Infallible;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use bytes::Bytes;
use http::{Method, Request, Response, StatusCode, header};
use http_body_util::Full;
use hyper::body::Incoming;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::TcpListener;

use super::report::Report;
use super::{metrics, recordings};
use crate::host::Host;
use crate::plugins::Plugins;

const TEXT: &str = "text/plain; charset=utf-8";
const JSON: &str = "application/json";
const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

struct Routes {
    host: Arc<Host>,
    plugins: Arc<Plugins>,
    was_ready: AtomicBool,
}

fn reply(status: StatusCode, media_type: &'static str, body: impl Into<Bytes>) -> Response<Full<Bytes>> {
    let mut response = Response::new(Full::new(body.into()));
    *response.status_mut() = status;
    response.headers_mut().insert(header::CONTENT_TYPE, header::HeaderValue::from_static(media_type));
    response
}

impl Routes {
    /// Ready once each plugin that was there at the start runs or has said why not. One bad plugin
    /// must not take the host out of service, so that holds until the host stops.
    fn is_ready(&self) -> bool {
        let ready = self.was_ready.load(Ordering::Relaxed) || self.plugins.are_settled();
        self.was_ready.store(ready, Ordering::Relaxed);
        ready && !self.host.runtime.stopping.is_cancelled()
    }

    fn answer(&self, request: &Request<Incoming>, on_loopback: bool) -> Response<Full<Bytes>> {
        let host = &self.host;
        match request.uri().path() {
            _ if ![Method::GET, Method::HEAD].contains(request.method()) => {
                reply(StatusCode::METHOD_NOT_ALLOWED, TEXT, "use GET\n")
            }
            "/healthz" => reply(StatusCode::OK, TEXT, "ok\n"),
            "/readyz" if self.is_ready() => reply(StatusCode::OK, TEXT, "ok\n"),
            "/readyz" => reply(StatusCode::SERVICE_UNAVAILABLE, TEXT, "not ready\n"),
            "/metrics" => reply(StatusCode::OK, OPEN_METRICS, metrics::render(host, self.plugins.statuses())),
            "/status" => {
                let report = Report::new(host, self.plugins.statuses(), on_loopback);
                reply(StatusCode::OK, JSON, serde_json::json!(report).to_string())
            }
            path if path == "/recordings" || path.starts_with("/recordings/modules/") => {
                match recordings::answer(host, request, on_loopback) {
                    Ok((media_type, body)) => reply(StatusCode::OK, media_type, body),
                    Err((status, why)) => reply(status, TEXT, why),
                }
            }
            _ => reply(StatusCode::NOT_FOUND, TEXT, "try /healthz, /readyz, /metrics or /status\n"),
        }
    }
}

/// The rest of 127.0.0.0/8 is not local, because a service mesh forwards network traffic from those
/// addresses.
fn is_local(peer: IpAddr) -> bool {
    [IpAddr::V4(Ipv4Addr::LOCALHOST), IpAddr::V6(Ipv6Addr::LOCALHOST)].contains(&peer.to_canonical())
}

/// Answers on `listener`. It never returns.
pub async fn serve(listener: TcpListener, host: Arc<Host>, plugins: Arc<Plugins>) {
    let routes = Arc::new(Routes { host, plugins, was_ready: AtomicBool::new(false) });
    loop {
        let Ok((stream, peer)) = listener.accept().await else {
            // Out of file handles, most likely, which trying again at once would not mend.
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        let (routes, on_loopback) = (routes.clone(), is_local(peer.ip()));
        let service = hyper::service::service_fn(move |request| {
            std::future::ready(Ok::<_, Infallible>(routes.answer(&request, on_loopback)))
        });
        let mut builder = hyper::server::conn::http1::Builder::new();
        tokio::spawn(builder.timer(TokioTimer::new()).serve_connection(TokioIo::new(stream), service));
    }
}
