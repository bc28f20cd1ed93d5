//! Lets a test look into the answer of an admission webhook.

use serde::Deserialize;
use serde_json::Value;

use crate::admission::Denial;

/// What an admission webhook tells the host.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Answer {
    /// Why the request is denied. It is allowed if there are none.
    pub denials: Vec<Denial>,
    /// The warnings for the client.
    pub warnings: Vec<String>,
    /// The object that `after` was made from, with only the fields of the handler's type. A handler
    /// of plain JSON gives none.
    pub before: Option<Value>,
    /// The object as the handler left it, if it changed anything. The host patches only the difference.
    pub after: Option<Value>,
}
