//! Sends requests as one identity. Every request has a deadline, and none that the server may have
//! acted on is sent twice.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use bytes::Bytes;
use http::response::Parts;
use http::{Method, Request, Response, StatusCode, header};
use kube::client::Body;
use parking_lot::Mutex;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use tholepin_model::object::Resource;
use tholepin_model::spec::Named;
use tokio::sync::Semaphore;

use crate::coalesce::Coalescer;
use crate::connect::{ConnectError, Connection};
use crate::error::{Error, chain};
use crate::provenance::{Provenance, is_foreign_page, is_foreign_receipt};
use crate::session::{Session, Ticket};
use crate::trace::Span;
use crate::trust::crypto_provider;
use crate::warnings::Warnings;

/// A little over the API server's own limit, so that its answer comes first if it has one.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(65);
/// How many access reviews may be under way, for all plugins together.
const CONCURRENT_REVIEWS: usize = 32;
const SEGMENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');
pub(crate) const JSON: &str = "application/json";

type Observer = Box<dyn Fn(&str, &str, Option<u16>) + Send + Sync>;

/// Until when this host may write to the cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fence {
    /// Always, because there is no leader election.
    Open,
    /// Until this instant, up to which its Lease is certain to be valid.
    Until(Instant),
    /// Not at all, because it does not hold the Lease.
    Closed,
}

struct Shared {
    session: Session,
    server: String,
    observer: OnceLock<Observer>,
    fence: Mutex<Fence>,
    provenance: Provenance,
    review_slots: Semaphore,
    lookups: Coalescer<Arc<[Resource]>>,
}

/// A handle on the API server. Clones share their connections.
#[derive(Clone)]
pub struct Cluster {
    shared: Arc<Shared>,
    /// The user to impersonate.
    user: Option<Arc<str>>,
    fenced: bool,
    warnings: Arc<Warnings>,
}

/// One request, before it is sent.
pub(crate) struct Call<'a> {
    pub method: Method,
    pub path: String,
    pub query: Vec<(&'a str, &'a str)>,
    pub accept: &'a str,
    /// The `ETag` of an earlier answer. The server sends a 304 if that still holds.
    pub unless: Option<&'a header::HeaderValue>,
    /// Its connection is not to be used again.
    pub closes: bool,
    /// Its media type and its bytes.
    pub body: Option<(&'a str, Vec<u8>)>,
}

impl Call<'_> {
    pub fn new(method: Method, path: String) -> Self {
        Call { method, path, query: Vec::new(), accept: JSON, unless: None, closes: false, body: None }
    }
}

/// Where the kinds of one API version are.
pub(crate) fn version_path(api_version: &str) -> String {
    format!("/{}/{api_version}", if api_version.contains('/') { "apis" } else { "api" })
}

/// The path of a collection, followed by `rest`: a name, and perhaps a subresource.
pub(crate) fn path(resource: &Resource, namespace: Option<&str>, rest: &[&str]) -> String {
    let mut path = version_path(&resource.kind.api_version);
    let scope =
        namespace.filter(|_| resource.namespaced).into_iter().flat_map(|namespace| ["namespaces", namespace]);
    for segment in
        scope.chain([resource.plural.as_str()]).chain(rest.iter().copied()).filter(|s| !s.is_empty())
    {
        path.push('/');
        path.extend(utf8_percent_encode(segment, SEGMENT));
    }
    path
}

impl Cluster {
    /// A client for the cluster. Nothing is sent yet.
    pub async fn connect(connection: &Connection) -> Result<Cluster, ConnectError> {
        // It fails only if a provider is installed already.
        let _ = crypto_provider().install_default();
        let config = connection.config()?;
        let server = config.cluster_url.to_string().trim_end_matches('/').to_owned();
        let session = Session::open(connection.clone(), config)
            .await
            .map_err(|cause| ConnectError(format!("cannot use the credentials for {server}: {cause}")))?;
        let shared = Shared {
            session,
            server,
            observer: OnceLock::new(),
            fence: Fence::Open.into(),
            provenance: Provenance::default(),
            review_slots: Semaphore::new(CONCURRENT_REVIEWS),
            lookups: Coalescer::default(),
        };
        Ok(Cluster { shared: Arc::new(shared), user: None, fenced: true, warnings: Arc::default() })
    }

