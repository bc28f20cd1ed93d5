//! The real host, reached through the contract's bindings. `fake` is its native twin.

use std::mem::ManuallyDrop;

use log::Level;

use super::bindings::tholepin::controller::environment;
use super::{bindings, runtime};
use crate::action::{Action, ChildOptions, Method, OnError};
use crate::fetch::{Request, Response};
use crate::json::{decode, encode};
use crate::kind::{Kind, Reference};
use crate::pattern::Pattern;
use crate::query::Filter;
use crate::question::{AccessReview, PodLogRequest, Token, TokenRequest};
use crate::state::State;

pub(crate) struct HostSnapshot(ManuallyDrop<bindings::Snapshot>);

impl HostSnapshot {
    /// # Safety
    /// The result must not outlive `borrowed`, whose handle it shares.
    pub unsafe fn borrowing(borrowed: &bindings::Snapshot) -> Self {
        // SAFETY: the copy is never dropped, so the handle keeps its one owner.
        Self(ManuallyDrop::new(unsafe { bindings::Snapshot::from_handle(borrowed.handle()) }))
    }

    pub fn object(&self) -> String {
        self.0.object()
    }

    pub fn state(&self) -> State {
        let state = self.0.state();
        [State::Live, State::Deleting, State::Unselected, State::Gone]
            .into_iter()
            .find(|known| known.as_str() == state)
            .expect("the host gives only the states that the manifest asks for")
    }

    pub fn previous(&self) -> Option<String> {
        self.0.previous()
    }

    pub fn children(&self, kind: &Kind) -> Vec<String> {
        self.0.children(&encode(kind))
    }

    pub fn children_matching(&self, pattern: &Pattern) -> Vec<String> {
        self.0.children(&encode(pattern))
    }

    pub fn outdated(&self, wanted: &str, options: ChildOptions) -> bool {
        // What follows a failed write has no bearing on the comparison.
        self.0.outdated(wanted, &encode(&options.on_error(OnError::Stop).to_options()))
    }

    pub fn get<T>(&self, reference: &Reference<T>, live: bool) -> Option<String> {
        self.0.get(&encode(reference), if live { r#"{"live":true}"# } else { "{}" })
    }

    pub fn list(&self, kind: &Kind, filter: &Filter) -> Vec<String> {
        self.0.list(&encode(kind), &encode(filter))
    }

    pub fn last_failure(&self) -> Option<String> {
        self.0.last_failure()
    }

    pub fn failed_writes(&self) -> Vec<String> {
        self.0.failed_writes()
    }

    pub fn token(&self, request: &TokenRequest) -> Option<Token> {
        self.0.token(&encode(request)).map(|text| decode(&text).expect("the host's token is well formed"))
    }

    pub fn review_access(&self, spec: &str) -> AccessReview {
        decode(&self.0.review_access(spec)).expect("the host's access review is well formed")
    }

    pub fn pod_log(&self, request: &PodLogRequest) -> Option<String> {
        self.0.pod_log(&encode(request))
    }

    pub fn fetch(&self, endpoint: &str, request: &Request) -> Result<Response, String> {
        let reply = self.0.fetch(endpoint, &encode(request), &request.body)?;
        Ok(Response { status: reply.status, headers: reply.headers, body: reply.body })
    }

    pub fn now(&self) -> u64 {
        environment::now()
    }

    pub fn random(&self, length: usize) -> Vec<u8> {
        environment::random(length as u32)
    }

    pub fn log(&self, level: Level, message: &str) {
        runtime::write_log(level, message);
    }
}

/// The host's plan. Actions reach it late, since their options are set after they are added.
#[derive(Debug)]
pub(crate) struct HostPlan {
    plan: bindings::Plan,
    sent: usize,
}

impl Default for HostPlan {
    fn default() -> Self {
        Self { plan: bindings::Plan::new(), sent: 0 }
    }
}

impl HostPlan {
    /// The name that the host generates for the last action, a `create`.
    pub fn name_last(&mut self, actions: &[Action]) -> String {
        self.flush(actions)
    }

    /// The host's plan, with every action in it.
    pub fn finish(mut self, actions: &[Action]) -> bindings::Plan {
        self.flush(actions);
        self.plan
    }

    /// Sends the actions that the host has not seen, and returns the last name that it generated.
    fn flush(&mut self, actions: &[Action]) -> String {
        let plan = &self.plan;
        let mut name = String::new();
        for Action { method, subject, options, .. } in &actions[self.sent..] {
            let options = &encode(options);
            match method {
                Method::Child => plan.child(subject, options),
                Method::Create => name = plan.create(subject, options),
                Method::Keep => plan.keep(subject),
                Method::Prune => plan.prune(subject, options),
                Method::Orphan => plan.orphan(subject),
                Method::Apply => plan.apply(subject, options),
                Method::Unapply => plan.unapply(subject, options),
                Method::Patch { patch } => plan.patch(subject, patch, options),
                Method::Delete => plan.delete(subject, options),
                Method::Status => plan.status(subject),
                Method::Condition => plan.condition(options),
                Method::RemoveCondition => plan.remove_condition(subject),
                Method::Event => plan.event(options),
                Method::RequeueAfter { milliseconds } => plan.requeue_after(*milliseconds),
                Method::Retry => plan.retry(subject),
                Method::Release => plan.release(),
                Method::Evict => plan.evict(subject, options),
                Method::Count { value } => plan.count(subject, options, *value),
                Method::SetGauge { value } => plan.set_gauge(subject, options, *value),
                Method::Observe { value } => plan.observe(subject, options, *value),
            }
        }
        self.sent = actions.len();
        name
    }
}
