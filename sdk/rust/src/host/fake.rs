//! Answers a snapshot's reads from memory: the native twin of `wasm`.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hasher};

use log::Level;
use serde_json::Value;

use super::matching;
use crate::action::{Action, ChildOptions, Method, Options, Strategy};
use crate::fetch::{Request, Response};
use crate::kind::{Kind, Reference};
use crate::pattern::{Kinds, Pattern};
use crate::query::Filter;
use crate::question::{AccessReview, PodLogRequest, Token, TokenRequest};
use crate::state::State;

thread_local! {
    /// The name of the object that this test's thread reconciles, for generated names.
    pub(crate) static PARENT: RefCell<String> = RefCell::new("parent".into());
}

type Answerer<Question, Answer> = RefCell<Box<dyn FnMut(&Question) -> Answer>>;

/// What one controller or webhook may use.
#[derive(Default)]
pub(crate) struct Declared {
    pub owned: Vec<Kinds>,
    pub readable: Vec<Kinds>,
    pub endpoints: Vec<String>,
    pub questions: Options,
}

#[derive(Default)]
pub(crate) struct HostSnapshot {
    pub object: Value,
    pub state: State,
    pub previous: Option<String>,
    pub children: Vec<Value>,
    pub others: Vec<Value>,
    pub last_failure: Option<String>,
    pub endpoints: BTreeMap<String, Answerer<Request, Response>>,
    pub failed_writes: Vec<String>,
    pub tokens: Option<Answerer<TokenRequest, Option<Token>>>,
    pub access_reviews: Option<Answerer<Value, AccessReview>>,
    pub pod_logs: Option<Answerer<PodLogRequest, Option<String>>>,
    pub now: u64,
    pub draws: Cell<u64>,
    pub declared: Option<Declared>,
    /// Whether `object` comes from a request to the API server, and so is not in the cluster.
    pub in_admission: bool,
}

impl HostSnapshot {
    pub fn object(&self) -> String {
        self.object.to_string()
    }

    pub fn state(&self) -> State {
        self.state
    }

    pub fn previous(&self) -> Option<String> {
        self.previous.clone()
    }

    pub fn children(&self, kind: &Kind) -> Vec<String> {
        if let Some(declared) = &self.declared {
            assert!(
                declared.owned.iter().any(|owned| matching::covers(owned, kind)),
                "cannot read children: add {kind:?} to the controller's `owns`"
            );
        }
        in_order(self.children.iter().filter(|child| matching::is_kind(child, kind)))
    }

    pub fn children_matching(&self, pattern: &Pattern) -> Vec<String> {
        in_order(self.children.iter().filter(|child| {
            let child = Reference::of(child);
            let is_owned = |declared: &Declared| {
                declared.owned.iter().any(|owned| matching::covers(owned, child.kind()))
            };
            matching::fits(pattern, child.kind()) && self.declared.as_ref().is_none_or(is_owned)
        }))
    }

    pub fn outdated(&self, wanted: &str, options: ChildOptions) -> bool {
        let mut wanted = matching::parse(wanted);
        let reference = Reference::of(&wanted);
        if let Some(fields) = wanted.as_object_mut() {
            fields.remove("status");
            fields.retain(|name, _| options.strategy != Strategy::ByMetadata || name == "metadata");
        }
        options.strategy != Strategy::CreateOnly
            && self
                .children
                .iter()
                .any(|child| self.is(child, &reference) && !matching::contains(child, &wanted))
    }

    pub fn get<T>(&self, reference: &Reference<T>, _live: bool) -> Option<String> {
        self.readable(reference.kind()).find(|object| self.is(object, reference)).map(Value::to_string)
    }

    pub fn list(&self, kind: &Kind, filter: &Filter) -> Vec<String> {
        in_order(self.readable(kind).filter(|object| {
            (filter.all_namespaces || self.is_in(object, filter.namespace.as_deref()))
                && filter.labels.as_ref().is_none_or(|selector| matching::selects(selector, object))
                && filter.fields.iter().all(|(path, value)| matching::has_field(object, path, value))
        }))
    }

