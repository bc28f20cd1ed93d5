//! Sends a request to one host. If the host has tenants and asks who is calling, it sends a token.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use http::{Method, Request, StatusCode, header};
use http_body_util::{BodyExt, Empty};
use hyper_util::rt::TokioIo;
use tholepin_cluster::Cluster;
use tholepin_daemon::sources::cluster;
use tholepin_model::object::Key;
use tholepin_model::question::{ApiQuestion, TokenRequest};
use tholepin_model::spec::Named;
use tholepin_model::{names, text};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::sync::Mutex;
use tokio_util::task::AbortOnDropHandle;

use crate::shell::ClusterOptions;

pub const PATIENCE: Duration = Duration::from_secs(60);
/// The shortest life that the API server gives a token.
const TOKEN_SECONDS: u32 = 600;

/// The way to a host.
pub enum Route {
    Address(String),
    /// By port-forward, which arrives on the pod's loopback interface.
    Pod {
        cluster: Cluster,
        key: Key,
        port: u16,
    },
}

/// One host.
pub struct Peer {
    route: Route,
    options: ClusterOptions,
    /// The plugin that the requests are about.
    plugin: Option<String>,
    /// The host's ServiceAccount, if that is known.
    account: Option<Named>,
    token: Mutex<Option<String>>,
}

impl Peer {
    pub fn new(route: Route, options: &ClusterOptions, plugin: Option<&str>, account: Option<Named>) -> Peer {
        Peer {
            route,
            options: options.clone(),
            plugin: plugin.map(str::to_owned),
            account,
            token: Mutex::default(),
        }
    }

    /// Its address, or its pod's name.
    pub fn name(&self) -> &str {
        match &self.route {
            Route::Address(address) => address,
            Route::Pod { key, .. } => &key.name,
        }
    }

    /// The body of the host's answer to a GET. Any status but 200 is an error that quotes the body.
    pub async fn get(&self, path: &str, query: &[(&str, &str)]) -> Result<Bytes> {
        self.send(Method::GET, path, query, PATIENCE).await
    }

    /// As [`Peer::get`], for any method.
    pub async fn send(
        &self,
        method: Method,
        path: &str,
        query: &[(&str, &str)],
        patience: Duration,
    ) -> Result<Bytes> {
        let pairs = query.iter().copied().chain(self.plugin.as_deref().map(|plugin| ("plugin", plugin)));
        let target = format!(
            "{path}?{}",
            form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish()
        );
        let ask = async {
            let mut token = self.token.lock().await;
            let (mut status, mut body) = self.exchange(&method, &target, token.as_deref()).await?;
            if status == StatusCode::UNAUTHORIZED {
                *token = Some(self.new_token().await.context("the host has tenants, and asks for a token")?);
                (status, body) = self.exchange(&method, &target, token.as_deref()).await?;
            }
            let said = || text::shorten(String::from_utf8_lossy(&body).trim(), 1000).into_owned();
            ensure!(status.is_success(), "it answered {status}: {}", said());
            Ok(body)
        };
        let answer = tokio::time::timeout(patience, ask).await.context("the host does not answer")?;
        answer.with_context(|| match &self.route {
            Route::Address(address) => format!("cannot ask the host at {address}"),
            Route::Pod { key, .. } => format!("the pod {key}"),
        })
    }

    /// The kubeconfig's own token. A user with a client certificate gets one that only hosts accept: of the tenant's
    /// ServiceAccount, or else of the host's.
    async fn new_token(&self) -> Result<String> {
        let cluster = self.options.connect().await?;
        if let Some(token) = cluster.bearer_token().await? {
            return Ok(token);
        }
        let mut account = self.account.clone();
        if let Some((resource, key)) =
            self.plugin.as_deref().map(cluster::object_of).filter(|(it, _)| it.namespaced)
        {
            let object = cluster
                .get(&resource, &key)
                .await?
                .with_context(|| format!("there is no {} {key}", resource.kind))?;
            account = cluster::spec_of(&object).ok().and_then(|spec| spec.service_account).or(account);
        }
        let advice = "your kubeconfig has none: name a NamespacedPlugin, or use a kubeconfig with a token";
        let Named { namespace, name } = account.context(advice)?;
        let audiences = vec![names::HOST_AUDIENCE.to_owned()];
        let request = TokenRequest { namespace, name, audiences, expiration_seconds: Some(TOKEN_SECONDS) };
        let answer = cluster.ask(&ApiQuestion::Token(request)).await.context(advice)?;
        answer["token"].as_str().map(str::to_owned).context(advice)
    }

    async fn exchange(
        &self,
        method: &Method,
        target: &str,
        token: Option<&str>,
    ) -> Result<(StatusCode, Bytes)> {
        let mut request = Request::builder().method(method).uri(target).header(header::HOST, "localhost");
        if let Some(token) = token {
            request = request.header(header::AUTHORIZATION, format!("Bearer {token}"));
        }
        let request = request.body(Empty::new())?;
        match &self.route {
            Route::Address(address) => {
                let bare = address.trim_start_matches("http://").trim_end_matches('/');
                let whole = if bare.starts_with(':') { format!("127.0.0.1{bare}") } else { bare.to_owned() };
                let stream = TcpStream::connect(whole).await?;
                ensure!(
                    token.is_none() || stream.peer_addr()?.ip().to_canonical().is_loopback(),
                    "it asks for a token, which is not sent over the network without TLS: leave out --addr"
                );
                exchange_on(stream, request).await
            }
            Route::Pod { cluster, key, port } => {
                let stream = cluster.forward(key, *port).await;
                exchange_on(
                    stream.context("cannot forward to it, which takes get and create on pods/portforward")?,
                    request,
                )
                .await
            }
        }
    }
}

async fn exchange_on(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    request: Request<Empty<Bytes>>,
) -> Result<(StatusCode, Bytes)> {
    let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
    let _connection = AbortOnDropHandle::new(tokio::spawn(connection));
    let response = sender.send_request(request).await?;
    Ok((response.status(), response.into_body().collect().await?.to_bytes()))
}
