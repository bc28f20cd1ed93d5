//! The finalizer sequence: in which state an object is passed to its plugin, and which finalizers go
//! on and come off around that call. The daemon, `tholepin plan` and `tholepin test` all follow it.

use crate::failure::Failure;
use crate::inputs::{ControllerConfig, State};
use crate::object::Object;
use crate::plan::{Operation, PatchType, Propagation, Write, Writes};
use crate::reads::Reads;
use crate::{names, ownership};

/// A change to an object's finalizers.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FinalizerChange {
    /// The finalizer that it must have afterwards.
    pub add: Option<String>,
    /// Those that it must not have.
    pub remove: Vec<String>,
}

/// Whether `object` waits for the plugin's clean-up, or for a predecessor's in its place.
fn awaits_cleanup(config: &ControllerConfig, object: &Object) -> bool {
    let inherited = config.take_over.finalizers.iter().any(|name| object.has_finalizer(name));
    object.has_finalizer(&names::finalizer(&config.plugin))
        || (inherited && config.controller.parents.selects(object))
}

/// Whether `object` carries either of the finalizers of the plugin named `plugin`.
pub fn is_held_by(plugin: &str, object: &Object) -> bool {
    object.finalizers().next().is_some()
        && (object.has_finalizer(&names::finalizer(plugin))
            || object.has_finalizer(&names::children_finalizer(plugin)))
}

/// The state in which an object that exists is passed to the plugin. None if it is not passed.
pub fn lifecycle_state(config: &ControllerConfig, object: &Object) -> Option<State> {
    match (object.is_deleting(), config.controller.parents.selects(object)) {
        (false, true) => Some(State::Live),
        _ if !config.controller.finalizer || !awaits_cleanup(config, object) => None,
        (true, _) => Some(State::Deleting),
        (false, false) => Some(State::Unselected),
    }
}

/// What must happen to the finalizers of `object` before the plugin is called, or in place of the call.
pub fn before_call(config: &ControllerConfig, object: &Object) -> FinalizerChange {
    match lifecycle_state(config, object) {
        Some(State::Live) => on_live_object(config),
        // No clean-up is declared any more, so nothing is left to wait for.
        None if object.is_deleting() && awaits_cleanup(config, object) => release(config),
        _ => FinalizerChange::default(),
    }
}

/// Puts the plugin's finalizer on, if it declares one, in place of those of its predecessors.
pub fn on_live_object(config: &ControllerConfig) -> FinalizerChange {
    FinalizerChange {
        add: config.controller.finalizer.then(|| names::finalizer(&config.plugin)),
        remove: config.take_over.finalizers.clone(),
    }
}

/// What a plan's `release` does.
pub fn release(config: &ControllerConfig) -> FinalizerChange {
    let mut remove = config.take_over.finalizers.clone();
    remove.push(names::finalizer(&config.plugin));
    FinalizerChange { add: None, remove }
}

/// Goes on before the first label-tracked child is made.
pub fn track_children(config: &ControllerConfig) -> FinalizerChange {
    FinalizerChange { add: Some(names::children_finalizer(&config.plugin)), remove: Vec::new() }
}

/// Whether the finalizer for label-tracked children may be ready to come off. `call` is the state and
/// the plan of the plugin's call, if there was one.
pub fn may_untrack_children(
    config: &ControllerConfig,
    object: &Object,
    call: Option<(State, &Writes)>,
) -> bool {
    object.has_finalizer(&names::children_finalizer(&config.plugin))
        && call.is_none_or(|(state, plan)| {
            state == State::Live && !plan.tracks_children && plan.writes.is_empty()
        })
}

/// The writes after which the finalizer for label-tracked children comes off, and that change.
/// None while a live object has such children.
///
/// The garbage collector does not know these children, so the host deletes them with their parent.
/// If the parent's deletion `orphans` its dependents, they only lose their label.
pub async fn cleanup_writes(
    reads: &Reads,
    orphans: bool,
) -> Result<Option<(Vec<Write>, FinalizerChange)>, Failure> {
    let (config, parent, mut writes) = (&reads.config, &reads.subject.object, Vec::new());
    for access in config.accesses.iter().filter(|access| access.owned) {
        let Some(resource) = reads.inputs.resource(&access.kind)? else { continue };
        for child in reads.children(access).await? {
            if !child.is_deleting() && !ownership::reference_reaches(parent, child.key()) {
                let operation = match orphans || parent.has_finalizer("orphan") {
                    true => Operation::Patch(PatchType::Merge, ownership::unmarking(parent, &child)),
                    false => Operation::Delete(Propagation::Background),
                };
                writes.push(Write::to(&resource, &child, &config.manager, operation));
            }
        }
    }
    let untrack = FinalizerChange { add: None, remove: vec![names::children_finalizer(&config.plugin)] };
    Ok((parent.is_deleting() || writes.is_empty()).then_some((writes, untrack)))
}