    fn readable<T>(&self, kind: &Kind<T>) -> impl Iterator<Item = &Value> {
        if let Some(declared) = &self.declared {
            let known = declared.readable.iter().any(|known| matching::covers(known, kind));
            let reader = if self.in_admission { "webhook" } else { "controller" };
            assert!(known, "cannot read a {}: add {kind:?} to the {reader}'s `reads`", kind.name());
        }
        let itself = (self.state != State::Gone && !self.in_admission).then_some(&self.object);
        self.children
            .iter()
            .chain(&self.others)
            .chain(itself)
            .filter(|object| matching::is_kind(object, kind))
    }

    fn is<T>(&self, object: &Value, reference: &Reference<T>) -> bool {
        matching::is_kind(object, reference.kind())
            && object["metadata"]["name"] == reference.name()
            && self.is_in(object, reference.namespace())
    }

    fn is_in(&self, object: &Value, namespace: Option<&str>) -> bool {
        let wanted = namespace.or(self.object["metadata"]["namespace"].as_str());
        wanted.zip(object["metadata"]["namespace"].as_str()).is_none_or(|(wanted, found)| wanted == found)
    }

    pub fn last_failure(&self) -> Option<String> {
        self.last_failure.clone()
    }

    pub fn failed_writes(&self) -> Vec<String> {
        self.failed_writes.clone()
    }

    pub fn token(&self, request: &TokenRequest) -> Option<Token> {
        let name = request.name.as_str();
        let lists = |names: &Value| names.as_array().into_iter().flatten().any(|it| it == name || it == "*");
        assert!(
            self.may_ask("tokens", lists),
            "cannot ask for a token: add {name:?} to the controller's `tokens`"
        );
        self.tokens.as_ref()?.borrow_mut()(request)
    }

    pub fn review_access(&self, spec: &str) -> AccessReview {
        assert!(
            self.may_ask("accessReviews", |_| true),
            "cannot review access: add .access_reviews() to the controller"
        );
        self.access_reviews
            .as_ref()
            .map(|answer| answer.borrow_mut()(&matching::parse(spec)))
            .unwrap_or_default()
    }

    pub fn pod_log(&self, request: &PodLogRequest) -> Option<String> {
        assert!(self.may_ask("podLogs", |_| true), "cannot read a log: add .pod_logs() to the controller");
        self.pod_logs.as_ref()?.borrow_mut()(request)
    }

    fn may_ask(&self, question: &str, allows: impl FnOnce(&Value) -> bool) -> bool {
        self.declared.as_ref().is_none_or(|declared| declared.questions.get(question).is_some_and(allows))
    }

    pub fn fetch(&self, endpoint: &str, request: &Request) -> Result<Response, String> {
        if let Some(declared) = &self.declared {
            let known = declared.endpoints.iter().any(|known| known == endpoint);
            assert!(known, "cannot call {endpoint}: add .endpoint({endpoint:?}) to the plugin");
        }
        let answer = self.endpoints.get(endpoint).ok_or_else(|| format!("{endpoint} gave no reply"))?;
        Ok(answer.borrow_mut()(request))
    }

    pub fn now(&self) -> u64 {
        self.now
    }

    pub fn random(&self, length: usize) -> Vec<u8> {
        let draw = || {
            let mut hasher = DefaultHasher::new();
            hasher.write_u64(self.draws.replace(self.draws.get().wrapping_add(1)));
            hasher.finish() as u8
        };
        std::iter::repeat_with(draw).take(length).collect()
    }

    pub fn log(&self, level: Level, message: &str) {
        eprintln!("{level} {message}");
    }
}

fn in_order<'a>(objects: impl Iterator<Item = &'a Value>) -> Vec<String> {
    let mut objects: Vec<_> = objects.collect();
    objects.sort_by_key(|object| {
        let metadata = &object["metadata"];
        [&object["apiVersion"], &object["kind"], &metadata["namespace"], &metadata["name"]].map(Value::as_str)
    });
    objects.into_iter().map(Value::to_string).collect()
}

#[derive(Debug, Default)]
pub(crate) struct HostPlan {}

impl HostPlan {
    /// Names count up, so that a test can expect them.
    pub fn name_last(&mut self, actions: &[Action]) -> String {
        let created: Vec<_> = actions.iter().filter(|action| action.method == Method::Create).collect();
        let object = created.last().map(|action| matching::parse(&action.subject)).unwrap_or_default();
        let prefix = match object["metadata"]["generateName"].as_str() {
            Some(prefix) => prefix.to_owned(),
            None => PARENT.with_borrow(|name| format!("{name}-")),
        };
        format!("{prefix}{:05}", created.len())
    }
}
