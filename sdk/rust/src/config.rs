//! The operator's config, read as the plugin's own type.

use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::failure::{Failure, Result};
use crate::json::decode;

/// The config of a plugin that takes none. Any field in it refuses the load.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NoConfig {}

pub(crate) fn read_config<C: DeserializeOwned>(text: &str) -> Result<C> {
    decode(text).map_err(|cause| Failure::permanent(format!("the config does not fit the plugin: {cause}")))
}
