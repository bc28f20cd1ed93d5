//! Asks the API server which RBAC permissions a client's identity has.

use std::time::Duration;

use serde_json::json;
use tholepin_model::object::{Kind, Resource};

use crate::client::Cluster;
use crate::error::Error;
use crate::write::Mode;

const REVIEW_TIMEOUT: Duration = Duration::from_secs(10);

impl Cluster {
    /// Whether this handle may use `verb` on a kind in `namespace`, or with none in all of them.
    /// Everyone may ask that about themselves, so the host needs no permission for it.
    pub async fn may(&self, verb: &str, resource: &Resource, namespace: Option<&str>) -> Result<bool, Error> {
        let kind = Kind::new("authorization.k8s.io/v1", "SelfSubjectAccessReview");
        let attributes = json!({
            "verb": verb, "group": resource.kind.group(), "resource": resource.plural,
            "namespace": namespace.filter(|_| resource.namespaced),
        });
        let review = json!({"apiVersion": kind.api_version, "kind": kind.kind, "spec": {"resourceAttributes": attributes}});
        let reviews = Resource {
            kind,
            plural: "selfsubjectaccessreviews".into(),
            namespaced: false,
            has_status: false,
        };
        let (_slot, unfenced) = (self.review_slots().acquire().await, self.unfenced());
        let asked = unfenced.post(&reviews, &review, "tholepin", Mode::Real);
        let Ok(answer) = tokio::time::timeout(REVIEW_TIMEOUT, asked).await else {
            self.drop_connections();
            return Err(self.unanswered(format_args!("nothing came in {} s", REVIEW_TIMEOUT.as_secs())));
        };
        answer?["status"]["allowed"]
            .as_bool()
            .ok_or_else(|| self.unanswered("what came is not an access review"))
    }
}
