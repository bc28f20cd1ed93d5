//! Lists every kind and object in a cluster, for a command that cannot know which kinds matter.

use std::collections::BTreeSet;

use tholepin_model::object::{Object, Resource, Selector};

use crate::client::Cluster;
use crate::error::Error;
use crate::read::Collection;

impl Cluster {
    /// Every kind that can be listed and patched, each at one version, and the API versions that did not answer.
    pub async fn all_resources(&self) -> Result<(Vec<Resource>, Vec<String>), Error> {
        let (mut resources, mut silent, mut seen) = (Vec::new(), Vec::new(), BTreeSet::new());
        for api_version in self.api_versions().await? {
            match self.served(&api_version, &["list", "patch"]).await {
                Ok(served) => resources.extend(
                    served
                        .into_iter()
                        .filter(|new| seen.insert((new.kind.group().to_owned(), new.plural.clone()))),
                ),
                Err(_) => silent.push(api_version),
            }
        }
        Ok((resources, silent))
    }

    /// Shows `visit` each whole object of a kind, a page at a time.
    pub async fn visit(&self, resource: &Resource, mut visit: impl FnMut(Object)) -> Result<(), Error> {
        let collection = Collection {
            resource,
            namespace: None,
            selector: &Selector::default(),
            metadata_only: false,
            is_watched: false,
        };
        let each = |object| {
            visit(object);
            true
        };
        self.list_each(collection, each).await.map(drop)
    }

    /// Shows `visit` the metadata of each object of a kind in `namespace`, or in all, a page at a time.
    pub async fn survey(
        &self,
        resource: &Resource,
        namespace: Option<&str>,
        mut visit: impl FnMut(Object),
    ) -> Result<(), Error> {
        let collection = Collection {
            resource,
            namespace,
            selector: &Selector::default(),
            metadata_only: true,
            is_watched: false,
        };
        let each = |object| {
            visit(object);
            true
        };
        self.list_each(collection, each).await.map(drop)
    }
}
