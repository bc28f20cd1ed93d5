//! Answers one admission request from the live caches, and logs and records it.

use std::sync::Arc;

use async_trait::async_trait;
use sha2::{Digest, Sha256};
use tholepin_model::direct::{ApiReply, ApiRequest};
use tholepin_model::failure::{Failure, READ_FAILED};
use tholepin_model::inputs::{self, Inputs, Response, Subject};
use tholepin_model::object::{Key, Kind, Object, Query, Resource};
use tholepin_model::question::ApiQuestion;
use tholepin_model::reads::Reads;
use tholepin_model::units::Span;
use tholepin_model::webhook::{Judgement, Request};
use tholepin_sandbox::Outcome;

use super::admitter::Admitter;
use crate::live::{Live, View};
use crate::plugin::{LoadedPlugin, PreparedPlugin};
use crate::recorder::format::Admitted;
use crate::recorder::{RecordedCall, Tape};

/// A request, with its objects.
pub struct Review {
    /// What is asked, and by whom.
    pub request: Request,
    /// The object as it would be stored, or the one that would be deleted.
    pub object: Arc<Object>,
    /// The stored object of an update.
    pub previous: Option<Arc<Object>>,
}

/// The caches, but that a miss is confirmed with the API server. A reconcile is woken when the cache catches
/// up, and a request gets no second chance.
struct Confirming(Arc<Live>);

#[async_trait]
impl Inputs for Confirming {
    fn resource(&self, kind: &Kind) -> Result<Option<Arc<Resource>>, Failure> {
        self.0.resource(kind)
    }

    async fn get(&self, kind: &Kind, key: &Key, live: bool) -> Result<Option<Arc<Object>>, Failure> {
        match self.0.get(kind, key, live).await? {
            None if !live => self.0.get(kind, key, true).await,
            found => Ok(found),
        }
    }

    async fn list(&self, kind: &Kind, query: &Query) -> Result<Vec<Arc<Object>>, Failure> {
        self.0.list(kind, query).await
    }

    async fn fetch(&self, request: inputs::Request) -> Result<Result<Response, String>, Failure> {
        self.0.fetch(request).await
    }

    async fn ask(&self, question: &ApiQuestion) -> Result<serde_json::Value, Failure> {
        self.0.ask(question).await
    }

    async fn discover(&self, kind: &Kind) -> Result<Option<Arc<Resource>>, Failure> {
        self.0.discover(kind).await
    }

    async fn request(&self, resource: &Arc<Resource>, request: &ApiRequest) -> Result<ApiReply, Failure> {
        self.0.request(resource, request).await
    }

    fn note_index(&self, index: &str, object: &Arc<Object>, values: &[String]) {
        self.0.note_index(index, object, values);
    }
}

/// What that entry of the plugin's `admission` decides about `review`, with its secrets masked.
pub async fn judge(prepared: &PreparedPlugin, entry: usize, review: &Review) -> Result<Judgement, Failure> {
    let (plugin, view) = (&prepared.plugin, &prepared.views.admission[entry]);
    let (admitter, Request { operation, subresource, .. }) = (&plugin.admitters[entry], &review.request);
    // The API server may still have the configuration of another version.
    if !admitter.declared.covers(*operation, *subresource)
        || !view.config.grants(view.config.kind(), review.object.key())
    {
        return Ok(Judgement::default());
    }
    let answer = async {
        let mut retries = 0..2;
        loop {
            // The caches list again when this host becomes the leader, which must refuse no request.
            while let Some(wait) = view.wait() {
                if wait.needs_person() {
                    return Err(Failure::read_failed(wait.to_string()));
                }
                view.wait_changed(Some(&wait)).await;
            }
            match call(plugin, admitter, view, review).await {
                // A read of a cache that has just begun to list fails the call. By now that list may have ended.
                Err(failure) if failure.reason == READ_FAILED && retries.next().is_some() => {}
                result => return result,
            }
        }
    };
    // The call has this limit too, and its own failure says more, so it gets a little longer here.
    let patience = plugin.spec.webhooks.patience();
    tokio::time::timeout(patience + patience / 8, answer).await.unwrap_or_else(|_| {
        Err(match view.wait() {
            Some(wait) => Failure::read_failed(wait.to_string()),
            None => Failure::limit(format!(
                "the webhook gave no answer in {} (webhooks.timeoutSeconds)",
                Span(patience)
            )),
        })
    })
}

async fn call(
    plugin: &LoadedPlugin,
    admitter: &Admitter,
    view: &Arc<View>,
    Review { request, object, previous }: &Review,
) -> Result<Judgement, Failure> {
    let (live, recorder) = (plugin.inputs(view, None), &plugin.telemetry.recorder);
    let secrets = live.secrets().clone();
    secrets.note_objects(previous.iter().chain([object]));
    let mut inputs: Arc<dyn Inputs> = Arc::new(Confirming(live));
    let tape = recorder.is_on().then(|| Tape::new(inputs.clone(), view.config.kind(), false));
    if let Some(tape) = &tape {
        inputs = tape.clone();
    }
    let (seed, now_ms) = (hex::encode(rand::random::<[u8; 16]>()), jiff::Timestamp::now().as_millisecond());
    let subject = Subject::new(object.clone(), now_ms.max(0) as u64, Sha256::digest(&seed).into());
    let reads = Reads::new(view.config.clone(), Subject { previous: previous.clone(), ..subject }, inputs);

    let mut outcome = admitter.admit(&reads, request).await;
    let Outcome { result, log, .. } = &mut outcome;
    let mutated = result.as_ref().ok().and_then(|judgement| judgement.mutated.as_ref());
    if let Some(mutated) = mutated.filter(|_| view.config.kind().is_core("Secret")) {
        secrets.note_written(mutated);
    }
    let (raw_result, raw_log) = (result.clone(), log.clone());
    let said: Vec<&mut String> = match result {
        Ok(judgement) => judgement.texts_mut().collect(),
        Err(failure) => vec![&mut failure.message],
    };
    secrets.hide_in(log.iter_mut().map(|line| &mut line.text).chain(said));
    result.iter_mut().for_each(Judgement::tidy);

    // Most requests are simply allowed, and would push all else out of the recorder.
    if let Some(tape) = tape.filter(|_| raw_result != Ok(Judgement::default())) {
        recorder.keep(RecordedCall {
            id: recorder.new_id(),
            config: view.config.clone(),
            digest: plugin.digest.clone(),
            limits: plugin.spec.limits,
            subject: reads.subject.clone(),
            seed,
            causes: Vec::new(),
            taped: tape.take(),
            secrets,
            actions: None,
            refusal: raw_result.as_ref().err().cloned(),
            log: raw_log,
            writes: Vec::new(),
            failure: result.as_ref().err().cloned(),
            conflict: false,
            admission: Some(Admitted {
                r#type: admitter.declared.r#type,
                request: request.clone(),
                judgement: raw_result.ok().map(|judgement| Judgement { mutated: None, ..judgement }),
            }),
        });
    }
    plugin.telemetry.note_outcome(&outcome);
    outcome.result
}
