//! What a case expects, and whether a call gave it.
//!
//! What was observed is put into the shape of the expectation: the same optional fields and no more.
//! That one value is compared, shown in the diff and written by `--update`.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use tholepin_model::failure::Failure;
use tholepin_model::inputs::Request;
use tholepin_model::manifest::{Manifest, Subresource, is_default};
use tholepin_model::metric::Sample;
use tholepin_model::object::Reference;
use tholepin_model::plan::{Action, Condition, Event, IfAbsent, OnError, PatchType, Propagation, Strategy};
use tholepin_model::units::Span;
use tholepin_model::webhook::Denial;
use tholepin_sandbox::LogLine;

use super::finding::{Difference, Verdict};

/// The result of a case's call.
#[derive(Default)]
pub(super) struct Observed {
    /// None if the plugin refused its config.
    pub manifest: Option<Manifest>,
    /// None if the case has no object and the plugin took its config.
    pub result: Option<Result<Answered, Failure>>,
    pub log: Vec<LogLine>,
    pub requests: Vec<Request>,
    /// Why the answer is wrong whatever the case expects, as lines.
    pub flaws: Vec<String>,
}

/// What a call that did not fail has given.
pub(super) enum Answered {
    Actions(Vec<Action>),
    Admission(Admitted),
    /// The object, without what a conversion cannot change.
    Converted(Value),
}