    /// The server's address.
    pub fn server(&self) -> &str {
        &self.shared.server
    }

    /// The namespace of the context, or of the pod.
    pub fn default_namespace(&self) -> &str {
        self.shared.session.default_namespace()
    }

    /// Tells `observer` the method and the path of every request, and its status if an answer came.
    pub fn observe(&self, observer: impl Fn(&str, &str, Option<u16>) + Send + Sync + 'static) {
        let _ = self.shared.observer.set(Box::new(observer));
    }

    /// A handle whose requests have the RBAC permissions of this ServiceAccount, or with none the
    /// host's. It and its clones log each of the server's warnings once, so each plugin takes its own.
    pub fn acting_as(&self, account: Option<&Named>) -> Cluster {
        let user = account
            .map(|account| format!("system:serviceaccount:{}:{}", account.namespace, account.name).into());
        Cluster { user, warnings: Arc::default(), ..self.clone() }
    }

    /// A handle that may write without leading: for the lease itself, and for access reviews.
    pub fn unfenced(&self) -> Cluster {
        Cluster { fenced: false, ..self.clone() }
    }

    /// Sets until when any handle may write.
    pub fn set_fence(&self, fence: Fence) {
        *self.shared.fence.lock() = fence;
    }

    /// Fails unless this host may write at this moment.
    pub fn check_leadership(&self) -> Result<(), Error> {
        match *self.shared.fence.lock() {
            _ if !self.fenced => Ok(()),
            Fence::Open => Ok(()),
            Fence::Until(deadline) if Instant::now() < deadline => Ok(()),
            _ => Err(Error::NotLeader),
        }
    }

    pub(crate) fn unanswered(&self, cause: impl std::fmt::Display) -> Error {
        Error::Unanswered { server: self.shared.server.clone(), cause: cause.to_string() }
    }

    fn intercepted(&self, head: &Parts) -> Error {
        Error::Intercepted { server: self.shared.server.clone(), status: head.status.as_u16() }
    }

    pub(crate) fn review_slots(&self) -> &Semaphore {
        &self.shared.review_slots
    }

    /// Sends later requests on new connections.
    pub(crate) fn drop_connections(&self) {
        self.shared.session.drop_connections();
    }

    async fn in_time<T>(&self, work: impl Future<Output = Result<T, kube::Error>>) -> Result<T, Error> {
        match tokio::time::timeout(REQUEST_TIMEOUT, work).await {
            Ok(Ok(done)) => Ok(done),
            Ok(Err(error)) => {
                let cause = chain(&error);
                // The CA certificate may have been rotated, and new connections read it again.
                if cause.contains("invalid peer certificate") {
                    self.drop_connections();
                }
                Err(self.unanswered(cause))
            }
            Err(_) => {
                self.drop_connections();
                Err(self.unanswered(format_args!("nothing came in {} s", REQUEST_TIMEOUT.as_secs())))
            }
        }
    }

    pub(crate) async fn whole_client(&self) -> Result<kube::Client, Error> {
        self.shared.session.whole_client().await.map_err(|cause| self.unanswered(cause))
    }

    async fn ticket(&self) -> Result<Ticket, Error> {
        self.shared.session.ticket().await.map_err(|cause| self.unanswered(cause))
    }

    /// The token that this client logs in with. None if it has a client certificate instead.
    pub async fn bearer_token(&self) -> Result<Option<String>, Error> {
        let authorization =
            self.shared.session.authorization().await.map_err(|cause| self.unanswered(cause))?;
        Ok(authorization.and_then(|value| Some(value.to_str().ok()?.strip_prefix("Bearer ")?.to_owned())))
    }

