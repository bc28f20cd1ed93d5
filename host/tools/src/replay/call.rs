//! Makes a recorded call again, with no cluster and no network.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::Context;
use async_trait::async_trait;
use parking_lot::Mutex;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tholepin_model::direct::{ApiReply, ApiRequest};
use tholepin_model::failure::Failure;
use tholepin_model::inputs::{ControllerConfig, Inputs, Request, Response, Subject};
use tholepin_model::object::{Key, Kind, Object, Query, Resource};
use tholepin_model::question::ApiQuestion;
use tholepin_model::reads::Reads;
use tholepin_model::secrets::Mask;
use tholepin_model::webhook::Judgement;
use tholepin_runtime::evaluate::{Described, Evaluation, describe, evaluate_with_actions};
use tholepin_runtime::recorder::format::{Admitted, ApiExchange, Asked, Exchange, Question, Recording};
use tholepin_runtime::recorder::tape::{Discovered, Read};
use tholepin_runtime::webhook::admitter::Admitter;
use tholepin_sandbox::{LogLine, Module, Outcome, Sandbox};

/// The result of the recorded call, in the form in which two results are compared.
pub fn outcome(recording: &Recording) -> Value {
    let outcome = match (&recording.refusal, &recording.admission) {
        (Some(failure), _) => json!({"failure": failure}),
        (None, Some(admitted)) => json!({"admission": admitted.judgement}),
        (None, None) => json!({"actions": recording.actions}),
    };
    with_writes(outcome, recording.api_requests.iter().map(|exchange| &exchange.request))
}

/// In direct mode, the writes among a call's `requests` are part of its result.
fn with_writes<'a>(mut outcome: Value, requests: impl Iterator<Item = &'a ApiRequest>) -> Value {
    let writes: Vec<_> = requests.filter(|request| !request.is_read()).collect();
    if !writes.is_empty() {
        outcome["writes"] = json!(writes);
    }
    outcome
}

/// A call that was made again.
pub struct Replayed {
    /// Its result, in the form of [`outcome`].
    pub outcome: Value,
    /// What it logged.
    pub log: Vec<LogLine>,
    /// What it asked for that the recording does not hold.
    pub gaps: BTreeSet<String>,
    /// The controller or the webhook that was called.
    pub config: Arc<ControllerConfig>,
}

struct Recorded {
    kinds: Vec<Discovered>,
    reads: Vec<Read>,
    /// Those that have not been given yet.
    exchanges: Mutex<Vec<Exchange>>,
    questions: Mutex<Vec<Asked>>,
    api_exchanges: Mutex<Vec<ApiExchange>>,
    /// The requests that the replayed call has made.
    api_requests: Mutex<Vec<ApiRequest>>,
    gaps: Mutex<BTreeSet<String>>,
}

impl Recorded {
    /// The recorded answer, or else the best that other reads of the kind allow.
    fn answer(&self, kind: &Kind, question: Question) -> Result<Vec<Arc<Object>>, Failure> {
        let of_kind = || self.reads.iter().filter(|read| read.kind == *kind);
        if let Some(read) = of_kind().find(|read| read.question == question) {
            return read.answer.clone();
        }
        let mut found: Vec<Arc<Object>> =
            of_kind().flat_map(|read| read.answer.iter().flatten()).cloned().collect();
        found.sort_by(|a, b| a.key().cmp(b.key()));
        found.dedup_by(|a, b| a.key() == b.key());
        match &question {
            Question::List(query) => {
                found.retain(|object| query.matches(object));
                self.gaps.lock().insert(format!("it lists {kind} in a way that was not recorded"));
            }
            Question::Get(key) | Question::GetLive(key) => {
                found.retain(|object| object.key() == key);
                self.gaps.lock().extend(
                    found.is_empty().then(|| format!("{kind} {key} was not recorded, and counts as absent")),
                );
            }
        }
        Ok(found)
    }
}

#[async_trait]
impl Inputs for Recorded {
    fn resource(&self, kind: &Kind) -> Result<Option<Arc<Resource>>, Failure> {
        if let Some((_, answer)) = self.kinds.iter().find(|(known, _)| known == kind) {
            return answer.clone();
        }
        self.gaps.lock().insert(format!("nothing about the kind {kind} was recorded"));
        Ok(Some(Arc::new(Resource {
            kind: kind.clone(),
            plural: String::new(),
            namespaced: true,
            has_status: true,
        })))
    }

    async fn get(&self, kind: &Kind, key: &Key, live: bool) -> Result<Option<Arc<Object>>, Failure> {
        let question = if live { Question::GetLive(key.clone()) } else { Question::Get(key.clone()) };
        self.answer(kind, question).map(|mut found| found.pop())
    }

    async fn list(&self, kind: &Kind, query: &Query) -> Result<Vec<Arc<Object>>, Failure> {
        self.answer(kind, Question::List(query.clone()))
    }

    async fn fetch(&self, request: Request) -> Result<Result<Response, String>, Failure> {
        let Request { endpoint, method, path, query, .. } = &request;
        let mut exchanges = self.exchanges.lock();
        let same = |known: &Exchange| {
            (&known.endpoint, &known.method, &known.path, &known.query) == (endpoint, method, path, query)
        };
        let Some(exchange) = exchanges.iter().position(same).map(|index| exchanges.remove(index)) else {
            let gap = format!("no reply to {method} {path} on the endpoint {endpoint} was recorded");
            self.gaps.lock().insert(gap.clone());
            return Ok(Err(gap));
        };
        let body = exchange.bytes();
        match exchange {
            Exchange { failure: Some(failure), .. } => Err(failure),
            Exchange { status: Some(status), headers, .. } => Ok(Ok(Response { status, headers, body })),
            Exchange { error, .. } => Ok(Err(error.unwrap_or_default())),
        }
    }

