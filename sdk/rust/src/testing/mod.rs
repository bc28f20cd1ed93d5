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

mod answer;
mod inspect;

use std::cell::RefCell;
use std::time::SystemTime;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

pub use self::answer::Answer;
use crate::access::Cache;
use crate::config::read_config;
use crate::failure::Result;
use crate::fetch::{Request, Response};
use crate::host::fake::{Declared, HostSnapshot, PARENT};
use crate::host::matching::{covers, parse, without_nulls};
use crate::json::{decode, encode};
use crate::kind::{Kind, Reference};
use crate::pattern::Kinds;
use crate::plan::Plan;
use crate::plugin::Plugin;
use crate::question::{AccessReview, PodLogRequest, Token, TokenRequest};
use crate::snapshot::Snapshot;
use crate::state::State;
use crate::webhook::WebhookType;

/// The kind of the placeholder that a controller with no object gets.
const SINGLETON: Kind = Kind::from_static("tholepin.dev/v1alpha1", "Singleton");

/// The manifest that a plugin gives for this config, or why it refuses to load.
pub fn manifest<C: DeserializeOwned>(
    describe: impl FnOnce(&C) -> Result<Plugin<C>>,
    config: impl Serialize,
) -> Result<Value> {
    Ok(json!(describe(&read_config(&encode(&config))?)?))
}

/// A world for one call. Objects are typed or plain JSON; one without a namespace is in any.
#[must_use]
pub struct FakeSnapshot {
    host: HostSnapshot,
    config: String,
    request: Value,
}

impl FakeSnapshot {
    /// A world with only this object, live, at the start of 1970, and an empty config.
    pub fn new(object: impl Serialize) -> Self {
        let host = HostSnapshot { object: json!(object), ..HostSnapshot::default() };
        Self { host, config: "{}".into(), request: json!({}) }
    }

