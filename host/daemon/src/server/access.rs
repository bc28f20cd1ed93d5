//! Decides who may see a plugin's messages, log and recordings. Without tenants, that is whoever is on loopback. With
//! them, every team may forward a port, so only a token counts: of someone who may read the plugin's object.

use std::collections::HashMap;

use http::{Request, StatusCode, header};
use tholepin_cluster::{Caller, Cluster, Error};
use tholepin_model::names;
use tokio::sync::Semaphore;

use crate::host::Host;
use crate::sources::cluster;

/// Callers take turns, so that a flood of them cannot delay the reviews that plugins depend on.
static REVIEWS: Semaphore = Semaphore::const_new(4);

/// A status, and its reason as a line of text.
pub(super) type Refusal = (StatusCode, String);

/// One request.
pub(super) struct Asked<'a, B> {
    pub request: &'a Request<B>,
    pub query: HashMap<String, String>,
    pub on_loopback: bool,
}

/// The plugins that an answer may be about.
pub(super) enum Scope {
    All,
    /// The tenants of this namespace.
    Namespace(String),
    Plugin(String),
}

impl Scope {
    pub fn covers(&self, plugin: &str) -> bool {
        match self {
            Scope::All => true,
            Scope::Namespace(namespace) => names::tenant_of(plugin).is_some_and(|(of, _)| of == namespace),
            Scope::Plugin(name) => name == plugin,
        }
    }

    async fn is_open_to(&self, cluster: &Cluster, caller: &Caller, verb: &str) -> Result<bool, Error> {
        let may_list = async |namespaced, namespace| {
            cluster.authorizes(caller, "list", &cluster::resource(namespaced), (namespace, None)).await
        };
        match self {
            Scope::All => Ok(may_list(false, None).await? && may_list(true, None).await?),
            Scope::Namespace(namespace) => may_list(true, Some(namespace)).await,
            Scope::Plugin(name) => {
                let (resource, key) = cluster::object_of(name);
                cluster.authorizes(caller, verb, &resource, (key.namespace(), Some(&key.name))).await
            }
        }
    }
}

impl<B> Asked<'_, B> {
    /// Whether the `Host` header names this machine. The peer's address is not enough, because a web page that uses
    /// DNS rebinding also connects from loopback.
    fn is_addressed_locally(&self) -> bool {
        let host = self.request.headers().get(header::HOST);
        let authority = host.and_then(|host| host.to_str().ok()?.parse::<http::uri::Authority>().ok());
        authority.is_some_and(|authority| ["localhost", "127.0.0.1", "[::1]"].contains(&authority.host()))
    }

    pub fn token(&self) -> Option<&str> {
        self.request.headers().get(header::AUTHORIZATION)?.to_str().ok()?.strip_prefix("Bearer ")
    }

    /// The plugin that the query names.
    pub fn plugin(&self) -> Result<&str, Refusal> {
        let name = self.query.get("plugin").filter(|name| names::is_plugin_name(name));
        name.map(String::as_str)
            .ok_or((StatusCode::BAD_REQUEST, "give plugin, as NAME or NAMESPACE.NAME".into()))
    }

    /// The widest scope that the query asks for and the caller is allowed. For one plugin, that takes `verb`.
    pub async fn scope(&self, host: &Host, verb: &str) -> Result<Scope, Refusal> {
        let widest = match self.query.contains_key("plugin") {
            true => Scope::Plugin(self.plugin()?.to_owned()),
            false => Scope::All,
        };
        if host.allowed.tenants.is_none() {
            let is_local = self.on_loopback && self.is_addressed_locally();
            let why = "this is served on loopback only: leave out --addr, or use kubectl port-forward";
            return is_local.then_some(widest).ok_or((StatusCode::FORBIDDEN, why.into()));
        }
        let unknown =
            || (StatusCode::UNAUTHORIZED, "this host has tenants: send a valid bearer token".to_owned());
        let token = self.token().ok_or_else(unknown)?;
        let (_turn, cluster) = (REVIEWS.acquire().await, &host.runtime.cluster);
        let unanswered =
            |error: Error| (StatusCode::SERVICE_UNAVAILABLE, format!("cannot review the token: {error}"));
        let caller = cluster
            .authenticate(token, names::HOST_AUDIENCE)
            .await
            .map_err(unanswered)?
            .ok_or_else(unknown)?;
        let why = match &widest {
            Scope::Plugin(name) => format!("may not {verb} the object of the plugin {name}"),
            _ => "may not list all plugins: name one, or a namespace whose NamespacedPlugins you may list"
                .into(),
        };
        let namespace =
            self.query.get("namespace").filter(|it| names::is_dns_label(it) && matches!(widest, Scope::All));
        for scope in [widest].into_iter().chain(namespace.cloned().map(Scope::Namespace)) {
            if scope.is_open_to(cluster, &caller, verb).await.map_err(unanswered)? {
                return Ok(scope);
            }
        }
        Err((StatusCode::FORBIDDEN, format!("{} {why}", caller.username)))
    }
}
