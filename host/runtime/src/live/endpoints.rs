//! A plugin's named HTTP endpoints. A request stays below the operator's base URL, redirects
//! included, and carries the operator's headers, which the plugin can neither see nor replace. A request
//! for any other URL stays within the operator's `allow`, and carries none of them.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, anyhow, bail, ensure};
use parking_lot::Mutex;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, Method, Url, redirect};
use tholepin_cluster::{Cluster, SystemRoots, tls_config, trace};
use tholepin_model::failure::Failure;
use tholepin_model::inputs::{Request, Response};
use tholepin_model::manifest::Manifest;
use tholepin_model::secrets::Secrets;
use tholepin_model::units::{Size, Span};
use tholepin_model::{document, names, snapshot, spec, text};

use super::allow_list::{AllowList, Resolver};
use super::credentials::Credential;

const DEFAULT_TIMEOUT: Span = Span(Duration::from_secs(5));
const DEFAULT_MAX_RESPONSE: Size = Size(8 << 20);
const MAX_REDIRECTS: usize = 5;
/// Headers that control a request's routing and framing. Only the host may set them.
const FRAMING: [&str; 8] = [
    "host",
    "content-length",
    "transfer-encoding",
    "connection",
    "upgrade",
    "te",
    "trailer",
    "proxy-authorization",
];

/// An operator's headers of these names hold no credential.
const PLAIN: [&str; 3] = ["accept", "content-type", "user-agent"];

