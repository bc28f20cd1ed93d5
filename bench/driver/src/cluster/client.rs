//! A client that does not parse answers, so that parsing is no part of what is measured.

use anyhow::{Result, ensure};
use serde_json::Value;
use tholepin_devkit::control_plane::{Api, ControlPlane};

pub struct Client(Api);

impl Client {
    pub(super) fn new(plane: &ControlPlane, user: &str) -> Result<Self> {
        plane.api_as(user).map(Self)
    }

    pub fn get(&self, path: &str) -> Result<String> {
        self.send("GET", path, "application/json", String::new())
    }

    pub fn create(&self, collection: &str, object: &Value) -> Result<()> {
        self.send("POST", collection, "application/json", object.to_string()).map(drop)
    }

    /// A create that is admitted but not stored. Returns the object as it would be.
    pub fn dry_run(&self, collection: &str, object: &Value) -> Result<String> {
        self.send("POST", &format!("{collection}?dryRun=All"), "application/json", object.to_string())
    }

    /// A JSON merge patch. Returns the object as it is then.
    pub fn patch(&self, path: &str, patch: &Value) -> Result<String> {
        self.send("PATCH", path, "application/merge-patch+json", patch.to_string())
    }

    /// A forced server-side apply.
    pub fn apply(&self, path: &str, manager: &str, object: &Value) -> Result<()> {
        let path = format!("{path}?fieldManager={manager}&force=true");
        self.send("PATCH", &path, "application/apply-patch+yaml", object.to_string()).map(drop)
    }

    fn send(&self, method: &str, path: &str, content_type: &str, body: String) -> Result<String> {
        let (status, body) = self.0.send(method, path, content_type, body)?;
        ensure!(
            (200..300).contains(&status),
            "the API server answered {status} to {method} {path}: {}",
            body.trim()
        );
        Ok(body)
    }
}
