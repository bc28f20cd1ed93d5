//! A plugin: its controllers, CRDs, endpoints and metrics, built from the operator's config.

use std::borrow::Cow;

use serde::Serialize;
use serde_json::Value;

use crate::config::NoConfig;
use crate::controller::{Controller, Declaration, Handlers};
use crate::metric::Metric;

/// Controllers that are loaded together, under a config of type `C`. It serialises as its manifest.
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
        Self { crds: vec![], endpoints: vec![], metrics: vec![], controllers: vec![], handlers: vec![] }
    }

    /// Adds a controller. There is at most one for each kind.
    pub fn controller<T>(mut self, controller: Controller<T, C>) -> Self {
        self.controllers.push(controller.declaration);
        self.handlers.push(controller.handlers);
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
