//! Wraps a call's inputs, and records each read and request with its answer.

use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use serde_json::Value;
use tholepin_model::direct::{ApiReply, ApiRequest};
use tholepin_model::failure::Failure;
use tholepin_model::inputs::{Inputs, Request, Response};
use tholepin_model::object::{Key, Kind, Object, Query, Resource};
use tholepin_model::question::ApiQuestion;

use super::format::{Asked, Question};

/// A kind, and what was said of how it is served.
pub type Discovered = (Kind, Served);
type Served = Result<Option<Arc<Resource>>, Failure>;

pub struct Read {
    pub kind: Kind,
    pub question: Question,
    pub answer: Result<Vec<Arc<Object>>, Failure>,
}

pub struct Exchange {
    /// Without its headers and its body, which a replay makes again.
    pub request: Request,
    pub sent_body: bool,
    pub reply: Result<Result<Response, String>, Failure>,
    /// The reply's headers and body were not kept.
    pub stripped: bool,
}

/// A request to the API server, in direct mode.
pub struct ApiExchange {
    /// Without its body, whose text takes a fraction of its tree's memory.
    pub request: ApiRequest,
    pub body: String,
    pub reply: Result<ApiReply, Failure>,
}

/// All that one call observed.
#[derive(Default)]
pub struct Taped {
    pub(super) kinds: Vec<Discovered>,
    pub(super) reads: Vec<Read>,
    pub(super) exchanges: Vec<Exchange>,
    pub(super) questions: Vec<Asked>,
    pub(super) api_exchanges: Vec<ApiExchange>,
    /// The text of a pod's log was not kept.
    pub(super) lacks_logs: bool,
    /// It was too large to keep.
    pub(super) lost: bool,
}

impl Taped {
    pub(super) fn lost() -> Self {
        Taped { lost: true, ..Taped::default() }
    }

    pub(super) fn has_requests(&self) -> bool {
        !self.exchanges.is_empty()
            || !self.questions.is_empty()
            || self.api_exchanges.iter().any(|it| !it.request.is_read())
    }

    pub(super) fn plural_of(&self, kind: &Kind) -> Option<&str> {
        let (_, resource) = self.kinds.iter().find(|(known, _)| known == kind)?;
        Some(&resource.as_ref().ok()?.as_ref()?.plural)
    }

    pub(super) fn size(&self) -> usize {
        let objects =
            self.reads.iter().flat_map(|read| read.answer.iter().flatten()).map(|object| object.size());
        let exchange = |Exchange { request, reply, .. }: &Exchange| {
            let response = reply.iter().flatten().next();
            let pairs =
                request.query.iter().chain(response.into_iter().flat_map(|response| &response.headers));
            request.path.len()
                + response.map_or(0, |response| response.body.len())
                + pairs.map(|(a, b)| a.len() + b.len()).sum::<usize>()
        };
        let queries = self
            .reads
            .iter()
            .map(|read| if let Question::List(query) = &read.question { query.size() } else { 0 });
        let questions = self.questions.iter().map(|asked| 4 * serde_json::json!(asked).to_string().len());
        let entries = self.kinds.len() + self.reads.len() + self.exchanges.len() + self.questions.len();
        let api_exchanges = self
            .api_exchanges
            .iter()
            .map(|it| 1024 + it.body.len() + it.reply.as_ref().map_or(0, |it| it.body.len()));
        entries * 320
            + objects
                .chain(queries)
                .chain(questions)
                .chain(api_exchanges)
                .chain(self.exchanges.iter().map(exchange))
                .sum::<usize>()
    }
}

/// Forwards every read and request to other inputs, and records it.
pub struct Tape {
    inputs: Arc<dyn Inputs>,
    keeps_bodies: bool,
    taped: Mutex<Taped>,
}

impl Tape {
    /// A tape of a call about an object of `kind`.
    pub fn new(inputs: Arc<dyn Inputs>, kind: &Kind, keeps_bodies: bool) -> Arc<Tape> {
        let tape = Tape { inputs, keeps_bodies, taped: Mutex::default() };
        // An error here is on the tape, and comes again if the call depends on it.
        let _ = tape.resource(kind);
        Arc::new(tape)
    }

