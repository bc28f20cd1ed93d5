//! One object's next reconcile as a dry run: its finalizers, the plugin's writes and its status,
//! sent by the daemon's own [`Applier`] in the daemon's order.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tholepin_cluster::Mode;
use tholepin_model::inputs::{State, Subject};
use tholepin_model::names;
use tholepin_model::object::{Key, Object};
use tholepin_model::plan::{self, Operation, Stamps, StatusChange};
use tholepin_model::reads::Reads;

use super::change::{Change, Target};
use super::report::Entry;
use crate::apply::{Applier, Sent, Stop, Trail};
use crate::live::{Live, View};
use crate::plugin::Version;
use crate::shadow::{self, Foreseen, Moment, Shadowed};

/// After each conflict, the caches get this long to show what the server has.
const PAUSES: [Duration; 3] = [Duration::from_millis(50), Duration::from_millis(250), Duration::from_secs(1)];

/// None if the plugin has nothing to do with the object.
pub(super) async fn preview(version: &Arc<Version>, view: &Arc<View>, key: &Key) -> Option<Entry> {
    let mut pauses = PAUSES.into_iter();
    loop {
        let object = view.parent(key).ok()?.filter(|object| !object.is_paused())?;
        let stamps = Mutex::new(Stamps::ALL);
        let (trail, secrets) = (Trail::default(), Arc::default());
        let mut applier = Applier {
            version,
            view,
            stamps: &stamps,
            mode: Mode::DryRun,
            trail,
            secrets,
            looks_for_rivals: false,
        };
        let shadowed = shadow::call(version, view, &object, &Moment::now()).await;
        let result = match &shadowed {
            Some(shadowed) => {
                applier.secrets = shadowed.secrets.clone();
                carry_out(&mut applier, view, shadowed).await
            }
            None => let_go(&mut applier, view, &object).await,
        };
        if let (Err(Stop::Conflict), Some(pause)) = (&result, pauses.next()) {
            tokio::time::sleep(pause).await;
            continue;
        }

        let (sent, secrets) = (&applier.trail.sent, &applier.secrets);
        let states = sent.iter().flat_map(|sent| sent.before.iter().chain(&sent.after));
        secrets.note_objects(states.chain([&object]));
        let mask = secrets.mask();
        let mut entry = Entry {
            object: Target::new(view.setup.kind(), key, &mask),
            changes: sent.iter().filter_map(|sent| Change::of(sent, &mask)).collect(),
            not_judged: None,
            failure: None,
        };
        match (result, shadowed.map(|shadowed| shadowed.foreseen)) {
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
            (Ok(()), Some(Foreseen::Unsent(request))) => {
                let (method, path, endpoint) = (request.method, mask.text(&request.path), request.endpoint);
                entry.not_judged = Some(format!("it would send {method} {path} to the endpoint {endpoint}"));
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

async fn carry_out(applier: &mut Applier<'_>, view: &Arc<View>, shadowed: &Shadowed) -> Result<(), Stop> {
    let (reads, setup) = (&shadowed.reads, &view.setup);
    let (object, is_live) = (&reads.subject.object, reads.subject.state == State::Live);
    if is_live {
        let finalizer = Some(names::finalizer(&setup.plugin)).filter(|_| setup.controller.finalizer);
        applier.change_finalizers(object, finalizer.as_deref(), &setup.take_over.finalizers).await?;
    }
    match &shadowed.foreseen {
        Foreseen::Unsent(_) => Ok(()),
        Foreseen::Failure(failure) => {
            Err(applier.fail(reads, StatusChange::default(), failure.clone()).await)
        }
        Foreseen::Writes(writes) => {
            applier.carry_out(reads, writes).await?;
            if is_live && !writes.tracks_children && writes.writes.is_empty() {
                return tend_tracked_children(applier, view, object).await;
            }
            Ok(())
        }
    }
}

/// What the daemon does about an object without calling the plugin.
async fn let_go(applier: &mut Applier<'_>, view: &Arc<View>, object: &Arc<Object>) -> Result<(), Stop> {
    if object.is_deleting() && view.setup.holds(object) {
        let mut held = view.setup.take_over.finalizers.clone();
        held.push(names::finalizer(&view.setup.plugin));
        applier.change_finalizers(object, None, &held).await?;
    }
    tend_tracked_children(applier, view, object).await
}

async fn tend_tracked_children(
    applier: &mut Applier<'_>,
    view: &Arc<View>,
    object: &Arc<Object>,
) -> Result<(), Stop> {
    let guard = names::children_finalizer(&view.setup.plugin);
    if !object.has_finalizer(&guard) {
        return Ok(());
    }
    let live = Live::new(view, &applier.version.cluster, &applier.version.endpoints, None);
    let subject = Subject { state: State::Deleting, ..Subject::new(object.clone(), 0, [0; 32]) };
    let reads = Reads::new(view.setup.clone(), subject, live);
    let farewells = plan::farewells(&reads, object.has_finalizer("orphan")).await?;
    if object.is_deleting() || farewells.is_empty() {
        for farewell in &farewells {
            applier.send(farewell).await?;
        }
        applier.change_finalizers(object, None, &[guard]).await?;
    }
    Ok(())
}
