//! Tells the API server's answers from those of a proxy in front of it. A proxy that has lost its
//! route answers 404, and no caller may conclude from that that a kind or an object is gone.
//!
//! The API server puts an `Audit-Id` header on every answer, whether or not it keeps an audit log.
//! Some proxies remove the header, so a Status body is accepted in its place where that is safe.

use std::sync::atomic::{AtomicBool, Ordering};

use http::response::Parts;
use http::{HeaderMap, header};
use serde_json::Value;

const AUDIT_ID: &str = "audit-id";
/// The status codes from which callers infer an object's state. For any other code, the sender does not
/// matter.
const ABOUT_OBJECTS: [u16; 4] = [404, 409, 410, 422];

/// What is known about the route to one API server.
#[derive(Default)]
pub(crate) struct Provenance {
    /// An answer has arrived with its `Audit-Id`, so nothing on the route removes that header.
    keeps_audit_id: AtomicBool,
}

impl Provenance {
    /// Takes note of the headers of an answer.
    pub fn observe(&self, headers: &HeaderMap) {
        if headers.contains_key(AUDIT_ID) {
            self.keeps_audit_id.store(true, Ordering::Relaxed);
        }
    }

    /// Whether the refusal of a request for `path` comes from a proxy, but has a code that only the API
    /// server can be trusted with.
    pub fn is_foreign_refusal(&self, path: &str, head: &Parts, body: &[u8]) -> bool {
        if head.headers.contains_key(AUDIT_ID) || !ABOUT_OBJECTS.contains(&head.status.as_u16()) {
            return false;
        }
        let status: Value = serde_json::from_slice(body).unwrap_or_default();
        let names_the_object = path.split('/').skip(1).any(|segment| status["details"]["name"] == segment);
        status["kind"] != "Status" || (self.keeps_audit_id.load(Ordering::Relaxed) && !names_the_object)
    }
}

/// Whether a successful answer is a proxy's web page, such as a login form.
pub(crate) fn is_foreign_page(head: &Parts) -> bool {
    let media_type = head.headers.get(header::CONTENT_TYPE);
    !head.headers.contains_key(AUDIT_ID)
        && media_type.is_some_and(|media_type| media_type.as_bytes().starts_with(b"text/html"))
}

/// Whether a successful answer to a write lacks both the header and the object that the API server sends.
pub(crate) fn is_foreign_receipt(head: &Parts, body: &[u8]) -> bool {
    !head.headers.contains_key(AUDIT_ID)
        && !serde_json::from_slice::<Value>(body).is_ok_and(|object| object["kind"].is_string())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_status_without_the_header_counts_only_where_the_header_never_comes_or_it_names_the_object() {
        let provenance = Provenance::default();
        let head = http::Response::builder().status(404).body(()).unwrap().into_parts().0;
        let is_foreign = |name: &str| {
            let status = json!({"kind": "Status", "reason": "NotFound", "details": {"name": name}});
            provenance.is_foreign_refusal("/api/v1/nodes/a", &head, status.to_string().as_bytes())
        };
        assert!(!is_foreign("my-cluster"));
        assert!(provenance.is_foreign_refusal("/api/v1/nodes/a", &head, b"404 page not found"));

        provenance.observe(&HeaderMap::from_iter([(AUDIT_ID.parse().unwrap(), 1.into())]));

        assert!(is_foreign("my-cluster") && !is_foreign("a"));
    }
}
