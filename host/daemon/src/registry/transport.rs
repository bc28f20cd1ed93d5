//! HTTP requests to one repository of a registry, by the OCI distribution protocol. `oci-client` is not
//! used, because it takes no TLS settings from outside, and panics on a system with no CA certificates.

use std::net::IpAddr;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use bytes::Bytes;
use oci_spec::distribution::Reference;
use reqwest::{Client, Method, RequestBuilder, Response, Url, header};
use serde_json::Value;
use tholepin_cluster::{SystemRoots, tls_config};
use tholepin_model::text;
use tholepin_model::units::Size;

use super::login::Login;

const CONNECT: Duration = Duration::from_secs(10);
/// For a manifest, a token or an error page. The protocol asks registries to accept manifests this large.
const MAX_DOCUMENT: Size = Size(4 << 20);

/// The registry is down, slow or throttling, which is transient.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Unavailable(pub(super) String);

/// How to reach a registry.
pub struct Route {
    /// The logins to try, in order. With none, requests are anonymous.
    pub logins: Vec<Login>,
    /// Certificates to trust beside the system's, as PEM.
    pub ca: Option<String>,
    /// Talk without TLS.
    pub plain_http: bool,
    /// What its user can do about a failure.
    pub advice: Advice,
}

/// Fixes, in the words of a `Plugin` or of a command.
pub struct Advice {
    /// For a login that is missing or refused.
    pub login: String,
    /// For a certificate that is not trusted.
    pub ca: &'static str,
    /// For a registry that has no TLS.
    pub plain_http: &'static str,
}

/// What proves who sends a request.
pub(super) enum Authorization {
    Anonymous,
    Basic(Login),
    Bearer(String),
}

impl Authorization {
    fn add_to(&self, request: RequestBuilder) -> RequestBuilder {
        match self {
            Authorization::Anonymous => request,
            Authorization::Basic(Login { user, password }) => request.basic_auth(user, Some(password)),
            Authorization::Bearer(token) => request.bearer_auth(token),
        }
    }
}

/// The URL of the token service and the registry's name there, if these headers ask for a token.
fn token_service(headers: &header::HeaderMap) -> Option<(Url, Option<String>)> {
    let values = headers.get_all(header::WWW_AUTHENTICATE).iter();
    let mut challenges =
        values.filter_map(|value| http_auth::parse_challenges(value.to_str().ok()?).ok()).flatten();
    let challenge = challenges.find(|challenge| challenge.scheme.eq_ignore_ascii_case("bearer"))?;
    let parameter = |name: &str| {
        let found = challenge.params.iter().find(|(key, _)| key.eq_ignore_ascii_case(name));
        found.map(|(_, value)| value.to_unescaped())
    };
    Some((Url::parse(&parameter("realm")?).ok()?, parameter("service")))
}

pub(super) struct Transport {
    client: Client,
    /// The repository's URL, which ends in a slash.
    base: Url,
    pub reference: Reference,
    pub route: Route,
}

