//! Asks the API server who has sent a token to the host, and what they may do.

use serde::Deserialize;
use serde_json::{Value, json};
use tholepin_model::built_in;
use tholepin_model::object::{Kind, Resource};

use crate::client::{Cluster, path};
use crate::error::Error;

/// A user whose token the API server has accepted.
#[derive(Debug, Deserialize)]
pub struct Caller {
    /// Their name.
    pub username: String,
    #[serde(default)]
    uid: Value,
    #[serde(default)]
    groups: Value,
    #[serde(default)]
    extra: Value,
}

impl Cluster {
    async fn review_of(&self, api_version: &str, kind: &str, spec: Value) -> Result<Value, Error> {
        let reviews = built_in::guess(&Kind::new(api_version, kind));
        let _slot = self.review_slots().acquire().await;
        self.status_of(path(&reviews, None, &[]), &reviews.kind, spec).await
    }

    /// The owner of `token`, if it is valid for the API server or for `audience`.
    pub async fn authenticate(&self, token: &str, audience: &str) -> Result<Option<Caller>, Error> {
        for audiences in [json!([]), json!([audience])] {
            let spec = json!({"token": token, "audiences": audiences});
            let mut status = self.review_of("authentication.k8s.io/v1", "TokenReview", spec).await?;
            if status["authenticated"] == true {
                return Ok(serde_json::from_value(status["user"].take()).ok());
            }
        }
        Ok(None)
    }

    /// Whether `caller` may use `verb` on the object of this namespace and name. None stands for all.
    pub async fn authorizes(
        &self,
        caller: &Caller,
        verb: &str,
        resource: &Resource,
        (namespace, name): (Option<&str>, Option<&str>),
    ) -> Result<bool, Error> {
        let Caller { username, uid, groups, extra } = caller;
        let attributes = json!({
            "verb": verb, "group": resource.kind.group(), "resource": resource.plural,
            "namespace": namespace, "name": name,
        });
        let spec = json!({"user": username, "uid": uid, "groups": groups, "extra": extra, "resourceAttributes": attributes});
        Ok(self.review_of("authorization.k8s.io/v1", "SubjectAccessReview", spec).await?["allowed"] == true)
    }
}
