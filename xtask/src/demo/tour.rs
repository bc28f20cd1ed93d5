//! The scenes of the demo. Each uses its plugin's own example objects.

use anyhow::Result;
use serde_json::json;

use super::stage::Stage;

pub fn app_service(stage: &mut Stage) -> Result<()> {
    stage.scene("A plugin is a file in a folder");
    stage.load("app-service", json!({}))
}
