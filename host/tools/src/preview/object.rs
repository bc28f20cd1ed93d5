//! One object's next reconcile as a dry run: its finalizers, the plugin's writes and its status,
//! sent by the daemon's own [`Applier`] in the daemon's order.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tholepin_cluster::Mode;
use tholepin_model::finalizers;
use tholepin_model::object::{Key, Object};
use tholepin_model::plan::{Operation, StatusChange, StatusSchema};
use tholepin_runtime::apply::{Applier, Sent, Stop, WriteLog};
use tholepin_runtime::live::View;
use tholepin_runtime::plugin::LoadedPlugin;
use tholepin_runtime::shadow::{self, Moment, ShadowOutcome, Shadowed};

use super::change::{Change, Target};
use super::report::ObjectPreview;

/// After each conflict, the caches get this long to show what the server has.
const PAUSES: [Duration; 3] = [Duration::from_millis(50), Duration::from_millis(250), Duration::from_secs(1)];

/// None if the plugin has nothing to do with the object.
pub(super) async fn preview(
    plugin: &Arc<LoadedPlugin>,
    view: &Arc<View>,
    key: &Key,
) -> Option<ObjectPreview> {
    let mut pauses = PAUSES.into_iter();
    loop {
        let object = view.parent(key).ok()?.filter(|object| !object.is_paused())?;
        let status_schema = Mutex::new(StatusSchema::ALL);
        let (log, secrets) = (WriteLog::default(), Arc::default());
        let mut applier = Applier {
            plugin,
            view,
            status_schema: &status_schema,
            mode: Mode::DryRun,
            log,
            secrets,
            reads_managed_fields: false,
        };
        let shadowed = shadow::call(plugin, view, &object, &Moment::now()).await;
        let result = carry_out(&mut applier, view, &object, shadowed.as_ref()).await;
        if let (Err(Stop::Conflict), Some(pause)) = (&result, pauses.next()) {
            tokio::time::sleep(pause).await;
            continue;
        }

        let (sent, secrets) = (&applier.log.sent, &applier.secrets);
        let states = sent.iter().flat_map(|sent| sent.before.iter().chain(&sent.after));
        secrets.note_objects(states.chain([&object]));
        let mask = secrets.mask();
        let mut entry = ObjectPreview {
            object: Target::new(view.config.kind(), key, &mask),
            changes: sent.iter().filter_map(|sent| Change::of(sent, &mask)).collect(),
            not_judged: None,
            failure: None,
        };
        match (result, shadowed.map(|shadowed| shadowed.outcome)) {
            (Err(Stop::Conflict), _) => {
                entry.not_judged = Some("it, or what it writes, kept changing meanwhile".into());
            }
            (Err(Stop::Failed(failure)), _)
                if failure.code == Some(404) && sent.iter().any(makes_namespace) =>
            {
                entry.changes.retain(|change| change.verb == "create");
                entry.not_judged =
                    Some("a dry run cannot write into a namespace that is yet to be made".into());
            }
            (Err(Stop::Failed(failure)), _) => {
                entry.failure = Some(format!("{}: {}", failure.reason, mask.text(&failure.message)));
            }
            (Ok(()), Some(ShadowOutcome::Unsent(request))) => {
                let (method, path, endpoint) = (request.method, mask.text(&request.path), request.endpoint);
                entry.not_judged = Some(format!("it would send {method} {path} to the endpoint {endpoint}"));
            }
            (Ok(()), _) if applier.log.met_budget => {
                entry.not_judged = Some("a disruption budget refuses an eviction for now".into());
            }
            (Ok(()), None) if entry.changes.is_empty() => return None,
            (Ok(()), _) => {}
        }
        return Some(entry);
    }
}

fn makes_namespace(sent: &Sent) -> bool {
    sent.write.resource.kind.is_core("Namespace") && matches!(sent.write.operation, Operation::Create { .. })
}

/// What the daemon would send about `object`, after the call in `shadowed` or without one.
async fn carry_out(
    applier: &mut Applier<'_>,
    view: &Arc<View>,
    object: &Arc<Object>,
    shadowed: Option<&Shadowed>,
) -> Result<(), Stop> {
    if let Some(shadowed) = shadowed {
        applier.secrets = shadowed.secrets.clone();
    }
    if view.config.controller.is_direct() {
        let Some(Shadowed { reads, outcome, .. }) = shadowed else { return Ok(()) };
        applier.note_direct_writes(reads);
        return match outcome {
            ShadowOutcome::Failure(failure) => Err(failure.clone().into()),
            _ => Ok(()),
        };
    }
    let state = shadowed.map(|shadowed| shadowed.reads.subject.state);
    applier.change_finalizers(object, &finalizers::before_call(&view.config, object, state)).await?;
    let call = match shadowed.map(|shadowed| (&shadowed.reads, &shadowed.outcome)) {
        None => None,
        Some((_, ShadowOutcome::Unsent(_))) => return Ok(()),
        Some((reads, ShadowOutcome::Failure(failure))) => {
            return Err(applier.fail(reads, StatusChange::default(), failure.clone()).await);
        }
        Some((reads, ShadowOutcome::Writes(writes))) => {
            applier.carry_out(reads, writes).await?;
            Some((reads.subject.state, &**writes))
        }
    };
    loop {
        let live = applier.plugin.inputs(view, None);
        let result = applier.clean_up_tracked_children(live.clone(), object, call, false).await;
        if !live.wait_for_watches().await {
            return result;
        }
    }
}
