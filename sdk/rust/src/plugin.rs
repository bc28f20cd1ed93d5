//! A plugin: its controllers, CRDs and endpoints, built from the operator's config.

use std::borrow::Cow;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::controller::{Declaration, Handlers};
use crate::{Controller, Failure, Result, json};

/// Makes the crate a plugin. It takes a `fn(&Config) -> Result<Plugin<Config>>`, where `Config` is
/// any type that serde can read, or [`NoConfig`]. An error refuses the load.
///
/// The function runs at load and at the start of each call, so it should only declare.
#[cfg(target_arch = "wasm32")]
#[macro_export]
macro_rules! plugin {
    ($describe:expr) => {
        const _: () = {
            use $crate::guest::bindings as __bindings;

            struct __Exports;

            impl __bindings::Guest for __Exports {
                fn describe(
                    config: ::std::string::String,
                ) -> $crate::Result<::std::string::String, ::std::string::String> {
                    $crate::guest::describe($describe, &config)
                }

                fn reconcile(
                    snapshot: &__bindings::Snapshot,
                ) -> $crate::Result<__bindings::Plan, __bindings::Failure> {
                    $crate::guest::reconcile($describe, snapshot)
                }
            }

    __bindings::export!(__Exports with_types_in __bindings);
        };
    };
}

/// Makes the crate a plugin. It takes a `fn(&Config) -> Result<Plugin<Config>>`, where `Config` is
/// any type that serde can read, or [`NoConfig`]. An error refuses the load.
///
/// The function runs at load and at the start of each call, so it should only declare.
#[cfg(not(target_arch = "wasm32"))]
#[macro_export]
macro_rules! plugin {
    ($describe:expr) => {
        // Nothing is exported natively, but the function has the same type check and counts as used.
        const _: fn() = || {
            let _ = $crate::testing::manifest($describe, ());
        };
    };
}

/// The config of a plugin that takes none. Any field in it refuses the load.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NoConfig {}

/// Controllers that are loaded together, under a config of type `C`. It serialises as its manifest.
#[derive(Serialize)]
#[serde(bound = "")]
#[must_use]
pub struct Plugin<C = NoConfig> {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    crds: Vec<Crd>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) endpoints: Vec<Endpoint>,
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
        Self { crds: vec![], endpoints: vec![], controllers: vec![], handlers: vec![] }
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
}

impl<C> Default for Plugin<C> {
    fn default() -> Self {
        Self::new()
    }
}

pub(crate) fn read_config<C: DeserializeOwned>(text: &str) -> Result<C> {
    json::decode(text)
        .map_err(|cause| Failure::permanent(format!("the config does not fit the plugin: {cause}")))
}
