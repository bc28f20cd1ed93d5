//! Logs each pod's add, update and delete. Its plans are empty, so it writes nothing.

mod changes;

use serde::Deserialize;
use tholepin_sdk::prelude::*;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Config {
    labels: Option<Value>,
    annotations: Option<Value>,
}

plugin!(describe);

fn describe(config: &Config) -> Result<Plugin<Config>> {
    let mut controller = Controller::new(Kind::new("v1", "Pod"), reconcile).previous().tombstone(tombstone);
    if let Some(selector) = &config.labels {
        controller = controller.labels(selector.clone());
    }
    if let Some(selector) = &config.annotations {
        controller = controller.annotations(selector.clone());
    }
    Ok(Plugin::new().controller(controller))
}

fn reconcile(pod: Value, snapshot: &Snapshot<Config>, _: &mut Plan) -> Result<()> {
    match snapshot.previous()?.map(|old| changes::between(&old, &pod)) {
        None => info!("pod added: {}", summary(&pod)),
        // A resync, a reload or a relist.
        Some(changes) if changes.is_empty() => {}
        Some(changes) => info!("pod updated: {}: {}", summary(&pod), changes.join(", ")),
    }
    Ok(())
}

fn tombstone(pod: Value, snapshot: &Snapshot<Config>, _: &mut Plan) -> Result<()> {
    let fate = if snapshot.state() == State::Gone { "deleted" } else { "no longer selected" };
    info!("pod {fate}: {}", summary(&pod));
    Ok(())
}

fn summary(pod: &Value) -> String {
    let text = |path| pod.pointer(path).and_then(Value::as_str).unwrap_or("Unknown");
    let labels = pod["metadata"]["labels"].as_object().into_iter().flatten();
    let labels: Vec<String> =
        labels.map(|(key, value)| format!("{key}={}", value.as_str().unwrap_or_default())).collect();
    let (namespace, name, phase) =
        (text("/metadata/namespace"), text("/metadata/name"), text("/status/phase"));
    format!("{namespace}/{name} phase={phase} labels=[{}]", labels.join(","))
}
