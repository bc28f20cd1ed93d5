//! The ways in which a case is disturbed. After each, the plugin must converge to the same state as in an
//! undisturbed run.

use std::collections::BTreeSet;

use anyhow::{Result, bail, ensure};
use serde_json::Value;
use tholepin_model::inputs::Subject;
use tholepin_model::object::Kind;
use tholepin_model::plan::{Action, Strategy};
use tholepin_model::reads::Reads;
use tholepin_model::{ownership, singleton};
use tholepin_runtime::evaluate::evaluate_with_actions;

use super::compare;
use super::compare::{Departure, Id, Picture};
use super::hand_edits::{self, HandEdit, Sort};
use super::settle::{Proof, Run, SHOWN, Unsettled};
use super::stage::Refused;

/// The final state of an undisturbed run.
struct End {
    picture: Picture,
    /// The fields in which even two undisturbed runs differ: a password, an address, a start time.
    incidental: BTreeSet<(Kind, String)>,
}

impl End {
    fn is_incidental(&self, departure: &Departure) -> bool {
        departure
            .field()
            .is_some_and(|it| self.incidental.contains(&(departure.id.0.clone(), it.path.clone())))
    }

    /// Fails unless `run` is at this end. The fields of `spared` are not compared.
    fn expect(&self, run: &Run<'_>, when: &str, spared: Option<&Id>) -> Result<()> {
        let mut departures = compare::between_ends(&self.picture, &run.now);
        departures.retain(|it| !self.is_incidental(it) && (it.field().is_none() || Some(&it.id) != spared));
        if departures.is_empty() {
            return Ok(());
        }
        let heading = format!("{when}it comes to another end (expected -> found):");
        let lines = departures.iter().take(SHOWN).map(|departure| format!("  {departure}"));
        bail!(Unsettled(std::iter::once(heading).chain(lines).collect()))
    }
}

/// Runs every trial, and says what they were.
pub(super) async fn all(run: &mut Run<'_>) -> Result<String> {
    run.begin().await?;
    let writes = run.settle(Proof::Thorough, "").await?;
    let mut end = End { picture: run.now.clone(), incidental: BTreeSet::new() };

    let when = "run a second time, ";
    start_over(run, when).await?;
    let fields = compare::between_ends(&end.picture, &run.now).into_iter();
    end.incidental = fields.filter_map(|it| Some((it.id.0.clone(), it.field()?.path.clone()))).collect();
    end.expect(run, when, None)?;

    let (count, mut altered) = (children(run).len(), 0);
    for index in 0..count {
        let mut is_altered = false;
        for sort in [Sort::Field, Sort::Union, Sort::ListKey] {
            is_altered |= alter(run, &mut end, index, sort).await?;
        }
        altered += usize::from(is_altered);
        delete(run, &mut end, index).await?;
        start_over(run, when).await?;
    }

    end.picture = run.now.clone();
    for done in 1..=writes {
        run.begin().await?;
        run.interrupt_after(done).await?;
        let when = format!("interrupted after write {done} of {writes}, ");
        run.settle(Proof::Quick, &when).await?;
        end.expect(run, &when, None)?;
    }
    Ok(format!("settles; children deleted: {count}, altered: {altered}; interruptions: {writes}"))
}

async fn start_over(run: &mut Run<'_>, when: &str) -> Result<()> {
    run.begin().await?;
    run.settle(Proof::Quick, when).await.map(drop)
}

/// The children that the plugin must maintain. An object that is being deleted has none.
fn children(run: &Run<'_>) -> Vec<Id> {
    let config = &run.view.config;
    let parent = run.now.get(&(config.kind().clone(), run.scene.subject.object.key().clone()));
    let parent = parent.or(Some(&run.scene.subject.object).filter(|subject| singleton::is(subject)));
    let Some(parent) = parent.filter(|it| !it.is_deleting() && config.controller.parents.selects(it)) else {
        return Vec::new();
    };
    let own = run.now.iter().filter(|(_, it)| !it.is_deleting() && ownership::is_child(config, parent, it));
    own.map(|(id, _)| id.clone()).collect()
}

async fn delete(run: &mut Run<'_>, end: &mut End, index: usize) -> Result<()> {
    let Some(id) = children(run).into_iter().nth(index) else { return Ok(()) };
    let when = format!("after {} {} was deleted, ", id.0, id.1);
    end.picture = run.now.clone();
    run.stage.remove(&id).await?;
    run.look().await?;
    run.settle(Proof::Quick, &when).await?;

    // A replacement under a generated name comes to the status that the deleted child had.
    let successor = compare::successors(&end.picture, &run.now).remove(&id);
    if let (Some(successor), Some(played)) = (successor, run.played.iter_mut().find(|it| it.id == id)) {
        let generation = run.now[&successor].generation();
        played.id = successor;
        run.stage.play(played, generation, "stage")?;
        run.look().await?;
        run.settle(Proof::Quick, &when).await?;
    }
    // A case may give a child in short, and the plugin may have left it so.
    let is_given = run.scene.world.objects().any(|given| given.kind() == id.0 && *given.key() == id.1);
    end.expect(run, &when, Some(&id).filter(|_| is_given))
}

/// The child as the plugin wants it, if it is one that is updated in place. Others are not repaired.
async fn wanted(run: &Run<'_>, (kind, key): &Id) -> Option<Value> {
    let (plugin, view) = (run.plugin, run.view);
    let parent = view.parent(run.scene.subject.object.key()).ok()??;
    let namespace = parent.key().namespace().map(str::to_owned);
    let subject =
        Subject::new(parent, jiff::Timestamp::now().as_millisecond().unsigned_abs(), rand::random());
    let live = plugin.inputs(view, None);
    let (_, actions) =
        evaluate_with_actions(&plugin.guest, &Reads::new(view.config.clone(), subject, live)).await;
    actions?.into_iter().find_map(|action| {
        let Action::Child { object, options } = action else { return None };
        let named = object.reference();
        let is_there =
            key.namespace.is_none() || named.namespace.as_deref().or(namespace.as_deref()) == key.namespace();
        let is_it = named.to_kind() == *kind && named.name == *key.name && is_there;
        (is_it && matches!(options.strategy, Strategy::InPlace | Strategy::ByMetadata))
            .then(|| object.value().clone())
    })
}

/// Undoes one thing that the plugin sets, by an edit of this sort. False if the child allows none.
async fn alter(run: &mut Run<'_>, end: &mut End, index: usize, sort: Sort) -> Result<bool> {
    let Some(id) = children(run).into_iter().nth(index) else { return Ok(false) };
    let Some(wanted) = wanted(run, &id).await else { return Ok(false) };
    let live = run.now[&id].value()?;
    end.picture = run.now.clone();
    for HandEdit { pointer, patch, .. } in hand_edits::of(&wanted, &live).iter().filter(|it| it.sort == sort)
    {
        match run.stage.alter(&id, patch) {
            Err(error) if error.is::<Refused>() => continue,
            other => other?,
        }
        let when = format!("after {} of {} {} was altered, ", pointer[1..].replace('/', "."), id.0, id.1);
        run.look().await?;
        run.settle(Proof::Quick, &when).await?;
        if sort != Sort::ListKey {
            return end.expect(run, &when, None).map(|()| true);
        }
        let now = run.now.get(&id).map(|child| child.value()).transpose()?.unwrap_or_default();
        ensure!(
            hand_edits::has_key_again(pointer, &live, &now),
            Unsettled(vec![format!("{when}the item does not come back")])
        );
        return start_over(run, &when).await.map(|()| true);
    }
    Ok(false)
}
