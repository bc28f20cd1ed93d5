//! Calls a plugin about a live object with no side effects: no write, subscription, log line or metric, and
//! no HTTP request that could change anything. In direct mode, its writes are dry runs.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tholepin_cluster::Mode;
use tholepin_model::direct::{ApiReply, ApiRequest, Rehearsal, RoutedChange};
use tholepin_model::failure::Failure;
use tholepin_model::inputs::{Inputs, Request, Response, Subject};
use tholepin_model::manifest::Cache;
use tholepin_model::object::{Key, Kind, Object, Query, Resource, Selector};
use tholepin_model::plan::Writes;
use tholepin_model::question::ApiQuestion;
use tholepin_model::reads::Reads;
use tholepin_model::secrets::Secrets;
use tholepin_model::spec;

use crate::evaluate::evaluate;
use crate::live::{Live, View};
use crate::plugin::LoadedPlugin;
use crate::route::route;
use tholepin_model::finalizers;

/// Identifies what a cache contains. Two caches give the same answers only if their extents are equal.
type Extent = (Kind, Cache, Selector, Option<Vec<String>>);

type Memo<Question, Answer> = Mutex<HashMap<(Extent, Question), Answer>>;

/// A shared view of the cluster. Calls that use it get the same time, seed, objects and replies.
pub struct Moment {
    now_ms: u64,
    seed: [u8; 32],
    gets: Memo<(Key, bool), Option<Arc<Object>>>,
    lists: Memo<Query, Vec<Arc<Object>>>,
    replies: Mutex<Vec<Exchange>>,
    /// By the ServiceAccount that asked, and the question.
    answers: Mutex<HashMap<String, Value>>,
}

struct Exchange {
    endpoint: Option<spec::Endpoint>,
    request: Request,
    reply: Result<Response, String>,
}

impl Moment {
    /// The present, of which nothing has been read yet.
    pub fn now() -> Arc<Moment> {
        Arc::new(Moment {
            now_ms: jiff::Timestamp::now().as_millisecond().max(0) as u64,
            seed: rand::random(),
            gets: Mutex::default(),
            lists: Mutex::default(),
            replies: Mutex::default(),
            answers: Mutex::default(),
        })
    }
}

/// The result that a real call would have.
pub enum ShadowOutcome {
    /// These writes.
    Writes(Box<Writes>),
    /// A failure.
    Failure(Failure),
    /// The result is unknown, because the call needed this request and it was not sent.
    Unsent(Request),
}

/// A call that was made in shadow.
pub struct Shadowed {
    /// What it read.
    pub reads: Arc<Reads>,
    /// What it would come to.
    pub outcome: ShadowOutcome,
    /// The secrets that it met.
    pub secrets: Arc<Secrets>,
    /// An endpoint or the API server did not answer, or answered that it cannot serve the request now.
    pub met_outage: bool,
}

/// Calls `plugin` about `object` as the daemon would, were the object not paused. None if it would not.
pub async fn call(
    plugin: &Arc<LoadedPlugin>,
    view: &Arc<View>,
    object: &Arc<Object>,
    moment: &Arc<Moment>,
) -> Option<Shadowed> {
    let state = finalizers::lifecycle_state(&view.config, object)
        .filter(|_| view.config.grants(view.config.kind(), object.key()))?;
    if !passes_predicates(plugin, view, object).await {
        return None;
    }
    let (inputs, reads, result) = loop {
        let inputs = Arc::new(Shadow {
            live: plugin.inputs(view, None),
            plugin: plugin.clone(),
            view: view.clone(),
            moment: moment.clone(),
            unsent: Mutex::default(),
            met_outage: AtomicBool::new(false),
            rehearsal: Mutex::default(),
        });
        let subject = Subject { state, ..Subject::new(object.clone(), moment.now_ms, moment.seed) };
        let (reads, live) = (Reads::new(view.config.clone(), subject, inputs.clone()), inputs.live.clone());
        live.secrets().note_objects([object]);
        let result = evaluate(&plugin.guest, &reads, move |plan| live.note_plan(plan)).await.result;
        if !inputs.live.wait_for_watches().await {
            break (inputs, reads, result);
        }
    };
    let secrets = inputs.live.secrets().clone();
    let outcome = match (inputs.unsent.lock().take(), result) {
        (Some(request), _) => ShadowOutcome::Unsent(request),
        (None, Ok(writes)) => ShadowOutcome::Writes(Box::new(writes)),
        (None, Err(failure)) => ShadowOutcome::Failure(failure),
    };
    Some(Shadowed { reads, outcome, secrets, met_outage: inputs.met_outage.load(Ordering::Relaxed) })
}

/// Whether a controller in direct mode would reconcile `object` when it starts.
async fn passes_predicates(plugin: &LoadedPlugin, view: &Arc<View>, object: &Arc<Object>) -> bool {
    let controller = &view.config.controller;
    if !controller.routes(view.config.kind()) {
        return !(controller.is_direct() && controller.parents.is_singleton());
    }
    let routed = route(plugin, view, &[RoutedChange::initial(object.clone())]).await.result;
    routed.ok().is_none_or(|keys| keys.iter().any(|routed| routed.key() == *object.key()))
}

