//! The finalizer sequence: in which state an object is passed to its plugin, and which finalizers are added
//! and removed around that call. The daemon, `tholepin plan` and `tholepin test` all follow it.

use crate::inputs::{ControllerConfig, State};
use crate::names;
use crate::object::Object;

/// A change to an object's finalizers.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FinalizerChange {
    /// The finalizers that it must have afterwards.
    pub add: Vec<String>,
    /// Those that it must not have.
    pub remove: Vec<String>,
}

/// The finalizers that wait for the host to delete label-tracked children: the plugin's own, and
/// those of its former names.
fn children_finalizers(config: &ControllerConfig) -> impl Iterator<Item = String> {
    let plugins = [&config.plugin].into_iter().chain(&config.former_plugins);
    plugins.map(|plugin| names::children_finalizer(plugin))
}

/// The finalizers of predecessors, whose clean-up the plugin's own replaces.
fn inherited_finalizers(config: &ControllerConfig) -> impl Iterator<Item = String> {
    let listed = config
        .take_over
        .finalizers
        .iter()
        .filter(|name| children_finalizers(config).all(|ours| ours != **name));
    listed.cloned().chain(config.former_plugins.iter().map(|plugin| names::finalizer(plugin)))
}

/// Whether `object` waits for the plugin's clean-up, or for a predecessor's in its place.
pub fn awaits_cleanup(config: &ControllerConfig, object: &Object) -> bool {
    object.has_finalizer(&names::finalizer(&config.plugin))
        || config.former_plugins.iter().any(|plugin| object.has_finalizer(&names::finalizer(plugin)))
        || (inherited_finalizers(config).any(|name| object.has_finalizer(&name))
            && config.controller.parents.selects(object))
}

/// Whether `object` has the finalizer for label-tracked children.
pub fn tracks_children(config: &ControllerConfig, object: &Object) -> bool {
    object.finalizers().next().is_some()
        && children_finalizers(config).any(|name| object.has_finalizer(&name))
}

/// Whether `object` has a finalizer that this controller must remove.
pub fn is_held(config: &ControllerConfig, object: &Object) -> bool {
    object.finalizers().next().is_some()
        && (awaits_cleanup(config, object) || tracks_children(config, object))
}

/// The state in which an object that exists is passed to the plugin. None if it is not passed.
pub fn lifecycle_state(config: &ControllerConfig, object: &Object) -> Option<State> {
    match (object.is_deleting(), config.controller.parents.selects(object)) {
        _ if config.controller.is_direct() => Some(State::Live),
        (false, true) => Some(State::Live),
        _ if !config.controller.finalizer || !awaits_cleanup(config, object) => None,
        (true, _) => Some(State::Deleting),
        (false, false) => Some(State::Unselected),
    }
}

/// What must happen to the finalizers of `object` before the plugin is called with `state`, or in
/// place of a call.
pub fn before_call(config: &ControllerConfig, object: &Object, state: Option<State>) -> FinalizerChange {
    match state {
        _ if config.controller.is_direct() => FinalizerChange::default(),
        Some(State::Live) => {
            let mut change = on_live_object(config);
            if tracks_children(config, object) {
                let FinalizerChange { add, remove } = track_children(config);
                change.add.extend(add);
                change.remove.extend(remove);
            }
            change
        }
        // No clean-up is declared any more, so nothing is left to wait for.
        None if object.is_deleting() && awaits_cleanup(config, object) => release(config),
        _ => FinalizerChange::default(),
    }
}

/// Puts the plugin's finalizer on, if it declares one, in place of those of its predecessors.
pub fn on_live_object(config: &ControllerConfig) -> FinalizerChange {
    let add = config.controller.finalizer.then(|| names::finalizer(&config.plugin));
    FinalizerChange { add: Vec::from_iter(add), remove: inherited_finalizers(config).collect() }
}

/// What a plan's `release` does.
pub fn release(config: &ControllerConfig) -> FinalizerChange {
    let remove = inherited_finalizers(config).chain([names::finalizer(&config.plugin)]);
    FinalizerChange { add: Vec::new(), remove: remove.collect() }
}

/// Adds the finalizer for label-tracked children, before the first one is created.
pub fn track_children(config: &ControllerConfig) -> FinalizerChange {
    FinalizerChange {
        add: vec![names::children_finalizer(&config.plugin)],
        remove: children_finalizers(config).collect(),
    }
}

/// Removes the finalizer for label-tracked children, after the last one is gone.
pub fn untrack_children(config: &ControllerConfig) -> FinalizerChange {
    FinalizerChange { add: Vec::new(), remove: children_finalizers(config).collect() }
}
