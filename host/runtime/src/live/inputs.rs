//! Answers one call's reads and requests, and remembers what it read.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use async_trait::async_trait;
use parking_lot::Mutex;
use tholepin_cluster::trace::Span;
use tholepin_cluster::{Cluster, Error, Interest, Mode};
use tholepin_model::direct::{ApiReply, ApiRequest};
use tholepin_model::failure::Failure;
use tholepin_model::inputs::{Inputs, Request, Response};
use tholepin_model::manifest::Cache;
use tholepin_model::object::{Key, Kind, Object, Query, Resource};
use tholepin_model::plan::{LARGE_PLAN, Plan};
use tholepin_model::question::ApiQuestion;
use tholepin_model::secrets::Secrets;
use tholepin_model::units::Size;
use tokio_util::task::AbortOnDropHandle;

use super::endpoints::Endpoints;
use super::on_demand::Demand;
use super::source::Source;
use super::view::{SourceRead, View};
use crate::throttle::Throttle;

/// The inputs of one call.
pub struct Live {
    view: Arc<View>,
    cluster: Cluster,
    endpoints: Arc<Endpoints>,
    throttle: Arc<Throttle>,
    /// Whom a change to what is read wakes. None for a call that is to leave no trace.
    reader: Option<Key>,
    interests: Mutex<HashSet<SourceRead>>,
    /// The plugin's `limits.memory`, and how much of it the answers of the API server have taken.
    memory: (usize, AtomicUsize),
    /// Set once the call holds so much that handling it could hold up other work on its thread.
    is_large: AtomicBool,
    /// While this is set, a request ends the call and is not sent.
    blocks_requests: AtomicBool,
    /// A request has been asked for.
    has_requested: AtomicBool,
    /// The kinds that the call has needed before their watches had synced.
    awaited: Mutex<Vec<Arc<Demand>>>,
    secrets: Arc<Secrets>,
    /// The reconcile's span, for the requests that are made from a guest's thread.
    span: Span,
}

impl Live {
    /// Inputs that read `view`, and go to `cluster` for what it does not cache.
    pub fn new(
        view: &Arc<View>,
        cluster: &Cluster,
        endpoints: &Arc<Endpoints>,
        throttle: &Arc<Throttle>,
        memory_limit: Size,
        reader: Option<&Key>,
    ) -> Arc<Live> {
        Arc::new(Live {
            view: view.clone(),
            cluster: cluster.clone(),
            endpoints: endpoints.clone(),
            throttle: throttle.clone(),
            reader: reader.cloned(),
            interests: Mutex::default(),
            memory: (memory_limit.0 as usize, AtomicUsize::new(0)),
            is_large: AtomicBool::new(false),
            blocks_requests: AtomicBool::new(false),
            has_requested: AtomicBool::new(false),
            awaited: Mutex::default(),
            secrets: Arc::default(),
            span: Span::current(),
        })
    }

    /// The secrets that the call has met.
    pub fn secrets(&self) -> &Arc<Secrets> {
        &self.secrets
    }

    /// Makes what has been read so far the reader's only subscriptions. If those of its controller would
    /// then take more than the plugin's memory limit, it keeps none.
    pub fn finish(&self) -> Result<(), Failure> {
        let Some(reader) = &self.reader else { return Ok(()) };
        let limit = self.memory.0;
        if self.view.replace_interests(reader, std::mem::take(&mut self.interests.lock())) <= limit {
            return Ok(());
        }
        self.view.replace_interests(reader, HashSet::new());
        Err(Failure::limit(format!(
            "watching all that the controller's reconciles have read takes more than its memory limit of {} (limits.memory): use one list in place of many gets",
            Size(limit as u64)
        )))
    }

    /// The source of a declared kind. One that only a pattern declares is opened now if need be, and the
    /// call fails until it has synced.
    pub fn source(&self, kind: &Kind) -> Result<Arc<Source>, Failure> {
        if let Some(source) = self.view.named(kind) {
            return Ok(source.clone());
        }
        let demand = self.view.on_demand.demand(kind, self.reader.as_ref())?;
        self.interests.lock().insert((demand.index, None));
        demand.source().ok_or_else(|| {
            let mut awaited = self.awaited.lock();
            if !awaited.iter().any(|known| known.index == demand.index) {
                awaited.push(demand);
            }
            Failure::read_failed(format!("the cache of {kind} has not synced"))
        })
    }

    /// Whether the call has needed a watch that had not synced. Its result is then worthless, and its
    /// reader is woken once the watch has.
    pub fn came_too_early(&self) -> bool {
        !self.awaited.lock().is_empty()
    }

