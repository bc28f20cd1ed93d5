//! Write a Kubernetes controller as a Tholepin plugin: a function from a [`Snapshot`] to a [`Plan`].
//!
//! ```
//! use tholepin_sdk::prelude::*;
//!
//! #[derive(serde::Deserialize)]
//! struct Spec {
//!     text: String,
//! }
//!
//! resource!(Greeting, "example.com/v1", spec: Spec);
//! plugin!(describe);
//!
//! fn describe(_: &NoConfig) -> Result<Plugin> {
//!     let greetings = Controller::new(Greeting::kind(), reconcile).owns(Kind::new("v1", "ConfigMap"));
//!     Ok(Plugin::new().controller(greetings))
//! }
//!
//! fn reconcile(greeting: Greeting, _: &Snapshot, plan: &mut Plan) -> Result<()> {
//!     plan.child(json!({
//!         "apiVersion": "v1",
//!         "kind": "ConfigMap",
//!         "metadata": {"name": greeting.metadata.name},
//!         "data": {"text": greeting.spec.text},
//!     }));
//!     plan.condition("Ready", true);
//!     Ok(())
//! }
//! # fn main() {}
//! ```
//!
//! `cargo build --release --target wasm32-unknown-unknown` makes a `cdylib` crate into a module that
//! the host loads. On any other target the same code runs against a fake snapshot, from `testing`.

mod access;
mod action;
mod admission;
mod config;
mod controller;
mod conversion;
mod failure;
mod fetch;
mod host;
mod json;
mod kind;
mod macros;
mod metric;
mod mistakes;
mod object;
mod pattern;
mod plan;
mod plugin;
mod projection;
mod query;
mod question;
mod roll;
mod snapshot;
mod state;
mod time;
mod webhook;

#[cfg(target_arch = "wasm32")]
#[doc(hidden)]
pub mod guest;
#[cfg(not(target_arch = "wasm32"))]
pub mod testing;

pub use access::{Access, Cache, SpecialVerb, Verb};
pub use action::{
    ApplyAction, ChildAction, ChildOptions, ConditionAction, CreateOptions, DeleteAction, EvictAction,
    IfAbsent, MetricAction, OnError, PatchAction, PatchType, Propagation, PruneAction, Strategy, Subresource,
    UnapplyAction,
};
pub use admission::{Admission, Denial, Operation, User};
pub use config::NoConfig;
pub use controller::{Controller, Trigger};
pub use failure::{Failure, Result};
pub use fetch::{Request, Response};
#[cfg(feature = "k8s")]
pub use k8s_openapi as k8s;
pub use kind::{Kind, Reference, Resource};
pub use log::{self, Level};
pub use metric::Metric;
pub use object::{Metadata, Object, ObjectSpec, OwnerReference};
pub use pattern::Pattern;
pub use plan::Plan;
pub use plugin::Plugin;
pub use projection::Projection;
pub use query::{Query, Selector};
pub use question::{AccessReview, PodLogRequest, Token, TokenRequest};
pub use serde_json::{self, Value, json};
pub use snapshot::{FailedWrite, LastFailure, Snapshot};
pub use state::State;
pub use webhook::Webhook;

/// What a plugin usually needs: `use tholepin_sdk::prelude::*;`.
// It gains no names, because one could clash with another glob import of an existing plugin.
pub mod prelude {
    pub use log::{debug, error, info, warn};

    pub use crate::{
        Access, Cache, ChildOptions, Controller, Failure, IfAbsent, Kind, Level, Metadata, NoConfig, Object,
        OnError, PatchType, Plan, Plugin, Propagation, Query, Reference, Request, Resource, Response, Result,
        Selector, Snapshot, State, Strategy, Subresource, Trigger, Value, Verb, json, plugin, resource,
    };
}
