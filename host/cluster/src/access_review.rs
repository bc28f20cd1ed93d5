//! Asks the API server what a handle's identity may do.

use serde_json::json;
use tholepin_model::object::{Kind, Resource};

use crate::client::Cluster;
use crate::error::Error;
use crate::write::Mode;

impl Cluster {
    /// Whether this handle may use `verb` on a kind in `namespace`, or with none in all of them.
    /// Everyone may ask that about themselves, so it takes no right of the host's.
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
        Ok(self.unfenced().post(&reviews, &review, "tholepin", Mode::Real).await?["status"]["allowed"]
            == true)
    }
}