/// Declares a map whose every field may be left out, and is not shown when it is.
macro_rules! sparse {
    ($(#[$doc:meta])* $visibility:vis $name:ident { $($shown:vis $field:ident: $type:ty),* $(,)? }) => {
        $(#[$doc])*
        #[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
        #[serde(default, rename_all = "camelCase", deny_unknown_fields)]
        $visibility struct $name {
            $(#[serde(skip_serializing_if = "is_default")] $shown $field: $type),*
        }
    };
}

sparse! {
    /// A case's `expect`.
    pub(super) Expect {
        actions: Option<Vec<ExpectedAction>>,
        admission: Option<Admitted>,
        converted: Option<Map<String, Value>>,
        failure: Option<ExpectedFailure>,
        log: Option<Vec<ExpectedLine>>,
        requests: Option<Vec<ExpectedRequest>>,
        manifest: Option<Value>,
    }
}

sparse! {
    /// What the webhooks have made of a request. `changes` is a merge patch.
    pub(super) Admitted {
        pub denials: Vec<Denial>,
        pub warnings: Vec<String>,
        pub changes: Map<String, Value>,
    }
}

sparse! {
    ExpectedFailure {
        reason: Option<String>,
        message: Option<String>,
        permanent: Option<bool>,
        retry_after: Option<Span>,
        contains: Option<Texts>,
    }
}

sparse! {
    ExpectedRequest {
        endpoint: String,
        method: String,
        path: String,
        url: String,
        query: Vec<(String, String)>,
        headers: Vec<(String, String)>,
        json: Option<Value>,
        body: Option<String>,
    }
}

sparse! {
    /// The subject and options of any action that has options.
    Arguments {
        object: Option<Map<String, Value>>,
        api_version: String,
        group: Option<String>,
        kind: String,
        namespace: Option<String>,
        name: String,
        patch: Option<Value>,
        strategy: Strategy,
        adopt: bool,
        propagation: Propagation,
        grace_period_seconds: Option<u32>,
        subresource: Option<Subresource>,
        patch_type: PatchType,
        if_unchanged: bool,
        if_absent: IfAbsent,
        on_error: OnError,
    }
}

impl Expect {
    /// Whether the manifest is all that it is about.
    pub fn is_about_the_manifest(&self) -> bool {
        self.manifest.is_some() && *self == Expect { manifest: self.manifest.clone(), ..Expect::default() }
    }

    /// Refuses what only a case that calls a webhook can expect.
    pub fn check_without_webhook(&self) -> Result<(), String> {
        match (&self.admission, &self.converted) {
            (Some(_), _) => {
                Err("it expects an admission: add `admission: {operation: CREATE}` beside `object`".into())
            }
            (_, Some(_)) => Err("it expects a conversion: add `convertTo`, with an API version".into()),
            _ => Ok(()),
        }
    }
}

/// Reads what [`Action`] writes, so that a misspelt name is an error with its line, and an option
/// at its default or `60s` for `1m` is no difference.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum ExpectedAction {
    Child(Arguments),
    Create(Arguments),
    Keep(Reference),
    Prune(Arguments),
    Orphan(Reference),
    Apply(Arguments),
    Unapply(Arguments),
    Patch(Arguments),
    Delete(Arguments),
    Status(Map<String, Value>),
    Condition(Condition),
    RemoveCondition(String),
    Event(Event),
    RequeueAfter(Span),
    Retry(String),
    Release,
    Evict(Arguments),
    Count(Sample),
    SetGauge(Sample),
    Observe(Sample),
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum ExpectedLine {
    Debug(String),
    Info(String),
    Warn(String),
    Error(String),
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged, expecting = "expected text, or a list of texts: put a number in quotes")]
enum Texts {
    One(String),
    Several(Vec<String>),
}

impl Texts {
    fn are_in(&self, message: &str) -> bool {
        match self {
            Texts::One(text) => message.contains(text),
            Texts::Several(texts) => texts.iter().all(|text| message.contains(text)),
        }
    }
}

pub(super) fn judge(expect: &Expect, observed: &Observed) -> Verdict {
    if !observed.flaws.is_empty() {
        return Verdict::Unsettled(observed.flaws.clone());
    }
    let mut actual = json!({});
    match &observed.result {
        Some(Ok(Answered::Actions(actions))) => actual["actions"] = json!(actions),
        Some(Ok(Answered::Admission(admitted))) => actual["admission"] = json!(admitted),
        Some(Ok(Answered::Converted(object))) => actual["converted"] = object.clone(),
        Some(Err(failure)) => actual["failure"] = json!(failure_like(expect.failure.as_ref(), failure)),
        None if expect.actions.is_some() => {
            return Verdict::Broken("it expects actions: give it an `object`".into());
        }
        None => {}
    }
    if expect.log.is_some() {
        let line = |line: &LogLine| json!({json!(line.level).as_str().unwrap_or_default(): line.text});
        actual["log"] = observed.log.iter().map(line).collect();
    }
    if let Some(expected) = &expect.requests {
        let requests = observed.requests.iter().enumerate();
        actual["requests"] =
            requests.map(|(index, sent)| json!(request_like(expected.get(index), sent))).collect();
    }
    if let Some(manifest) = &observed.manifest
        && (expect.manifest.is_some() || observed.result.is_none())
    {
        actual["manifest"] = json!(Manifest { crds: Vec::new(), ..manifest.clone() });
    }

    let mut expected = json!(expect);
    // A selector or a duration has several spellings.
    if let Some(manifest) = expect.manifest.as_ref().and_then(|given| Manifest::deserialize(given).ok()) {
        expected["manifest"] = json!(manifest);
    }
    if expected == actual {
        return Verdict::Passed;
    }
    Verdict::Failed(Difference { expected: (!is_default(expect)).then_some(expected), actual })
}

fn failure_like(expected: Option<&ExpectedFailure>, failure: &Failure) -> ExpectedFailure {
    let whole = ExpectedFailure {
        reason: Some(failure.reason.clone()),
        message: Some(failure.message.clone()),
        permanent: Some(failure.permanent),
        retry_after: failure.retry_after().map(Span),
        contains: None,
    };
    let Some(expected) = expected else { return whole };
    let contains = expected.contains.clone().filter(|texts| texts.are_in(&failure.message));
    ExpectedFailure {
        reason: expected.reason.as_ref().and(whole.reason),
        // In place of a text that it no longer contains, the reader needs the message itself.
        message: whole.message.filter(|_| expected.message.is_some() || contains != expected.contains),
        permanent: expected.permanent.and(whole.permanent),
        retry_after: expected.retry_after.and(whole.retry_after),
        contains,
    }
}

fn request_like(expected: Option<&ExpectedRequest>, request: &Request) -> ExpectedRequest {
    let Request { endpoint, method, path, query, headers, body } = request.clone();
    let as_text = expected.is_some_and(|expected| expected.body.is_some());
    let json = serde_json::from_slice(&body).ok().filter(|json: &Value| !as_text && !json.is_null());
    let body = (json.is_none() && (as_text || !body.is_empty()))
        .then(|| String::from_utf8_lossy(&body).into_owned());
    let (path, url) = if request.url().is_some() { (String::new(), path) } else { (path, String::new()) };
    ExpectedRequest { endpoint, method, path, url, query, headers, json, body }
}
