//! The only code that meets the contract's bindings. It exists only in a module; `testing::host` is its native twin.

// The generated bindings, the borrowed handle, the allocator and the entropy hooks cross the module's boundary.
#![allow(unsafe_code, missing_docs)]

#[cfg(not(feature = "own-allocator"))]
mod arena;
mod runtime;

use std::mem::ManuallyDrop;

use serde::Serialize;
use serde::de::DeserializeOwned;

use self::bindings::tholepin::controller::environment;
use crate::action::{Action, Method};
use crate::json::encode;
use crate::plugin::read_config;
use crate::query::Filter;
use crate::{
    ChildOptions, Failure, Kind, Level, Plan, Plugin, Reference, Request, Response, Result, Snapshot, State,
};

pub mod bindings {
    wit_bindgen::generate!({ world: "controller", path: "wit", pub_export_macro: true });
}

pub fn describe<C: DeserializeOwned>(
    describe: impl FnOnce(&C) -> Result<Plugin<C>>,
    config: &str,
) -> Result<String, String> {
    runtime::install();
    let plugin = read_config(config).and_then(|config| describe(&config));
    plugin.map(|plugin| encode(&plugin)).map_err(|failure| failure.message)
}

pub fn reconcile<C: DeserializeOwned>(
    describe: impl FnOnce(&C) -> Result<Plugin<C>>,
    borrowed: &bindings::Snapshot,
) -> Result<bindings::Plan, bindings::Failure> {
    runtime::install();
    let run = || {
        let config = read_config(&borrowed.config())?;
        let plugin = describe(&config)?;
        // SAFETY: the copy is never dropped, and handlers only borrow it, within this call.
        let host =
            HostSnapshot(ManuallyDrop::new(unsafe { bindings::Snapshot::from_handle(borrowed.handle()) }));
        let handlers = plugin.handlers.get(borrowed.controller() as usize).ok_or_else(|| {
            Failure::permanent(
                "the plugin declared other controllers at load: let them depend only on the config",
            )
        })?;
        handlers.run(&Snapshot { host, config })
    };
    run().map(finish).map_err(fail)
}

fn finish(mut plan: Plan) -> bindings::Plan {
    plan.host.flush(&plan.actions);
    plan.host.plan
}

fn fail(failure: Failure) -> bindings::Failure {
    #[derive(Serialize)]
    #[serde(rename_all = "camelCase")]
    struct Options {
        #[serde(skip_serializing_if = "Option::is_none")]
        reason: Option<String>,
        #[serde(skip_serializing_if = "std::ops::Not::not")]
        permanent: bool,
        #[serde(skip_serializing_if = "Option::is_none")]
        retry_after_ms: Option<u64>,
    }
    let Failure { message, reason, permanent, retry_after } = failure;
    let options =
        Options { reason, permanent, retry_after_ms: retry_after.map(crate::failure::milliseconds) };
    bindings::Failure::new(&message, &encode(&options))
}

pub(crate) struct HostSnapshot(ManuallyDrop<bindings::Snapshot>);

impl HostSnapshot {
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

    pub fn outdated(&self, wanted: &str, options: ChildOptions) -> bool {
        self.0.outdated(wanted, &encode(&options.to_options()))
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

    /// Sends the actions that the host has not seen, and returns the last name that it generated.
    fn flush(&mut self, actions: &[Action]) -> String {
        let plan = &self.plan;
        let mut name = String::new();
        for Action { method, subject, options } in &actions[self.sent..] {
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
            }
        }
        self.sent = actions.len();
        name
    }
}