    /// Waits for those watches, and says whether there were any.
    pub async fn wait_for_watches(&self) -> bool {
        let awaited = std::mem::take(&mut *self.awaited.lock());
        futures::future::join_all(awaited.iter().map(|demand| demand.synced())).await;
        !awaited.is_empty()
    }

    /// Notes the plugin's plan: the secrets in it, and its size.
    pub fn note_plan(&self, plan: &Plan) {
        self.secrets.note_actions(plan.actions());
        self.is_large.fetch_or(plan.weight() > LARGE_PLAN, Ordering::Relaxed);
    }

    /// Runs `work`. Once the call has turned out large, it does so off the threads that watches, probes
    /// and the Lease need.
    pub fn offload<T>(&self, work: impl Future<Output = T>) -> impl Future<Output = T> {
        // In an `async fn`, the work would take its room twice, and be copied with each future around it.
        let mut work = Box::pin(work);
        std::future::poll_fn(move |context| match self.is_large.load(Ordering::Relaxed) {
            true => tokio::task::block_in_place(|| work.as_mut().poll(context)),
            false => work.as_mut().poll(context),
        })
    }

    /// Sets whether a request ends the call unsent, and says whether one has been asked for so far.
    pub fn block_requests(&self, blocks: bool) -> bool {
        self.blocks_requests.store(blocks, Ordering::Relaxed);
        self.has_requested.load(Ordering::Relaxed)
    }

    fn note_read(&self, objects: &[Arc<Object>]) {
        self.secrets.note_objects(objects);
        // Masking a text means parsing each Secret that the call has read.
        let is_large = objects.first().is_some_and(|first| first.kind().is_core("Secret"))
            && self.secrets.sizes().0 > LARGE_PLAN;
        self.is_large.fetch_or(is_large, Ordering::Relaxed);
    }

    /// Counts objects that came from the API server for this call alone.
    fn charge(&self, objects: &[Arc<Object>]) -> Result<(), Failure> {
        self.charge_bytes(objects.iter().map(|object| object.size()).sum())
    }

    fn charge_bytes(&self, bytes: usize) -> Result<(), Failure> {
        let (limit, used) = &self.memory;
        if used.fetch_add(bytes, Ordering::Relaxed) + bytes > *limit {
            return Err(Failure::limit(format!(
                "the call's reads from the API server passed its memory limit of {} (limits.memory): narrow them",
                Size(*limit as u64)
            )));
        }
        Ok(())
    }

    fn subscribe(&self, source: &Source, interest: impl FnOnce() -> Interest) -> Result<(), Failure> {
        let Some(reader) = &self.reader else { return Ok(()) };
        // In direct mode, the plugin's own predicates and handlers decide about the kinds that it watches.
        let (controller, access) = (&self.view.config.controller, &source.access);
        if controller.is_direct() && (access.reconciled || access.owned || controller.routes(&access.kind)) {
            return Ok(());
        }
        let interest = interest();
        source.subscribe(&interest, reader).map_err(Failure::limit)?;
        self.interests.lock().insert((source.index, Some(interest)));
        Ok(())
    }

    /// Sends a request of the plugin's own, within its rate limit.
    pub async fn send(
        &self,
        resource: &Arc<Resource>,
        request: &ApiRequest,
        mode: Mode,
    ) -> Result<ApiReply, Failure> {
        self.secrets.note_request(request);
        if !request.is_read() {
            self.throttle.pace().await;
        }
        let (cluster, resource, owned) = (self.cluster.clone(), resource.clone(), request.clone());
        let limit = self.memory.0;
        let reply =
            match self.on_host(async move { cluster.pass(&resource, &owned, mode, limit).await }).await? {
                Ok(reply) => reply,
                Err(error @ Error::NotLeader) => return Err(unread(request.to_string(), &error)),
                Err(error) => Some(ApiReply::refusal(503, "ServiceUnavailable", &error.to_string())),
            };
        self.charge_bytes(reply.as_ref().map_or(limit + 1, |reply| reply.body.len()))?;
        let reply = reply.expect("one that was too large has passed the limit");
        self.secrets.note_reply(request, &reply);
        Ok(reply)
    }

    /// Runs I/O on the host's threads. A guest's thread may be a starved one, and would pass that
    /// on to everyone who shares the connection.
    async fn on_host<T: Send + 'static>(
        &self,
        work: impl Future<Output = T> + Send + 'static,
    ) -> Result<T, Failure> {
        let task = AbortOnDropHandle::new(self.view.runtime.spawn(self.span.around(work)));
        task.await.map_err(|_| Failure::read_failed("the host is stopping"))
    }
}

fn unread(what: String, error: &Error) -> Failure {
    let retry_after_ms = error.retry_after().map(|delay| delay.as_millis() as u64);
    Failure { code: error.code(), retry_after_ms, ..Failure::read_failed(format!("cannot {what}: {error}")) }
}