/// Whether `url` is at or below `base`.
fn is_below(base: &Url, url: &Url) -> bool {
    let rest = url.path().strip_prefix(base.path().trim_end_matches('/'));
    url.origin() == base.origin() && rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// Whether `path` fits `pattern`, in which `*` stands for one segment.
fn fits(pattern: &str, path: &str) -> bool {
    let (pattern, path): (Vec<_>, Vec<_>) = (pattern.split('/').collect(), path.split('/').collect());
    pattern.len() == path.len()
        && pattern.iter().zip(path).all(|(wanted, found)| *wanted == "*" || *wanted == found)
}

/// The client that keeps the connections, and the CA certificate that it was made to trust.
type KeptClient = Mutex<Option<(Option<Arc<str>>, Client)>>;

fn base_url(text: &str) -> anyhow::Result<Url> {
    let base = Url::parse(text.trim()).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
    let base = base.context("url must start with http:// or https://")?;
    ensure!(base.query().is_none() && base.fragment().is_none(), "url must have no query or fragment");
    ensure!(
        base.username().is_empty() && base.password().is_none(),
        "url must hold no credentials: use headers"
    );
    Ok(base)
}

struct Endpoint {
    base: Option<Url>,
    allow: AllowList,
    headers: Vec<(HeaderName, Credential)>,
    ca: Option<Credential>,
    /// Methods and path patterns.
    safe: Vec<(String, String)>,
    timeout: Span,
    max_response: Size,
    /// For requests below the base URL, and for the others.
    clients: [KeptClient; 2],
    /// A tenant chose the base URL, so its name must not lead to this machine or to a metadata service either.
    is_tenants: bool,
}

impl Endpoint {
    fn new(
        spec: &spec::Endpoint,
        cluster: &Cluster,
        account: Option<&spec::Named>,
        is_tenants: bool,
    ) -> anyhow::Result<Self> {
        let header = |(name, source): (&String, &spec::Source)| {
            let name = HeaderName::try_from(name).map_err(|_| anyhow!("{name:?} cannot name a header"))?;
            Ok((name, Credential::new(source.clone(), cluster).of(account)))
        };
        let safe = |entry: &String| match entry.split_whitespace().collect::<Vec<_>>()[..] {
            [method, path] if path.starts_with('/') => Ok((method.to_ascii_uppercase(), path.to_owned())),
            _ => bail!("safe: {entry:?} must be a method and a path, such as \"POST /v1/auth/*/login\""),
        };
        Ok(Endpoint {
            base: (!spec.url.is_empty()).then(|| base_url(&spec.url)).transpose()?,
            allow: AllowList::new(&spec.allow)?,
            headers: spec.headers.iter().map(header).collect::<anyhow::Result<_>>()?,
            ca: spec.ca.clone().map(|source| Credential::new(source, cluster)),
            safe: spec.safe.iter().map(safe).collect::<anyhow::Result<_>>()?,
            timeout: spec.timeout.unwrap_or(DEFAULT_TIMEOUT),
            max_response: spec.max_response_size.unwrap_or(DEFAULT_MAX_RESPONSE),
            clients: Default::default(),
            is_tenants,
        })
    }

    /// The client for requests below `base`, or with none for those that `allow` covers.
    async fn client(&self, base: Option<&Url>) -> anyhow::Result<Client> {
        let kept = &self.clients[usize::from(base.is_none())];
        let ca = match &self.ca {
            Some(ca) => Some(ca.read().await.map_err(anyhow::Error::msg)?),
            None => None,
        };
        if let Some((_, client)) = kept.lock().as_ref().filter(|(trusted, _)| *trusted == ca) {
            return Ok(client.clone());
        }
        let (below, allow) = (base.cloned(), self.allow.clone());
        let policy = redirect::Policy::custom(move |attempt| match &below {
            _ if attempt.previous().len() > MAX_REDIRECTS => attempt.stop(),
            Some(base) if is_below(base, attempt.url()) => attempt.follow(),
            Some(_) => attempt.stop(),
            None => match allow.check(attempt.url()) {
                Ok(()) => attempt.follow(),
                Err(refusal) => attempt.error(refusal),
            },
        });
        let agent = concat!("tholepin/", env!("CARGO_PKG_VERSION"));
        let mut builder = Client::builder().redirect(policy).referer(false).user_agent(agent);
        if let Some(pem) = &ca {
            let tls =
                tls_config(Some(pem), SystemRoots::Ignored).map_err(|error| anyhow!("its ca {error}"))?;
            builder = builder.tls_backend_preconfigured(tls);
        } else if !base.map_or(self.allow.has_https(), |base| base.scheme() == "https") {
            // The system's CA certificates would cost memory, and a small image has none.
            builder = builder.tls_certs_only([]);
        }
        builder = match base.map(Url::host_str) {
            // Behind a proxy, the host could not know which address a request reaches.
            None => builder.no_proxy().dns_resolver(Resolver),
            Some(_) if self.is_tenants => builder.no_proxy().dns_resolver(Resolver),
            Some(Some("localhost" | "127.0.0.1" | "[::1]")) => builder.no_proxy(),
            Some(_) => builder,
        };
        let client = builder.build()?;
        *kept.lock() = Some((ca, client.clone()));
        Ok(client)
    }

    /// Where a request with this path goes.
    fn url_of(&self, path: &str) -> Result<Url, String> {
        let base = self
            .base
            .as_ref()
            .ok_or("the endpoint has no url: name a whole URL, or give it one in the Plugin")?;
        let mut url = base.clone();
        url.set_path(&format!("{}{path}", base.path().trim_end_matches('/')));
        if is_below(base, &url) { Ok(url) } else { Err("the path leaves the base URL".into()) }
    }

    fn build(&self, mut url: Url, request: Request) -> Result<reqwest::Request, String> {
        if !request.query.is_empty() {
            url.query_pairs_mut().extend_pairs(&request.query);
        }
        let method = Method::from_bytes(request.method.as_bytes()).map_err(|error| error.to_string())?;
        let has_body =
            !request.body.is_empty() || [Method::POST, Method::PUT, Method::PATCH].contains(&method);
        let mut built = reqwest::Request::new(method, url);
        *built.body_mut() = has_body.then(|| request.body.into());
        for (name, value) in &request.headers {
            let refuse = |why| format!("the header {:?} {why}", text::shorten(name, 80));
            let name =
                HeaderName::try_from(name).map_err(|_| refuse("has a name that HTTP does not allow"))?;
            if FRAMING.contains(&name.as_str()) {
                return Err(refuse("is the host's to set"));
            }
            let value =
                HeaderValue::try_from(value).map_err(|_| refuse("has a value that HTTP does not allow"))?;
            built.headers_mut().try_append(name, value).map_err(|_| refuse("is one too many"))?;
        }
        Ok(built)
    }

    async fn operator_headers(&self, secrets: &Secrets) -> anyhow::Result<HeaderMap> {
        let mut headers = HeaderMap::new();
        for (name, credential) in &self.headers {
            let mut value = credential.read().await.map_err(anyhow::Error::msg)?;
            // The value is registered as a secret, because a reply may quote it.
            if !PLAIN.contains(&name.as_str()) {
                secrets.note_value(&value);
            }
            if credential.is_token() && name == reqwest::header::AUTHORIZATION {
                value = format!("Bearer {value}").into();
            }
            let value = HeaderValue::try_from(&*value);
            let mut value = value.map_err(|_| anyhow!("the value of the header {name} must be one line"))?;
            value.set_sensitive(true);
            headers.insert(name, value);
        }
        Ok(headers)
    }

    async fn send(&self, mut request: reqwest::Request, secrets: &Secrets) -> anyhow::Result<Response> {
        let url = request.url();
        let base = self.base.as_ref().filter(|base| is_below(base, url) && snapshot::stays_below(url.path()));
        match base {
            Some(_) => request.headers_mut().extend(self.operator_headers(secrets).await?),
            None => self.allow.check(url)?,
        }
        let mut response =
            self.client(base).await?.execute(request).await.map_err(reqwest::Error::without_url)?;
        let status = response.status().as_u16();
        if matches!(status, 401 | 403) && base.is_some() {
            self.headers.iter().for_each(|(_, credential)| credential.distrust());
        }
        // Some servers send a token back under the name that it came by.
        let headers =
            response.headers().iter().filter(|(name, _)| self.headers.iter().all(|(ours, _)| ours != name));
        let headers = headers
            .map(|(name, value)| (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into()))
            .collect();
        let (mut body, limit) = (Vec::new(), self.max_response);
        while let Some(chunk) = response.chunk().await.map_err(reqwest::Error::without_url)? {
            ensure!(
                (body.len() + chunk.len()) as u64 <= limit.0,
                "the reply is larger than the limit of {limit} (maxResponseSize)"
            );
            body.extend_from_slice(&chunk);
        }
        Ok(Response { status, headers, body })
    }
}

/// The endpoints of one version of a plugin. They share nothing with another plugin's.
pub struct Endpoints(BTreeMap<String, Endpoint>);

impl Endpoints {
    /// Pairs the endpoints that `manifest` names with those that the operator gives.
    pub fn new(
        plugin: &str,
        manifest: &Manifest,
        spec: &spec::Spec,
        cluster: &Cluster,
    ) -> anyhow::Result<Self> {
        let declared = || manifest.endpoints.iter().map(|endpoint| endpoint.name.as_str());
        if let Some(name) = declared().find(|name| !spec.endpoints.contains_key(*name)) {
            match document::nearest(name, spec.endpoints.keys().map(String::as_str)) {
                Some(near) => {
                    bail!("it calls the endpoint {name}, and spec.endpoints has {near}: rename that")
                }
                None => bail!("it calls the endpoint {name}: set spec.endpoints.{name}.url in its Plugin"),
            }
        }
        let account = spec.service_account.as_ref();
        let endpoint = |(name, spec): (&String, &spec::Endpoint)| {
            ensure!(
                declared().any(|known| known == name),
                "spec.endpoints has {name}, which the plugin does not call: remove it"
            );
            Ok((
                name.clone(),
                Endpoint::new(spec, cluster, account, names::tenant_of(plugin).is_some())
                    .with_context(|| format!("spec.endpoints.{name}"))?,
            ))
        };
        spec.endpoints.iter().map(endpoint).collect::<anyhow::Result<_>>().map(Endpoints)
    }

    /// Refuses if a credential or a CA certificate cannot be read now.
    pub async fn check(&self) -> anyhow::Result<()> {
        for (name, endpoint) in &self.0 {
            let check = async {
                endpoint
                    .operator_headers(&Secrets::default())
                    .await
                    .and(endpoint.client(endpoint.base.as_ref()).await)
            };
            check.await.with_context(|| format!("spec.endpoints.{name}"))?;
        }
        Ok(())
    }

    /// Whether sending `request` changes nothing.
    pub fn is_safe(&self, request: &Request) -> bool {
        let url = request.url().and_then(|url| Url::parse(url).ok());
        let path = url.as_ref().map_or(&*request.path, Url::path);
        let listed = |(method, pattern): &(String, String)| *method == request.method && fits(pattern, path);
        ["GET", "HEAD"].contains(&request.method.as_str())
            || self.0.get(&request.endpoint).is_some_and(|endpoint| endpoint.safe.iter().any(listed))
    }

    /// The reply, or why none came. The outer error is a request that is not allowed.
    pub async fn fetch(
        &self,
        request: Request,
        secrets: &Secrets,
    ) -> Result<Result<Response, String>, Failure> {
        let name = request.endpoint.clone();
        let refuse = |cause: String| Failure::invalid_read(format!("cannot fetch from {name:?}: {cause}"));
        let endpoint = self.0.get(&name).ok_or_else(|| refuse("there is no such endpoint".into()))?;
        let url = match request.url().map(Url::parse) {
            None => endpoint.url_of(&request.path).map_err(refuse)?,
            Some(Ok(url)) => url,
            Some(Err(error)) => return Ok(Err(format!("endpoint {name}: the URL is not valid: {error}"))),
        };
        let mut request = endpoint.build(url, request).map_err(refuse)?;
        let span = trace::Span::request(&request.method().clone(), request.headers_mut());
        span.note("tholepin.endpoint", || name.clone());
        let reply = tokio::time::timeout(endpoint.timeout.0, endpoint.send(request, secrets)).await;
        span.note_answer(reply.iter().flatten().next().map(|response| response.status));
        Ok(match reply {
            Ok(reply) => reply.map_err(|error| format!("endpoint {name}: {error:#}")),
            Err(_) => Err(format!(
                "endpoint {name}: no whole reply came within the limit of {} (timeout)",
                endpoint.timeout
            )),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn below_a_base_url_means_its_origin_and_whole_segments() {
        let below = |url| is_below(&Url::parse("https://a.example/v1/").unwrap(), &Url::parse(url).unwrap());
        assert!(below("https://a.example/v1") && below("https://a.example:443/v1/x?y"));
        for url in [
            "https://a.example/v10",
            "http://a.example/v1/x",
            "https://b.example/v1/x",
            "https://a.example/v1/../x",
        ] {
            assert!(!below(url), "{url}");
        }
    }

    #[test]
    fn a_star_stands_for_one_segment() {
        assert!(fits("/auth/*/login", "/auth/k8s/login"));
        assert!(!fits("/auth/*/login", "/auth/a/b/login") && !fits("/auth/*", "/auth/k8s/login"));
    }
}
