//! Finds out how a kind is served. It asks about one API version at a time, so an aggregated API
//! that is down troubles only those who need it.

use http::Method;
use serde::Deserialize;
use tholepin_model::object::{Kind, Resource};

use crate::client::{Call, Cluster, version_path};
use crate::error::Error;

#[derive(Deserialize)]
struct ApiResourceList {
    resources: Option<Vec<ApiResource>>,
}

#[derive(Deserialize)]
struct ApiResource {
    name: String,
    kind: String,
    namespaced: bool,
    verbs: Option<Vec<String>>,
}

impl Cluster {
    /// How `kind` is served, or none if it is not.
    pub async fn discover(&self, kind: &Kind) -> Result<Option<Resource>, Error> {
        Ok(self.served(&kind.api_version, &[]).await?.into_iter().find(|resource| resource.kind == *kind))
    }

    /// The kinds of one API version that take all of `verbs`.
    pub(crate) async fn served(&self, api_version: &str, verbs: &[&str]) -> Result<Vec<Resource>, Error> {
        let bytes = match self.send(Call::new(Method::GET, version_path(api_version))).await {
            Err(error) if error.code() == Some(404) => return Ok(Vec::new()),
            other => other?,
        };
        let entries = self.decode::<ApiResourceList>(&bytes)?.resources.unwrap_or_default();
        let fits = |entry: &&ApiResource| {
            !entry.name.contains('/')
                && verbs.iter().all(|verb| entry.verbs.iter().flatten().any(|own| own == verb))
        };
        let resource = |entry: &ApiResource| Resource {
            kind: Kind::new(api_version, &entry.kind),
            plural: entry.name.clone(),
            namespaced: entry.namespaced,
            has_status: entries.iter().any(|other| other.name.strip_prefix(&entry.name) == Some("/status")),
        };
        Ok(entries.iter().filter(fits).map(resource).collect())
    }

    /// The server's version, such as `v1.34.3`. It shows that the server can be reached.
    pub async fn version(&self) -> Result<String, Error> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Version {
            git_version: String,
        }
        let bytes = self.send(Call::new(Method::GET, "/version".into())).await?;
        self.decode::<Version>(&bytes).map(|version| version.git_version)
    }
}