    async fn ask(&self, question: &ApiQuestion) -> Result<Value, Failure> {
        let mut questions = self.questions.lock();
        let Some(index) = questions.iter().position(|asked| asked.question == *question) else {
            let gap = format!("it tries to {question}, and no answer to that was recorded");
            self.gaps.lock().insert(gap.clone());
            return Err(Failure::read_failed(gap));
        };
        let Asked { answer, failure, .. } = questions.remove(index);
        failure.map_or(Ok(answer), Err)
    }

    async fn request(&self, _: &Arc<Resource>, request: &ApiRequest) -> Result<ApiReply, Failure> {
        self.api_requests.lock().push(request.as_recorded());
        let mut exchanges = self.api_exchanges.lock();
        let Some(index) = exchanges.iter().position(|exchange| exchange.request.is_like(request)) else {
            let gap = format!("it tries to {request}, and no reply to that was recorded");
            self.gaps.lock().insert(gap.clone());
            return Err(Failure::read_failed(gap));
        };
        let ApiExchange { status, reply, failure, .. } = exchanges.remove(index);
        failure.map_or_else(|| Ok(ApiReply::new(status, reply.to_string())), Err)
    }
}

fn subject(recording: &Recording) -> anyhow::Result<Subject> {
    let seed = Sha256::digest(recording.seed.as_deref().unwrap_or_default()).into();
    let now_ms = recording.time.as_millisecond().max(0) as u64;
    Ok(Subject {
        state: recording.state,
        previous: recording.previous.as_ref().map(|kept| kept.to_object(&recording.of)).transpose()?,
        last_failure: recording.last_failure.clone(),
        failed_writes: recording.failed_writes.clone(),
        unsettled: recording.unsettled.clone(),
        noop_fingerprints: recording
            .answers
            .iter()
            .filter_map(|hex| u64::from_str_radix(hex, 16).ok())
            .collect(),
        ..Subject::new(recording.subject.to_object(&recording.of)?, now_ms, seed)
    })
}

/// Calls `module` with the inputs of `recording`.
pub async fn replay(
    sandbox: &Sandbox,
    module: Arc<Module>,
    recording: &Recording,
) -> anyhow::Result<Replayed> {
    recording.spec.check().map_err(anyhow::Error::msg)?;
    let Described { guest, manifest, .. } = describe(sandbox, module, &recording.spec).await?;
    let inputs = Arc::new(inputs(recording)?);
    let reads = |config: &Arc<ControllerConfig>| {
        anyhow::Ok(Reads::new(config.clone(), subject(recording)?, inputs.clone()))
    };
    let (Recording { plugin, spec, of, .. }, kind) = (recording, recording.of.as_entry());
    let (config, result, log) = match &recording.admission {
        Some(Admitted { r#type: sort, request, .. }) => {
            let mut admitters = Admitter::all(plugin, &manifest, spec, &guest).into_iter();
            let admitter = admitters.find(|it| it.declared.r#type == *sort && it.declared.kind() == *of);
            let admitter =
                admitter.with_context(|| format!("the module has no {sort} webhook for {kind}"))?;
            let Outcome { result, log, .. } = admitter.admit(&reads(&admitter.config)?, request).await;
            (admitter.config, result.map(|judgement| json!({"admission": as_recorded(judgement, of)})), log)
        }
        None => {
            let config = ControllerConfig::for_kind(&ControllerConfig::all(plugin, &manifest, spec), of);
            let config = config.with_context(|| format!("the module has no controller for {kind}"))?;
            let (Evaluation { result, log, .. }, actions) =
                evaluate_with_actions(&guest, &reads(&config)?).await;
            (config, result.map(|_| json!({"actions": actions})), log)
        }
    };
    let outcome = result.unwrap_or_else(|failure| json!({"failure": failure}));
    let mut outcome = with_writes(outcome, inputs.api_requests.lock().iter());
    Mask::default().value(&mut outcome);
    let gaps = std::mem::take(&mut *inputs.gaps.lock());
    Ok(Replayed { outcome, log, gaps, config })
}

/// A recording keeps no value of a patch to a Secret.
fn as_recorded(mut judgement: Judgement, kind: &Kind) -> Judgement {
    let values = judgement.patch.iter_mut().filter_map(|operation| operation.get_mut("value"));
    values.filter(|_| kind.is_core("Secret")).for_each(|value| *value = "[masked]".into());
    judgement
}

fn inputs(recording: &Recording) -> anyhow::Result<Recorded> {
    let mut reads = Vec::new();
    for read in &recording.reads {
        let objects =
            read.objects.iter().map(|kept| kept.to_object(&read.of)).collect::<anyhow::Result<_>>()?;
        let answer = read.failure.clone().map_or(Ok(objects), Err);
        reads.push(Read { kind: read.of.clone(), question: read.question.clone(), answer });
    }
    let kinds = recording.kinds.iter().map(|served| {
        (served.of.clone(), served.failure.clone().map_or(Ok(served.resource.clone().map(Arc::new)), Err))
    });
    Ok(Recorded {
        kinds: kinds.collect(),
        reads,
        exchanges: recording.requests.clone().into(),
        questions: recording.questions.clone().into(),
        api_exchanges: recording.api_requests.clone().into(),
        api_requests: Mutex::default(),
        gaps: Mutex::default(),
    })
}
