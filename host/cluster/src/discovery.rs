//! API discovery. It asks about one API version at a time, so an aggregated API that is down affects only
//! the plugins that use it.

use http::Method;
use serde::Deserialize;
use tholepin_model::object::{Kind, Resource};

use crate::client::{Call, Cluster, version_path};
use crate::error::Error;

#[derive(Deserialize)]
struct ApiGroupList {
    groups: Vec<ApiGroup>,
}

#[derive(Deserialize)]
struct ApiGroup {
    versions: Option<Vec<GroupVersion>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct GroupVersion {
    group_version: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ApiResourceList {
    group_version: Option<String>,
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
        let request = async { self.served(&kind.api_version, &[]).await.map(Into::into) };
        let served = self.lookups().ask(&kind.api_version, Box::pin(request)).await?;
        Ok(served.iter().find(|resource| resource.kind == *kind).cloned())
    }

    /// The most preferred API version that serves the objects of `kind`, if any does.
    pub(crate) async fn preferred_version(&self, kind: &Kind) -> Result<Option<String>, Error> {
        for api_version in self.api_versions().await? {
            let other = Kind::new(&api_version, &kind.kind);
            if other.same_objects(kind) && self.discover(&other).await?.is_some() {
                return Ok(Some(api_version));
            }
        }
        Ok(None)
    }

    /// Every API version that is served. Within a group, the preferred one comes first.
    pub(crate) async fn api_versions(&self) -> Result<Vec<String>, Error> {
        let list: ApiGroupList = self.decode(&self.send(Call::new(Method::GET, "/apis".into())).await?)?;
        let versions = list.groups.into_iter().flat_map(|group| group.versions.unwrap_or_default());
        Ok(std::iter::once("v1".to_owned()).chain(versions.map(|version| version.group_version)).collect())
    }

    /// The kinds of one API version that take all of `verbs`.
    pub(crate) async fn served(&self, api_version: &str, verbs: &[&str]) -> Result<Vec<Resource>, Error> {
        let bytes = match self.send(Call::new(Method::GET, version_path(api_version))).await {
            Err(error) if error.code() == Some(404) => return Ok(Vec::new()),
            // The server's own 404 for an unknown group is plain text, so behind a proxy that removes
            // headers it looks like the proxy's. The list of groups settles which it was.
            Err(error @ Error::Intercepted { status: 404, .. }) => {
                let is_served = self.api_versions().await?.iter().any(|served| served == api_version);
                return if is_served { Err(error) } else { Ok(Vec::new()) };
            }
            other => other?,
        };
        let list: ApiResourceList = self.decode(&bytes)?;
        if list.group_version.is_none() && list.resources.is_none() {
            return Err(self.unanswered(format_args!("what came is not the list of kinds in {api_version}")));
        }
        let entries = list.resources.unwrap_or_default();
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
