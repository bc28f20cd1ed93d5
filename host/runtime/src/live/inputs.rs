//! Answers one call's reads and requests, and remembers what it read.

use std::collections::HashSet;
use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use tholepin_cluster::{Cluster, Interest};
use tholepin_model::failure::Failure;
use tholepin_model::inputs::{Inputs, Request, Response};
use tholepin_model::manifest::Cache;
use tholepin_model::object::{Key, Kind, Object, Query, Resource};
use tholepin_model::secrets::Secrets;
use tokio::runtime::Handle;
use tokio_util::task::AbortOnDropHandle;

use super::endpoints::Endpoints;
use super::view::{Source, SourceRead, View};

/// The inputs of one call.
pub struct Live {
    view: Arc<View>,
    cluster: Cluster,
    endpoints: Arc<Endpoints>,
    /// Whom a change to what is read wakes. None for a call that is to leave no trace.
    reader: Option<Key>,
    interests: Mutex<HashSet<SourceRead>>,
    secrets: Arc<Secrets>,
    runtime: Handle,
}

impl Live {
    /// Inputs that read `view`, and go to `cluster` for what it does not cache.
    pub fn new(
        view: &Arc<View>,
        cluster: &Cluster,
        endpoints: &Arc<Endpoints>,
        reader: Option<&Key>,
    ) -> Arc<Live> {
        Arc::new(Live {
            view: view.clone(),
            cluster: cluster.clone(),
            endpoints: endpoints.clone(),
            reader: reader.cloned(),
            interests: Mutex::default(),
            secrets: Arc::default(),
            runtime: Handle::current(),
        })
    }

    /// The secrets that the call has met.
    pub fn secrets(&self) -> &Arc<Secrets> {
        &self.secrets
    }

    /// Ends the reader's subscriptions to whatever this call did not read again.
    pub fn finish(&self) {
        if let Some(reader) = &self.reader {
            self.view.replace_interests(reader, std::mem::take(&mut self.interests.lock()));
        }
    }

    fn subscribe(&self, source: &Source, interest: impl FnOnce() -> Interest) {
        if let Some(reader) = &self.reader {
            let interest = interest();
            source.subscribe(&interest, reader);
            self.interests.lock().insert((source.index, interest));
        }
    }

    /// Runs I/O on the host's threads. A guest's thread may be a starved one, and would pass that
    /// on to everyone who shares the connection.
    async fn on_host<T: Send + 'static>(
        &self,
        work: impl Future<Output = T> + Send + 'static,
    ) -> Result<T, Failure> {
        let task = AbortOnDropHandle::new(self.runtime.spawn(work));
        task.await.map_err(|_| Failure::read_failed("the host is stopping"))
    }
}

fn unread(what: String, error: &tholepin_cluster::Error) -> Failure {
    let retry_after_ms = error.retry_after().map(|delay| delay.as_millis() as u64);
    Failure { code: error.code(), retry_after_ms, ..Failure::read_failed(format!("cannot {what}: {error}")) }
}

#[async_trait]
impl Inputs for Live {
    fn resource(&self, kind: &Kind) -> Result<Option<Arc<Resource>>, Failure> {
        self.view.source(kind)?.resource()
    }

    async fn get(&self, kind: &Kind, key: &Key, live: bool) -> Result<Option<Arc<Object>>, Failure> {
        let source = self.view.source(kind)?;
        self.subscribe(source, || Interest::object(key));
        if !live {
            return source.get(key).inspect(|found| self.secrets.note_objects(found));
        }
        let Some(resource) = source.resource()? else { return Ok(None) };
        let (cluster, owned_key) = (self.cluster.clone(), key.clone());
        let found = self.on_host(async move { cluster.get(&resource, &owned_key).await }).await?;
        found
            .inspect(|found| self.secrets.note_objects(found))
            .map_err(|error| unread(format!("read {kind} {key}"), &error))
    }

    async fn list(&self, kind: &Kind, query: &Query) -> Result<Vec<Arc<Object>>, Failure> {
        let source = self.view.source(kind)?;
        self.subscribe(source, || Interest::list(query));
        if source.access.cache != Cache::None {
            return source.list(query).inspect(|found| self.secrets.note_objects(found));
        }
        let Some(resource) = source.resource()? else { return Ok(Vec::new()) };
        let mut objects = Vec::new();
        for namespace in source.namespaces(&resource, query.namespace.as_deref()) {
            let (cluster, resource) = (self.cluster.clone(), resource.clone());
            let query = Query { namespace, ..query.clone() };
            let found = self.on_host(async move { cluster.list(&resource, &query).await }).await?;
            objects.extend(found.map_err(|error| unread(format!("list {kind}"), &error))?);
        }
        self.secrets.note_objects(&objects);
        Ok(objects)
    }

    async fn fetch(&self, request: Request) -> Result<Result<Response, String>, Failure> {
        if !self.endpoints.is_safe(&request) || self.reader.is_some() {
            self.cluster.check_leadership().map_err(|error| Failure::read_failed(error.to_string()))?;
        }
        let (endpoints, secrets) = (self.endpoints.clone(), self.secrets.clone());
        self.on_host(async move { endpoints.fetch(request, &secrets).await }).await?
    }
}
