//! The API server's way to report an error.

use serde_json::{Value, json};

/// A `Status` that reports an error.
pub fn failure(code: u16, reason: &str, message: &str) -> Value {
    json!({"kind": "Status", "apiVersion": "v1", "metadata": {}, "status": "Failure", "message": message, "reason": reason, "code": code})
}
