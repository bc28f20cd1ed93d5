//! Values to and from the JSON text that crosses to the host. A value that does not fit is named by its path.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// Panics, at the author's line, on what JSON cannot hold, such as a map whose keys are not text.
#[track_caller]
pub(crate) fn encode(value: &(impl Serialize + ?Sized)) -> String {
    match serde_json::to_string(value) {
        Ok(text) => text,
        Err(error) => panic!("this value cannot be written as JSON: {error}"),
    }
}

/// The error reads `spec.replicas: invalid type: …`.
pub(crate) fn decode<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(text)).map_err(explain)
}

fn explain(error: serde_path_to_error::Error<serde_json::Error>) -> String {
    let (path, cause) = (error.path(), error.inner());
    // The reader never sees this text, so a position in it is noise.
    let position = format!(" at line {} column {}", cause.line(), cause.column());
    let cause = cause.to_string();
    let cause = cause.strip_suffix(&position).unwrap_or(&cause);
    if path.iter().next().is_none() { cause.to_owned() } else { format!("{path}: {cause}") }
}

/// Which object a text holds, read without building the rest of it.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Header {
    pub api_version: String,
    pub kind: String,
    pub metadata: HeaderMetadata,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct HeaderMetadata {
    pub name: Option<String>,
    pub namespace: Option<String>,
    pub deletion_timestamp: Option<String>,
}

impl Header {
    /// A malformed object gives an empty header. The host says what is wrong with it.
    pub fn of(text: &str) -> Self {
        serde_json::from_str(text).unwrap_or_default()
    }
}