    async fn exchange(&self, call: &Call<'_>, ticket: &Ticket) -> Result<Response<Body>, Error> {
        let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(&call.query).finish();
        let uri = if query.is_empty() { call.path.clone() } else { format!("{}?{query}", call.path) };
        let mut request = Request::builder()
            .method(&call.method)
            .uri(uri)
            .header(header::ACCEPT, call.accept)
            .header(header::USER_AGENT, concat!("tholepin/", env!("CARGO_PKG_VERSION")));
        if let Some(authorization) = &ticket.authorization {
            request = request.header(header::AUTHORIZATION, authorization);
        }
        if call.closes {
            request = request.header(header::CONNECTION, "close");
        }
        if let Some(tag) = call.unless {
            request = request.header(header::IF_NONE_MATCH, tag);
        }
        if let Some(user) = &self.user {
            request = request.header("Impersonate-User", &**user);
        }
        let request = match &call.body {
            Some((media_type, bytes)) => {
                request.header(header::CONTENT_TYPE, *media_type).body(Body::from(bytes.clone()))
            }
            None => request.body(Body::from(Vec::new())),
        };
        let mut request = request.map_err(|error| self.unanswered(error))?;
        let span = Span::request(&call.method, request.headers_mut());
        span.note("url.path", || call.path.clone());

        let response = self.in_time(ticket.client(self.user.is_some()).send(request)).await;
        let status = response.as_ref().ok().map(|response| response.status().as_u16());
        span.note_answer(status);
        if let Some(observer) = self.shared.observer.get() {
            observer(call.method.as_str(), &call.path, status);
        }
        if let Ok(response) = &response {
            self.shared.provenance.observe(response.headers());
            self.warnings.log(&call.path, response.headers());
        }
        response
    }

    /// Sends `call`, and gives a successful answer whose body has yet to be read.
    async fn request(&self, call: &Call<'_>) -> Result<(Parts, Body), Error> {
        let was_leader = self.check_leadership().is_ok();
        let ticket = self.ticket().await?;
        let mut response = self.exchange(call, &ticket).await?;
        // The server did nothing with a request whose credentials it refused, so it can go again.
        if response.status() == StatusCode::UNAUTHORIZED && self.shared.session.refresh(&ticket).await {
            let ticket = self.ticket().await?;
            if was_leader && call.method != Method::GET {
                self.check_leadership()?;
            }
            response = self.exchange(call, &ticket).await?;
        }
        let (head, body) = response.into_parts();
        if head.status.is_success() {
            return if is_foreign_page(&head) { Err(self.intercepted(&head)) } else { Ok((head, body)) };
        }
        let body = self.in_time(body.collect_bytes()).await?;
        if self.shared.provenance.is_foreign_refusal(&call.path, &head, &body) {
            return Err(self.intercepted(&head));
        }
        let retry_after =
            head.headers.get(header::RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
        Err(Error::refused(Some(head.status.as_u16()), retry_after, &body))
    }

    /// Sends `call`, and gives the body of a successful answer as it arrives.
    pub(crate) async fn open(&self, call: Call<'_>) -> Result<Body, Error> {
        self.request(&call).await.map(|(_, body)| body)
    }

    /// Sends `call`, and gives the whole body of a successful answer.
    pub(crate) async fn send(&self, call: Call<'_>) -> Result<Bytes, Error> {
        self.send_for_status(call).await.map(|(_, body)| body)
    }

    /// The same, with the answer's HTTP status.
    pub(crate) async fn send_for_status(&self, call: Call<'_>) -> Result<(u16, Bytes), Error> {
        let is_write = call.method != Method::GET;
        let (head, body) = self.read(call).await?;
        if is_write && is_foreign_receipt(&head, &body) {
            return Err(self.intercepted(&head));
        }
        Ok((head.status.as_u16(), body))
    }

    /// Gives the head and the whole body of a successful answer. A write goes through [`Cluster::send`].
    pub(crate) async fn read(&self, call: Call<'_>) -> Result<(Parts, Bytes), Error> {
        // Most reconciles send nothing, and their futures need not have room for a request.
        let (head, body) = Box::pin(self.request(&call)).await?;
        Ok((head, self.in_time(body.collect_bytes()).await?))
    }

    /// Lets lookups of one API version share their requests.
    pub(crate) fn lookups(&self) -> &Coalescer<Arc<[Resource]>> {
        &self.shared.lookups
    }

    /// Reads an answer as JSON.
    pub(crate) fn decode<'a, T: serde::Deserialize<'a>>(&self, bytes: &'a [u8]) -> Result<T, Error> {
        // The parser's message could quote the answer, which may be a Secret.
        // As bytes, each of an object's members would be checked for UTF-8 by itself.
        let decoded = str::from_utf8(bytes).ok().and_then(|text| serde_json::from_str(text).ok());
        decoded.ok_or_else(|| self.unanswered("what came is not the JSON of the Kubernetes API"))
    }
}
