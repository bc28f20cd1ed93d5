//! A mock HTTP service for plugins to `fetch` from. It records requests, and can keep them waiting,
//! which is the way to hold a reconcile in flight.

use std::sync::Arc;

use bytes::Bytes;
use http::{Request, Response};
use parking_lot::Mutex;
use tokio::sync::watch;

use super::loopback::{self, Server};
use super::wait::eventually;

pub struct Endpoint {
    server: Server,
    requests: Arc<Mutex<Vec<Request<Bytes>>>>,
    held: watch::Sender<bool>,
}

impl Endpoint {
    /// Answers every request with 200 and `{}`.
    pub fn ok() -> Self {
        Self::new(|_| Response::new("{}".to_owned()))
    }

    pub fn new(answer: impl Fn(&Request<Bytes>) -> Response<String> + Send + Sync + 'static) -> Self {
        let answer = Arc::new(answer);
        let requests = Arc::<Mutex<Vec<_>>>::default();
        let (held, is_held) = watch::channel(false);
        let seen = requests.clone();
        let server = loopback::serve(move |request| {
            let (answer, mut is_held) = (answer.clone(), is_held.clone());
            seen.lock().push(request.clone());
            async move {
                is_held.wait_for(|held| !held).await.map_err(std::io::Error::other)?;
                Ok(answer(&request).map(loopback::whole))
            }
        });
        Self { server, requests, held }
    }

    pub fn url(&self) -> &str {
        &self.server.url
    }

    /// All that have arrived, the waiting ones too.
    pub fn requests(&self) -> Vec<Request<Bytes>> {
        self.requests.lock().clone()
    }

    /// The path and query of each request.
    pub fn paths(&self) -> Vec<String> {
        self.requests.lock().iter().map(|request| request.uri().to_string()).collect()
    }

    #[track_caller]
    pub fn wait_for_requests(&self, count: usize) {
        eventually(&format!("{count} requests to the endpoint"), || self.requests.lock().len() >= count);
    }

    /// Answers nothing until [`Endpoint::release`].
    pub fn hold(&self) {
        self.held.send_replace(true);
    }

    pub fn release(&self) {
        self.held.send_replace(false);
    }
}
