//! The operator's config.

use serde::Deserialize;
use serde::de::{Deserializer, Error};

use crate::names::NamePattern;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Config {
    #[serde(deserialize_with = "globs")]
    excluded_namespaces: Vec<NamePattern>,
}

impl Config {
    /// Whether the sources and people's mirrors of this namespace are ignored.
    pub fn excludes(&self, namespace: &str) -> bool {
        self.excluded_namespaces.iter().any(|glob| glob.matches(namespace))
    }
}

fn globs<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<NamePattern>, D::Error> {
    let list = String::deserialize(deserializer)?;
    crate::names::entries(list.as_str())
        .map(|glob| NamePattern::glob(glob).map_err(D::Error::custom))
        .collect()
}
