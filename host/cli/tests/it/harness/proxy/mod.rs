//! A proxy on loopback between a host and the API server, which injects faults.
//!
//! ```ignore
//! let proxy = world.proxy();
//! let mut host = world.host().through(&proxy);
//!
//! proxy.on("apply", "configmaps").named("a").once().answer(409);
//! let held = proxy.on("write", "things/status").hold();
//! held.wait_for_hit();
//! held.release();
//!
//! proxy.watches("things").hold();
//! proxy.watches("things").expire();
//! ```
//!
//! It speaks plain HTTP, as `kubectl proxy` does, and adds the test's token to a request that has none.

mod call;
mod rule;
mod watches;

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use bytes::Bytes;
use http::header::{AUTHORIZATION, CONNECTION, CONTENT_LENGTH, HOST, TRANSFER_ENCODING};
use http::{HeaderValue, Request, Response};
use parking_lot::Mutex;
use serde_json::Value;

use call::Pattern;
pub use call::{Call, Exchange};
use rule::{Fault, Rules, status};
pub use rule::{Requests, Rule};
use watches::Streams;
pub use watches::{Open, Watches};

use super::loopback::{self, Reply, Server};

pub struct Proxy {
    shared: Arc<Shared>,
    server: Server,
}

struct Shared {
    client: reqwest::Client,
    upstream: String,
    authorization: Option<HeaderValue>,
    calls: Mutex<Vec<Call>>,
    exchanges: Mutex<Vec<Exchange>>,
    in_flight: AtomicUsize,
    rules: Rules,
    streams: Mutex<Streams>,
}

impl Proxy {
    pub(super) fn new(upstream: &str, ca: &str, token: &str) -> Self {
        Self::start(upstream, vec![loopback::trust(ca)], Some(format!("Bearer {token}").parse().unwrap()))
    }

    /// Stands before a plain HTTP service that plugins call. Its requests have no resource, and the
    /// verbs `get`, `create`, `update` and `delete`.
    pub fn before(upstream: &str) -> Self {
        loopback::install_tls();
        Self::start(upstream, Vec::new(), None)
    }

    fn start(upstream: &str, trusted: Vec<reqwest::Certificate>, authorization: Option<HeaderValue>) -> Self {
        let client = reqwest::Client::builder().tls_certs_only(trusted).no_proxy();
        let shared = Arc::new(Shared {
            client: client.build().unwrap(),
            upstream: upstream.to_owned(),
            authorization,
            calls: Mutex::default(),
            exchanges: Mutex::default(),
            in_flight: AtomicUsize::new(0),
            rules: Rules::default(),
            streams: Mutex::default(),
        });
        let serving = shared.clone();
        Self { shared, server: loopback::serve(move |request| serving.clone().handle(request)) }
    }

    pub fn url(&self) -> &str {
        &self.server.url
    }

    /// Chooses requests for a fault. `verb` is one of [`Call::verb`], `write` or `*`. The host
    /// creates by `apply`. `resource` is such as `pods`, `pods/status` or `*`.
    pub fn on(&self, verb: &str, resource: &str) -> Requests<'_> {
        Requests::new(&self.shared.rules, Pattern::new(verb, resource))
    }

    /// The watches of a resource such as `pods`, or of `*`.
    pub fn watches(&self, resource: &str) -> Watches<'_> {
        Watches { streams: &self.shared.streams, resource: resource.to_owned() }
    }

    /// The requests so far that [`Proxy::on`] would choose, whatever became of them.
    pub fn calls(&self, verb: &str, resource: &str) -> Vec<Call> {
        let pattern = Pattern::new(verb, resource);
        self.shared.calls.lock().iter().filter(|call| pattern.matches(call)).cloned().collect()
    }

    /// The writes that the server has answered, in that order, whether or not the host heard it.
    pub fn exchanges(&self) -> Vec<Exchange> {
        self.shared.exchanges.lock().clone()
    }

    /// How many requests have come, or none while the server has yet to answer one.
    pub fn count_if_idle(&self) -> Option<usize> {
        (self.shared.in_flight.load(Ordering::SeqCst) == 0).then(|| self.shared.calls.lock().len())
    }
}

/// Counts one request that is on its way, for as long as it is kept.
struct InFlight(Arc<Shared>);

