//! Mirrors Secrets and ConfigMaps by the annotations of Emberstack's Reflector.
//!
//! A source creates and updates its automatic mirrors. Each mirror decides on its own deletion, so one
//! whose source went while the host was down is still found, and no object needs a finalizer. The
//! annotations on a mirror are the only record of what it is, as they are for the original.

mod annotations;
mod chain;
mod config;
mod content;
mod mirror;
mod names;
mod object;
mod permission;
mod selector;
mod source;

use tholepin_sdk::prelude::*;

use config::Config;
use object::{NAMESPACE, Reflectable};

plugin!(describe);

fn describe(_: &Config) -> Result<Plugin<Config>> {
    let controller = |name| {
        let kind = Kind::<Reflectable>::from_static("v1", name);
        Controller::new(kind.clone(), reconcile)
            .any_annotations([annotations::ALLOWED, annotations::REFLECTS])
            .reads(Access::new(NAMESPACE).cache(Cache::Metadata))
            .writes(Access::new(kind).verbs([Verb::Apply, Verb::Patch, Verb::Delete]))
    };
    Ok(Plugin::new().controller(controller("Secret")).controller(controller("ConfigMap")))
}

fn reconcile(object: Reflectable, snapshot: &Snapshot<Config>, plan: &mut Plan) -> Result<()> {
    let is_excluded = snapshot.config().excludes(object.namespace());
    if object.is_helm_release() || (is_excluded && !object.is_automatic()) {
        return Ok(());
    }
    mirror::reconcile(&object, snapshot, plan)?;
    if is_excluded { Ok(()) } else { source::reconcile(&object, snapshot, plan) }
}