impl Transport {
    /// Nothing is sent yet, but the system's CA certificates are read, which blocks.
    pub fn new(reference: Reference, route: Route) -> Result<Self> {
        let scheme = if route.plain_http { "http" } else { "https" };
        let base = format!("{scheme}://{}/v2/{}/", reference.resolve_registry(), reference.repository());
        let base = Url::parse(&base).context("its registry is no valid host")?;
        let tls = tls_config(route.ca.as_deref(), SystemRoots::Trusted);
        let mut builder = Client::builder()
            .tls_backend_preconfigured(tls.map_err(|error| anyhow!("its ca {error}"))?)
            .connect_timeout(CONNECT)
            .user_agent(concat!("tholepin/", env!("CARGO_PKG_VERSION")));
        let host = base.host_str().unwrap_or_default();
        if host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback()) {
            builder = builder.no_proxy();
        }
        Ok(Transport { client: builder.build()?, base, reference, route })
    }

    /// A request for `target`, which is a path below the repository or an address that the registry gave.
    /// Only the registry itself gets the authorization.
    pub fn request(
        &self,
        method: Method,
        target: &str,
        authorization: &Authorization,
    ) -> Result<RequestBuilder> {
        let url = self.base.join(target).context("the registry named an address that is no URL")?;
        let is_registry = url.host() == self.base.host() && url.port() == self.base.port();
        let request = self.client.request(method, url);
        Ok(if is_registry { authorization.add_to(request) } else { request })
    }

    fn unreachable(&self, error: reqwest::Error) -> anyhow::Error {
        // A redirect's address may be signed.
        let cause = format!("{:#}", anyhow::Error::from(error.without_url()));
        let fix = match &cause {
            cause if cause.contains("certificate") => format!(" ({})", self.route.advice.ca),
            cause if cause.contains("corrupt message") => format!(" ({})", self.route.advice.plain_http),
            _ => String::new(),
        };
        let message = format!("cannot reach the registry {}: {cause}{fix}", self.reference.registry());
        if fix.is_empty() { Unavailable(message).into() } else { anyhow!(message) }
    }

    /// The answer to `request`, whatever its status.
    pub async fn send(&self, request: RequestBuilder) -> Result<Response> {
        request.send().await.map_err(|error| self.unreachable(error))
    }

    /// `response` if it is a success, or else why the registry refused.
    pub async fn accepted(&self, response: Response) -> Result<Response> {
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        if matches!(status.as_u16(), 401 | 403) {
            return Err(self.login_refused());
        }
        let body: Value = serde_json::from_slice(&self.document(response).await?).unwrap_or_default();
        let message = match body["errors"][0]["message"].as_str() {
            Some(message) => format!("the registry refuses: {}", text::shorten(message, 300)),
            None => format!("the registry answered with the status {}", status.as_u16()),
        };
        let is_transient = status.is_server_error() || status.as_u16() == 429;
        Err(if is_transient { Unavailable(message).into() } else { anyhow!(message) })
    }

    fn login_refused(&self) -> anyhow::Error {
        let (fix, repository) = (&self.route.advice.login, self.reference.repository());
        match self.route.logins.is_empty() {
            true => anyhow!("the registry wants a login: {fix}"),
            false => anyhow!("the registry refuses this user name and password for {repository}: {fix}"),
        }
    }

    /// The whole body of an answer that is not a blob.
    pub async fn document(&self, mut response: Response) -> Result<Bytes> {
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(|error| self.unreachable(error))? {
            body.extend_from_slice(&chunk);
            ensure!(
                body.len() as u64 <= MAX_DOCUMENT.0,
                "the registry's answer is larger than the limit of {MAX_DOCUMENT}"
            );
        }
        Ok(body.into())
    }

    /// Logs in the way that the registry asks for. `actions` is `pull` or `pull,push`.
    pub async fn authorize(&self, login: Option<&Login>, actions: &str) -> Result<Authorization> {
        let basic = login.cloned().map_or(Authorization::Anonymous, Authorization::Basic);
        let greeting = self.send(self.request(Method::GET, "/v2/", &Authorization::Anonymous)?).await?;
        let Some((mut realm, service)) = token_service(greeting.headers()) else { return Ok(basic) };
        realm
            .query_pairs_mut()
            .append_pair("scope", &format!("repository:{}:{actions}", self.reference.repository()))
            .extend_pairs(service.map(|service| ("service", service)));

        let response = self.send(basic.add_to(self.client.get(realm))).await?;
        if response.status().is_client_error() && response.status() != 429 {
            return Err(self.login_refused());
        }
        let answer = self.document(self.accepted(response).await?).await?;
        let answer: Value = serde_json::from_slice(&answer).unwrap_or_default();
        let token = ["token", "access_token"]
            .into_iter()
            .find_map(|name| answer[name].as_str().filter(|token| !token.is_empty()));
        Ok(Authorization::Bearer(token.context("the registry's token service sent no token")?.to_owned()))
    }
}
