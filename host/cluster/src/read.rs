//! Reads straight from the API server. Every read is consistent: none is served from a stale cache.

use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use http::Method;
use serde::Deserialize;
use serde_json::Value;
use tholepin_model::object::{Embedded, Key, Kind, Object, Query, Resource, Selector};

use crate::backoff::Backoff;
use crate::client::{Call, Cluster, path};
use crate::error::Error;

const METADATA_LIST: &str =
    "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";
const PAGE_SIZE: &str = "500";
const PAGE_RETRY: Backoff = Backoff { first: Duration::from_millis(100), longest: Duration::from_secs(5) };
/// How long a throttled page is retried. The server's continue tokens last about as long.
const THROTTLED_PAGE_PATIENCE: Duration = Duration::from_secs(300);
/// How often a page is asked for again after a server error or a broken connection.
const FAILED_PAGE_RETRIES: u32 = 3;

#[derive(Deserialize)]
struct Page<'a> {
    #[serde(default)]
    kind: String,
    metadata: PageMetadata,
    #[serde(borrow)]
    items: Option<Vec<Embedded<'a>>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PageMetadata {
    resource_version: String,
    r#continue: String,
}

/// The objects that a list or a watch covers.
#[derive(Clone, Copy)]
pub(crate) struct Collection<'a> {
    pub resource: &'a Resource,
    pub namespace: Option<&'a str>,
    pub selector: &'a Selector,
    pub metadata_only: bool,
    /// The list fills a cache, and a watch follows it.
    pub is_watched: bool,
}

impl Cluster {
    pub(crate) fn object(&self, kind: &Kind, json: Embedded) -> Result<Object, Error> {
        json.into_object(kind).map_err(|_| self.unanswered(format_args!("what came is not a {kind}")))
    }

    async fn get_bytes(&self, resource: &Resource, key: &Key) -> Result<Option<Bytes>, Error> {
        match self.send(Call::new(Method::GET, path(resource, key.namespace(), &[&key.name]))).await {
            // A 404 with no Status is about the kind: it says nothing about the object.
            Err(Error::Refused { code: 404, reason, .. }) if reason == "NotFound" => Ok(None),
            other => other.map(Some),
        }
    }

    /// One object, or none if it does not exist.
    pub async fn get(&self, resource: &Resource, key: &Key) -> Result<Option<Arc<Object>>, Error> {
        let Some(bytes) = self.get_bytes(resource, key).await? else { return Ok(None) };
        self.object(&resource.kind, self.decode(&bytes)?).map(|object| Some(Arc::new(object)))
    }

    /// One object as a tree, with all of its `managedFields`.
    pub async fn get_whole(&self, resource: &Resource, key: &Key) -> Result<Option<Value>, Error> {
        self.get_bytes(resource, key).await?.map(|bytes| self.decode(&bytes)).transpose()
    }

    /// The objects that match `query`.
    pub async fn list(&self, resource: &Resource, query: &Query) -> Result<Vec<Arc<Object>>, Error> {
        self.list_up_to(resource, query, usize::MAX).await
    }

    /// As [`Cluster::list`], but it stops with the first object that takes the result past `max_bytes`.
    pub async fn list_up_to(
        &self,
        resource: &Resource,
        query: &Query,
        max_bytes: usize,
    ) -> Result<Vec<Arc<Object>>, Error> {
        let namespace = query.namespace.as_deref();
        let collection = Collection {
            resource,
            namespace,
            selector: &query.labels,
            metadata_only: false,
            is_watched: false,
        };
        let (mut objects, mut bytes) = (Vec::new(), 0);
        let collect = |object: Object| {
            if query.matches(&object) {
                bytes += object.size();
                objects.push(Arc::new(object));
            }
            bytes <= max_bytes
        };
        self.list_each(collection, collect).await?;
        Ok(objects)
    }

    /// Gives each object to `take`, a page at a time, until it wants no more. Returns the list's version.
    pub(crate) async fn list_each(
        &self,
        collection: Collection<'_>,
        mut take: impl FnMut(Object) -> bool,
    ) -> Result<String, Error> {
        let mut token = String::new();
        loop {
            let bytes = match token.as_str() {
                "" => self.page(collection, PAGE_SIZE, "").await?,
                token => self.later_page(collection, token).await?,
            };
            let page = self.decode_page(&bytes)?;
            for item in page.items.into_iter().flatten() {
                if !take(self.object(&collection.resource.kind, item)?) {
                    return Ok(page.metadata.resource_version);
                }
            }
            if page.metadata.r#continue.is_empty() {
                return Ok(page.metadata.resource_version);
            }
            token = page.metadata.r#continue;
        }
    }

    /// The version that a list would have now.
    pub(crate) async fn current_version(&self, collection: Collection<'_>) -> Result<String, Error> {
        // With a selector, the server would search until it had found one object.
        let any = Collection { metadata_only: true, selector: &Selector::default(), ..collection };
        let bytes = self.page(any, "1", "").await?;
        self.decode_page(&bytes).map(|page| page.metadata.resource_version)
    }

    /// A Status has `metadata` and no `items` too, and must not be read as an empty list.
    fn decode_page<'a>(&self, bytes: &'a [u8]) -> Result<Page<'a>, Error> {
        let page: Page = self.decode(bytes)?;
        let is_list = page.items.is_some() || page.kind.ends_with("List");
        if is_list { Ok(page) } else { Err(self.unanswered("what came is not a list")) }
    }

    /// A page after the first. It is asked for again after a transient failure, because starting the
    /// list over would add load to a server that is asking for less.
    async fn later_page(&self, collection: Collection<'_>, token: &str) -> Result<Bytes, Error> {
        let (began, mut attempts, mut failures) = (Instant::now(), 0, 0);
        loop {
            let error = match self.page(collection, PAGE_SIZE, token).await {
                Ok(bytes) => return Ok(bytes),
                Err(error) => error,
            };
            attempts += 1;
            match error.code() {
                Some(429) if began.elapsed() < THROTTLED_PAGE_PATIENCE => {}
                None | Some(500..) if failures < FAILED_PAGE_RETRIES => failures += 1,
                _ => return Err(error),
            }
            tokio::time::sleep(PAGE_RETRY.delay(attempts).max(error.retry_after().unwrap_or_default())).await;
        }
    }

    async fn page(&self, collection: Collection<'_>, limit: &str, token: &str) -> Result<Bytes, Error> {
        let selector = collection.selector.to_string();
        let mut call = Call::new(Method::GET, path(collection.resource, collection.namespace, &[]));
        call.query = vec![("limit", limit), ("continue", token), ("labelSelector", &selector)];
        call.query.retain(|(_, value)| !value.is_empty());
        // The watch would take this connection next, and keep the buffers that the list has made large.
        call.closes = collection.is_watched && token.is_empty();
        if collection.metadata_only {
            call.accept = METADATA_LIST;
        }
        self.send(call).await
    }
}

impl Cluster {
    /// Whether the API server confirms that a namespace does not exist, or is being deleted.
    pub async fn namespace_is_gone(&self, name: &str) -> bool {
        let namespaces = tholepin_model::built_in::guess(&Kind::new("v1", "Namespace"));
        let answer = self.get(&namespaces, &Key::new(None, name)).await;
        answer.is_ok_and(|found| found.is_none_or(|namespace| namespace.is_deleting()))
    }
}
