//! The routes below `/recordings`.

use std::collections::HashMap;

use bytes::Bytes;
use http::StatusCode;
use tholepin_runtime::recorder::RecordingQuery;

use super::access::{Refusal, Scope};
use crate::host::Host;
use crate::plugins::Plugins;

const USUAL: usize = 5;
const MOST: usize = 100;

/// The module with this digest, if a plugin in `scope` has run it.
pub(super) fn module(host: &Host, plugins: &Plugins, scope: &Scope, digest: &str) -> Result<Bytes, Refusal> {
    let has_run_it = || {
        let mut statuses = plugins.statuses().into_iter().filter(|(name, _)| scope.covers(name));
        statuses.any(|(_, status)| status.history.versions.iter().any(|version| version.digest == digest))
    };
    let read = || tokio::task::block_in_place(|| host.last_good.module(digest));
    let module = (matches!(scope, Scope::All) || has_run_it()).then(read).flatten();
    module.ok_or((StatusCode::NOT_FOUND, "that module is no longer kept".into()))
}

/// The recordings that `query` asks for, as JSON.
pub(super) fn recordings(
    host: &Host,
    scope: &Scope,
    query: &HashMap<String, String>,
) -> Result<Bytes, Refusal> {
    let recorder = &host.runtime.recorder;
    if !recorder.is_on() {
        return Err((
            StatusCode::NOT_FOUND,
            "the recorder is off: start the host without --recorder-size 0".into(),
        ));
    }
    let Some((kind, name)) = query.get("kind").cloned().zip(query.get("name").cloned()) else {
        return Err((StatusCode::BAD_REQUEST, "give kind and name, and perhaps namespace and last".into()));
    };
    let last = query.get("last").and_then(|count| count.parse().ok()).unwrap_or(USUAL).min(MOST);
    let wanted = RecordingQuery { kind, name, namespace: query.get("namespace").cloned() };
    let write = || serde_json::to_vec(&recorder.recordings(&wanted, last, |plugin| scope.covers(plugin)));
    let json = tokio::task::block_in_place(write);
    json.map(Bytes::from)
        .map_err(|_| (StatusCode::INTERNAL_SERVER_ERROR, "cannot write the recordings".into()))
}
