//! Serves the probes, the metrics, and what the commands ask for. Anything that may quote an object passes through
//! [`Asked::scope`].

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use bytes::Bytes;
use http::{Method, Request, Response, StatusCode, header};
use http_body_util::Full;
use hyper::body::Incoming;
use hyper_util::rt::{TokioIo, TokioTimer};
use serde_json::{Value, json};
use tholepin_model::names;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tracing::Instrument;

use super::access::{Asked, Refusal, Scope};
use super::report::Report;
use super::{metrics, recordings};
use crate::host::Host;
use crate::log;
use crate::loopback::is_local;
use crate::plugins::Plugins;
use crate::rollout::rollback;

const TEXT: &str = "text/plain; charset=utf-8";
const JSON: &str = "application/json";
const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

struct Routes {
    host: Arc<Host>,
    plugins: Arc<Plugins>,
    was_ready: AtomicBool,
    /// The preview of a rollback calls a plugin about every object, so few run at once.
    previews: Semaphore,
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

    async fn status(&self, asked: &Asked<'_, Incoming>) -> Result<Report, Refusal> {
        let (host, mut statuses) = (&self.host, self.plugins.statuses());
        let has_tenants = host.allowed.tenants.is_some();
        let detailed = match asked.scope(host, "get").await {
            Ok(scope) => {
                statuses.retain(|name, _| scope.covers(name));
                true
            }
            Err(refusal) if has_tenants && (asked.on_loopback || asked.token().is_some()) => {
                return Err(refusal);
            }
            Err(_) => {
                statuses.retain(|name, _| names::tenant_of(name).is_none());
                false
            }
        };
        Ok(Report::new(host, statuses, detailed))
    }

    async fn metrics(&self, asked: &Asked<'_, Incoming>) -> Result<String, Refusal> {
        // A forwarded port gets past a NetworkPolicy.
        if asked.on_loopback
            && self.host.allowed.tenants.is_some()
            && !matches!(asked.scope(&self.host, "get").await?, Scope::All)
        {
            return Err((StatusCode::FORBIDDEN, "the metrics are about all plugins".into()));
        }
        Ok(metrics::render(&self.host, &self.plugins))
    }

    async fn rollback(&self, asked: &Asked<'_, Incoming>) -> Result<Value, Refusal> {
        let (name, is_real) = (asked.plugin()?, asked.request.method() == Method::POST);
        asked.scope(&self.host, if is_real { "patch" } else { "get" }).await?;
        if is_real {
            // A web page can send this request too, but cannot read the version from the preview.
            let version = asked.query.get("version").filter(|_| self.host.is_leading());
            return match version.is_some_and(|version| self.plugins.set_aside(name, version)) {
                true => Ok(json!({})),
                false => Err((StatusCode::CONFLICT, "the plugin has changed meanwhile: try again".into())),
            };
        }
        let _turn = self.previews.acquire().await;
        let absent = || (StatusCode::NOT_FOUND, format!("this host has no plugin {name}"));
        let (desired, status) = self.plugins.find(name).ok_or_else(absent)?;
        let span = tracing::error_span!(parent: None, "plugin", plugin = name);
        let preview = rollback::preview(&self.host, name, &desired, &status).instrument(span).await;
        preview.map(|it| json!(it)).map_err(|error| (StatusCode::CONFLICT, format!("{error:#}")))
    }

    /// The media type and the body for a request.
    async fn answer(&self, asked: &Asked<'_, Incoming>) -> Result<(&'static str, Bytes), Refusal> {
        let (host, method, path) = (&self.host, asked.request.method(), asked.request.uri().path());
        let json = |value: Value| (JSON, Bytes::from(value.to_string()));
        Ok(match path {
            "/rollback" if [Method::GET, Method::POST].contains(method) => json(self.rollback(asked).await?),
            _ if ![Method::GET, Method::HEAD].contains(method) => {
                return Err((StatusCode::METHOD_NOT_ALLOWED, "use GET".into()));
            }
            "/readyz" if !self.is_ready() => {
                return Err((StatusCode::SERVICE_UNAVAILABLE, "not ready".into()));
            }
            "/healthz" | "/readyz" => (TEXT, "ok\n".into()),
            "/metrics" => (OPEN_METRICS, self.metrics(asked).await?.into()),
            "/status" => json(json!(self.status(asked).await?)),
            "/logs" => {
                let (name, after) =
                    (asked.plugin()?, asked.query.get("after").and_then(|it| it.parse().ok()));
                asked.scope(host, "get").await?;
                let page = log::recent::after(name, after.unwrap_or(0));
                if page.last == 0 && self.plugins.find(name).is_none() {
                    return Err((StatusCode::NOT_FOUND, format!("this host has no plugin {name}")));
                }
                json(json!(page))
            }
            "/recordings" => {
                (JSON, recordings::recordings(host, &asked.scope(host, "get").await?, &asked.query)?)
            }
            _ => {
                let unknown =
                    (StatusCode::NOT_FOUND, "try /healthz, /readyz, /metrics or /status".to_owned());
                let digest = path.strip_prefix("/recordings/modules/").ok_or(unknown)?;
                let scope = asked.scope(host, "get").await?;
                ("application/wasm", recordings::module(host, &self.plugins, &scope, digest)?)
            }
        })
    }

    async fn respond(&self, request: Request<Incoming>, on_loopback: bool) -> Response<Full<Bytes>> {
        let query = form_urlencoded::parse(request.uri().query().unwrap_or_default().as_bytes())
            .into_owned()
            .collect();
        match self.answer(&Asked { request: &request, query, on_loopback }).await {
            Ok((media_type, body)) => reply(StatusCode::OK, media_type, body),
            Err((status, why)) => reply(status, TEXT, why + "\n"),
        }
    }
}

/// Answers on `listener`. It never returns.
pub async fn serve(listener: TcpListener, host: Arc<Host>, plugins: Arc<Plugins>) {
    let routes =
        Arc::new(Routes { host, plugins, was_ready: AtomicBool::new(false), previews: Semaphore::new(2) });
    loop {
        let Ok((stream, peer)) = listener.accept().await else {
            // Out of file handles, most likely, which trying again at once would not mend.
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        let (routes, on_loopback) = (routes.clone(), is_local(peer.ip()));
        let service = hyper::service::service_fn(move |request| {
            let routes = routes.clone();
            async move { Ok::<_, Infallible>(routes.respond(request, on_loopback).await) }
        });
        let mut builder = hyper::server::conn::http1::Builder::new();
        tokio::spawn(builder.timer(TokioTimer::new()).serve_connection(TokioIo::new(stream), service));
    }
}
