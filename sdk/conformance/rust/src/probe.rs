//! The plugin's config, and the kind whose objects choose a scenario.

use serde::{Deserialize, Serialize};
use tholepin_sdk::prelude::*;
use tholepin_sdk::serde_json::Map;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    pub group: Option<String>,
    greeting: Option<String>,
    #[serde(default)]
    pub capabilities: bool,
    #[serde(default)]
    pub webhooks: bool,
}

impl Config {
    pub fn greeting(&self) -> &str {
        self.greeting.as_deref().unwrap_or("hello")
    }
}

#[derive(Serialize, Deserialize)]
pub struct Spec {
    pub scenario: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub count: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub payload: Option<Value>,
    #[serde(flatten)]
    other: Map<String, Value>,
}

resource!(pub Probe, "conformance.tholepin.dev/v1", spec: Spec);
