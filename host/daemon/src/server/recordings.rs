//! The routes below `/recordings`. They show tenants' objects, so they answer on loopback alone.

use std::collections::HashMap;

use bytes::Bytes;
use http::{Request, StatusCode, header};
use tholepin_runtime::recorder::RecordingQuery;

use crate::host::Host;

const USUAL: usize = 5;
const MOST: usize = 100;

/// Whether the request's `Host` header names this machine. Checking the peer address is not enough, because
/// a web page that uses DNS rebinding also connects from loopback.
fn is_addressed_locally<B>(request: &Request<B>) -> bool {
    let authority = request
        .headers()
        .get(header::HOST)
        .and_then(|host| host.to_str().ok()?.parse::<http::uri::Authority>().ok());
    authority.is_some_and(|authority| ["localhost", "127.0.0.1", "[::1]"].contains(&authority.host()))
}

/// The media type and body for `request`, or the status and the reason for a refusal.
pub(super) fn answer<B>(
    host: &Host,
    request: &Request<B>,
    on_loopback: bool,
) -> Result<(&'static str, Bytes), (StatusCode, &'static str)> {
    if !on_loopback || !is_addressed_locally(request) {
        return Err((
            StatusCode::FORBIDDEN,
            "recordings are served on loopback only: use `tholepin explain`\n",
        ));
    }
    if let Some(digest) = request.uri().path().strip_prefix("/recordings/modules/") {
        let module = tokio::task::block_in_place(|| host.last_good.module(digest));
        return module
            .map(|bytes| ("application/wasm", bytes))
            .ok_or((StatusCode::NOT_FOUND, "that module is no longer kept\n"));
    }
    if !host.runtime.recorder.is_on() {
        return Err((
            StatusCode::NOT_FOUND,
            "the recorder is off: start the host without --recorder-size 0\n",
        ));
    }
    let mut query: HashMap<_, _> =
        form_urlencoded::parse(request.uri().query().unwrap_or_default().as_bytes()).into_owned().collect();
    let Some((kind, name)) = query.remove("kind").zip(query.remove("name")) else {
        return Err((StatusCode::BAD_REQUEST, "give kind and name, and perhaps namespace and last\n"));
    };
    let last = query.get("last").and_then(|count| count.parse().ok()).unwrap_or(USUAL).min(MOST);
    let wanted = RecordingQuery { kind, name, namespace: query.remove("namespace") };
    let json =
        tokio::task::block_in_place(|| serde_json::to_vec(&host.runtime.recorder.recordings(&wanted, last)));
    json.map(|json| ("application/json", json.into()))
        .map_err(|_| (StatusCode::INTERNAL_SERVER_ERROR, "cannot write the recordings\n"))
}
