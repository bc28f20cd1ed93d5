//! What the controller of `Plugin` objects reads from one of them, and keeps of it between passes.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tholepin_cluster::{Error, Expectation};
use tholepin_model::object::Object;
use tholepin_model::spec::{self, Spec};
use tholepin_model::{document, names, tenant};
use tholepin_runtime::plugin::PreparedPlugin;

use super::{kinds, status};
use crate::desired::{DesiredPlugin, DesiredVersion, ModuleAt, Revision};
use crate::tenants::Bounds;

const CACHE_LAG: Duration = Duration::from_secs(15);

/// The spec that a `Plugin` or a `NamespacedPlugin` runs with.
pub fn spec_of(plugin: &Object) -> Result<Spec, String> {
    let (key, json) = (plugin.key(), plugin.json_at("spec").unwrap_or("{}"));
    let unreadable = |error| format!("spec: {error}");
    if let Some(namespace) = key.namespace() {
        return tenant::spec_of(namespace, &key.name, document::from_json(json).map_err(unreadable)?);
    }
    spec::check_name(&key.name)?;
    let spec: Spec = document::from_json(json).map_err(unreadable)?;
    spec.check().map(|()| spec)
}

/// What `plugin` asks for. A tenant's limits are kept within `bounds`.
pub fn desired(plugin: &Object, mirrors: bool, bounds: Option<&Bounds>) -> DesiredPlugin {
    let origin = format!("the Plugin object {}", plugin.uid());
    let wanted = || {
        let mut spec = spec_of(plugin)?;
        if let Some(bounds) = bounds.filter(|_| plugin.key().namespace().is_some()) {
            bounds.lower_defaults(&mut spec.limits);
        }
        let module = match (&spec.module.oci, &spec.module.file) {
            (Some(reference), _) => ModuleAt::Registry(reference.clone()),
            (None, Some(file)) if file.starts_with('/') => ModuleAt::File { path: file.into(), stamp: None },
            _ => return Err("spec.module needs oci, or a file with an absolute path".to_owned()),
        };
        Ok(DesiredVersion::new(spec, module))
    };
    let revision = Revision {
        generation: plugin.generation(),
        reconcile_at: plugin.annotation(names::RECONCILE_AT_ANNOTATION),
    };
    DesiredPlugin {
        inherited: status::last_good(plugin, &origin),
        inherited_history: status::history(plugin),
        from_cluster: true,
        leader_runs: plugin.json_at("status.digest").is_some(),
        deleting: plugin.is_deleting(),
        mirrors,
        revision,
        ..DesiredPlugin::new(origin, wanted())
    }
}

/// What is kept of one `Plugin` between passes.
pub struct TrackedPlugin {
    /// The newest that is known of it, which our own write may have put ahead of the cache.
    pub object: Arc<Object>,
    pub expectation: Option<Expectation>,
    pub written_at: Option<Instant>,
    /// The desired plugin, with the resourceVersion and role that it was computed for.
    pub desired: Option<(String, DesiredPlugin)>,
    /// Since when no host has seemed to run it.
    pub unhosted_since: Option<Instant>,
    said: String,
    /// When the plugin was last seen to have written, and how many writes it had sent by then.
    last_write: (Instant, u64),
}

impl TrackedPlugin {
    pub fn new(object: Arc<Object>) -> TrackedPlugin {
        TrackedPlugin {
            object,
            expectation: None,
            written_at: None,
            desired: None,
            unhosted_since: None,
            said: String::new(),
            last_write: (Instant::now(), 0),
        }
    }

    /// The name that it runs under.
    pub fn name(&self) -> String {
        kinds::plugin_name(self.object.key())
    }

    /// Logs `line` about it, unless that was the last thing said.
    pub fn say(&mut self, line: String) {
        if self.said != line {
            tracing::warn!(plugin = self.name(), "{line}");
            self.said = line;
        }
    }

    /// Logs a failed update.
    pub fn note(&mut self, result: Result<(), Error>) {
        // After a conflict or a delete, the next pass sees what has changed.
        if let Some(error) = result.err().filter(|error| !matches!(error.code(), Some(404 | 409))) {
            self.say(format!("cannot update the Plugin object: {error}"));
        }
    }

    /// Whether some object may need the plugin in order to be read or deleted. If no controller declares a
    /// finalizer, only label-tracked children can cause that, and only the plugin's own writes create
    /// those.
    pub fn is_depended_on(&mut self, running: &PreparedPlugin) -> bool {
        let controllers = || running.plugin.controllers.iter().map(|config| &config.controller);
        if controllers().any(|controller| controller.finalizer) || running.plugin.converter.is_some() {
            return true;
        }
        let sent = running.plugin.telemetry.metrics.writes_sent.get();
        if self.last_write.1 != sent {
            self.last_write = (Instant::now(), sent);
        }
        // A write is counted before the caches show it, so recent writes count too.
        self.last_write.0.elapsed() < CACHE_LAG
            && controllers().any(|controller| !controller.owns.is_empty())
            && running.objects_held() != Ok(0)
    }
}