#[async_trait]
impl Inputs for Live {
    fn resource(&self, kind: &Kind) -> Result<Option<Arc<Resource>>, Failure> {
        self.source(kind)?.resource()
    }

    async fn get(&self, kind: &Kind, key: &Key, live: bool) -> Result<Option<Arc<Object>>, Failure> {
        let source = self.source(kind)?;
        self.subscribe(&source, || Interest::object(key))?;
        if !live {
            return source.get(key).inspect(|found| self.note_read(found.as_slice()));
        }
        let Some(resource) = source.served()? else { return Ok(None) };
        let (cluster, owned_key) = (self.cluster.clone(), key.clone());
        let found = self.on_host(async move { cluster.get(&resource, &owned_key).await }).await?;
        let found = found.map_err(|error| unread(format!("read {kind} {key}"), &error))?;
        self.charge(found.as_slice())?;
        self.note_read(found.as_slice());
        Ok(found.and_then(|object| source.as_declared(object)))
    }

    async fn list(&self, kind: &Kind, query: &Query) -> Result<Vec<Arc<Object>>, Failure> {
        let source = self.source(kind)?;
        // The host cannot tell which changes concern an index, and would wake every reader for each.
        if query.index.is_none() || !self.view.config.controller.is_direct() {
            self.subscribe(&source, || Interest::list(query))?;
        }
        if source.access.cache != Cache::None {
            let mut found = source.list(query)?;
            query.index.iter().for_each(|index| self.view.indexes.narrow(kind, index, &mut found));
            self.note_read(&found);
            return Ok(found);
        }
        let Some(resource) = source.served()? else { return Ok(Vec::new()) };
        let mut objects = Vec::new();
        for namespace in source.namespaces(&resource, query.namespace.as_deref()) {
            let (cluster, resource) = (self.cluster.clone(), resource.clone());
            let query = Query { namespace, ..query.clone() };
            let limit = self.memory.0;
            let found =
                self.on_host(async move { cluster.list_up_to(&resource, &query, limit).await }).await?;
            let found = found.map_err(|error| unread(format!("list {kind}"), &error))?;
            self.charge(&found)?;
            objects.extend(found.into_iter().filter_map(|object| source.as_declared(object)));
        }
        self.note_read(&objects);
        Ok(objects)
    }

    async fn fetch(&self, request: Request) -> Result<Result<Response, String>, Failure> {
        self.has_requested.store(true, Ordering::Relaxed);
        if self.blocks_requests.load(Ordering::Relaxed) {
            return Err(Failure::read_failed("no request is sent before the finalizer is on the object"));
        }
        if !self.endpoints.is_safe(&request) || self.reader.is_some() {
            self.cluster.check_leadership().map_err(|error| Failure::read_failed(error.to_string()))?;
        }
        let (endpoints, secrets) = (self.endpoints.clone(), self.secrets.clone());
        self.on_host(async move { endpoints.fetch(request, &secrets).await }).await?
    }

    async fn ask(&self, question: &ApiQuestion) -> Result<serde_json::Value, Failure> {
        let (cluster, owned) = (self.cluster.clone(), question.clone());
        let answer = self.on_host(async move { cluster.ask(&owned).await }).await?;
        let answer = answer.map_err(|error| unread(question.to_string(), &error))?;
        self.secrets.note_answer(&answer);
        Ok(answer)
    }

    async fn discover(&self, kind: &Kind) -> Result<Option<Arc<Resource>>, Failure> {
        let watched = self.view.source(kind).and_then(|source| source.resource().ok()?);
        if let Some(known) = watched.or_else(|| self.view.discovered.lock().get(kind).cloned()) {
            return Ok(Some(known));
        }
        let (cluster, owned) = (self.cluster.clone(), kind.clone());
        let found = self.on_host(async move { cluster.discover(&owned).await }).await?;
        let found = found.map_err(|error| unread(format!("discover {kind}"), &error))?.map(Arc::new);
        self.view.discovered.lock().extend(found.clone().map(|found| (kind.clone(), found)));
        Ok(found)
    }

    async fn await_cache(&self, kind: &Kind) {
        // An error comes again in the read that follows.
        let _ = self.view.synced_source(kind).await;
    }

    async fn request(&self, resource: &Arc<Resource>, request: &ApiRequest) -> Result<ApiReply, Failure> {
        if !request.is_read() && self.reader.is_none() {
            return Err(Failure::invalid_read(format!("cannot {request}: only a reconcile can write")));
        }
        self.send(resource, request, Mode::Real).await
    }

    fn note_index(&self, index: &str, object: &Arc<Object>, values: &[String]) {
        self.view.indexes.note(index, object, values);
    }
}