impl InFlight {
    fn new(shared: &Arc<Shared>) -> Self {
        shared.in_flight.fetch_add(1, Ordering::SeqCst);
        Self(shared.clone())
    }
}

impl Drop for InFlight {
    fn drop(&mut self) {
        self.0.in_flight.fetch_sub(1, Ordering::SeqCst);
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.shared.rules.closed.cancel();
    }
}

impl Shared {
    async fn handle(self: Arc<Self>, mut request: Request<Bytes>) -> Reply {
        let (call, in_flight) = (Call::of(&request), InFlight::new(&self));
        self.calls.lock().push(call.clone());
        let rule = self.rules.claim(&call);
        let Some(rule) = rule else { return self.forward(request, &call).await };

        match &rule.fault {
            Fault::Answer { code, body, retry_after } => return answer(*code, body, *retry_after),
            Fault::AnswerAsProxy { code, media_type, body } => {
                let reply = Response::builder().status(*code).header("content-type", *media_type);
                return reply.body(loopback::whole(body.clone())).map_err(io::Error::other);
            }
            Fault::Disconnect => return Err(io::Error::other("the proxy dropped the request")),
            Fault::CommitLate => {
                tokio::spawn(async move {
                    rule.released.cancelled().await;
                    self.forward(request, &call).await.ok();
                    rule.note_forwarded();
                    drop(in_flight);
                });
                return answer(504, &status(504), None);
            }
            Fault::Delay(delay) => tokio::time::sleep(*delay).await,
            Fault::Hold => rule.released.cancelled().await,
            Fault::PageSize(size) => *request.uri_mut() = with_limit(&call.uri, *size).parse().unwrap(),
            Fault::HoldReply | Fault::LoseReply | Fault::RemoveHeader(_) => {}
        }
        let mut reply = self.forward(request, &call).await;
        rule.note_forwarded();
        match rule.fault {
            Fault::HoldReply => rule.released.cancelled().await,
            Fault::LoseReply => return Err(io::Error::other("the proxy lost the reply")),
            Fault::RemoveHeader(name) => drop(reply.as_mut().map(|reply| reply.headers_mut().remove(name))),
            _ => {}
        }
        reply
    }

    async fn forward(&self, request: Request<Bytes>, call: &Call) -> Reply {
        if self.rules.closed.is_cancelled() {
            return Err(io::Error::other("the proxy is closed"));
        }
        let (mut head, body) = request.into_parts();
        head.headers.remove(HOST);
        if let Some(authorization) = &self.authorization {
            head.headers.entry(AUTHORIZATION).or_insert_with(|| authorization.clone());
        }
        let request = self.client.request(head.method, format!("{}{}", self.upstream, head.uri));
        let upstream = request.headers(head.headers).body(body).send().await.map_err(io::Error::other)?;

        let (code, mut headers) = (upstream.status(), upstream.headers().clone());
        for framing in [CONNECTION, CONTENT_LENGTH, TRANSFER_ENCODING] {
            headers.remove(framing);
        }
        let mut reply = Response::new(if call.verb == "watch" && code.is_success() {
            self.streams.lock().relay(&call.resource, upstream)
        } else {
            let reply = upstream.bytes().await.map_err(io::Error::other)?;
            if call.is_write() {
                let (call, code, reply) = (call.clone(), code.as_u16(), reply.clone());
                self.exchanges.lock().push(Exchange { call, code, reply });
            }
            loopback::whole(reply)
        });
        (*reply.status_mut(), *reply.headers_mut()) = (code, headers);
        Ok(reply)
    }
}

/// An answer that passes for the API server's, which gives each an `Audit-Id`.
fn answer(code: u16, body: &Value, retry_after: Option<u32>) -> Reply {
    let mut reply = Response::builder()
        .status(code)
        .header("content-type", "application/json")
        .header("audit-id", "injected");
    if let Some(seconds) = retry_after {
        reply = reply.header("retry-after", seconds);
    }
    reply.body(loopback::whole(body.to_string())).map_err(io::Error::other)
}

fn with_limit(uri: &str, limit: usize) -> String {
    let (path, query) = uri.split_once('?').unwrap_or((uri, ""));
    let others = query.split('&').filter(|pair| !pair.is_empty() && !pair.starts_with("limit="));
    others.fold(format!("{path}?limit={limit}"), |uri, pair| format!("{uri}&{pair}"))
}
