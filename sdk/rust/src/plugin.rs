//! A plugin: its controllers, webhooks, CRDs, endpoints and metrics, built from the operator's config.

use std::borrow::Cow;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::config::NoConfig;
use crate::controller::{Controller, Declaration, Handlers};
use crate::conversion::Conversion;
use crate::failure::Result;
use crate::kind::Kind;
use crate::metric::Metric;
use crate::webhook::Webhook;

/// Controllers and webhooks that are loaded together, under a config of type `C`. It serialises as its manifest.
#[derive(Serialize)]
#[serde(bound = "")]
#[must_use]
pub struct Plugin<C = NoConfig> {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    crds: Vec<Crd>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) endpoints: Vec<Endpoint>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    metrics: Vec<Value>,
    pub(crate) controllers: Vec<Declaration>,
    #[serde(skip)]
    pub(crate) handlers: Vec<Handlers<C>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) admission: Vec<Webhook<C>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) conversions: Vec<Conversion>,
}

#[derive(Serialize)]
struct Crd {
    text: Cow<'static, str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    group: Option<String>,
}

#[derive(Serialize)]
pub(crate) struct Endpoint {
    pub name: String,
}

impl<C> Plugin<C> {
    /// A plugin with nothing in it yet.
    pub fn new() -> Self {
        Self {
            crds: vec![],
            endpoints: vec![],
            metrics: vec![],
            controllers: vec![],
            handlers: vec![],
            admission: vec![],
            conversions: vec![],
        }
    }

    /// Adds a controller. There is at most one for each kind.
    pub fn controller<T>(mut self, controller: Controller<T, C>) -> Self {
        self.controllers.push(controller.declaration);
        self.handlers.push(controller.handlers);
        self
    }

    /// Adds an admission webhook. There is at most one mutating and one validating webhook for each kind.
    pub fn webhook(mut self, webhook: Webhook<C>) -> Self {
        self.admission.push(webhook);
        self
    }

    /// Adds a conversion from one version of a CRD that it brings to another. The host chains conversions,
    /// and every version must lead to every other.
    ///
    /// The result replaces the object, so a field that the types lack is lost. Of its `metadata`, only the
    /// labels and annotations count, and a result with no `metadata` keeps those too. The host sets
    /// `apiVersion` and `kind`.
    ///
    /// # Panics
    /// If `from` and `to` are not versions of one kind.
    #[track_caller]
    pub fn conversion<Old: DeserializeOwned, New: Serialize>(
        mut self,
        from: Kind<Old>,
        to: Kind<New>,
        convert: impl Fn(Old) -> Result<New> + 'static,
    ) -> Self {
        self.conversions.push(Conversion::new(from, to, convert));
        self
    }

    /// Brings CustomResourceDefinitions, as YAML or JSON: `.crd(include_str!("../crd.yaml"))`.
    pub fn crd(self, text: impl Into<Cow<'static, str>>) -> Self {
        self.crd_in_group(text, None)
    }

    /// As [`crd`](Self::crd), but installs them under this API group. `None` keeps theirs.
    pub fn crd_in_group<'a>(
        mut self,
        text: impl Into<Cow<'static, str>>,
        group: impl Into<Option<&'a str>>,
    ) -> Self {
        self.crds.push(Crd { text: text.into(), group: group.into().map(str::to_owned) });
        self
    }

    /// Declares an HTTP endpoint that it calls. The operator gives its URL and credentials.
    pub fn endpoint(mut self, name: impl Into<String>) -> Self {
        self.endpoints.push(Endpoint { name: name.into() });
        self
    }

    /// Declares a metric, which the host serves with its own.
    pub fn metric(mut self, metric: Metric) -> Self {
        self.metrics.push(metric.0.into());
        self
    }
}

impl<C> Default for Plugin<C> {
    fn default() -> Self {
        Self::new()
    }
}
