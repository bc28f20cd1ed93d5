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

use bytes::Bytes;
use http::header::{AUTHORIZATION, CONNECTION, CONTENT_LENGTH, HOST, TRANSFER_ENCODING};
use http::{HeaderValue, Request, Response};
use parking_lot::Mutex;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

pub use call::Call;
use call::Pattern;
use rule::{Armed, Fault, status};
pub use rule::{Requests, Rule};
use watches::Streams;
pub use watches::Watches;

use super::loopback::{self, Reply, Server};

pub struct Proxy {
    shared: Arc<Shared>,
    server: Server,
}

struct Shared {
    client: reqwest::Client,
    upstream: String,
    authorization: HeaderValue,
    calls: Mutex<Vec<Call>>,
    rules: Mutex<Vec<Arc<Armed>>>,
    streams: Mutex<Streams>,
    closed: CancellationToken,
}

impl Proxy {
    pub(super) fn new(upstream: &str, ca: &str, token: &str) -> Self {
        let client = reqwest::Client::builder().tls_certs_only([loopback::trust(ca)]).no_proxy();
        let shared = Arc::new(Shared {
            client: client.build().unwrap(),
            upstream: upstream.to_owned(),
            authorization: format!("Bearer {token}").parse().unwrap(),
            calls: Mutex::default(),
            rules: Mutex::default(),
            streams: Mutex::default(),
            closed: CancellationToken::new(),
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
        Requests::new(&self.shared, Pattern::new(verb, resource))
    }

    /// The watches of a resource such as `pods`, or of `*`.
    pub fn watches(&self, resource: &str) -> Watches<'_> {
        Watches { shared: &self.shared, resource: resource.to_owned() }
    }

    /// The requests so far that [`Proxy::on`] would choose, whatever became of them.
    pub fn calls(&self, verb: &str, resource: &str) -> Vec<Call> {
        let pattern = Pattern::new(verb, resource);
        self.shared.calls.lock().iter().filter(|call| pattern.matches(call)).cloned().collect()
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.shared.closed.cancel();
    }
}

impl Shared {
    async fn handle(self: Arc<Self>, mut request: Request<Bytes>) -> Reply {
        let call = Call::of(&request);
        self.calls.lock().push(call.clone());
        let rule = self.rules.lock().iter().find(|rule| rule.claim(&call)).cloned();
        let Some(rule) = rule else { return self.forward(request, &call).await };

        match &rule.fault {
            Fault::Answer { code, body, retry_after } => return answer(*code, body, *retry_after),
            Fault::Disconnect => return Err(io::Error::other("the proxy dropped the request")),
            Fault::CommitLate => {
                tokio::spawn(async move {
                    rule.released.cancelled().await;
                    self.forward(request, &call).await.ok();
                    rule.note_forwarded();
                });
                return answer(504, &status(504), None);
            }
            Fault::Delay(delay) => tokio::time::sleep(*delay).await,
            Fault::Hold => rule.released.cancelled().await,
            Fault::PageSize(size) => *request.uri_mut() = with_limit(&call.uri, *size).parse().unwrap(),
            Fault::HoldReply | Fault::LoseReply => {}
        }
        let reply = self.forward(request, &call).await;
        rule.note_forwarded();
        match rule.fault {
            Fault::HoldReply => rule.released.cancelled().await,
            Fault::LoseReply => return Err(io::Error::other("the proxy lost the reply")),
            _ => {}
        }
        reply
    }

    async fn forward(&self, request: Request<Bytes>, call: &Call) -> Reply {
        if self.closed.is_cancelled() {
            return Err(io::Error::other("the proxy is closed"));
        }
        let (mut head, body) = request.into_parts();
        head.headers.remove(HOST);
        head.headers.entry(AUTHORIZATION).or_insert_with(|| self.authorization.clone());
        let request = self.client.request(head.method, format!("{}{}", self.upstream, head.uri));
        let upstream = request.headers(head.headers).body(body).send().await.map_err(io::Error::other)?;

        let (code, mut headers) = (upstream.status(), upstream.headers().clone());
        for framing in [CONNECTION, CONTENT_LENGTH, TRANSFER_ENCODING] {
            headers.remove(framing);
        }
        let mut reply = Response::new(if call.verb == "watch" && code.is_success() {
            self.streams.lock().relay(&call.resource, upstream)
        } else {
            loopback::whole(upstream.bytes().await.map_err(io::Error::other)?)
        });
        (*reply.status_mut(), *reply.headers_mut()) = (code, headers);
        Ok(reply)
    }
}

fn answer(code: u16, body: &Value, retry_after: Option<u32>) -> Reply {
    let mut reply = Response::builder().status(code).header("content-type", "application/json");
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