    fn note_kind(&self, kind: &Kind, answer: Served) -> Served {
        let kinds = &mut self.taped.lock().kinds;
        match kinds.iter_mut().find(|(known, _)| known == kind) {
            Some((_, known)) => *known = answer.clone(),
            None => kinds.push((kind.clone(), answer.clone())),
        }
        answer
    }

    /// What has been observed so far.
    pub fn take(&self) -> Taped {
        let mut taped: Taped = std::mem::take(&mut self.taped.lock());
        taped.kinds.shrink_to_fit();
        taped.reads.shrink_to_fit();
        taped
    }
}

#[async_trait]
impl Inputs for Tape {
    fn resource(&self, kind: &Kind) -> Result<Option<Arc<Resource>>, Failure> {
        self.note_kind(kind, self.inputs.resource(kind))
    }

    async fn get(&self, kind: &Kind, key: &Key, live: bool) -> Result<Option<Arc<Object>>, Failure> {
        let found = self.inputs.get(kind, key, live).await;
        let question = if live { Question::GetLive(key.clone()) } else { Question::Get(key.clone()) };
        self.taped.lock().reads.push(Read {
            kind: kind.clone(),
            question,
            answer: found.clone().map(Vec::from_iter),
        });
        found
    }

    async fn list(&self, kind: &Kind, query: &Query) -> Result<Vec<Arc<Object>>, Failure> {
        let answer = self.inputs.list(kind, query).await;
        self.taped.lock().reads.push(Read {
            kind: kind.clone(),
            question: Question::List(query.clone()),
            answer: answer.clone(),
        });
        answer
    }

    async fn fetch(&self, request: Request) -> Result<Result<Response, String>, Failure> {
        let Request { endpoint, method, path, query, body, .. } = &request;
        let (endpoint, method, path, query) = (endpoint.clone(), method.clone(), path.clone(), query.clone());
        let head = Request { endpoint, method, path, query, headers: Vec::new(), body: Vec::new() };
        // On the tape before it is sent, since the call may run out of time while it waits.
        let unanswered = Err(Failure::limit("the call ran out of time while it waited for this reply"));
        self.taped.lock().exchanges.push(Exchange {
            request: head,
            sent_body: !body.is_empty(),
            reply: unanswered,
            stripped: false,
        });

        let reply = self.inputs.fetch(request).await;
        if let Some(exchange) = self.taped.lock().exchanges.last_mut() {
            (exchange.reply, exchange.stripped) = match &reply {
                Ok(Ok(Response { status, .. })) if !self.keeps_bodies => {
                    (Ok(Ok(Response { status: *status, headers: Vec::new(), body: Vec::new() })), true)
                }
                whole => (whole.clone(), false),
            };
        }
        reply
    }

    async fn ask(&self, question: &ApiQuestion) -> Result<Value, Failure> {
        let result = self.inputs.ask(question).await;
        let (mut answer, taped) = (result.clone().unwrap_or_default(), &mut *self.taped.lock());
        // A log can hold secrets that the host does not know, as an HTTP reply can.
        if matches!(question, ApiQuestion::PodLog(_)) && answer.is_string() && !self.keeps_bodies {
            (answer, taped.lacks_logs) = ("".into(), true);
        }
        taped.questions.push(Asked {
            question: question.clone(),
            answer,
            failure: result.as_ref().err().cloned(),
        });
        result
    }

    async fn discover(&self, kind: &Kind) -> Result<Option<Arc<Resource>>, Failure> {
        self.note_kind(kind, self.inputs.discover(kind).await)
    }

    async fn await_cache(&self, kind: &Kind) {
        self.inputs.await_cache(kind).await;
    }

    async fn request(&self, resource: &Arc<Resource>, request: &ApiRequest) -> Result<ApiReply, Failure> {
        let mut head = request.as_recorded();
        let body = serde_json::to_string(&head.body.take()).unwrap_or_default();
        let reply = Err(Failure::limit("the call ran out of time while it waited for this reply"));
        self.taped.lock().api_exchanges.push(ApiExchange { request: head, body, reply });

        let reply = self.inputs.request(resource, request).await;
        self.taped.lock().api_exchanges.last_mut().into_iter().for_each(|last| last.reply = reply.clone());
        reply
    }

    fn note_index(&self, index: &str, object: &Arc<Object>, values: &[String]) {
        self.inputs.note_index(index, object, values);
    }
}