    /// An empty world, for a [`Controller::singleton`](crate::Controller::singleton).
    pub fn singleton() -> Self {
        Self::new(
            json!({"apiVersion": SINGLETON.api_version(), "kind": SINGLETON.name(), "metadata": {"name": "test"}}),
        )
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

    /// Sets the request that a webhook judges: any of `operation`, `subresource`, `dryRun` and `user`. The
    /// default operation is `UPDATE` if there is a [`previous`](Self::previous) object, and else `CREATE`.
    pub fn request(self, request: Value) -> Self {
        Self { request, ..self }
    }

    /// Sets the object as it was last reconciled or, for a webhook, as it is stored.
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

    /// Adds a write of the last plan that failed, with the fields of [`FailedWrite`](crate::FailedWrite)
    /// in camelCase.
    pub fn failed_write(mut self, write: Value) -> Self {
        self.host.failed_writes.push(encode(&write));
        self
    }

    /// Answers the requests for tokens. Without it, no ServiceAccount exists.
    pub fn tokens(mut self, answer: impl FnMut(&TokenRequest) -> Option<Token> + 'static) -> Self {
        self.host.tokens = Some(RefCell::new(Box::new(answer)));
        self
    }

    /// Answers access reviews, given their `spec`. Without it, nothing is allowed.
    pub fn access_reviews(mut self, answer: impl FnMut(&Value) -> AccessReview + 'static) -> Self {
        self.host.access_reviews = Some(RefCell::new(Box::new(answer)));
        self
    }

    /// Answers the requests for pods' logs. Without it, no pod has a log.
    pub fn pod_logs(mut self, answer: impl FnMut(&PodLogRequest) -> Option<String> + 'static) -> Self {
        self.host.pod_logs = Some(RefCell::new(Box::new(answer)));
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
    /// If no controller is for that kind, or the plugin reads a kind, asks a question or calls an
    /// endpoint that it does not declare.
    #[track_caller]
    pub fn run<C: DeserializeOwned>(self, describe: impl FnOnce(&C) -> Result<Plugin<C>>) -> Result<Plan> {
        let mut snapshot = self.build()?;
        let plugin = describe(snapshot.config())?;
        let object = Reference::of(&snapshot.host.object);
        let Some(index) = controller_for(&plugin, object.kind()) else {
            panic!("the plugin has no controller for {:?}", object.kind());
        };
        let cache = plugin.controllers[index].target.as_ref().and_then(|target| target.cache);
        if let (Some(Cache::Metadata), Some(fields)) = (cache, snapshot.host.object.as_object_mut()) {
            fields.retain(|name, _| ["apiVersion", "kind", "metadata"].contains(&name.as_str()));
        }
        snapshot.host.declared = Some(declared_by(&plugin, index, object.kind()));
        snapshot.declared = Some(plugin.controllers[index].kinds());
        PARENT.set(object.name().into());
        plugin.handlers[index].run(&snapshot)
    }

    /// Runs the plugin's mutating webhook for the object's kind, whatever its selectors and operations.
    ///
    /// # Panics
    /// If there is none, or it reads a kind that it does not declare.
    #[track_caller]
    pub fn mutate<C: DeserializeOwned>(
        self,
        describe: impl FnOnce(&C) -> Result<Plugin<C>>,
    ) -> Result<Answer> {
        self.admit(WebhookType::Mutating, describe)
    }

    /// As [`mutate`](Self::mutate), for the validating webhook.
    #[track_caller]
    pub fn validate<C: DeserializeOwned>(
        self,
        describe: impl FnOnce(&C) -> Result<Plugin<C>>,
    ) -> Result<Answer> {
        self.admit(WebhookType::Validating, describe)
    }

    #[track_caller]
    fn admit<C: DeserializeOwned>(
        mut self,
        r#type: WebhookType,
        describe: impl FnOnce(&C) -> Result<Plugin<C>>,
    ) -> Result<Answer> {
        let mut request = self.request.take();
        if request["operation"].is_null() {
            request["operation"] = if self.host.previous.is_some() { "UPDATE" } else { "CREATE" }.into();
        }
        let mut snapshot = self.build()?;
        let plugin = describe(snapshot.config())?;
        let object = Reference::of(&snapshot.host.object);
        let mut webhooks = plugin.admission.iter();
        let Some(webhook) = webhooks.find(|it| it.r#type == r#type && it.target.kind == *object.kind())
        else {
            panic!("the plugin has no webhook of the type {} for {:?}", encode(&r#type), object.kind());
        };
        let readable = webhook.reads.iter().map(|entry| entry.kinds.clone()).collect();
        snapshot.host.declared = Some(Declared { readable, ..Declared::default() });
        snapshot.host.in_admission = true;
        let answer = (webhook.handler)(request.to_string(), &snapshot)?;
        Ok(decode(&answer).expect("the SDK wrote this answer"))
    }

    /// The object in another version, such as `example.com/v2`, as the host would hand it on.
    ///
    /// # Panics
    /// If no one conversion of the plugin leads there. The fake does not chain them.
    #[track_caller]
    pub fn convert<C: DeserializeOwned>(
        self,
        describe: impl FnOnce(&C) -> Result<Plugin<C>>,
        api_version: &str,
    ) -> Result<Value> {
        let plugin = describe(&read_config(&self.config)?)?;
        let object = self.host.object;
        let Some(conversion) = plugin
            .conversions
            .iter()
            .find(|it| object["kind"] == it.kind && object["apiVersion"] == it.from && it.to == api_version)
        else {
            panic!("the plugin has no conversion from {:?} to {api_version}", Reference::of(&object).kind());
        };
        let mut converted = parse(&(conversion.handler)(&object.to_string())?);
        let mut metadata = object["metadata"].clone();
        if let Some(changed) = converted.get("metadata") {
            metadata["labels"] = changed["labels"].clone();
            metadata["annotations"] = changed["annotations"].clone();
        }
        converted["metadata"] = without_nulls(metadata);
        converted["apiVersion"] = api_version.into();
        converted["kind"] = conversion.kind.as_str().into();
        Ok(converted)
    }

    /// The snapshot itself, for calling a handler or a part of one with a [`Plan::new`].
    pub fn build<C: DeserializeOwned>(self) -> Result<Snapshot<C>> {
        Ok(Snapshot { config: read_config(&self.config)?, host: self.host, declared: None })
    }
}

/// A controller that names the kind wins over a pattern, and an earlier pattern over a later one.
fn controller_for<C>(plugin: &Plugin<C>, kind: &Kind) -> Option<usize> {
    let targets = || plugin.controllers.iter().map(|controller| controller.target.as_ref()?.kinds.as_ref());
    if *kind == SINGLETON {
        return targets().position(|kinds| kinds.is_none());
    }
    targets()
        .position(|kinds| matches!(kinds, Some(Kinds::One(named)) if named == kind))
        .or_else(|| targets().position(|kinds| kinds.is_some_and(|kinds| covers(kinds, kind))))
}

fn declared_by<C>(plugin: &Plugin<C>, index: usize, reconciled: &Kind) -> Declared {
    let controller = &plugin.controllers[index];
    let entries = controller.owns.iter().chain(&controller.reads).chain(&controller.writes);
    Declared {
        owned: controller.owns.iter().map(|entry| entry.kinds.clone()).collect(),
        readable: entries.map(|entry| entry.kinds.clone()).chain([Kinds::One(reconciled.clone())]).collect(),
        questions: controller.questions.clone(),
        endpoints: plugin.endpoints.iter().map(|endpoint| endpoint.name.clone()).collect(),
    }
}