struct Shadow {
    live: Arc<Live>,
    plugin: Arc<LoadedPlugin>,
    view: Arc<View>,
    moment: Arc<Moment>,
    unsent: Mutex<Option<Request>>,
    met_outage: AtomicBool,
    rehearsal: Mutex<Rehearsal>,
}

impl Shadow {
    fn extent(&self, kind: &Kind) -> Result<Extent, Failure> {
        let source = self.live.source(kind)?;
        // A version must not get another version's cached answer for a kind that it may not read itself.
        source.resource()?;
        let namespaces =
            self.view.config.namespaces.as_ref().map(|granted| granted.iter().cloned().collect());
        Ok((kind.clone(), source.access.cache, source.access.selector.clone(), namespaces))
    }
}

#[async_trait]
impl Inputs for Shadow {
    fn resource(&self, kind: &Kind) -> Result<Option<Arc<Resource>>, Failure> {
        self.live.resource(kind)
    }

    async fn get(&self, kind: &Kind, key: &Key, live: bool) -> Result<Option<Arc<Object>>, Failure> {
        let question = (self.extent(kind)?, (key.clone(), live));
        if let Some(known) = self.moment.gets.lock().get(&question) {
            return Ok(known.clone());
        }
        let object = self.live.get(kind, key, live).await?;
        self.moment.gets.lock().insert(question, object.clone());
        Ok(object)
    }

    async fn list(&self, kind: &Kind, query: &Query) -> Result<Vec<Arc<Object>>, Failure> {
        // Another version's index of this name may have other values.
        if query.index.is_some() {
            return self.live.list(kind, query).await;
        }
        let question = (self.extent(kind)?, query.clone());
        if let Some(known) = self.moment.lists.lock().get(&question) {
            return Ok(known.clone());
        }
        let objects = self.live.list(kind, query).await?;
        self.moment.lists.lock().insert(question, objects.clone());
        Ok(objects)
    }

    async fn fetch(&self, request: Request) -> Result<Result<Response, String>, Failure> {
        if !self.plugin.endpoints.is_safe(&request) {
            *self.unsent.lock() = Some(request);
            return Err(Failure::read_failed("a request that may change something is not sent in shadow"));
        }
        let endpoint = self.plugin.spec.endpoints.get(&request.endpoint).cloned();
        if let Some(known) = self
            .moment
            .replies
            .lock()
            .iter()
            .find(|known| known.request == request && known.endpoint == endpoint)
        {
            return Ok(known.reply.clone());
        }
        let reply = self.live.fetch(request.clone()).await?;
        let is_outage = !reply.as_ref().is_ok_and(|reply| reply.status < 500 && reply.status != 429);
        self.met_outage.fetch_or(is_outage, Ordering::Relaxed);
        self.moment.replies.lock().push(Exchange { endpoint, request, reply: reply.clone() });
        Ok(reply)
    }

    async fn ask(&self, question: &ApiQuestion) -> Result<Value, Failure> {
        let asked = json!([self.plugin.spec.service_account, question]).to_string();
        let known = self.moment.answers.lock().get(&asked).cloned();
        let answer = match known {
            Some(known) => known,
            None => self.live.ask(question).await?,
        };
        self.live.secrets().note_answer(&answer);
        self.moment.answers.lock().insert(asked, answer.clone());
        Ok(answer)
    }

    async fn discover(&self, kind: &Kind) -> Result<Option<Arc<Resource>>, Failure> {
        self.live.discover(kind).await
    }

    async fn await_cache(&self, kind: &Kind) {
        self.live.await_cache(kind).await;
    }

    async fn request(&self, resource: &Arc<Resource>, request: &ApiRequest) -> Result<ApiReply, Failure> {
        let (rehearsed, answer) = {
            let rehearsal = self.rehearsal.lock();
            (rehearsal.object(request), rehearsal.answer(request))
        };
        let before = match rehearsed {
            None if !request.is_read() && !request.name.is_empty() => {
                let read = ApiRequest::get(request.kind(), &request.key());
                self.live.send(resource, &read, Mode::DryRun).await?.objects(&read).pop()
            }
            rehearsed => rehearsed.flatten(),
        };
        self.live.secrets().note_request(request);
        let mut reply = match answer {
            Some(reply) => reply,
            None => self.live.send(resource, request, Mode::DryRun).await?,
        };
        // After a stale update, a later call may well do something else.
        let is_stale = reply.status == 409 && !request.creates();
        self.met_outage.fetch_or(is_stale || matches!(reply.status, 429 | 500..), Ordering::Relaxed);
        self.rehearsal.lock().note(request, &mut reply);
        Ok(ApiReply { before, ..reply })
    }

    fn note_index(&self, index: &str, object: &Arc<Object>, values: &[String]) {
        self.live.note_index(index, object, values);
    }
}
