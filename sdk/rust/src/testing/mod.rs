//! Runs a plugin natively, under `cargo test`, with no module and no cluster.
//!
//! ```
//! use tholepin_sdk::prelude::*;
//! use tholepin_sdk::testing::FakeSnapshot;
//!
//! fn describe(_: &NoConfig) -> Result<Plugin> {
//!     Ok(Plugin::new().controller(Controller::new(Kind::new("v1", "Pod"), |pod, _, plan| {
//!         plan.condition("Scheduled", pod["spec"]["nodeName"].is_string());
//!         Ok(())
//!     })))
//! }
//!
//! let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "web"}});
//! let plan = FakeSnapshot::new(pod).run(describe).unwrap();
//! assert_eq!(plan.wanted_condition("Scheduled").unwrap()["status"], "False");
//! ```
//!
//! The fake answers reads. It does not check or apply the plan: `tholepin test` does that.

pub(crate) mod host;
mod inspect;
mod matching;

use std::cell::RefCell;
use std::time::SystemTime;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use self::host::{Declared, HostSnapshot};
use self::matching::without_nulls;
use crate::json::encode;
use crate::plugin::read_config;
use crate::{Plan, Plugin, Reference, Request, Response, Result, Snapshot, State};

/// The manifest that a plugin gives for this config, or why it refuses to load.
pub fn manifest<C: DeserializeOwned>(
    describe: impl FnOnce(&C) -> Result<Plugin<C>>,
    config: impl Serialize,
) -> Result<Value> {
    Ok(json!(describe(&read_config(&encode(&config))?)?))
}

/// A world for one reconcile. Objects are typed or plain JSON; one without a namespace is in any.
#[must_use]
pub struct FakeSnapshot {
    host: HostSnapshot,
    config: String,
}

impl FakeSnapshot {
    /// A world with only this object, live, at the start of 1970, and an empty config.
    pub fn new(object: impl Serialize) -> Self {
        Self { host: HostSnapshot { object: json!(object), ..HostSnapshot::default() }, config: "{}".into() }
    }

    /// Sets the operator's config.
    pub fn config(self, config: impl Serialize) -> Self {
        Self { config: encode(&config), ..self }
    }

    /// Sets where the object is in its life.
    pub fn state(mut self, state: State) -> Self {
        self.host.state = state;
        self
    }

    /// Sets the object as it was last reconciled.
    pub fn previous(mut self, object: impl Serialize) -> Self {
        self.host.previous = Some(encode(&object));
        self
    }

    /// Adds a child. It is outdated when a field of the wanted object has another value in it.
    pub fn child(mut self, child: impl Serialize) -> Self {
        self.host.children.push(without_nulls(json!(child)));
        self
    }

    /// Adds an object that is not a child.
    pub fn object(mut self, object: impl Serialize) -> Self {
        self.host.others.push(without_nulls(json!(object)));
        self
    }

    /// Sets why the last reconcile failed, with the fields of [`LastFailure`](crate::LastFailure).
    pub fn last_failure(mut self, failure: Value) -> Self {
        self.host.last_failure = Some(encode(&failure));
        self
    }

    /// Answers the requests to an endpoint. One that has no answerer gives no reply.
    pub fn endpoint(mut self, name: &str, answer: impl FnMut(&Request) -> Response + 'static) -> Self {
        self.host.endpoints.insert(name.into(), RefCell::new(Box::new(answer)));
        self
    }

    /// Sets the time.
    pub fn now(mut self, time: SystemTime) -> Self {
        self.host.now =
            crate::failure::milliseconds(time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default());
        self
    }

    /// Chooses the random bytes. The same seed gives the same ones.
    pub fn seed(self, seed: u64) -> Self {
        self.host.draws.set(seed.rotate_left(32));
        self
    }

    /// Runs the plugin as the host would: the controller for the object's kind, and the handler for its state.
    ///
    /// # Panics
    /// If no controller is for that kind, or the plugin reads a kind or calls an endpoint that it does not declare.
    #[track_caller]
    pub fn run<C: DeserializeOwned>(self, describe: impl FnOnce(&C) -> Result<Plugin<C>>) -> Result<Plan> {
        let mut snapshot = self.build()?;
        let plugin = describe(snapshot.config())?;
        let object = Reference::of(&snapshot.host.object);
        let Some(index) = plugin.controllers.iter().position(|known| known.target.kind == *object.kind())
        else {
            panic!("the plugin has no controller for {:?}", object.kind());
        };
        snapshot.host.declared = Some(Declared::of(&plugin, index));
        host::PARENT.set(object.name().into());
        plugin.handlers[index].run(&snapshot)
    }

    /// The snapshot itself, for calling a handler or a part of one with a [`Plan::new`].
    pub fn build<C: DeserializeOwned>(self) -> Result<Snapshot<C>> {
        Ok(Snapshot { config: read_config(&self.config)?, host: self.host })
    }
}
